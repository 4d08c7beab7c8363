"""The canonical dispatch headers. The guide makes their validation a MUST on the protobuf wires."""

from dataclasses import replace
from itertools import cycle, islice

from pytest_tpf.api import (
    ENVELOPE_WIRES,
    HTTP_WIRES,
    MUST,
    PROTOBUF_WIRES,
    SHOULD,
    Broken,
    Call,
    Endpoint,
    Reply,
    Request,
    Unverified,
    WireName,
    expect,
    headers,
    requirement,
    shared,
    show,
    stock,
)

from . import sources

# Under API Gateway's 10,240 bytes for all headers, and over what many servers allow for one.
_OVERSIZED = 6000
_UNPARSABLE = "soon"


def _required(step: Endpoint) -> tuple[str, ...]:
    """On rest and operator, TPF passes on the headers that it was given, and adds none."""
    return headers.REQUIRED_HEADERS if step.wire in ENVELOPE_WIRES else ()


def _is_turned_down(reply: Reply) -> bool:
    """A negative deadline may fairly be taken as one that has passed."""
    return reply.refused or (reply.http == 504 and reply.call.about.startswith(headers.DEADLINE))


@requirement("headers.optional", MUST, source=sources.CALLERS, wires=HTTP_WIRES)
def test_optional(step: Endpoint) -> None:
    """A call is served without the headers that TPF may leave out.

    Why: TPF's remote caller sends the deadline and the parent item id only when they are set. On rest and operator
    TPF adds no dispatch header at all, and passes on only those that the pipeline's own caller sent.

    Fix: Treat those headers as optional.
    """
    optional = headers.DISPATCH_HEADERS if step.wire is WireName.REST else headers.OPTIONAL_HEADERS
    calls = [step.accepted.without_header(*optional), *map(step.accepted.without_header, optional)]
    expect(step.call_all(step.sample(calls))).to_succeed()
    if step.wire is WireName.OPERATOR:
        bare = step.call(step.accepted.without_header(*headers.DISPATCH_HEADERS))
        if not bare.served:
            step.confirm_working()
            # A warning only, since the guide has them refused, and a pipeline's callers may always send them.
            raise Broken([bare.finding("success")], level=SHOULD)


@requirement("headers.letter_case", MUST, source=sources.HTTP, wires=HTTP_WIRES)
def test_letter_case(step: Endpoint) -> None:
    """Header names are read in any letter case.

    Why: Proxies and HTTP/1.1 clients change the case, and a REST API's events keep whatever was sent.

    Fix: Lower the names in the event's headers before you look one up.
    """

    def shouted(request: Request) -> Request:
        return replace(request, headers=tuple((name.upper(), value) for name, value in request.headers))

    expired = step.accepted.with_header(headers.DEADLINE, headers.epoch_ms(-3600))
    served, lower, upper = step.call_all(
        [
            step.accepted.with_change(shouted, "every header name in capitals"),
            expired,
            expired.with_change(shouted, f"an expired {headers.DEADLINE.upper()}"),
        ]
    )
    expect(served).to_succeed()
    expect(upper).that(lambda reply: reply.http == lower.http, f"{lower.http}, as for the name in lower case")


@shared
def missing(step: Endpoint) -> list[Reply]:
    return step.call_all(map(step.accepted.without_header, step.sample(_required(step))))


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


@shared
def blank(step: Endpoint) -> list[Reply]:
    return step.call_all(
        step.accepted.with_header(name, "") for name in step.sample(headers.DISPATCH_HEADERS)
    )


@requirement(
    "headers.blank", SHOULD, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES, must_on=PROTOBUF_WIRES
)
def test_blank(step: Endpoint) -> None:
    """A blank header counts as a missing one: refused where it is required, and never a 5xx.

    Why: A blank idempotency key makes all calls look alike.

    Fix: Trim each value, and treat what is then empty as absent.
    """
    if required := _required(step):
        expect(blank(step)[: len(required)]).to_be_refused()
    expect(blank(step)).not_to_crash()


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
    return step.call_all(step.sample(calls))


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
    expect(malformed_numbers(step), known=stock.ignored_number).to_be_refused()


