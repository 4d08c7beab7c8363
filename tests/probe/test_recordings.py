"""The Python probe does what TPF's bridge was recorded doing, and the judges accept the recordings themselves."""

from collections import defaultdict

import pytest

from pytest_tpf.api import Shape
from pytest_tpf.contract import attributes
from pytest_tpf.contract.probe import Batching, Case, CaseResult
from pytest_tpf.fixtures.reference import Reference
from pytest_tpf.protocol.probe_study import Flaw
from pytest_tpf.suites import test_bounds_overflow as bridge_overflow
from pytest_tpf.suites import test_idempotency_bridge as bridge_keys
from support.shared import needs_shared, recorded

pytestmark = needs_shared

LINES = recorded("bridge.jsonl")
KEY_LINES = [line for line in LINES if line["kind"] == "keys"]
BOUND_LINES = [line for line in LINES if line["kind"] == "bounds"]


def numbered(count):
    return [{"n": n} for n in range(count)]


def stock_result(case):
    (result,) = Reference("stock").probe()({"tpfProbe": 1, "cases": [case.document()]}, None)["results"]
    return result


def key_case(line):
    shape = Shape(line["shape"])
    return Case(
        shape=shape,
        request_id=line["requestId"],
        attributes=line["attributes"],
        items=numbered(2 if shape.streams_in else 1),
        script={"emit": 2},
    )


def bound_case(line):
    batching = Batching(stage=line["stage"], max_items=line["maxItems"], overflow=line["overflow"])
    return bridge_overflow.overflow_case("req-1", line["stage"], batching, line["sent"])


def as_run(line):
    """A recorded line, with nothing from our own bridge. Of a bound it has a count, and TPF keeps the first."""
    kept = numbered(line.get("kept", 0))
    return CaseResult(
        inputs=line.get("inputs", []),
        outputs=line.get("outputs", []),
        step_saw=kept,
        step_runs=int("error" not in line),
        returned=kept,
        error=line.get("error"),
        warnings=line.get("warnings", []),
        received=[],
        elapsed_ms=0,
    )


@pytest.mark.parametrize("line", KEY_LINES)
def test_the_probe_gives_the_recorded_keys_ids_and_warnings(line):
    run, expected = CaseResult.model_validate(stock_result(key_case(line))), as_run(line)
    assert (run.inputs, run.outputs, run.warnings) == (expected.inputs, expected.outputs, expected.warnings)
    assert (run.error or "").partition(": ")[2] == line.get("error", "").partition(": ")[2]


@pytest.mark.parametrize("line", BOUND_LINES)
def test_the_probe_keeps_the_recorded_count(line):
    result = stock_result(bound_case(line))
    if "error" in line:
        assert "overflow" in result["error"]
    else:
        kept = result["stepSaw" if line["stage"] == "collector" else "returned"]
        assert (len(kept), result["warnings"], result["error"]) == (line["kept"], line["warnings"], None)


@pytest.mark.parametrize("shape", Shape)
def test_the_judges_accept_the_recorded_keys(shape):
    runs = defaultdict(list)
    for line in KEY_LINES:
        if line["shape"] == shape:
            policy = line["attributes"].get(attributes.POLICY, "").strip().upper()
            keyless = policy == "EXPLICIT" and not line["attributes"].get(attributes.KEY, "").strip()
            runs["keyless" if keyless else policy].append(as_run(line))
    (default,), (keyed, padded), (unknown,) = runs.pop(""), runs.pop("EXPLICIT"), runs.pop("SOMETIMES")
    stable = [*runs["CONTEXT_STABLE"], *runs["RANDOM"], *runs["keyless"]]
    assert len(stable) == 5
    flaws = [bridge_keys.same_keys(default, run) for run in stable]
    flaws += [bridge_keys.warns(keyed, run) for run in runs["keyless"]]
    flaws += [bridge_keys.same_keys(keyed, padded), bridge_keys.other_keys(default, keyed)]
    flaws += [bridge_keys.refuses(default, unknown)]
    for run in (default, keyed, padded, *stable):
        flaws += [bridge_keys.own_keys(run), bridge_keys.keeps_lineage(shape, run)]
    assert set(flaws) == {None}


@pytest.mark.parametrize("line", BOUND_LINES)
def test_the_judges_accept_the_recorded_bounds_but_for_cuts_under_buffer(line):
    case, run = bound_case(line), as_run(line)
    if line["sent"] <= line["maxItems"]:
        assert bridge_overflow.keeps_all(case, run) is None
    elif line["overflow"] == "FAIL":
        assert bridge_overflow.fails(case, run) is None
    elif line["overflow"] == "DROP":
        assert bridge_overflow.drops_only_the_excess(case, run) is None
    else:
        cut = Flaw(f"success with 4 of {line['sent']} items", "K1")
        assert bridge_overflow.keeps_all_or_fails(case, run) == cut
