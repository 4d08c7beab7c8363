"""What only a new process can show. Lambda starts one whenever it likes, and runs many at once."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.instances import fresh_instance
from pytest_tpf.calls.outcomes import CannotJudge, NotApplicable, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.values import Moment, shown, values_text
from pytest_tpf.core.diff import diff
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.laws.memory import DECLARE_STATELESS

_CALLS_TO_AN_INSTANCE = 3
# Enough for a field that changes only now and then to show that it does.
_WARM_CALLS = 12
_SECONDS_TO_SETTLE = 2


def _first_calls(step: Endpoint, count: int, idle_seconds: float = 0) -> list[Reply]:
    """The accepted call, on a new instance. Each is tried once, and a failure is the last."""
    replies: list[Reply] = []
    with fresh_instance(step) as fresh:
        step.run.limits.stopped.wait(idle_seconds)
        after = f", {idle_seconds:g} s after its start" if idle_seconds else ""
        while len(replies) < count and all(reply.served for reply in replies):
            about = f"a valid call, as call {len(replies) + 1} to a new instance{after}"
            try:
                replies.append(fresh.attempt(replace(step.accepted, about=about, staged=True)))
            except CannotJudge:
                if not fresh.unanswered:
                    raise
                replies += fresh.unanswered
    return replies


@shared
def cold_start(step: Endpoint) -> list[Reply]:
    return _first_calls(step, _CALLS_TO_AN_INSTANCE)


def _unsettled(first: Reply, later: list[Reply]) -> list[Field]:
    """The fields in which all the later replies agree, and the first does not."""
    if not later or not all(reply.served for reply in (first, *later)):
        return []
    first_later, *others = (reply.with_ids_of(first) for reply in later)
    return diff(first, first_later, [field for other in others for field in diff(first_later, other)])


def _first_call(step: Endpoint) -> Iterator[Violation]:
    first, *later = cold_start(step)
    if not first.served:
        step.confirm_working()
        (again,) = _first_calls(step, 1)
        if again.served:
            raise Unverified("the first call failed on one new instance, and not on the next. Run it again.")
        yield Violation(again, "success, as from a warm instance", after=[first])
    warm = step.call_all([step.accepted] * _WARM_CALLS) if _unsettled(first, later) else []
    if unsettled := _unsettled(first, [*later, *warm]):
        # A step may rightly tell its first call from the rest, as a cache does, but not by how soon that comes.
        (patient,), (again,) = _first_calls(step, 1, _SECONDS_TO_SETTLE), _first_calls(step, 1)
        if fields := [field for field in _unsettled(again, [*warm, patient]) if field in unsettled]:
            expected = f"{shown(patient.output, fields)}, as from a warm instance"
            yield Violation(again, expected, shown(again.output, fields), [patient], doubt=DECLARE_STATELESS)


def _is_new_each_time(field: Field, replies: list[Reply]) -> bool:
    values = [
        value for reply in replies for value in set(reply.with_ids_of(replies[0]).output.get(field, [None]))
    ]
    return len(set(values)) == len(values) and not any(isinstance(value, Moment | None) for value in values)


def _same_ids(step: Endpoint) -> Iterator[Violation]:
    ones = cold_start(step)
    if not ones[-1].served:
        raise Unverified("the call failed on a new instance, so there were no ids to compare")
    if not (fields := [field for field in ones[0].output if _is_new_each_time(field, ones)]):
        raise NotApplicable("it generates no ids")
    others = _first_calls(step, _CALLS_TO_AN_INSTANCE)
    if not others[-1].served:
        raise Unverified("the call failed on a second instance, so there were no ids to compare")
    for field in fields:
        given = [value for reply in others for value in reply.output.get(field, ())]
        is_same = given == [value for reply in ones for value in reply.output[field]]
        # A rota comes round again, and an id does not.
        if is_same and _is_new_each_time(field, step.call_all([step.accepted] * _WARM_CALLS)):
            got = f"{field} = {values_text(given)} from each of two instances, under different keys"
            # A bare number may be meant to count only this instance's calls.
            doubt = "" if isinstance(given[0], str) else DECLARE_STATELESS
            yield Violation(others[0], "an id that no other call got", got, ones[:1], doubt=doubt)


FIRST_CALL = Law[Endpoint](_first_call, is_quick=True)
OWN_IDS = Law[Endpoint](_same_ids, is_quick=True)