@shared
def negative_numbers(step: Endpoint) -> list[Reply]:
    names = sorted(headers.NUMERIC_HEADERS, key=lambda name: name != headers.RETRY_ATTEMPT)
    return step.call_all(step.accepted.with_header(name, -1) for name in step.sample(names))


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


@shared
def repeated_numbers(step: Endpoint) -> list[Reply]:
    now = headers.epoch_ms()
    pairs = {
        headers.RETRY_ATTEMPT: (0, 1),
        headers.DEADLINE: (now + 86_400_000, now + 172_800_000),
        headers.DISPATCH_TIME: (now, now + 1),
    }
    return step.call_all(
        step.sample([step.accepted.with_header(name, *pair) for name, pair in pairs.items()])
    )


def header_replies(step: Endpoint) -> list[Reply]:
    """The replies to the whole matrix of bad headers."""
    tables = (negative_numbers, missing, blank, malformed_numbers, repeated_numbers)
    return [reply for table in tables for reply in table(step)]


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
    texts = step.sample([step.accepted.with_header(name, *marks) for name in headers.TEXT_HEADERS], quick=0)
    expect([*repeated_numbers(step), *step.call_all(texts)]).not_to_crash()
    expect(repeated_numbers(step), known=stock.ignored_number).to_be_refused()


@requirement(
    "headers.oversized", SHOULD, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES, must_on=PROTOBUF_WIRES
)
def test_oversized(step: Endpoint) -> None:
    """A very long header is served, or refused with a 4xx. It never gets a 5xx.

    Why: A many-to-one key joins the keys of all its inputs, so long values do arrive.

    Fix: Check the length before you store or log the value.
    """

    def oversized(name: str) -> Call:
        value = "".join(islice(cycle(f"{step.new_dispatch().correlation_id}."), _OVERSIZED))
        return step.accepted.with_header(name, value).if_deliverable()

    names = sorted(headers.TEXT_HEADERS, key=lambda name: name != headers.IDEMPOTENCY_KEY)
    expect(step.call_all(map(oversized, step.sample(names)))).not_to_crash()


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
    refusals = step.sample([reply for reply in header_replies(step) if not reply.succeeded])
    if not refusals:
        raise Unverified("it refused no call with a bad header, so there was no refusal to repeat")
    expect_same_again(step, refusals)


def expect_same_again(step: Endpoint, refusals: list[Reply]) -> None:
    pairs = zip(
        refusals, step.call_all(replace(reply.call, optional=False) for reply in refusals), strict=True
    )
    changed = [(_refusal(first), second) for first, second in pairs if _refusal(first) != _refusal(second)]
    if changed:
        step.confirm_working()
        raise Broken([second.finding(f"{first}, as the first time") for first, second in changed])


def _refusal(reply: Reply) -> str:
    return f"{reply.http} {reply.status.code}" if reply.status else str(reply.http)


@requirement("headers.correlation", MUST, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES)
def test_correlation(step: Endpoint) -> str:
    """The correlation id that a step shows is the one that it was sent.

    Why: An id that changes on the way splits one run's logs and traces into two.

    Fix: Make an id only at ingress, and only when the call has none.
    """
    reply = step.accepted_reply
    sent = reply.sent_header(headers.CORRELATION_ID) or ""
    metas = [envelope.get("meta") or {} for envelope in reply.envelopes]
    shown = [
        value for meta in metas for name, value in meta.items() if value and "correlation" in name.lower()
    ]
    shown += filter(None, [reply.header(headers.CORRELATION_ID)])
    if shown:
        expect(reply).without(
            lambda _: next((f"the id {value}" for value in shown if value != sent), None), sent
        )
    elif show(sent) not in show(list(reply.items)):
        raise Unverified(
            f"its replies do not show the correlation id. To have it checked, return {headers.CORRELATION_ID} "
            "as a response header."
        )
    return "the id came back unchanged"
