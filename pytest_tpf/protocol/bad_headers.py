"""The table of bad dispatch headers, sent once for all the requirements that read it."""

from dataclasses import replace

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import Broken
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract import headers
from pytest_tpf.contract.shapes import ENVELOPE_WIRES
from pytest_tpf.core.packing import sent_packed

_UNPARSABLE = "soon"


def required_headers(step: Endpoint) -> tuple[str, ...]:
    """On rest and operator, TPF passes on the headers that it was given, and adds none."""
    return headers.REQUIRED_HEADERS if step.wire in ENVELOPE_WIRES else ()


@shared
def missing(step: Endpoint) -> list[Reply]:
    return step.call_all(map(step.accepted.without_header, step.sample(required_headers(step))))


@shared
def blank(step: Endpoint) -> list[Reply]:
    """Each required header alone, and the others together unless that is refused."""
    required = step.sample(required_headers(step))
    others = [name for name in headers.DISPATCH_HEADERS if name not in required_headers(step)]
    calls = [step.accepted.with_header(name, "") for name in required]
    return step.call_all(calls) + with_headers(step, dict.fromkeys(others, ("",)))


def with_headers(step: Endpoint, values: dict[str, tuple[str, ...]]) -> list[Reply]:
    """The accepted call with all of these headers, split until no refusal hides another header's answer."""

    def call_for(names: list[str]) -> Call:
        calls = [step.accepted.with_header(name, *values[name]) for name in names]
        edits = tuple(edit for call in calls for edit in call.edits)
        return replace(calls[0], about=", ".join(call.about for call in calls), edits=edits)

    return [reply for _, reply in sent_packed(step, [list(values)], call_for, step.by_depth(1, 20, 20))]


@shared
def malformed_numbers(step: Endpoint) -> list[Reply]:
    calls = [
        call
        for name, largest in headers.NUMERIC_HEADERS.items()
        for call in (
            step.accepted.with_header(name, _UNPARSABLE),
            step.accepted.with_header(name, largest + 1, note="overflows"),
            step.accepted.with_header(name, f"{largest // 2**20}.5", note="not whole"),
        )
    ]
    # Each header gets a word, the 32-bit and one 64-bit header an overflow, and one a fraction.
    return step.call_all(step.by_depth(calls[:1], [calls[at] for at in (0, 1, 3, 4, 6, 8)], calls))


@shared
def negative_numbers(step: Endpoint) -> list[Reply]:
    names = sorted(headers.NUMERIC_HEADERS, key=lambda name: name != headers.RETRY_ATTEMPT)
    return step.call_all(step.accepted.with_header(name, -1) for name in names[: step.by_depth(1, 2, None)])


@shared
def repeated_numbers(step: Endpoint) -> list[Reply]:
    now = step.epoch_ms()
    pairs = {
        headers.RETRY_ATTEMPT: (0, 1),
        headers.DEADLINE: (now + 86_400_000, now + 172_800_000),
        headers.DISPATCH_TIME: (now, now + 1),
    }
    calls = [step.accepted.with_header(name, *pair) for name, pair in pairs.items()]
    return step.call_all(calls[: step.by_depth(1, 2, None)])


def header_replies(step: Endpoint) -> list[Reply]:
    """The replies to the whole matrix of bad headers."""
    tables = (negative_numbers, missing, blank, malformed_numbers, repeated_numbers)
    return [reply for table in tables for reply in table(step)]


@shared
def expired_deadline(step: Endpoint) -> Reply:
    # Far enough back that a clock which is a few minutes off agrees.
    expired = step.accepted.with_header(headers.DEADLINE, step.epoch_ms(-360), note="6 minutes ago")
    return step.call(replace(expired, may_act=not step.is_orchestrator))


def expect_same_again(step: Endpoint, refusals: list[Reply]) -> None:
    pairs = zip(
        refusals, step.call_all(replace(reply.call, optional=False) for reply in refusals), strict=True
    )
    changed = [(first, second) for first, second in pairs if _refusal(first) != _refusal(second)]
    if changed:
        step.confirm_working()
        raise Broken(
            [
                second.finding(f"{_refusal(first)}, as the first time", after=[first])
                for first, second in changed
            ]
        )


def _refusal(reply: Reply) -> str:
    return f"{reply.http} {reply.status.code}" if reply.status else str(reply.http)
