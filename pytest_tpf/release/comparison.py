"""Sends the new release what the old one was sent, and finds what has changed.

Only the old release can show that a value is non-deterministic. Everything else is compared exactly.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.observation import Observation
from pytest_tpf.calls.outcomes import Broken, CannotJudge, NotApplicable, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, dumps
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.core.behaviour import Behaviour, Sample, Variation
from pytest_tpf.core.confirm import confirm
from pytest_tpf.core.diff import ORDER, PAIRING, STATUS, diff
from pytest_tpf.core.exploration import send_again
from pytest_tpf.core.learning import learnt
from pytest_tpf.release.additions import added_fields, ignored_fields, new_values
from pytest_tpf.release.baseline import Baseline, LiveBaseline, baseline_of
from pytest_tpf.release.patterns import is_scaled, kind_of

_MOST_ASKED_AGAIN, _MOST_FIELDS_CONFIRMED = 12, 6
# The odds that chance alone gives a difference that we report.
_ODDS_OF_A_FALSE_FINDING = 1e-6
# So many calls that fail, and work the next time, are no passing failure.
_MOST_PASSING_FAILURES = 4
_RATIONED_CALLS = 2
# A name-based UUID or a digest follows from the input, in every deployment.
_DERIVED = re.compile(
    r"\w{8}-\w{4}-[35]\w{3}-\w{4}-\w{12}|[0-9a-f]{40}|[0-9a-f]{64}|[\w+/]{43}=", re.IGNORECASE
)


@dataclass(eq=False)
class Pair:
    """One input, sent to both releases. `new` is `reply` in the form of the old answer."""

    sample: Sample
    reply: Reply
    new: Observation

    @property
    def old(self) -> Observation:
        return self.sample.first

    @property
    def both_served(self) -> bool:
        return self.old.outcome == self.new.outcome == "served"


class Comparison:
    def __init__(self, step: Endpoint, baseline: Baseline) -> None:
        self.step = step
        self.baseline = baseline
        self.old_step = baseline.endpoint if isinstance(baseline, LiveBaseline) else None
        self._samples = baseline.samples(step)
        self.behaviour = Behaviour(self._samples)
        asked = self._samples
        if step.effects:
            asked = [sample for sample in asked if sample.first.outcome == "served"][:_RATIONED_CALLS]
        self.pairs = self.paired(asked)
        if not any(pair.old.outcome == "served" for pair in self.pairs) or len(self.pairs) * 2 < len(asked):
            raise CannotJudge("few of the inputs that the old release served can be sent to the new one")
        self.added = added_fields(
            step, baseline, [pair.old for pair in self.pairs], [pair.new for pair in self.pairs]
        )
        self._new_values = new_values(step, self._samples)
        self._explained = self._valid_by_new_fields()
        # The fields of which only the type was compared, in some or all calls.
        self.inexact = set(map(Field.parse, step.settings.volatile)) | self.behaviour.varying
        # The calls that show each change, the smallest first.
        self.changes = self._find_changes()

    def paired(self, samples: Sequence[Sample], with_fresh_ids: bool = False) -> list[Pair]:
        is_renewed = samples and (with_fresh_ids or _replays_by_id(self.step)) and self.step.discovered.reply
        renew: Callable[[Json], Json] = (
            learnt(self.step).space.with_fresh_ids if is_renewed else lambda payload: payload
        )
        calls = (
            Call(renew(one.first.payload), "an input of the old release", optional=True, may_act=True)
            for one in samples
        )
        replies = zip(samples, self.step.call_each(calls), strict=True)
        return [
            Pair(one, reply, self.baseline.comparable(reply, one.first)) for one, reply in replies if reply
        ]

    def _valid_by_new_fields(self) -> set[Pair]:
        """The inputs that only the new release serves, and does not without the fields that the old one ignores."""
        pairs = [pair for pair in self.pairs if (pair.old.outcome, pair.new.outcome) == ("refused", "served")]
        if not (pairs and self.old_step and (ignored := ignored_fields(self.old_step))):
            return set()
        payloads = (
            reduce(lambda one, field: field.set(one, None), ignored, pair.old.payload) for pair in pairs
        )
        replies = self.step.call_each(
            Call(one, "that input, less its new fields", optional=True) for one in payloads
        )
        return {pair for pair, reply in zip(pairs, replies, strict=True) if reply and reply.refused}

    def is_newly_served(self, pair: Pair) -> bool:
        """Whether the old release crashed on the input, or it holds a value that only the new release declares."""
        has_new_value = any(value in pair.old.input.get(field, ()) for field, value in self._new_values)
        return pair.new.outcome == "served" != pair.old.outcome and (
            has_new_value or pair in self._explained or pair.old.outcome in ("crashed", "unreadable")
        )

    def _excused(self, pair: Pair) -> set[Field]:
        """The fields whose values say nothing for this input."""
        declared = set(map(Field.parse, self.step.settings.volatile))
        return declared | self.behaviour.varying_for(pair.old) | self.behaviour.following_history(pair.old)

    def differences(self, pair: Pair) -> list[Field]:
        was, now = pair.old.outcome, pair.new.outcome
        if pair.both_served:
            volatile = self._excused(pair)
            fields = self.behaviour.changes(pair.old, pair.new, self.added | volatile | {ORDER, PAIRING})
            loose = self.added | volatile | self.behaviour.varying | set(fields)
            return fields + self.behaviour.changes(pair.old, pair.new, loose - {ORDER, PAIRING})
        # On `invoke`, a refusal and a crash look the same.
        has_crashed = (was, now) == ("refused", "crashed") and self.baseline.wire is not WireName.INVOKE
        return [STATUS] if has_crashed or ("served" in (was, now) and not self.is_newly_served(pair)) else []

    def _showing(self) -> dict[Field, list[Pair]]:
        found = defaultdict(list)
        for pair in self.pairs:
            for field in self.differences(pair):
                found[field].append(pair)
        return {field: sorted(pairs, key=_size_of) for field, pairs in found.items()}

    def _find_changes(self) -> dict[Field, list[Pair]]:
        showing = self._showing()
        doubtful = [
            pairs
            for field, pairs in showing.items()
            if not _rate(self.behaviour.between_repeats, field) > 0.5
        ]
        if self.old_step and doubtful and not self.step.effects:
            # A rare answer of the old release may be chance, which it shows when it is asked again.
            asked = list(
                dict.fromkeys(
                    pair.sample for pairs in doubtful[:_MOST_FIELDS_CONFIRMED] for pair in _spread(pairs)
                )
            )
            send_again(self.old_step, asked)
            send_again(self.old_step, asked[::3], learnt(self.old_step).space.with_fresh_ids)
            self.behaviour = Behaviour(self._samples)
            showing = self._showing()
        changes = {field: pairs for field, pairs in showing.items() if self._is_change(field, pairs)}
        self.inexact = (self.inexact | self.behaviour.varying | showing.keys()) - changes.keys()
        return changes | self._changed_types()

    def _is_change(self, field: Field, pairs: list[Pair]) -> bool:
        if field == STATUS and not self._recurs(pairs):
            return False
        repeats, twins = self.behaviour.between_repeats, self.behaviour.between_twins
        total = sum(
            field == STATUS or (pair.both_served and not field.is_within(self._excused(pair)))
            for pair in self.pairs
        )
        if not repeats.count(field) and twins.count(field) and not _replays_by_id(self.step):
            # It follows the ids. If it is worked out from them, and not made up and stored, releases agree on it.
            values = [str(value) for pair in pairs for value in pair.old.output.get(field, ())]
            is_derived = field in (ORDER, PAIRING) or (values and all(map(_is_worked_out, values)))
            mostly_agree = _is_more(twins.count(field), twins.total, len(pairs), total, odds=0.01)
            if is_derived or (mostly_agree and _rate(twins, field) > 0.5):
                return True
        variation = max(repeats, twins, key=partial(_rate, field=field))
        if not variation.count(field) and not _has_intermittent_steps(self.step):
            return True
        is_systematic = is_scaled(
            [(pair.old.output.get(field, []), pair.new.output.get(field, [])) for pair in pairs]
        )
        if is_systematic or _is_more(len(pairs), total, variation.count(field), variation.total):
            return True
        return _rate(variation, field) < 0.3 and any(
            self._is_steady(field, pair) for pair in _spread(pairs)[:3]
        )

    def _recurs(self, pairs: list[Pair]) -> bool:
        """One failure may be a passing one. A success needs no repeat."""
        if any(pair.new.outcome == "served" for pair in pairs) or len(pairs) > _MOST_PASSING_FAILURES:
            return True
        again = self.paired([pair.sample for pair in pairs]) if not self.step.effects else pairs
        return any(STATUS in self.differences(pair) for pair in again)

    def _is_steady(self, field: Field, pair: Pair) -> bool:
        """Whether each live release gives its own answer to this content every time, under whatever ids."""
        if self.old_step is None or self.step.effects:
            return False
        renew = learnt(self.old_step).space.with_fresh_ids
        old, new = (partial(_anew, step, renew, pair.old.payload) for step in (self.old_step, self.step))
        found = confirm(old, new, self.behaviour.fresh, ([pair.old], [pair.reply]))
        return found is not None and field in found.fields

    def _changed_types(self) -> dict[Field, list[Pair]]:
        """A non-deterministic value may not go missing, change its type, or stop being new."""
        pairs, found = [pair for pair in self.pairs if pair.both_served and pair.new.items], {}
        outputs = [(pair, pair.old.output, pair.new.output) for pair in pairs] if self.inexact else []
        for field in sorted(
            {one for _, was, _ in outputs for one in was if one.is_within(self.inexact) and not one.is_length}
        ):
            had = [pair for pair, was, _ in outputs if field in was]
            old = [value for _, was, _ in outputs for value in was.get(field, ())[:1]]
            new = [value for _, _, now in outputs for value in now.get(field, ())[:1]]
            has_stuck = (
                len(set(new)) == 1 and len(set(old)) == len(old) >= 12 and field in self.behaviour.fresh
            )
            if len(had) >= min(20, len(pairs)) and (
                has_stuck or set(map(kind_of, old)).isdisjoint(map(kind_of, new))
            ):
                found[field] = had
        return found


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
            payload = model.unlike(first.payload)
            for field in model.space.id_fields:
                payload = field.copy(first.payload, payload)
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


def _is_worked_out(value: str) -> bool:
    """A step makes up and stores ids and numbers, and not texts or digests."""
    return bool(_DERIVED.fullmatch(value)) or not re.fullmatch(r"[^\s…]{1,64}", value)


def _anew(step: Endpoint, renew: Callable[[Json], Json], payload: Json) -> list[Observation]:
    return [step.call(Call(renew(payload), "the same content, with other ids"))]


def _rate(variation: Variation, field: Field) -> float:
    return variation.count(field) / max(variation.total, 1)


def _is_more(count: int, total: int, others: int, of: int, odds: float = _ODDS_OF_A_FALSE_FINDING) -> bool:
    """Fisher's exact test: whether `count` of `total` is a higher rate than `others` of `of`."""
    both = count + others
    ways = sum(
        math.comb(total, some) * math.comb(of, both - some) for some in range(count, min(total, both) + 1)
    )
    return ways / math.comb(total + of, both) < odds


def _size_of(pair: Pair) -> tuple[int, int]:
    return len(pair.old.sent_items), len(dumps(pair.old.payload))


def _spread(pairs: Iterable[Pair]) -> list[Pair]:
    """The smallest, and some from all over."""
    pairs = list(pairs)
    return pairs[:: max(len(pairs) // _MOST_ASKED_AGAIN, 1)][:_MOST_ASKED_AGAIN]
