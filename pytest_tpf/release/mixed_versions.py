"""While functions are deployed one by one, or rolled back, a step of one release feeds a step of the other."""

from collections.abc import Iterator
from contextlib import suppress

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.outcomes import Broken, CannotJudge, NotApplicable, Unverified
from pytest_tpf.contract.jsonvalue import Json, dotted, show, walk
from pytest_tpf.core.diff import STATUS
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.real_outputs import inputs_from, most_varied, producers_of, traits_of
from pytest_tpf.pipeline.conformance import mismatches
from pytest_tpf.pipeline.types import DISCRIMINATOR, PayloadType
from pytest_tpf.release.changes import Pair
from pytest_tpf.release.comparison import Comparison, compared

_NEW_OUTPUT = "an output of the previous step's new release"


def comparisons_before(step: Endpoint) -> list[Comparison]:
    """Of the steps that feed it. Ends the check if none of those can be compared."""
    producers, found = producers_of(step), []
    if not producers:
        raise NotApplicable("no previous step was called")
    for producer in producers:
        # Why it cannot be is told there.
        with suppress(Unverified, NotApplicable, CannotJudge, Broken):
            found.append(compared(producer))
    if not found:
        raise Unverified(f"{producers[0].name}, which feeds it, could not be compared with its old release")
    return found


def refused_real_outputs(comparison: Comparison) -> list[Pair]:
    showing = comparison.changes.get(STATUS, ())
    return [pair for pair in showing if pair.sample.is_real_output and pair.old.outcome == "served"]


def changed_outputs(step: Endpoint) -> list[Json]:
    """Inputs for the step that the new steps before it give, and their old releases do not."""
    payloads: list[Json] = []
    for before in comparisons_before(step):
        changed = {pair for showing in before.changes.values() for pair in showing}
        pairs = (
            pair for pair in before.pairs if pair in changed or before.added or before.is_newly_served(pair)
        )
        payloads += [payload for pair in pairs for payload in inputs_from(step, pair.reply)]
    varied = most_varied([traits_of(step.columns_of(one)) for one in payloads], step.by_depth(4, 20, 100))
    return [payloads[at] for at in dict.fromkeys([*varied, *range(len(payloads))[:3]])]


def _unreadable_as(item: Json, type: PayloadType) -> Iterator[str]:
    """Why a step that declares this type could not take the item."""
    yield from mismatches(item, type)
    if type.guessed or not isinstance(item, dict):
        return
    if type.variants and item.get(DISCRIMINATOR) not in type.variants:
        yield f"{DISCRIMINATOR} is {show(item.get(DISCRIMINATOR))}, which is no variant of {type.name}"
    for path, value in [((), item), *walk(item)]:
        found = type.as_field()
        for key in path:
            found = found.child(key)
        if found.kind == "enum" and found.choices and value is not None and value not in found.choices:
            yield f"{dotted(path)} is {show(value)}, which is not one of its values"
        if found.kind == "message" and isinstance(value, dict):
            required = (name for name, inner in found.message.fields.items() if inner.required)
            yield from (f"{dotted((*path, name))} is missing" for name in required if value.get(name) is None)


def _refused_by_old_release(step: Endpoint) -> Iterator[Violation]:
    comparison = compared(step)
    step.needs_unlimited_calls()
    replies = step.call_all(Call(payload, _NEW_OUTPUT, optional=True) for payload in changed_outputs(step))
    if not (taken := [reply for reply in replies if reply.served]):
        raise Unverified("the new step accepts none of the previous step's changed outputs")
    if (old := comparison.old_step) is None:
        assert comparison.baseline.declared
        for reply in taken:
            flaws = (
                flaw
                for item in reply.sent_items
                for flaw in _unreadable_as(item, comparison.baseline.declared.input)
            )
            yield from (Violation(reply, "an input that its old release can read", flaw) for flaw in flaws)
        raise Unverified(
            "the previous step's output changed, and a recording takes no new input. Compare with a live release."
        )
    for reply in old.call_all(Call(one.payload, _NEW_OUTPUT, optional=True) for one in taken):
        if not reply.served and not old.call(Call(reply.payload, _NEW_OUTPUT)).served:
            old.confirm_working()
            yield Violation(reply, "success, as from the new release", f"from the old release, {reply.text}")


OLD_TAKES_NEW_OUTPUTS = Law[Endpoint](_refused_by_old_release, is_quick=True)
