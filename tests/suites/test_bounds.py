"""`bounds` on steps whose logic it does not know: cuts are found, and honest logic raises no alarm."""

import json

import pytest

from pytest_tpf.contract.messages import NDJSON, SSE
from support.judging import judge, result_of
from support.serving import answer, serving

PIPELINE = """
version: 2
appName: Bounds
types:
  Item: {fields: [[text, string], [amount, int32]]}
  Out: {fields: [[value, int32]]}
steps:
  - {name: Work, cardinality: %s, inputTypeName: Item, outputTypeName: Out, service: a.Work}
"""
REFUSE = object()


def outcome(tmp_path, requirement, cardinality, logic, pipeline=PIPELINE, seed=0, **step_settings):
    def app(request):
        if request.method != "POST" or not request.path.startswith("/api"):
            return answer(404)
        is_lines = cardinality == "MANY_TO_MANY"
        result = logic(
            [*map(json.loads, request.body.splitlines())] if is_lines else json.loads(request.body)
        )
        if result is REFUSE:
            return answer(400, b"refused", "text/plain")
        if cardinality == "MANY_TO_ONE":
            return answer(200, json.dumps(result).encode())
        frame, media_type = ("%s\n", NDJSON) if is_lines else ("data:%s\n\n", SSE)
        return answer(200, "".join(frame % json.dumps(item) for item in result).encode(), media_type)

    (tmp_path / "pipeline.yaml").write_text(pipeline % cardinality)
    with serving(app) as server:
        steps = {"work": step_settings}
        report = judge(server.url, f"{requirement}<*", tmp_path, wire="rest", seed=seed, steps=steps)
    return result_of(report, requirement).outcome


def validated(items):
    return REFUSE if any(item["amount"] is None or item["amount"] < 0 for item in items) else {"ok": True}


def total(items):
    return sum(item["amount"] or 0 for item in items)


