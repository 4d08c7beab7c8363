"""Steps that act on the world: a retry must not act twice."""

import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import CannotJudge
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.values import shown
from pytest_tpf.core.diff import diff
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.writes import has_dependencies, is_watched, writes_of
from pytest_tpf.laws.dependencies import RETRY_WRITES_ONCE, violation
from pytest_tpf.laws.retries import as_retry, reordered_retry
from pytest_tpf.laws.symptoms import Trial, symptoms_of
from pytest_tpf.laws.trials import retries
from pytest_tpf.protocol.known_fault_matchers import cause_lost

_SECONDS_FOR_AN_EFFECT_TO_SHOW = 2.0
_EXPECTED = "the first answer again, or 409"


def _count(step: Endpoint) -> int:
    command = step.settings.count_effects
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=step.timeout,
            stdin=subprocess.DEVNULL,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = getattr(error, "strerror", None) or f"it did not end in {step.timeout:g} s"
        raise CannotJudge(f"count_effects could not run {command[0]}: {cause}") from None
    if done.returncode or not done.stdout.strip().isdecimal():
        said = (done.stderr if done.returncode else done.stdout).strip()[-200:]
        raise CannotJudge(
            f"count_effects must print one whole number. It ended with {done.returncode}: {said}"
        )
    return int(done.stdout)


def _effects_of(step: Endpoint, send: Callable[[], list[Reply]], due: int) -> tuple[list[Reply], int]:
    """The replies, and how often the step acted meanwhile. An effect may show a little after its reply."""
    before, replies, started = _count(step), send(), time.monotonic()
    while (
        effects := _count(step) - before
    ) < due and time.monotonic() - started < _SECONDS_FOR_AN_EFFECT_TO_SHOW:
        time.sleep(0.1)
    return replies, effects


def _marks_of_an_effect(step: Endpoint, first: Reply) -> list[Field]:
    """The texts, and the running numbers, that are new in each call that acts. An echo of the call is none."""
    earlier = [reply for reply in step.replies if reply.served and reply.is_plain and reply is not first]
    echoed = f"{step.run.id_prefix} {first.response.headers}"

    def is_mark(field: Field) -> bool:
        values = [reply.output.get(field, [None])[0] for reply in (*earlier, first)]
        if isinstance(values[-1], str):
            return step.run.id_prefix not in values[-1] and values[-1] not in echoed
        return all(type(one) is int for one in values) and values == list(range(values[0], values[-1] + 1))

    volatile = list(map(Field.parse, step.settings.volatile))
    return list(filter(is_mark, diff(first, step.accepted_reply.with_ids_of(first), volatile)))


def _rounds(step: Endpoint, first: Reply) -> Iterator[tuple[Callable[[], list[Reply]], bool]]:
    """Each way to retry, and whether it starts with a call of its own. Each is judged before the next is sent."""
    yield lambda: [first, step.call(as_retry(first.call))], False
    if step.can_overlap:
        call = step.prepared(_under_k(step))
        yield (
            lambda: step.call_together([call, *[as_retry(call, "the same call and key, concurrently")] * 2]),
            True,
        )
    if step.effects.has_room():
        yield lambda: [first, step.call(reordered_retry(step, first))], False


def _under_k(step: Endpoint) -> Call:
    return replace(step.accepted, about="a valid call with idempotency key k", may_act=True)


def _first(step: Endpoint) -> list[Reply]:
    first = step.call(_under_k(step))
    if not first.served:
        raise CannotJudge(f"{step.name} now fails on a call that succeeded earlier", first.finding("success"))
    return [first]


def _crashes(replies: list[Reply]) -> Iterator[Violation]:
    if served := [reply for reply in replies if reply.served]:
        yield from (
            Violation(one, _EXPECTED, after=served[:1])
            for one in replies
            if one.crashed and not cause_lost(one)
        )


def _new_marks(marks: list[Field], served: list[Reply]) -> Iterator[Violation]:
    """One mark that stays the same shows that the retry got the first answer, whatever else is new."""
    for retry in served[1:]:
        if marks and set(marks) <= set(diff(served[0], retry)):
            got = f"{shown(retry.output, marks)}, after {shown(served[0].output, marks)}: the side effect ran twice"
            advice = "If that field only names the call, declare it under volatile."
            yield Violation(retry, _EXPECTED, f"{got}. {advice}", served[:1])


@shared
def _first_call(step: Endpoint) -> Reply:
    return _first(step)[0]


def _retried(step: Endpoint) -> list[Trial]:
    """A step that may have any number of calls is retried at each of its writes."""
    return retries(step) if not step.effects and has_dependencies(step) else []


def are_writes_seen(step: Endpoint) -> bool:
    usual = [trial.usual[0] for trial in _retried(step)] or [_first_call(step)] * step.settings.acts
    return is_watched(step) and bool(writes_of(step, usual))


def _seen_in_calls(step: Endpoint) -> Iterator[Violation]:
    first = _first_call(step)
    marks = [] if are_writes_seen(step) else _marks_of_an_effect(step, first)
    for send, _ in _rounds(step, first):
        yield from _crashes(replies := send())
        yield from _new_marks(marks, [reply for reply in replies if reply.served])
        if step.effects and are_writes_seen(step):
            trial = Trial(step, None, [first], replies)
            yield from (violation(trial, symptom) for symptom in symptoms_of(trial))


def is_counted(step: Endpoint) -> bool:
    """The team's command counts real effects, of which a confined step has none."""
    return bool(step.settings.count_effects) and not step.run.settings.is_confined(step.name)


def _counted(step: Endpoint) -> Iterator[Violation]:
    (first,), once = _effects_of(step, lambda: _first(step), due=1)
    if once < 1:
        raise CannotJudge(
            "count_effects printed no higher number after a successful call. Check what it counts."
        )
    for send, is_new_call in _rounds(step, first):
        replies, effects = _effects_of(step, send, due=once if is_new_call else 1)
        yield from _crashes(replies)
        if (total := effects if is_new_call else once + effects) > once:
            got = f"count_effects rose by {total}, where one call makes it rise by {once}"
            yield Violation(replies[-1], "no repeated side effect", got, replies[:-1])


ACTS_ONCE = (
    Law[Endpoint](_counted, premise=is_counted, is_quick=True),
    Law[Endpoint](
        _seen_in_calls, premise=lambda step: step.settings.acts and not is_counted(step), is_quick=True
    ),
    replace(RETRY_WRITES_ONCE, premise=_retried),
)
