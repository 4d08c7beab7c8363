"""Deadlines are absolute, in epoch milliseconds, and kept."""

from contextlib import suppress

from pytest_tpf.api import (
    HTTP_WIRES,
    MUST,
    REMOTE_WIRES,
    SHOULD,
    Broken,
    CannotJudge,
    Endpoint,
    Finding,
    Reply,
    WireName,
    edge_replies,
    expect,
    headers,
    requirement,
    shared,
)

from . import sources

_YEAR_2100 = 4_102_444_800_000
_REMOTE_CALLERS_SECONDS = 10


@shared
def expired_deadline(step: Endpoint) -> Reply:
    # Far enough back that a clock which is a few minutes off agrees.
    return step.call(
        step.accepted.with_header(headers.DEADLINE, headers.epoch_ms(-360), note="6 minutes ago")
    )


@requirement("deadlines.expired", MUST, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES)
def test_expired(step: Endpoint) -> None:
    """A call whose deadline has passed is refused with 504.

    Why: The caller has given up, and may be retrying. Work done now is done twice, and its result is lost.

    Fix: Compare x-tpf-deadline-epoch-ms with the clock before the step runs. Check that no gateway drops it.
    """
    expect(expired_deadline(step)).to_fail(http=504)


@requirement("deadlines.far_off", MUST, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES)
def test_far_off(step: Endpoint) -> None:
    """A call whose deadline is still to come is served, however far off that is.

    Why: Callers with no real limit send a distant deadline, which overflows a 32-bit timer.

    Fix: Keep the deadline, and the time that is left, in 64 bits.
    """
    deadlines = {"the year 2100": _YEAR_2100, "in 20 minutes": headers.epoch_ms(1200)}
    calls = [
        step.accepted.with_header(headers.DEADLINE, value, note=note) for note, value in deadlines.items()
    ]
    expect(step.call_all(step.sample(calls))).to_succeed()


@requirement("deadlines.absolute", MUST, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES)
def test_absolute(step: Endpoint) -> None:
    """A deadline is read as epoch milliseconds: not as seconds, nor as a time to wait.

    Why: A step that guesses at the unit keeps a different deadline from every other hop.

    Fix: Read the value as it is. A small one lies in 1970, and has passed.
    """
    deadlines = {"2100 in seconds, so 1970": _YEAR_2100 // 1000, "not 30 s from now, but 1970": 30_000}
    calls = [
        step.accepted.with_header(headers.DEADLINE, value, note=note) for note, value in deadlines.items()
    ]
    expect(step.call_all(step.sample(calls))).that(
        lambda reply: reply.http == 504 or reply.refused, "504, or a 4xx"
    )


@requirement("deadlines.bounded", MUST, source=sources.BOUNDED_WAITS, last=True)
def test_bounded(step: Endpoint) -> str:
    """Every call ends in bounded time.

    Why: A call that hangs holds a Lambda instance, is billed, and is retried while it still runs.

    Fix: Put a timeout on whatever the step waits for. If it is slow by nature, raise its timeout in the settings.
    TPF waits 10 s for a receiver of envelopes, and for an operator whose step has no execution.timeoutMs.
    """
    # Odd inputs are the likeliest to hang a step. In a whole run they have been sent by now.
    with suppress(CannotJudge):
        edge_replies(step)
    if timed_out := step.line.timed_out(step.name):
        request, how = timed_out
        sent = f"{request.method} {request.body.decode(errors='replace')}"
        raise Broken([step.finding(sent, f"an answer within {step.timeout:g} s", how, request, None)])
    if cause := step.line.left_alone():
        raise CannotJudge(cause)
    step.needs_accepted_call()
    slowest, patience = step.line.slowest(step.name) or 0, _callers_patience(step)
    if patience and slowest > patience:
        # A warning only, since the time holds our own way to the function, and any cold start.
        expected = f"an answer within {patience:g} s, after which TPF's caller gives up"
        finding = Finding(sent="the calls of this run", expected=expected, got=f"one after {slowest:.2f} s")
        raise Broken([finding], level=SHOULD)
    return f"its slowest call took {slowest:.2f} s of {step.timeout:g}"


def _callers_patience(step: Endpoint) -> float | None:
    if step.wire is WireName.OPERATOR and (declared := step.codec.step.timeout_ms):
        return declared / 1000
    return _REMOTE_CALLERS_SECONDS if step.wire in REMOTE_WIRES else None
