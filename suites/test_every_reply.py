"""Requirements that read the log. They run last, and so see every call of the run, a team's own too."""

import re
from contextlib import suppress

from pytest_tpf.api import (
    MUST,
    SHOULD,
    Broken,
    CannotJudge,
    Endpoint,
    NotApplicable,
    Reply,
    Unverified,
    WireName,
    expect,
    headers,
    requirement,
)
from pytest_tpf.contract.fields import ITEM_COUNT
from pytest_tpf.contract.jsonvalue import loads, show
from pytest_tpf.contract.messages import PROTOBUF, TimedOut
from pytest_tpf.contract.requirements import Phase
from pytest_tpf.contract.shapes import HTTP_WIRES, OPERATOR_WIRES, PROTOBUF_WIRES, REMOTE_WIRES, STATUS_WIRES
from pytest_tpf.contract.status import HTTP_FOR_CODE
from pytest_tpf.core.edge_inputs import edge_replies
from pytest_tpf.core.team_cases import declared_failures
from pytest_tpf.pipeline.conformance import mismatches, undeclared_fields
from pytest_tpf.protocol import known_fault_matchers as known
from pytest_tpf.protocol.failures import asked_for_status, logged_failures, malformed, malformed_in
from pytest_tpf.protocol.injected_failures import swallowed_failure

from . import sources

_INTERNALS = re.compile(
    rb"\bat [\w$.<>/]{1,300}\([\w$]{1,100}\.(?:java|kt|scala):\d+\)"  # a JVM stack frame
    rb"|Traceback \(most recent call last\)|File \"[^\"]{1,300}\", line \d+"
    rb"|\bat [^\n]{1,300}\.[cm]?js:\d+:\d+|goroutine \d+ \["
    rb"|\b(?:java|javax|jakarta|io|org|com)\.[\w.$]{1,200}(?:Exception|Error)\b"
    rb"|\[Source: |Cannot (?:invoke|read field) \"|\bjdbc:\w+:"  # Jackson, a NullPointerException, a database
)
_LONGEST_SEARCHED = 64_000
_REMOTE_CALLERS_SECONDS = 10


def _framing(reply: Reply) -> str | None:
    return "; ".join(reply.flaws)


def _results(step: Endpoint) -> list[Reply]:
    """Every success for a well-formed call, the least changed first. Empty streams are shapes.short_streams's."""
    edge_replies(step)
    served = (reply for reply in step.replies if reply.served and not reply.is_null_result)
    others = (reply for reply in served if reply.sent_items and not reply.call.malformation)
    return list(
        dict.fromkeys([step.accepted_reply, *sorted(others, key=lambda reply: len(reply.call.edge_fields))])
    )


def _with_status(step: Endpoint) -> list[Reply]:
    return _some([reply for reply in logged_failures(step) if reply.status])


def _some(replies: list[Reply]) -> list[Reply]:
    if not replies:
        raise Unverified("no call failed in this way. Name an input that fails under failing_inputs.")
    return replies


@requirement("shapes.reply", MUST, source=sources.CALLERS, phase=Phase.LAST)
def test_reply(step: Endpoint) -> str:
    """A success has the cardinality and framing of the step's shape.

    Why: TPF's caller fails on any other form, or reads it as no result and carries on without the item.

    Fix: On rest, give one JSON object, server-sent events with no keep-alives (one-to-many) or NDJSON
    (many-to-many). On the other wires, give an array for streaming output and one value otherwise. On the remote
    wires, also put a payload in each envelope, keep to the declared protobuf types, and compress nothing.
    """
    expected = f"a {step.shape} reply on {step.wire}"
    expect(step.accepted_reply, known=known.dropped_after_empty_event).without(_framing, expected)
    replies = _results(step)
    expect(replies, known=known.dropped_after_empty_event).without(_framing, expected)
    return f"{len(replies)} replies were read"


@requirement("shapes.types", MUST, source=sources.CALLERS, phase=Phase.LAST)
def test_types(step: Endpoint) -> str:
    """Each field of a result can be read as its declared type.

    Why: The next step's Jackson or protobuf reader fails on the item.

    Fix: Make the step's DTO agree with its type in pipeline.yaml. Null and absent fields are fine.
    """
    replies = [reply for reply in _results(step) if reply.items]
    if not step.output_type.described:
        raise Unverified(
            "the fields of its output are not declared. Give a pipeline file that lists them with --tpf-pipeline, "
            "or add quarkus-smallrye-openapi to the function."
        )
    if not replies:
        raise Unverified("no call gave an item that could be read")

    def wrong_type(reply: Reply) -> str | None:
        return next((problem for item in reply.items for problem in mismatches(item, step.output_type)), None)

    expect(replies).without(wrong_type, f"the type {step.output_type.name}")
    if step.wire is WireName.OPERATOR_ENVELOPE:
        for reply in replies:
            if undeclared := undeclared_fields(reply.items[0], step.output_type):
                # A warning only, since the Java class may have more fields than the file, or ignore unknown ones.
                got = f"{', '.join(undeclared)}, on which TPF's caller fails unless its Java class allows it"
                raise Broken(
                    [reply.finding(f"only the fields of {step.output_type.name}", got)], level=SHOULD
                )
    return f"the items of {len(replies)} replies were checked"