COLLECTORS = {
    "counts all": (lambda items: {"value": len(items)}, "passed"),
    "counts 128": (lambda items: {"value": len(items[:128])}, "failed"),
    "counts 10": (lambda items: {"value": len(items[:10])}, "failed"),
    "counts 999": (lambda items: {"value": len(items[:999])}, "failed"),
    "sums 128": (lambda items: {"value": total(items[:128])}, "failed"),
    "sums the last 128": (lambda items: {"value": total(items[-128:])}, "failed"),
    "refuses 101": (lambda items: REFUSE if len(items) > 100 else {"value": len(items)}, "passed"),
    "cuts below its limit": (
        lambda items: REFUSE if len(items) > 600 else {"value": len(items[:300])},
        "failed",
    ),
    "cuts just below its limit": (
        lambda items: REFUSE if len(items) > 450 else {"value": len(items[:350])},
        "failed",
    ),
    "cuts below a low limit": (
        lambda items: REFUSE if len(items) > 100 else {"value": len(items[:50])},
        "failed",
    ),
    "loses a long stream whole": (lambda items: {"value": len(items) if len(items) <= 128 else 0}, "failed"),
    "hides its refusal": (
        lambda items: {"value": len(items)} if len(items) <= 128 else {"error": "full"},
        "failed",
    ),
    "loses one in 101": (lambda items: {"value": len(items) - len(items) // 101}, "failed"),
    "counts all but sums 128": (lambda items: {"value": len(items), "sum": total(items[:128])}, "warned"),
    "caps a score": (lambda items: {"value": min(100, 5 * len(items))}, "unverified"),
    "validates the last 128": (lambda items: validated(items[-128:]), "failed"),
    "shows a sample": (lambda items: {"value": len(items), "sample": items[:10]}, "passed"),
    "gives a discount": (
        lambda items: {"value": total(items) // (1 if len(items) < 100 else 2)},
        "unverified",
    ),
    "validates all": (validated, "passed"),
    "validates 128": (lambda items: validated(items[:128]), "failed"),
    "shows nothing": (lambda items: {"ok": True}, "unverified"),
    "refuses repeats": (lambda items: REFUSE if len(items) > 1 else {"value": 1}, "unverified"),
}


@pytest.mark.parametrize("name", COLLECTORS)
def test_a_collectors_input(tmp_path, name):
    logic, expected = COLLECTORS[name]
    assert outcome(tmp_path, "bounds.input", "MANY_TO_ONE", logic) == expected


@pytest.mark.parametrize(
    ("kept", "declared", "expected"),
    [
        (None, None, "passed"),
        (128, None, "failed"),
        (10, None, "unverified"),
        (10, 10, "passed"),
        (50, 50, "passed"),
        (10, 50, "failed"),
    ],
)
def test_a_relays_input(tmp_path, kept, declared, expected):
    assert (
        outcome(tmp_path, "bounds.input", "MANY_TO_MANY", lambda items: items[:kept], max_items=declared)
        == expected
    )


def test_a_count_may_stop_where_it_is_declared_to(tmp_path):
    def first_200(items):
        return {"value": len(items[:200])}

    assert outcome(tmp_path, "bounds.input", "MANY_TO_ONE", first_200, max_items=200) == "passed"
    assert outcome(tmp_path, "bounds.input", "MANY_TO_ONE", first_200, max_items=300) == "failed"


def test_a_top_50_that_reads_every_item_raises_no_alarm(tmp_path):
    def top(items):
        return REFUSE if validated(items) is REFUSE else items[:50]

    assert outcome(tmp_path, "bounds.input", "MANY_TO_MANY", top) == "unverified"


def test_batches_are_added_up(tmp_path):
    def batches(items):
        return [{"value": len(items[start : start + 50])} for start in range(0, len(items), 50)]

    assert outcome(tmp_path, "bounds.input", "MANY_TO_MANY", batches) == "passed"
    assert outcome(tmp_path, "bounds.input", "MANY_TO_MANY", lambda items: batches(items[:200])) == "failed"


def test_a_filter_is_not_sent_more_than_the_cap(tmp_path):
    lengths = []

    def one_in_three(items):
        lengths.append(len(items))
        return items[::3]

    assert outcome(tmp_path, "bounds.output", "MANY_TO_MANY", one_in_three) == "passed"
    assert 500 < max(lengths) <= 1000


def by_number(item):
    return [{"value": n} for n in range(item["amount"])]


def by_words(item):
    return [{"value": n} for n in range(len(item["text"].split()) // 4)]


@pytest.mark.parametrize("expand", [by_number, by_words])
@pytest.mark.parametrize(
    ("kept", "declared", "expected"),
    [
        (None, None, "passed"),
        (128, None, "warned"),
        (100, None, "unverified"),
        (700, None, "unverified"),
        (100, 100, "passed"),
        (128, 128, "passed"),
        (100, 200, "failed"),
        (128, 1000, "failed"),
        (700, 1000, "failed"),
    ],
)
def test_an_expanders_output(tmp_path, expand, kept, declared, expected):
    found = outcome(
        tmp_path, "bounds.output", "ONE_TO_MANY", lambda item: expand(item)[:kept], max_items=declared
    )
    # Where a number says how many items are due, fewer are a loss.
    is_short = expand is by_number and kept and not declared
    assert found == ("failed" if is_short else expected)


def test_an_honest_limit_on_output_passes(tmp_path):
    def limited(item):
        return REFUSE if item["amount"] > 100 else by_number(item)

    assert outcome(tmp_path, "bounds.output", "ONE_TO_MANY", limited) == "passed"


def test_a_cut_just_below_an_honest_limit_is_found(tmp_path):
    def limited(item):
        return REFUSE if item["amount"] > 500 else by_number(item)[:400]

    assert outcome(tmp_path, "bounds.output", "ONE_TO_MANY", limited, max_items=500) == "failed"


def test_output_that_is_lost_whole_above_a_limit_fails(tmp_path):
    def overflowing(item):
        return by_number(item) if item["amount"] <= 128 else []

    assert outcome(tmp_path, "bounds.output", "ONE_TO_MANY", overflowing) == "failed"


def test_a_failure_inside_a_long_success_is_no_honest_limit(tmp_path):
    def overflowing(item):
        return by_number(item) if item["amount"] <= 128 else [{"error": "too many"}]

    assert outcome(tmp_path, "bounds.output", "ONE_TO_MANY", overflowing) == "failed"


def test_output_that_nothing_lengthens_is_unverified(tmp_path):
    assert outcome(tmp_path, "bounds.output", "ONE_TO_MANY", lambda item: [{"value": 1}] * 3) == "unverified"


ACCOUNTS = """
version: 2
appName: Accounts
types:
  Item: {fields: [[account, int64], [text, string]]}
  Out: {fields: [[account, int64], [text, string]]}
steps:
  - {name: Work, cardinality: %s, inputTypeName: Item, outputTypeName: Out}
"""


@pytest.mark.parametrize("seed", range(4))
def test_items_with_the_same_key_are_not_taken_for_each_other(tmp_path, seed):
    def greeted(items):
        return [item | {"text": f"Dear {item['text']}"} for item in items]

    assert outcome(tmp_path, "bounds.parts", "MANY_TO_MANY", greeted, ACCOUNTS, seed) == "passed"


@pytest.mark.parametrize(("times", "expected"), [(1, "passed"), (1000, "failed")])
def test_a_stream_must_end_at_the_same_item_time_after_time(tmp_path, times, expected):
    """A step that samples its items leaves out the last two now and then."""
    ends = iter(range(times))

    def with_text(items):
        has_gap = [bool(item.get("text")) for item in items] == [True, False, True]
        is_cut = has_gap and next(ends, None) is not None
        return items[:1] if is_cut else [item for item in items if item.get("text")]

    assert outcome(tmp_path, "bounds.parts", "MANY_TO_MANY", with_text, ACCOUNTS) == expected
