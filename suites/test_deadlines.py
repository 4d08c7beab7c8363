"""Deadlines are absolute, in epoch milliseconds, and kept."""

from pytest_tpf.api import MUST, Endpoint, expect, headers, requirement
from pytest_tpf.contract.shapes import HTTP_WIRES
from pytest_tpf.protocol.bad_headers import expired_deadline

from . import sources

_YEAR_2100 = 4_102_444_800_000


@requirement("deadlines.expired", MUST, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES)
def test_expired(step: Endpoint) -> None:
    """A call whose deadline has passed is refused with 504.

    Why: The caller has given up, and may be retrying. Work done now is done twice, and its result is lost.

    Fix: Compare x-tpf-deadline-epoch-ms with the clock before the step runs. Check that no gateway drops it.
    """
    expect(expired_deadline(step)).to_fail(http=504)


@requirement("deadlines.far_off", MUST, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES)
def test_far_off(step: Endpoint) -> None:
    """A call whose deadline is in the future succeeds, however far off that is.

    Why: Callers with no real limit send a distant deadline, which overflows a 32-bit timer.

    Fix: Keep the deadline, and the time that is left, in 64 bits.
    """
    deadlines = {"the year 2100": _YEAR_2100, "in 20 minutes": step.epoch_ms(1200)}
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
