"""The canonical dispatch headers. The guide makes their validation a MUST on the protobuf wires."""

from itertools import cycle, islice

from pytest_tpf.api import (
    MUST,
    SHOULD,
    Broken,
    Call,
    Endpoint,
    Reply,
    Unverified,
    WireName,
    expect,
    headers,
    requirement,
)
from pytest_tpf.contract.edits import CapitaliseHeaders
from pytest_tpf.contract.shapes import ENVELOPE_WIRES, HTTP_WIRES, OPERATOR_WIRES, PROTOBUF_WIRES
from pytest_tpf.protocol import known_fault_matchers as known
from pytest_tpf.protocol.bad_headers import (
    blank,
    expect_same_again,
    expired_deadline,
    header_replies,
    malformed_numbers,
    missing,
    negative_numbers,
    repeated_numbers,
    required_headers,
    with_headers,
)

from . import sources

# Under API Gateway's 10,240 bytes for all headers, and over what many servers allow for one.
_OVERSIZED = 6000


def _is_turned_down(reply: Reply) -> bool:
    """A negative deadline may fairly be taken as one that has passed."""
    return reply.refused or (reply.http == 504 and reply.call.sets_header(headers.DEADLINE))


@requirement("headers.optional", MUST, source=sources.CALLERS, wires=HTTP_WIRES)
def test_optional(step: Endpoint) -> None:
    """A call succeeds without the headers that TPF may leave out.

    Why: TPF's remote caller sends the deadline and the parent item id only when they are set. On rest and operator
    TPF adds no dispatch header at all, and passes on only those that the pipeline's own caller sent. On
    operator-envelope it adds the retry attempt and the dispatch time.

    Fix: Treat those headers as optional.
    """
    optional = headers.DISPATCH_HEADERS if step.wire is WireName.REST else headers.OPTIONAL_HEADERS
    calls = [
        step.accepted.without_header(*some) for some in dict.fromkeys((optional, headers.OPTIONAL_HEADERS))
    ]
    replies = step.call_all(step.sample(calls))
    if step.by_depth(False, False, True) or not all(reply.served for reply in replies):
        replies = step.call_all(map(step.accepted.without_header, optional)) + replies
    expect(replies).to_succeed()
    if step.wire in OPERATOR_WIRES:
        added = (
            (headers.RETRY_ATTEMPT, headers.DISPATCH_TIME) if step.wire is WireName.OPERATOR_ENVELOPE else ()
        )
        bare = step.call(
            step.accepted.without_header(*(name for name in headers.DISPATCH_HEADERS if name not in added))
        )
        if not bare.served:
            step.confirm_working()
            # A warning only, since the guide has them refused, and a pipeline's callers may always send them.
            raise Broken([bare.finding("success")], level=SHOULD)


@requirement("headers.letter_case", MUST, source=sources.HTTP, wires=HTTP_WIRES)
def test_letter_case(step: Endpoint) -> None:
    """Header names are read in any letter case.

    Why: Proxies and HTTP/1.1 clients change the case, and a REST API's events keep whatever was sent.

    Fix: Lower-case the names in the event's headers before you look one up.
    """

    expired = step.accepted.with_header(headers.DEADLINE, step.epoch_ms(-3600))
    lower = expired_deadline(step)
    calls = [
        expired.with_edit(CapitaliseHeaders(), f"an expired {headers.DEADLINE.upper()}"),
        step.accepted.with_edit(CapitaliseHeaders(), "every header name in capitals"),
    ]
    upper, *served = step.call_all(step.sample(calls))
    expect(served).to_succeed()
    expect(upper).that(lambda reply: reply.http == lower.http, f"{lower.http}, as for the name in lower case")


@requirement(
    "headers.missing",
    SHOULD,
    source=sources.PROTOBUF_OVER_HTTP,
    wires=ENVELOPE_WIRES,
    must_on={WireName.ENVELOPE_PROTOBUF},
)
def test_missing(step: Endpoint) -> None:
    """A call that lacks a required dispatch header is refused with a 4xx.

    Why: Such a call did not come from TPF, and cannot be traced or told from a retry.

    Fix: Require the correlation id, execution id, idempotency key, retry attempt and dispatch time.
    """
    expect(missing(step)).to_be_refused()


