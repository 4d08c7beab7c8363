"""Failures say what went wrong, in the form that callers read, and no more."""

import re
from collections.abc import Callable
from dataclasses import replace

from pytest_tpf.api import (
    HTTP_FOR_CODE,
    HTTP_WIRES,
    MUST,
    PROTOBUF,
    PROTOBUF_WIRES,
    SHOULD,
    Broken,
    Call,
    Damage,
    Endpoint,
    Only,
    Reply,
    Request,
    Unverified,
    WireName,
    edge_replies,
    expect,
    failing_inputs,
    headers,
    loads,
    requirement,
    shared,
    stock,
)

from . import sources
from .deadlines import expired_deadline
from .headers import expect_same_again, header_replies

_INTERNALS = re.compile(
    rb"\bat [\w$.<>/]{1,300}\([\w$]{1,100}\.(?:java|kt|scala):\d+\)"  # a JVM stack frame
    rb"|Traceback \(most recent call last\)|File \"[^\"]{1,300}\", line \d+"
    rb"|\bat [^\n]{1,300}\.[cm]?js:\d+:\d+|goroutine \d+ \["
    rb"|\b(?:java|javax|jakarta|io|org|com)\.[\w.$]{1,200}(?:Exception|Error)\b"
    rb"|\[Source: |Cannot (?:invoke|read field) \"|\bjdbc:\w+:"  # Jackson, a NullPointerException, a database
)
_LONGEST_SEARCHED = 64_000
_ALIKE_EVEN_IN_STOCK_TPF = {400, 404, 500, 504}


def _damages(step: Endpoint) -> list[Damage]:
    damages = step.codec.damages(step.accepted.payload, keep=step.settings.fields)
    if not step.takes_edge_values or step.settings.fields:
        # A null input would run the step without its pinned fields, or a whole pipeline on nothing.
        damages = [damage for damage in damages if not damage.reads_as_null]
    return step.sample(damages, quick=3)


def _damaged(step: Endpoint, damage: Damage) -> Call:
    return step.accepted.with_change(damage.change, damage.about).if_deliverable()


@shared
def malformed(step: Endpoint) -> list[Reply]:
    return step.call_all(_damaged(step, damage) for damage in _damages(step))


def _malformed_in(step: Endpoint, way: Callable[[Damage], bool]) -> list[Reply]:
    cases = {damage.about for damage in _damages(step) if way(damage)}
    return [reply for reply in malformed(step) if reply.call.about in cases]


def _without_status(call: Call) -> Call:
    def accept_success_only(request: Request) -> Request:
        kept = ((name, value.removesuffix(f", {PROTOBUF}")) for name, value in request.headers)
        return replace(request, headers=tuple(kept))

    return replace(call, dispatch=None).with_change(
        accept_success_only, f"{call.about}, asking for no Status"
    )


@shared
def failures(step: Endpoint) -> list[Reply]:
    """Every failure that the shared calls drew from the app. On rest each of them asked for a Status."""
    replies = [*malformed(step), expired_deadline(step), *header_replies(step), *failing_inputs(step)]
    replies += sorted(edge_replies(step), key=lambda reply: len(reply.request.body))
    # What the bridge makes of a failure inside a stream is the matter of shapes.edge_values.
    return [reply for reply in replies if not reply.succeeded and not reply.from_bridge]


@shared
def plain_twins(step: Endpoint) -> list[tuple[Reply, Reply]]:
    """On rest: one failure of each kind, and the same call again from a caller that asks for no Status."""
    if step.wire is not WireName.REST:
        return []
    kinds = {(reply.http, bool(reply.response.body)): reply for reply in reversed(failures(step))}
    firsts = sorted(kinds.values(), key=lambda reply: reply.http in _ALIKE_EVEN_IN_STOCK_TPF)
    firsts = step.sample(firsts, quick=2)
    twins = step.call_all(replace(_without_status(reply.call), optional=False) for reply in firsts)
    return list(zip(firsts, twins, strict=True))


def _all_failures(step: Endpoint) -> list[Reply]:
    return _some([*failures(step), *(twin for _, twin in plain_twins(step) if not twin.succeeded)])


def _some(replies: list[Reply]) -> list[Reply]:
    if not replies:
        raise Unverified("it gave no such failure to look at. Name an input that fails under failing_inputs.")
    return replies


@requirement("errors.no_false_success", MUST, source=sources.SHAPES)
def test_no_false_success(step: Endpoint) -> None:
    """A request that cannot be read, or a call that fails, is never answered as a success.

    Why: TPF's callers take any 2xx as a result. The item is lost, and nothing is retried or reported.

    Fix: Let a failure reach the status: a 4xx or 5xx, or an exception from a native handler.
    """
    if broken := _malformed_in(step, lambda damage: damage.unreadable):
        expect(broken).that(lambda reply: not reply.succeeded, "a failure")
    if failing := failing_inputs(step):
        expect(failing).that(lambda reply: not reply.succeeded, "a failure, as failing_inputs declares")
    expect([*malformed(step), *edge_replies(step)]).without(
        lambda reply: reply.reading.hidden_failure and f"{reply.http} with {reply.reading.hidden_failure}",
        "a failure's own status",
    )
    if step.wire is WireName.OPERATOR and (blank := _blank_results(step)):
        # It may be the step's way to say that it has no result.
        raise Broken([blank[0].finding("a result, or a failure", "a success with no bytes")], level=SHOULD)


