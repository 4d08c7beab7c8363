"""Which replies are read, and which lose items, was measured on TPF 26.4.4's orchestrator."""

import pytest

from pytest_tpf.contract.messages import JSON, NDJSON, PROTOBUF, SSE, Request
from pytest_tpf.contract.status import Status
from pytest_tpf.pipeline.types import PayloadType
from pytest_tpf.wires.base import Reading
from support.wiring import DISPATCH, OUT, envelope, reply, status_bytes, wire

ONE, TWO = {"n": 1}, {"n": 2}
FIRST, SECOND = 'data:{"n":1}\n\n', 'data: {"n":2}\n\n'
UNARY, EXPAND, RELAY = (
    wire("rest", shape) for shape in ("UNARY_UNARY", "UNARY_STREAMING", "STREAMING_STREAMING")
)
DROPS = ", after which TPF's caller drops items with no error"
NO_DATA = "an event with no data (a keep-alive comment, or a spare blank line)" + DROPS
UNENDED = "an event stream whose last event is not ended by a blank line, so that it is lost"


@pytest.mark.parametrize(
    ("shape", "payload", "sends", "accepts", "body"),
    [
        ("UNARY_UNARY", ONE, JSON, JSON, b'{"n":1}'),
        ("UNARY_STREAMING", ONE, JSON, SSE, b'{"n":1}'),
        ("STREAMING_UNARY", [ONE, TWO], JSON, JSON, b'[{"n":1},{"n":2}]'),
        ("STREAMING_STREAMING", [ONE, TWO], NDJSON, NDJSON, b'{"n":1}\n{"n":2}\n'),
    ],
)
def test_a_request(shape, payload, sends, accepts, body):
    headers = (("content-type", sends), ("accept", f"{accepts}, {PROTOBUF}"), *DISPATCH.headers())
    assert wire("rest", shape).request(payload, DISPATCH) == Request("POST", "/price", headers, body)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text",
    [
        FIRST + SECOND,
        *(
            FIRST + line + SECOND
            for line in (": hi\n", "retry: 5\n", "event: x\nid: 1\n", "data:\n", "foo\n")
        ),
        *(
            FIRST + SECOND + end
            for end in ("\n", ":\n\n", ": bye: now", "event: done\n", "event: done\ndata:\n\n", " ")
        ),
        FIRST + 'data: {\ndata: "n":2}\n\n',
    ],
)
def test_events_that_the_caller_reads(text, line_end):
    assert EXPAND.read(reply(text.replace("\n", line_end), SSE)) == Reading(True, (ONE, TWO))


@pytest.mark.parametrize(
    ("body", "flaw"),
    [
        *((FIRST + gap + SECOND, NO_DATA) for gap in (": hi\n\n", "\n", "retry: 5\n\n", "data: \n\n")),
        (":\n\n" + FIRST, NO_DATA),
        ("\ufeff" + FIRST, "an event stream with a byte order mark" + DROPS),
        *((FIRST + SECOND[:end], UNENDED) for end in (-1, -2, 2)),
        ('{"n":1}\n:\n\n', "an event stream with text but no data: field"),
        (b"data:\xff\n\n", "an event stream that is not UTF-8"),
        ("data:null\n\n", "an item that is not a Out object"),
        ("data:[{}]\n\n", "an array where one object is due"),
    ],
)
def test_events_that_lose_items(body, flaw):
    assert EXPAND.read(reply(body, SSE)) == Reading(True, flaws=(flaw,))


@pytest.mark.parametrize("text", ["data:{}\ndata:{}\n\n", "data:[DONE]\n\n", 'data:{"n":1\ndata:2}\n\n'])
def test_an_event_holds_one_json_value(text):
    assert "not UTF-8 JSON" in EXPAND.read(reply(text, SSE)).flaws[0]


@pytest.mark.parametrize(
    ("text", "media_type"), [("", None), ("", JSON), (":\n\n", SSE), ("id:1\nevent:e\nretry:1\n\n", SSE)]
)
def test_a_stream_of_nothing(text, media_type):
    assert EXPAND.read(reply(text, media_type)) == Reading(True)


@pytest.mark.parametrize(("form", "media_type"), [("data:%s\n\n", SSE), ("%s\n", NDJSON)])
def test_only_cr_and_lf_end_a_line(form, media_type):
    text = "a\u2028b\u2029c\x85d: e"
    assert EXPAND.read(reply(form % f'{{"text":"{text}"}}', media_type)).items == ({"text": text},)


