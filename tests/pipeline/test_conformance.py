import base64
from decimal import Decimal

import pytest

from pytest_tpf.contract.jsonvalue import loads
from pytest_tpf.pipeline.conformance import mismatches
from pytest_tpf.pipeline.reader import read_pipeline
from pytest_tpf.pipeline.types import PayloadType
from support.shared import SHARED, needs_shared, recorded

# For each field of Order: what Jackson reads, and what it does not.
CASES = {
    "note": ([7, True], [[], {}]),
    "count": (["7", " 7 ", "", Decimal("1.5"), -(2**31)], [2**31, "2147483648", "7.5", "x", True]),
    "ratio": (["NaN", "1e3", 1], ["x", False]),
    "amount": (["1.10"], ["NaN", "1,5"]),
    "flag": (["true", 1], ["yes", Decimal("1.5")]),
    "id": (["ABCDEF01-2345-4678-9ABC-DEF012345678"], ["abc", 1]),
    "startsAt": (
        [Decimal("1.5"), "2024-02-29T00:00:00+01:00"],
        ["2024-01-01T00:00:00", "2023-02-29T00:00:00Z"],
    ),
    "local": ([[2024, 1, 1, 0, 0], "2024-01-01T00:00:00Z"], ["2024-01-01 00:00:00", 5]),
    "day": ([[2024, 1, 1], 19000], ["01/02/2024", "2024-04-31"]),
    "span": ([Decimal("1.5"), "-P1DT2H"], ["P1Y", "1s", "PT"]),
    "blob": (["AA==", [1, 2]], ["not base64!", 5]),
    "money": (["USD"], [{"currencyCode": "USD"}, "dollars"]),
    "link": (["a/b"], ["a b"]),
    "lines": ([[None, {"other": 1}]], [{}, [{"quantity": "x"}], ["a"]]),
    "stock": ([{"1": {}}], [[], {"1": 5}]),
}


@pytest.mark.parametrize("name", CASES)
def test_fields(order, name):
    readable, unreadable = CASES[name]
    assert [value for value in [None, *readable] if mismatches({name: value, "new": 1}, order)] == []
    assert [value for value in unreadable if not mismatches({name: value}, order)] == []


def test_sentences(order):
    assert mismatches({"lines": [{"quantity": "x"}]}, order) == [
        'lines[0].quantity is "x", which cannot be read as int32'
    ]
    assert mismatches({"ok": True}, order) == ['none of the fields ["ok"] is a field of Order']
    assert mismatches([], order) == ["the value is [], not an object of the type Order"]
    assert mismatches({}, order) == []


def test_a_guess_accuses_nobody():
    sample = {"a": 1, "b": 2**40, "c": "https://example.com", "d": "2024-01-01T00:00:00Z", "e": None}
    guessed = PayloadType.inferred("T", sample)
    assert [f.kind for f in guessed.fields.values()] == ["int32", "int64", "uri", "timestamp", "unknown"]
    assert mismatches({"a": "x"}, guessed) == mismatches({"a": "x"}, PayloadType.unknown("T")) == []


@needs_shared
@pytest.mark.parametrize(
    ("recording", "description"),
    [
        ("four-shapes.v1.jsonl", "pipelines/four-shapes.yaml"),
        ("four-shapes.v2.jsonl", "recordings/four-shapes.openapi.json"),
        ("search.v2.jsonl", "pipelines/search.26.4.yaml"),
    ],
)
def test_recorded_replies_conform(recording, description):
    pipeline = read_pipeline(SHARED / description)
    steps = [*pipeline.steps, *filter(None, [pipeline.orchestrator])]
    judged = 0
    for line in recorded(recording):
        result, path = line["result"], line["request"]["path"].rstrip("/")
        body = result.get("body") or ""
        if result.get("statusCode") != 200 or not body:
            continue
        body = base64.b64decode(body).decode() if result["isBase64Encoded"] else body
        streams = body.startswith("data:")
        items = [row[5:] for row in body.split("\n") if row.startswith("data:")] if streams else [body]
        for step in steps:
            if step.routes[0].rstrip("/") == path and step.shape.streams_out == streams:
                assert [m for item in items for m in mismatches(loads(item), step.output)] == []
                judged += 1
    assert judged >= 5
