"""Sends the new release what the old one was sent, and finds the results that have changed."""

from contextlib import suppress
from functools import reduce

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.observation import Observation
from pytest_tpf.calls.outcomes import Broken, CannotJudge, NotApplicable, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.core.behaviour import Behaviour
from pytest_tpf.core.diff import STATUS, diff
from pytest_tpf.core.learning import learnt
from pytest_tpf.release.additions import added_fields, ignored_fields, new_values
from pytest_tpf.release.baseline import Baseline, baseline_of
from pytest_tpf.release.changes import ChangeFinder, Pair

_RATIONED_CALLS = 2


class Comparison(ChangeFinder):
    def __init__(self, step: Endpoint, baseline: Baseline) -> None:
        super().__init__(step, baseline, baseline.samples(step))
        self.needs_fresh_ids, self.may_vary_unseen = _replays_by_id(step), _has_intermittent_steps(step)
        asked = self.samples
        if step.effects:
            asked = [sample for sample in asked if sample.first.outcome == "served"][:_RATIONED_CALLS]
        self.pairs = self.paired(asked)
        if not any(pair.old.outcome == "served" for pair in self.pairs) or len(self.pairs) * 2 < len(asked):
            raise CannotJudge("few of the inputs that the old release accepted can be sent to the new one")
        self.added = added_fields(
            step, baseline, [pair.old for pair in self.pairs], [pair.new for pair in self.pairs]
        )
        self._new_values = new_values(step, self.samples)
        self._explained = self._valid_by_new_fields()
        self._find_changes()

    def view(self, seen: Observation) -> Observation:
        return seen

    def _learnt(self) -> Behaviour:
        return Behaviour(self.samples)

    def _may_pass(self, field: Field, pairs: list[Pair]) -> bool:
        """A failure may be. A success needs no repeat."""
        return field == STATUS and not any(pair.new.outcome == "served" for pair in pairs)

    def _valid_by_new_fields(self) -> set[Pair]:
        """The inputs that only the new release serves, and does not without the fields that the old one ignores."""
        pairs = [pair for pair in self.pairs if (pair.old.outcome, pair.new.outcome) == ("refused", "served")]
        if not (pairs and self.old_step and (ignored := ignored_fields(self.old_step))):
            return set()
        payloads = (
            reduce(lambda one, field: field.set(one, None), ignored, pair.old.payload) for pair in pairs
        )
        replies = self.step.call_each(
            Call(one, "that input, without its new fields", optional=True) for one in payloads
        )
        return {pair for pair, reply in zip(pairs, replies, strict=True) if reply and reply.refused}

    def is_newly_served(self, pair: Pair) -> bool:
        """Whether the old release crashed on the input, or it holds a value that only the new release declares."""
        has_new_value = any(value in pair.old.input.get(field, ()) for field, value in self._new_values)
        return pair.new.outcome == "served" != pair.old.outcome and (
            has_new_value or pair in self._explained or pair.old.outcome in ("crashed", "unreadable")
        )

    def differences(self, pair: Pair) -> list[Field]:
        if pair.both_served:
            return super().differences(pair)
        was, now = pair.old.outcome, pair.new.outcome
        # On `invoke`, a refusal and a crash look the same.
        has_crashed = (was, now) == ("refused", "crashed") and self.baseline.wire is not WireName.INVOKE
        return [STATUS] if has_crashed or ("served" in (was, now) and not self.is_newly_served(pair)) else []


@shared
def compared(step: Endpoint) -> Comparison:
    """Ends the check, with the cause, if there is nothing to compare with."""
    baseline = baseline_of(step)
    if baseline.declared and baseline.declared.shape is not step.shape:
        raise Unverified(
            f"its shape was {baseline.declared.shape}, so the two releases cannot be sent the same calls"
        )
    if isinstance(step.discovered.obstacle, Unverified):
        raise step.discovered.obstacle
    step.needs_real_steps()
    if step.is_orchestrator:
        step.needs_unlimited_calls()
    return Comparison(step, baseline)


@shared
def _replays_by_id(step: Endpoint) -> bool:
    """A step whose first write wins may share its store with the old release, and give that one's answers."""
    with suppress(Unverified, CannotJudge):
        model = learnt(step)
        for first in model.samples[:1]:
            payload = model.with_same_ids(first.payload, model.unlike(first.payload))
            again = step.call(Call(payload, "the same ids with other values"))
            is_same = payload != first.payload and not diff(first, again, model.behaviour.varying)
            return is_same and bool(
                diff(first, model.anew(payload).with_ids_of(first), model.behaviour.unstable)
            )
    return False


@shared
def _has_intermittent_steps(step: Endpoint) -> bool:
    """An orchestrator gets too few calls to show what its steps answer differently only now and then."""
    for one in step.pipeline_steps if step.is_orchestrator else ():
        with suppress(Unverified, CannotJudge, NotApplicable, Broken):
            theirs = compared(one)
            if theirs.inexact - theirs.behaviour.fresh:
                return True
    return False