@pytest.mark.parametrize("streaming", [EXPAND, RELAY])
@pytest.mark.parametrize("media_type", [NDJSON, "application/stream+json"])
@pytest.mark.parametrize("text", ['{"n": 1}\n{"n":2}', '{"n":1}\r\n{"n":2}\r\n', '\n{"n":1}\n\n{"n":2}\n \n'])
def test_lines_that_the_caller_reads(streaming, media_type, text):
    assert streaming.read(reply(text, media_type)) == Reading(True, (ONE, TWO))


@pytest.mark.parametrize("text", ["{}\n \n{}\n", "{}\r\n\r\n{}\r\n"])
def test_lines_that_lose_items(text):
    assert RELAY.read(reply(text, NDJSON)).flaws == ("NDJSON with a line of white space" + DROPS,)


@pytest.mark.parametrize("media_type", [JSON, "Application/JSON ; charset=UTF-8", "application/vnd.x+json"])
@pytest.mark.parametrize("status", [200, 299])
def test_one_object(media_type, status):
    assert UNARY.read(reply('\ufeff{"n":1}', media_type, status)) == Reading(True, (ONE,))


@pytest.mark.parametrize(
    ("on", "response", "flaw"),
    [
        (UNARY, reply(ONE, "text/plain"), "text/plain where application/json is due"),
        (UNARY, reply(ONE, None), "no Content-Type where application/json is due"),
        (
            UNARY,
            reply(ONE, "application/stream+json"),
            "application/stream+json where application/json is due",
        ),
        (UNARY, reply(FIRST, SSE), "text/event-stream where application/json is due"),
        (RELAY, reply(FIRST, SSE), "text/event-stream where application/x-ndjson is due"),
        (EXPAND, reply([ONE]), "application/json where text/event-stream is due"),
        (UNARY, reply([ONE]), "an array where one object is due"),
        (UNARY, reply("7"), "an item that is not a Out object"),
        (UNARY, reply("", None), "an empty body, which a caller reads as no result"),
        (UNARY, reply(" \n"), "an empty body, which a caller reads as no result"),
        (wire("rest", output=PayloadType.unknown("Out")), reply("null"), "null where an item is due"),
    ],
)
def test_a_flawed_success(on, response, flaw):
    assert on.read(response) == Reading(True, flaws=(flaw,))


def test_a_type_with_json_of_its_own_need_not_be_an_object():
    wrapper = PayloadType("Sku", OUT.fields, custom_json=True)
    assert wire("rest", output=wrapper).read(reply('"a-1"')) == Reading(True, ("a-1",))


def test_another_wires_reply_is_not_in_form():
    assert UNARY.read(reply(envelope())).in_form is False
    assert UNARY.read(reply(b"\x0a\x02{}", PROTOBUF)).in_form is False
    like_one = PayloadType.inferred("Out", envelope())
    assert wire("rest", output=like_one).read(reply(envelope())).in_form


@pytest.mark.parametrize("status", [199, 300, 400, 500])
def test_a_failure(status):
    assert UNARY.read(reply(ONE, JSON, status)) == Reading(False)
    assert UNARY.read(reply(status_bytes(), "text/plain", status)) == Reading(False)
    expected = Reading(False, status=Status("INVALID_ARGUMENT", "bad input"))
    assert UNARY.read(reply(status_bytes(), PROTOBUF, status)) == expected


@pytest.mark.parametrize("on", [UNARY, EXPAND])
@pytest.mark.parametrize(
    ("response", "failure"),
    [
        (reply('{"error":"no","status":500}'), '{"error":"no","status":500}'),
        (reply('{"code":13,"message":"no"}'), '{"code":13,"message":"no"}'),
        (reply(status_bytes(), PROTOBUF), "Status INVALID_ARGUMENT: bad input"),
    ],
)
def test_a_failure_under_200(on, response, failure):
    assert on.read(response) == Reading(True, hidden_failure=failure)


def test_a_failure_as_the_last_event():
    assert EXPAND.read(reply(FIRST + 'data:{"error":"no"}\n\n', SSE)).hidden_failure == '{"error":"no"}'


@pytest.mark.parametrize(
    ("output", "result"),
    [
        (OUT, {"error": None}),
        (OUT, {"error": "no", "rows": 3}),
        (PayloadType.inferred("Out", {"error": ""}), {"error": "no"}),
        (PayloadType.unknown("Out"), {"code": 3, "message": "three"}),
    ],
)
def test_a_result_may_look_like_a_failure(output, result):
    assert wire("rest", output=output).read(reply(result)) == Reading(True, (result,))


def test_an_error_document_with_every_usual_field():
    names = "error errors errorMessage errorType exception message code status statusCode details stackTrace"
    assert UNARY.read(reply(dict.fromkeys(names.split(), "x"))).hidden_failure