def _blank_results(step: Endpoint) -> list[Reply]:
    """Empty messages: from a step that gives no other, or for inputs that hold a value which it passes on."""
    successes = [reply for reply in (step.accepted_reply, *edge_replies(step)) if reply.succeeded]
    blank = [reply for reply in successes if not reply.response.body and not reply.items]
    if blank == successes:
        return blank
    passed_on = {
        name: value
        for result in step.accepted_reply.items
        for name, value in step.item.items()
        if value and result.get(name) == value
    }
    return [reply for reply in blank if any(reply.call.payload.get(n) == v for n, v in passed_on.items())]


@requirement(
    "errors.client_errors",
    SHOULD,
    source=sources.PROTOBUF_OVER_HTTP,
    wires=HTTP_WIRES,
    must_on=PROTOBUF_WIRES,
)
def test_client_errors(step: Endpoint) -> None:
    """A request that breaks the contract gets a 4xx, and not a 5xx.

    Why: Callers retry a 5xx, and this request can never succeed. On the protobuf wires the guide also has a body
    that is wrongly framed refused, in the same way each time, even if its meaning can be guessed.

    Fix: Catch errors of decoding and validation apart from the step's own, and answer 400 INVALID_ARGUMENT.
    """
    expect(malformed(step), known=stock.bad_request_as_500).not_to_crash()
    if step.wire in PROTOBUF_WIRES:
        misframed = _malformed_in(step, lambda damage: damage.in_framing)
        expect(misframed).to_be_refused()
        expect_same_again(step, step.sample(misframed))


@requirement(
    "errors.status", SHOULD, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES, must_on=PROTOBUF_WIRES
)
def test_status(step: Endpoint) -> None:
    """A failure carries a google.rpc.Status: always on the remote wires, and on rest when Accept asks for one.

    Why: It is the only form in which a caller learns the cause, and whether to retry.

    Fix: Answer with a serialised Status as application/x-protobuf. On envelope-json, its JSON form will do.
    """
    replies = failures(step)
    damaged = [reply for reply in replies if reply.reading.flaws]
    if damaged:
        expect(damaged).without(lambda reply: reply.reading.flaws[0], "a Status")
    expect(_some(replies), known=stock.no_status).that(lambda reply: reply.status, "a Status")


@requirement(
    "errors.status_code", SHOULD, source=sources.ERROR_MAPPING, wires=HTTP_WIRES, must_on=PROTOBUF_WIRES
)
def test_status_code(step: Endpoint) -> None:
    """The code in a Status agrees with the HTTP status.

    Why: Some callers retry by the one and some by the other, so they must say the same.

    Fix: Use TPF's table: INVALID_ARGUMENT is 400, FAILED_PRECONDITION 412, DEADLINE_EXCEEDED 504, INTERNAL 500.
    """

    def disagreement(reply: Reply) -> str | None:
        code = reply.status.code if reply.status else ""
        # No code stands for these, and each is a request that is invalid.
        stands_in = code == "INVALID_ARGUMENT" and reply.http in (405, 406, 415, 422)
        return None if stands_in or HTTP_FOR_CODE[code] == reply.http else f"{reply.http} with {code}"

    expect(_some([reply for reply in failures(step) if reply.status])).without(
        disagreement, "a code and status that agree"
    )


@requirement("errors.status_details", SHOULD, source=sources.ERROR_MAPPING, wires=HTTP_WIRES)
def test_status_details(step: Endpoint) -> None:
    """A Status has an ErrorInfo, and any RequestInfo in it names this call's execution id.

    Why: Operators find the failed run by these, and one that names another run misleads them.

    Fix: Add an ErrorInfo with a reason, and a RequestInfo that holds x-tpf-execution-id.
    """

    def lack(reply: Reply) -> str | None:
        if not reply.status or "ErrorInfo" not in reply.status.details:
            return f"{reply.status}, with no ErrorInfo"
        is_foreign = reply.status.request_id not in (None, reply.sent_header(headers.EXECUTION_ID))
        return f"a RequestInfo for {reply.status.request_id}" if is_foreign else None

    expect(_some([reply for reply in failures(step) if reply.status])).without(
        lack, "the details of this call"
    )


