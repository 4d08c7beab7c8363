"""TpfProbe.java in both forms, on a fake of TPF's bridge."""

import base64
from contextlib import closing

import pytest

from pytest_tpf.contract.messages import JSON, Request
from pytest_tpf.contract.probe import MAX_CASES, MAX_ITEMS, ROUTE, Case, Mismatch, read_runs, request_body
from pytest_tpf.targets.base import TargetOptions
from pytest_tpf.targets.jvm.target import JvmProbeTarget, JvmTarget
from support.judging import judge, result_of

ITEMS = [{"n": 0}, {"n": 1}, {"n": 2}]
REMOTE = {"tpf.function.invocation.mode": "REMOTE"}


@pytest.fixture(scope="module", params=[JvmTarget, JvmProbeTarget], ids=["http", "handler"])
def probe(request, hardened):
    with closing(request.param("target/function.zip", TargetOptions(folder=hardened))) as target:
        target.start()

        def run(*cases):
            reply = target.send(Request("POST", ROUTE, (("Content-Type", JSON),), request_body(cases)), 60)
            return read_runs(reply.body, len(cases))

        yield run


def case(shape="UNARY_UNARY", **more):
    items = ITEMS if shape.startswith("STREAMING") else ITEMS[:1]
    return Case(**{"shape": shape, "request_id": "r1", "items": items, **more})


@pytest.mark.parametrize(
    ("given", "returned"),
    [
        (case(), ITEMS[:1]),
        (case("UNARY_STREAMING", script={"emit": 3}), ITEMS),
        (case("STREAMING_UNARY"), [{"count": 3}]),
        (case("STREAMING_STREAMING"), ITEMS),
    ],
)
def test_it_reports_what_passed_each_stage(probe, given, returned):
    for result in probe(given, given.model_copy(update={"wait_ms": 30_000})):
        assert (result.error, result.step_runs, result.returned) == (None, 1, returned)
        assert [envelope.payload for envelope in result.inputs] == result.step_saw == given.items
        assert [envelope.payload for envelope in result.outputs] == returned


@pytest.mark.parametrize(
    ("shape", "stage", "counts"),
    [
        ("STREAMING_STREAMING", "source", (2, 2, 2)),
        ("STREAMING_UNARY", "collector", (3, 2, 1)),
        ("STREAMING_STREAMING", "sink", (3, 3, 2)),
    ],
)
def test_a_batching_policy_binds_only_its_stage(probe, shape, stage, counts):
    policies = ({"stage": stage, "max_items": 2, "overflow": overflow} for overflow in ("DROP", "FAIL"))
    dropped, failed = probe(*(case(shape, batching=policy) for policy in policies))
    assert (len(dropped.inputs), len(dropped.step_saw), len(dropped.returned)) == counts
    assert (failed.error, failed.returned) == ("IllegalStateException: overflow", [])


def test_a_step_that_fails_or_outlasts_the_wait(probe):
    failed, late = probe(case(script={"fail": True}), case(script={"sleep_ms": 30_000}, wait_ms=1))
    assert failed.error == "IllegalStateException: scripted failure"
    assert late.error.startswith("TimeoutException")


def test_each_case_has_its_own_attributes_and_warnings(probe):
    policy = {"tpf.idempotency.policy": "EXPLICIT"}
    keyless, keyed = probe(case(attributes=policy), case(attributes={**policy, "tpf.idempotency.key": "k"}))
    assert (keyless.keys, keyless.warnings) == ([["r1"], ["r1"]], ["no key for In", "no key for Out"])
    assert (keyed.keys, keyed.warnings) == ([["k"], ["k"]], [])


def test_its_receiver_notes_the_request_and_answers_as_scripted(probe):
    served, refused = probe(*(case(attributes=REMOTE, script={"receiver": status}) for status in (200, 503)))
    (delivery,) = served.received
    assert (delivery.encoding, base64.b64decode(delivery.body)) == (JSON, b'{"n":0}')
    assert (served.returned, served.step_runs) == (['{"n":0}'], 0)
    assert refused.error.endswith("the receiver answered 503")


@pytest.mark.parametrize(
    ("cases", "rule"),
    [
        ([case()] * (MAX_CASES + 1), "at most 250"),
        ([case("UNARY_STREAMING", script={"emit": MAX_ITEMS})], "at most 2000 items"),
        ([case(script={"sleep_ms": 20_000})] * 2, "at most 35000 ms"),
        ([case(attributes={"tpf.function.target.url": "none"})], "attributes may hold only"),
        ([case(items=ITEMS)], "a unary input is one item"),
    ],
)
def test_a_call_beyond_its_limits_is_refused(probe, cases, rule):
    with pytest.raises(Mismatch, match=rule):
        probe(*cases)


def test_a_run_judges_the_bridge_through_it(hardened):
    report = judge("probe=target/function.zip", "bounds.within_limit*,idempotency.bridge_lineage*", hardened)
    assert result_of(report, "bounds.within_limit").outcome == "passed"
    # The fake links no output to its input.
    assert result_of(report, "idempotency.bridge_lineage").outcome == "failed"