@requirement(
    "headers.blank", SHOULD, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES, must_on=PROTOBUF_WIRES
)
def test_blank(step: Endpoint) -> None:
    """A blank header counts as a missing one: refused where it is required, and never a 5xx.

    Why: A blank idempotency key makes all calls look alike.

    Fix: Trim each value, and treat what is then empty as absent.
    """
    if required := required_headers(step):
        expect(blank(step)[: len(step.sample(required))]).to_be_refused()
    expect(blank(step)).not_to_crash()


@requirement(
    "headers.malformed_numbers",
    SHOULD,
    source=sources.PROTOBUF_OVER_HTTP,
    wires=HTTP_WIRES,
    must_on=PROTOBUF_WIRES,
)
def test_malformed_numbers(step: Endpoint) -> None:
    """A numeric header that does not parse, or overflows, is refused with a 4xx.

    Why: A mistyped deadline that is ignored is no deadline.

    Fix: Parse the retry attempt as a 32-bit integer and the two times as 64-bit ones, and answer 400 on failure.
    """
    expect(malformed_numbers(step), known=known.ignored_number).to_be_refused()


@requirement(
    "headers.negative_numbers",
    SHOULD,
    source=sources.PROTOBUF_OVER_HTTP,
    wires=HTTP_WIRES,
    must_on=PROTOBUF_WIRES,
)
def test_negative_numbers(step: Endpoint) -> None:
    """A negative retry attempt or time is refused with a 4xx.

    Why: TPF never sends one, so the call is corrupt or forged.

    Fix: Answer 400 for a value below zero.
    """
    expect(negative_numbers(step)).that(_is_turned_down, "4xx")


@requirement(
    "headers.repeated", SHOULD, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES, must_on=PROTOBUF_WIRES
)
def test_repeated(step: Endpoint) -> None:
    """A numeric header that is sent twice with different values is refused. No repeated header gets a 5xx.

    Why: Hops that pick different values disagree about the deadline, which is how a header is smuggled.

    Fix: Read every value (multiValueHeaders in a REST API's event), and answer 400 if there are two.
    """
    # A gateway joins two texts with a comma, which a single key may hold too. So these may be served.
    marks = [step.new_dispatch().correlation_id for _ in range(2)]
    texts = with_headers(step, dict.fromkeys(step.sample(headers.TEXT_HEADERS, quick=0), tuple(marks)))
    expect([*repeated_numbers(step), *texts]).not_to_crash()
    if step.function.target.drops_repeated_headers and all(reply.served for reply in repeated_numbers(step)):
        raise Unverified(
            "its load balancer may pass on only the last value. Turn on multi-value headers there."
        )
    expect(repeated_numbers(step), known=known.ignored_number).to_be_refused()


@requirement(
    "headers.oversized", SHOULD, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES, must_on=PROTOBUF_WIRES
)
def test_oversized(step: Endpoint) -> None:
    """A very long header is accepted, or refused with a 4xx. It never gets a 5xx.

    Why: A many-to-one key joins the keys of all its inputs, so long values do arrive.

    Fix: Check the length before you store or log the value.
    """

    def oversized(name: str) -> Call:
        value = "".join(islice(cycle(f"{step.new_dispatch().correlation_id}."), _OVERSIZED))
        return step.accepted.with_header(name, value).if_deliverable()

    names = sorted(headers.TEXT_HEADERS, key=lambda name: name != headers.IDEMPOTENCY_KEY)
    expect(step.call_all(map(oversized, names[: step.by_depth(1, 2, None)]))).not_to_crash()


@requirement(
    "headers.same_refusal",
    SHOULD,
    source=sources.PROTOBUF_OVER_HTTP,
    wires=HTTP_WIRES,
    must_on=PROTOBUF_WIRES,
)
def test_same_refusal(step: Endpoint) -> None:
    """The same bad call is refused in the same way each time.

    Why: A caller decides from the status whether to retry, and must be able to rely on it.

    Fix: Validate headers in a fixed order, before anything that depends on state or time.
    """
    # One refusal for each header that was made wrong.
    refused = {
        name: reply
        for reply in header_replies(step)
        for name in headers.DISPATCH_HEADERS
        if reply.call.sets_header(name) and not reply.succeeded
    }
    refusals = list(dict.fromkeys(refused.values()))[: step.by_depth(1, 2, None)]
    if not refusals:
        raise Unverified("it refused no call with a bad header, so there was no refusal to repeat")
    expect_same_again(step, refusals)
