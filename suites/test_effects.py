"""Steps that act on the world: a retry must not act twice."""

import subprocess
import time
from collections.abc import Callable
from dataclasses import replace

from pytest_tpf.api import (
    MUST,
    Broken,
    Call,
    CannotJudge,
    Endpoint,
    Only,
    Reply,
    Unverified,
    headers,
    requirement,
)
from pytest_tpf.contract.shapes import HTTP_WIRES
from pytest_tpf.contract.values import Field, Moment, differences
from pytest_tpf.generate.samples import words_of

from . import sources
from .support import stock
from .support.comparing import as_retry, raise_worst, shown

# A field with one of these words tells of the call, and not of what it did.
_ABOUT_THE_CALL = {
    "trace",
    "span",
    "request",
    "invocation",
    "correlation",
    "attempt",
    "duration",
    "elapsed",
    "ms",
}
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


def _marks_of_an_effect(step: Endpoint, replies: list[Reply]) -> list[Field]:
    """The fields that differ between two calls which both acted, and that the caller did not send."""
    one, other = replies[:2]
    sent = {value for reply in (one, other) for values in reply.input.values() for value in values}
    return [
        name
        for name in differences(one.output, other.output)
        if _ABOUT_THE_CALL.isdisjoint(words_of(name[-1]))
        and not any(
            isinstance(value, Moment)
            or (isinstance(value, str) and (value in sent or step.run.id_prefix in value))
            for value in one.output.get(name, ())
        )
    ]


def _acted_again(replies: list[Reply], marks: list[Field]) -> Broken | None:
    """One mark that stays the same shows that it acted once, whatever else is new."""
    served = [reply for reply in replies if reply.served]
    for retry in served[1:]:
        if marks and set(marks) <= set(differences(served[0].output, retry.output)):
            got = f"{shown(retry.output, marks)}, after {shown(served[0].output, marks)}: it acted twice"
            return Broken([retry.finding(_EXPECTED, got, after=[served[0]])])
    return None


def _crashed(replies: list[Reply]) -> Broken | None:
    for reply in replies:
        if reply.crashed and not stock.cause_lost(reply) and any(other.served for other in replies):
            return Broken([reply.finding(_EXPECTED, after=[next(one for one in replies if one.served)])])
    return None


@requirement(
    "idempotency.acts_once",
    MUST,
    source=sources.RETRIES,
    wires=HTTP_WIRES,
    only=Only(lambda step: step.settings.acts, "steps with side_effects"),
)
def test_acts_once(step: Endpoint) -> str:
    """A retry with the same key does not act a second time, in turn or at once.

    Why: TPF retries, and does not deduplicate. A customer is charged, mailed or sent goods twice.

    Fix: Claim the key with one atomic write before acting, keep the answer under it, and give that to a retry.
    """
    with step.reserved():
        call = replace(step.accepted, about="a valid call under key k", may_act=True)
        return _counted(step, call) if step.settings.count_effects else _seen_in_replies(step, call)


def _together(step: Endpoint, call: Call) -> list[Reply]:
    first = step.prepared(call)
    retry = replace(first.with_header(headers.RETRY_ATTEMPT, 1), about="the same call and key, at once")
    return step.call_together([first, retry, retry]) if step.can_overlap else []


def _first(step: Endpoint, call: Call) -> Reply:
    first = step.call(call)
    if not first.served:
        raise CannotJudge(
            f"{step.name} stopped serving the call that it had accepted", first.finding("success")
        )
    return first


def _how(step: Endpoint) -> str:
    return (
        "it acted once, in turn and at once"
        if step.can_overlap
        else "it acted once. Its calls cannot overlap here"
    )


def _seen_in_replies(step: Endpoint, call: Call) -> str:
    first = _first(step, call)
    marks = _marks_of_an_effect(step, [first, step.accepted_reply])
    retry = step.call(as_retry(first))
    # Each round is judged before the next, for which no calls may be left.
    raise_worst([_acted_again([first, retry], marks), _crashed([first, retry])])
    together = _together(step, call)
    raise_worst([_acted_again(together, marks), _crashed(together)])
    if not marks and retry.served:
        raise Unverified(
            "nothing in its reply shows whether it has acted again. Give a command that counts its effects as "
            f"count_effects under [steps.{step.name}]."
        )
    return _how(step)


def _counted(step: Endpoint, call: Call) -> str:
    (first,), once = _effects_of(step, lambda: [_first(step, call)], due=1)
    if once < 1:
        raise CannotJudge(
            "count_effects printed no higher number after a call that was served. Check what it counts."
        )
    retries, again = _effects_of(step, lambda: [step.call(as_retry(first))], due=1)
    _expect_one_effect([first, *retries], once + again, once)
    _expect_one_effect(*_effects_of(step, lambda: _together(step, call), due=once * step.can_overlap), once)
    return _how(step)


def _expect_one_effect(replies: list[Reply], total: int, once: int) -> None:
    raise_worst([_crashed(replies)])
    if total > once:
        got = f"count_effects rose by {total}, where one call makes it rise by {once}"
        raise Broken([replies[-1].finding("no second effect", got, after=replies[:-1])])
