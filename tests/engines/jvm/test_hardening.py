"""TpfHardening.java in a real Quarkus function, with fakes of TPF's classes."""

import json

import pytest
from google.rpc.status_pb2 import Status

from pytest_tpf.contract.headers import NUMERIC_HEADERS
from pytest_tpf.contract.messages import JSON, PROTOBUF, Request
from support.calls import started
from support.judging import judge, result_of

NDJSON = "application/x-ndjson"
ACCEPTS = {"one-to-many": "text/event-stream", "many-to-many": NDJSON}

# An exception and its causes, the status, and the exception's text that TPF itself puts in a Status.
FAILURES = [
    (["invalid"], 400, "secret-0"),
    (["crash", "invalid"], 400, "secret-1"),
    (["final"], 412, "secret-0"),
    (["crash", "final"], 412, "secret-1"),
    (["final", "crash"], 412, None),
    (["crash", "final", "crash"], 412, None),
    (["final", "UNAVAILABLE"], 412, None),
    (["final", "invalid"], 400, "secret-1"),
    (["final", "DEADLINE_EXCEEDED"], 504, "secret-1"),
    (["UNAVAILABLE"], 503, "secret-0"),
    (["PERMISSION_DENIED"], 403, "secret-0"),
    (["RESOURCE_EXHAUSTED"], 429, "secret-0"),
    (["ALREADY_EXISTS"], 409, "secret-0"),
    (["crash"], 500, None),
    (["client 403"], 500, None),
    (["unsupported"], 415, None),
]


@pytest.fixture(scope="module")
def call(hardened):
    with started("target/function.zip", folder=hardened) as function:

        def send(route, body, status=False, method="POST", **headers):
            path = "/pipeline/run" if route == "orchestrator" else f"/steps/{route}"
            usual = {
                "content-type": NDJSON if route == "many-to-many" else JSON,
                "accept": ACCEPTS.get(route, JSON) + f", {PROTOBUF}" * status,
            }
            text = body if isinstance(body, str) else json.dumps(body)
            return function.send(Request(method, path, tuple((usual | headers).items()), text.encode()), 60)

        yield send


def shows_a_secret(reply):
    return "secret" in repr((reply.headers, reply.body))


def message(reply):
    assert reply.media_type == PROTOBUF
    return Status.FromString(reply.body).message


@pytest.mark.parametrize("route", ["one-to-one", "orchestrator"])
@pytest.mark.parametrize(("failures", "http", "tpf_shows"), FAILURES)
def test_a_failure_has_one_status_and_shows_no_more_than_tpf(call, route, failures, http, tpf_shows):
    plain, status = (call(route, {"failures": failures}, status) for status in (False, True))
    assert (plain.status, status.status, plain.media_type) == (http, http, "text/plain")
    assert not shows_a_secret(plain)
    assert message(status) == tpf_shows if tpf_shows else not shows_a_secret(status)


@pytest.mark.parametrize("route", ["one-to-many", "many-to-many"])
@pytest.mark.parametrize(("failures", "http"), [*(row[:2] for row in FAILURES), (["with-body 422"], 422)])
def test_a_failure_inside_a_stream_shows_only_its_status(call, route, failures, http):
    for status in (False, True):
        reply = call(route, {"failures": failures}, status)
        assert reply.status == http
        assert not shows_a_secret(reply)


@pytest.mark.parametrize("route", ["one-to-one", "one-to-many"])
def test_a_teams_own_mapper_still_answers(call, route):
    reply = call(route, {"failures": ["teams-own"]})
    assert (reply.status, reply.body) == (422, b"the team's own words")


@pytest.mark.parametrize(
    ("step", "http"), [(400, 400), (409, 409), (412, 412), (422, 400), (401, 500), (404, 500), (429, 500)]
)
def test_an_orchestrator_passes_on_a_steps_refusal(call, step, http):
    for status in (False, True):
        reply = call("orchestrator", {"failures": ["crash", f"client {step}"]}, status)
        assert reply.status == http
        assert not shows_a_secret(reply)


@pytest.mark.parametrize(
    ("route", "body", "counts"),
    [
        ("one-to-one", '{"count": 7}', [7]),
        ("one-to-many", '{"count": 7}', [0, 7]),
        ("many-to-one", "[{}, {}]", [2]),
        ("many-to-many", '{"count": 1}\r\n\n{"count": 2}', [1, 2]),
        ("many-to-many", "\n", []),
    ],
)
def test_every_shape_still_works(call, route, body, counts):
    reply = call(route, body)
    items = [json.loads(line.removeprefix(b"data:")) for line in reply.body.splitlines() if line]
    assert (reply.status, [item["count"] for item in items]) == (200, counts)


@pytest.mark.parametrize(
    ("route", "body", "ending"),
    [
        ("one-to-one", '{"count": "secret"}', ", at /count"),
        ("one-to-one", '{"count": 2147483648}', ", at /count"),
        ("one-to-one", '{"count', "expected type"),
        ("one-to-one", "null", "empty or null"),
        ("orchestrator", "", "empty or null"),
        ("many-to-one", "[null]", "empty or null"),
        ("many-to-one", '[{}, {"count": []}]', ", at /1/count"),
        ("many-to-many", "{} {}", "expected type"),
        ("many-to-many", "{}\nnull", "empty or null"),
    ],
)
def test_a_bad_body_is_refused_with_no_more_than_the_fields_name(call, route, body, ending):
    plain, status = (call(route, body, status) for status in (False, True))
    assert (plain.status, plain.body, status.status) == (400, b"Invalid request", 400)
    assert message(status).endswith(ending)
    assert not shows_a_secret(status)


@pytest.mark.parametrize(
    ("change", "http"),
    [
        ({"method": "PUT"}, 405),
        ({"accept": "image/png"}, 406),
        ({"content-type": "image/png"}, 415),
        ({"content-type": "/;="}, 400),
    ],
)
def test_a_wrong_method_or_media_type(call, change, http):
    assert call("one-to-one", {}, **change).status == http


@pytest.mark.parametrize(("name", "largest"), NUMERIC_HEADERS.items())
def test_a_dispatch_headers_number_must_parse(call, name, largest):
    values = (largest, largest + 1, "soon", "1,2")
    assert [call("one-to-one", {}, **{name: str(one)}).status for one in values] == [200, 400, 400, 400]


def test_a_run_finds_the_compiled_file_up_to_date(hardened):
    assert result_of(judge("build", "build.hardening*", hardened), "build.hardening").outcome == "passed"