@requirement("errors.no_false_success", MUST, source=sources.SHAPES, phase=Phase.LAST)
def test_no_false_success(step: Endpoint) -> None:
    """A request that cannot be read, or a call that fails, is never answered as a success.

    Why: TPF's callers take any 2xx as a result. The item is lost, and nothing is retried or reported.

    Fix: Let a failure reach the status: a 4xx or 5xx, or an exception from a native handler.
    """
    failing, unsent = declared_failures(step)
    if failing:
        expect(failing).that(lambda reply: not reply.succeeded, "a failure, as failing_inputs declares")
    if unsent:
        raise unsent
    # What is in the log is judged first, since a step with side effects is refused the calls below.
    _expect_no_hidden_failure(step.replies)
    if broken := malformed_in(step, lambda damage: damage.unreadable):
        expect(broken).that(lambda reply: not reply.succeeded, "a failure")
    _expect_no_hidden_failure([*malformed(step), *edge_replies(step)])
    if empty := [reply for reply in step.replies if _is_swallowed(reply)]:
        got = "a success with no result. That is usually recoverWithNull(), or a catch that returns an empty object."
        raise Broken(
            [min(empty, key=lambda one: len(one.call.edge_fields)).finding("a result, or a failure", got)]
        )
    if swallowed := swallowed_failure(step):
        got = "a success with no items. That is usually recoverWithCompletion()."
        raise Broken([swallowed.finding("a failure, since its input stream failed", got)])
    if step.wire is WireName.OPERATOR and (blank := _blank_results(step)):
        # It may be the step's way to say that it has no result.
        raise Broken([blank[0].finding("a result, or a failure", "a success with no bytes")], level=SHOULD)


def _is_swallowed(reply: Reply) -> bool:
    """No result at all, from a step that gives one, for an input that holds values which it passes on."""
    step = reply.endpoint
    if not reply.succeeded or reply.call.edits or step.shape.streams_out or step.wire is WireName.OPERATOR:
        return False
    if reply.recorded.response_bytes > 2000 or any(name != ITEM_COUNT for name in reply.output):
        return False
    usual, sent = step.accepted_reply.output, reply.input
    return any(values == sent.get(name) and isinstance(values[0], str) for name, values in usual.items())


def _expect_no_hidden_failure(replies: list[Reply]) -> None:
    if replies:
        expect(replies).without(
            lambda reply: reply.hidden_failure and f"{reply.http} with {reply.hidden_failure}",
            "a failure's own status",
        )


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
    "errors.status",
    SHOULD,
    source=sources.PROTOBUF_OVER_HTTP,
    wires=STATUS_WIRES,
    must_on=PROTOBUF_WIRES,
    phase=Phase.LAST,
)
def test_status(step: Endpoint) -> None:
    """A failure carries a google.rpc.Status: always on a remote wire, and on rest when Accept asks for one.

    Why: It is the only form in which a caller learns the cause, and whether to retry.

    Fix: Answer with a serialised Status as application/x-protobuf. On envelope-json, its JSON form will do.
    """
    replies = list(filter(asked_for_status, logged_failures(step)))
    damaged = [reply for reply in replies if reply.flaws]
    if damaged:
        expect(damaged).without(lambda reply: reply.flaws[0], "a Status")
    expect(_some(replies), known=known.no_status).that(lambda reply: reply.status, "a Status")


