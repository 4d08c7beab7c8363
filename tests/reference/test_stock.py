"""`stock` against the recordings: each recorded request is put into the reference's own types."""

import json

import pytest
from reference.calls import BUILD, ID, ISSUE, PROTOBUF, ROUTE, SPLIT, STEPS, VALID, Reply, dumps, http

from pytest_tpf.fixtures.reference import FAULTS, Reference
from pytest_tpf.fixtures.reference.steps import CRASH_NOTE, OUTAGE_NOTE
from support.shared import needs_shared, recorded

pytestmark = needs_shared

FOUR_SHAPES = {"ticket": ISSUE, "job": SPLIT, "tally": BUILD, "part": ROUTE}
HANDLERS = {"Echo": ISSUE, "Expand": SPLIT, "Collect": BUILD, "Relay": ROUTE}
FAILING = {
    "invalid": {"orderId": None},
    "fatal": {"amount": -1},
    "crash": {"note": CRASH_NOTE},
    "unavailable": {"note": OUTAGE_NOTE},
}
# Search has a function for each step, so no K4, and it sends its errors as text/plain, so no K8.
LIKE_SEARCH = ",".join(name for name, fault in FAULTS.items() if fault.known not in (None, "K4", "K8"))


def translated(step, value):
    """A four-shapes value with our names, and with the fields that our business rules require."""
    if isinstance(value, list):
        return [translated(step, item) for item in value]
    if not isinstance(value, dict):
        return value
    names = {"text": "note", "count": "quantity" if step == SPLIT else "parcelCount", "id": "orderId"}
    item = {"orderId": ID, "parcelId": ID, **{names.get(name, name): field for name, field in value.items()}}
    if item.get("quantity") == 0:
        item |= {"quantity": 1, "labels": {"delivery": "download"}}
    return item | FAILING.get(value.get("fail"), {})


def translated_body(step, text):
    try:
        value, end = json.JSONDecoder().raw_decode(text)
    except ValueError:
        return text.encode()
    return dumps(translated(step, value)) + text[end:].encode()


@pytest.mark.parametrize(
    ("events", "line"),
    [
        pytest.param(events, line, id=f"{events} {line['case']}")
        for events in ("v1", "v2")
        for line in recorded(f"four-shapes.{events}.jsonl")
        # That step takes an empty stream. Ours refuses one, as search's does in "index 0".
        if line["case"] != "collect 0"
    ],
)
def test_four_shapes(events, line):
    request, expected = line["request"], Reply.of(line["result"])
    path, body = request["path"], request["body"].encode()
    for name, step in FOUR_SHAPES.items():
        if path.startswith(f"/api/v1/{name}"):
            path = path.replace(name, STEPS[step].path.split("/")[3])
            body = translated_body(step, request["body"])
    got = http(Reference("stock").handler(), path, body, request["headers"], request["method"], events)
    assert (got.status, got.media_type) == (expected.status, expected.media_type)
    assert "x-tpf-correlation-id" not in got.headers
    if got.media_type == PROTOBUF:
        ours, theirs = got.rpc_status, expected.rpc_status
        assert ours.code == theirs.code
        assert [detail.type_url for detail in ours.details] == [detail.type_url for detail in theirs.details]
        assert ("REDACTED" in ours.message) == ("REDACTED" in theirs.message)
    elif got.status != 200:
        assert got.body == expected.body


SEARCH = {
    "crawl": (ISSUE, VALID[ISSUE]),
    "parse, fed the crawl output": (ISSUE, VALID[ISSUE]),
    "tokenize, fed the parse output": (SPLIT, VALID[SPLIT]),
    "index, fed the tokenize output": (BUILD, [VALID[BUILD]]),
    "index 129": (BUILD, [VALID[BUILD]] * 129),
    "index, well typed but against a business rule": (
        BUILD,
        [VALID[BUILD], {**VALID[BUILD], "orderId": ID.replace("0", "1")}],
    ),
    "index 0": (BUILD, []),
    "crawl, empty object": (ISSUE, {}),
    "parse, empty object": (ISSUE, {}),
    "tokenize, empty object": (SPLIT, {}),
}


def search_lines(*kinds):
    lines = recorded("search.v2.jsonl")
    kind = {"health": "health", "run": "run"}
    return [
        pytest.param(line, id=line["case"])
        for line in lines
        if kind.get(line["case"].partition(",")[0], "step") in kinds
    ]


@pytest.mark.parametrize("line", search_lines("step"))
def test_search_steps(line):
    step, value = SEARCH[line["case"]]
    expected = Reply.of(line["result"])
    stock, like_search = (
        http(Reference(fault).handler(), STEPS[step].path, dumps(value), line["request"]["headers"])
        for fault in ("stock", LIKE_SEARCH)
    )
    assert stock.status == like_search.status == expected.status
    assert like_search.media_type == expected.media_type


def test_search_health():
    handler = Reference("stock").handler()
    expected = [Reply.of(param.values[0]["result"]) for param in search_lines("health")]
    got = [http(handler, "/q/health", method="GET") for _ in expected]
    assert [reply.status for reply in got] == [reply.status for reply in expected] == [503, 200]
    assert [reply.headers["content-type"] for reply in got] == [
        reply.headers["content-type"] for reply in expected
    ]


@pytest.mark.parametrize("line", search_lines("run"))
def test_search_runs(line, downstream):
    """The second step fails as it did in the recording, and the steps are called as often."""
    calls = [call for call in line.get("downstream", []) if call["path"] != "/q/health"]
    order = {} if line["request"]["body"] == "{}" else VALID[SPLIT]
    expected = Reply.of(line["result"])

    def run(fault):
        downstream.calls.clear()
        downstream.cues[ROUTE] = [503 for call in calls if call["status"] == 503]
        handler = Reference(fault).orchestrator(downstream.urls)
        return http(handler, "/pipeline/run", dumps(order), line["request"]["headers"])

    assert run("stock").status == expected.status
    got = run(LIKE_SEARCH)
    assert (got.status, got.media_type) == (expected.status, expected.media_type)
    assert [call.status for call in downstream.calls] == [call["status"] for call in calls]


@pytest.mark.parametrize("line", recorded("four-shapes.invoke.jsonl"), ids=lambda line: line["case"])
def test_native_handlers(line):
    step = HANDLERS[line["handler"].removeprefix("Process").removesuffix("FunctionHandler")]
    expected = json.loads(line["response"]["body"])
    try:
        got = Reference("stock").handler("invoke", step)(translated(step, json.loads(line["event"])), None)
    except Exception as error:
        got = {"errorType": type(error).__name__, "errorMessage": str(error)}
    assert type(got) is type(expected)
    if isinstance(expected, list):
        assert len(got) == len(expected)
        return
    assert got.get("errorType") == expected.get("errorType")
    if STEPS[step].streams_in:
        assert got["errorMessage"] == expected["errorMessage"]