@requirement("errors.media_type", SHOULD, source=sources.HTTP, wires=HTTP_WIRES)
def test_media_type(step: Endpoint) -> None:
    """The body of a failure is what its Content-Type says.

    Why: A client that trusts the header fails to parse it, and reports that in place of the cause.

    Fix: Label plain text as text/plain.
    """

    def is_as_labelled(reply: Reply) -> bool:
        body, media_type = reply.response.body, reply.response.media_type
        if not body:
            return True
        if media_type == "text/event-stream":
            return body.startswith((b"data:", b"event:", b"id:", b":"))
        if media_type.endswith("json"):
            return all(map(_is_json, body.splitlines() if media_type.endswith("ndjson") else [body]))
        return media_type != PROTOBUF or reply.status is not None

    expect(_all_failures(step), known=stock.mislabelled_text).that(
        is_as_labelled, "a body of that media type"
    )


def _is_json(body: bytes) -> bool:
    try:
        loads(body)
    except ValueError:
        return False
    return True


@requirement("errors.no_leaks", SHOULD, source=sources.HTTP, wires=HTTP_WIRES)
def test_no_leaks(step: Endpoint) -> None:
    """A failure shows no stack trace, class name or exception text.

    Why: It tells any caller how the function is built, and can hold another caller's data.

    Fix: Log the exception, and answer with fixed text.
    """

    def keeps_to_itself(reply: Reply) -> bool:
        # Behind a gateway, no caller sees the document that Lambda makes of an uncaught exception.
        return reply.threw or not _INTERNALS.search(reply.response.body[:_LONGEST_SEARCHED])

    expect(_all_failures(step), known=stock.exception_in_status).that(keeps_to_itself, "no internals")


@requirement("errors.same_status", SHOULD, source=sources.ERROR_MAPPING, wires={WireName.REST})
def test_same_status(step: Endpoint) -> str:
    """A failure has the same HTTP status whether or not the caller asks for a Status.

    Why: TPF's own orchestrator asks for none. If it gets 500 for a failure that is final, it retries it.

    Fix: Choose the HTTP status from the failure first, and the form of the body afterwards.
    """
    pairs = plain_twins(step)
    changed = [(first.http, twin) for first, twin in pairs if twin.http != first.http]
    if changed:
        step.confirm_working()
        raise Broken(
            [
                twin.finding(f"{http}, as with a Status", known=stock.flattened_to_500(twin))
                for http, twin in changed
            ]
        )
    statuses = sorted({first.http for first, _ in pairs})
    if set(statuses) <= _ALIKE_EVEN_IN_STOCK_TPF:
        raise Unverified(
            "no input drew a final (412) or temporary (503) failure from the step, which is where this breaks (K11). "
            "Name one under failing_inputs in the settings."
        )
    return f"compared for {', '.join(map(str, statuses))}"


@requirement(
    "errors.step_refusal",
    SHOULD,
    source=sources.HTTP,
    wires={WireName.REST},
    only=Only(lambda step: step.is_orchestrator, "the orchestrator"),
)
def test_step_refusal(step: Endpoint) -> None:
    """An input that the first step refuses with a 4xx gets a 4xx from the orchestrator.

    Why: The orchestrator's caller retries a 5xx, and with it the whole pipeline.

    Fix: Pass a step's 4xx on, in an exception mapper of the orchestrator.
    """
    step.needs_accepted_call()
    first = step.first_step
    if first is None or first.footing.reply is None:
        raise Unverified(
            "the first step was not called. Give it a target, to learn an input that it refuses."
        )
    # Only a plain 400 is safe to send: a 5xx from a step starts a retry storm (K13).
    refused = [reply for reply in [*failing_inputs(first), *edge_replies(first)] if reply.http == 400]
    refused = [
        reply for reply in refused if reply.status and step.ruled(reply.call.payload) == reply.call.payload
    ]
    if not refused:
        raise Unverified(f"{first.name} answered no input with 400. Name one under its failing_inputs.")
    refusal = min(refused, key=lambda reply: len(reply.call.about))
    call = step.accepted.with_payload(
        refusal.call.payload, f"{refusal.call.about}, which {first.name} refuses"
    )
    expect(step.call(call), known=stock.refusal_as_500).to_be_refused()


@requirement("errors.recovers", MUST, source=sources.SHAPES)
def test_recovers(step: Endpoint) -> None:
    """The call after a failure is served.

    Why: Lambda reuses the process, so state that one failure leaves behind breaks other callers' items.

    Fix: Keep nothing of a call in static or thread-local state, or clear it in a finally block.
    """
    broken = _damaged(step, _damages(step)[0])
    step.confirm_working()
    failing = step.new_dispatch()
    after = replace(step.new_dispatch(), execution_id=failing.execution_id)
    if not step.call_all([broken.with_dispatch(failing)]):
        raise Unverified("a gateway stopped the malformed request before it reached the app")
    reply = step.call(replace(step.accepted, dispatch=after, about=f"a valid call, after {broken.about}"))
    if not reply.served:
        raise Broken([reply.finding("success")])