@requirement(
    "errors.status_code",
    SHOULD,
    source=sources.ERROR_MAPPING,
    wires=STATUS_WIRES,
    must_on=PROTOBUF_WIRES,
    phase=Phase.LAST,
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

    expect(_with_status(step)).without(disagreement, "a code and status that agree")


@requirement(
    "errors.status_details", SHOULD, source=sources.ERROR_MAPPING, wires=STATUS_WIRES, phase=Phase.LAST
)
def test_status_details(step: Endpoint) -> None:
    """A Status has an ErrorInfo, and any RequestInfo in it names this call's execution id.

    Why: Operators find the failed run by these, and one that names another run misleads them.

    Fix: Add an ErrorInfo with a reason, and a RequestInfo that holds x-tpf-execution-id.
    """

    def lack(reply: Reply) -> str | None:
        if not reply.status or "ErrorInfo" not in reply.status.details:
            return f"{reply.status}, with no ErrorInfo"
        named, sent = reply.status.request_id, reply.sent_header(headers.EXECUTION_ID)
        # A long id may be cut short, and a repeated one joined with the other.
        is_foreign = named is not None and not (sent and (named in sent or sent in named))
        return f"a RequestInfo for {reply.status.request_id}" if is_foreign else None

    expect(_with_status(step)).without(lack, "the details of this call")


@requirement("errors.media_type", SHOULD, source=sources.HTTP, wires=HTTP_WIRES, phase=Phase.LAST)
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

    expect(_some(logged_failures(step)), known=known.mislabelled_text).that(
        is_as_labelled, "a body of that media type"
    )


def _is_json(body: bytes) -> bool:
    try:
        loads(body)
    except ValueError:
        return False
    return True


@requirement("errors.no_leaks", SHOULD, source=sources.HTTP, wires=HTTP_WIRES, phase=Phase.LAST)
def test_no_leaks(step: Endpoint) -> None:
    """A failure shows no stack trace, class name or exception text.

    Why: It tells any caller how the function is built, and can hold another caller's data.

    Fix: Log the exception, and answer with fixed text.
    """

    def keeps_to_itself(reply: Reply) -> bool:
        # Behind a gateway, no caller sees the document that Lambda makes of an uncaught exception.
        return reply.threw or not _INTERNALS.search(reply.response.body[:_LONGEST_SEARCHED])

    expect(_some(logged_failures(step)), known=known.exception_in_status).that(
        keeps_to_itself, "no internals"
    )


@requirement(
    "headers.correlation", MUST, source=sources.PROTOBUF_OVER_HTTP, wires=HTTP_WIRES, phase=Phase.LAST
)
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
        if step.wire is WireName.REST:
            # There is no envelope, and TPF sets no header. What an orchestrator passes on has a check of its own.
            raise NotApplicable(
                f"a rest reply has no correlation id, unless the app returns {headers.CORRELATION_ID}"
            )
        raise Unverified(
            f"its replies do not show the correlation id. To have it checked, return {headers.CORRELATION_ID} "
            "as a response header."
        )
    return "the id came back unchanged"


@requirement("deadlines.bounded", MUST, source=sources.BOUNDED_WAITS, phase=Phase.LAST)
def test_bounded(step: Endpoint) -> str:
    """Every call ends within its timeout.

    Why: A call that hangs holds a Lambda instance, is billed, and is retried while it still runs.

    Fix: Put a timeout on whatever the step waits for. If it is slow by nature, raise its timeout in the settings.
    TPF waits 10 s for a receiver of envelopes, and for an operator whose step has no execution.timeoutMs.
    """
    # Odd inputs are the likeliest to hang a step. In a whole run they have been sent by now.
    with suppress(CannotJudge, Unverified):
        edge_replies(step)
    silent = (reply for reply in step.unanswered if isinstance(reply.recorded.no_answer, TimedOut))
    for reply in [
        *(one for one in silent if not one.call.staged),
        *(one for one in step.replies if one.hung),
    ][:1]:
        got = f"{reply.http} after {reply.recorded.seconds:.1f} s each time, as when the function's own timeout ends it"
        raise Broken([reply.finding("an answer in bounded time", got if reply.hung else None)])
    step.needs_accepted_call()
    seconds = [reply.recorded.seconds for reply in step.replies if not reply.call.staged]
    if step.function.left_alone and not any(reply.call.staged for reply in step.unanswered):
        raise CannotJudge(step.function.left_alone)
    slowest, patience = max(seconds), _callers_patience(step)
    if patience and slowest > patience:
        # A warning only, since the time holds our own way to the function, and any cold start.
        expected = f"an answer within {patience:g} s, after which TPF's caller gives up"
        reply = next(reply for reply in step.replies if reply.recorded.seconds == slowest)
        raise Broken([reply.finding(expected, f"one after {slowest:.2f} s")], level=SHOULD)
    return f"its slowest call took {slowest:.2f} s of {step.timeout:g}"


def _callers_patience(step: Endpoint) -> float | None:
    if step.wire in OPERATOR_WIRES and (declared := step.codec.step.timeout_ms):
        return declared / 1000
    return _REMOTE_CALLERS_SECONDS if step.wire in REMOTE_WIRES else None
