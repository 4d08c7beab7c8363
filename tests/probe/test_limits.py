import pytest

from pytest_tpf.fixtures.reference import Reference

CASE = {"shape": "UNARY_STREAMING", "requestId": "r", "items": [{}]}


def call(*changes):
    return {"tpfProbe": 1, "cases": [CASE | change for change in changes]}


@pytest.mark.parametrize(
    ("event", "rule"),
    [
        (None, "tpfProbe must be 1"),
        ({"tpfProbe": 2, "cases": []}, "tpfProbe must be 1"),
        (call(*[{}] * 251), "at most 250"),
        (call(*[{"script": {"emit": 1000}}] * 2), "at most 2000 items"),
        (call(*[{"script": {"sleepMs": 20_000}}] * 2), "at most 35000 ms"),
        (call({"script": {"sleepMs": -1}}), "sleepMs must be"),
        (call({"script": {"emit": "many"}}), "emit must be"),
        (call({"script": {"receiver": 302}}), "receiver must be"),
        (call({"attributes": {"tpf.function.target.url": "http://127.0.0.1/"}}), "attributes may hold only"),
        (call({"attributes": {"tpf.function.target.module": "steps"}}), "attributes may hold only"),
        (call({"attributes": {"tpf.idempotency.key": "k" * 257}}), "at most 256 characters"),
        (call({"items": []}), "a unary input is one item"),
        (call({"shape": "ROUND"}), "shape must be"),
        (call({"batching": {"stage": "sink", "overflow": "FAIL"}}), "needs maxItems"),
    ],
)
def test_a_call_beyond_the_limits_is_refused_whole(event, rule):
    reply = Reference().probe()(event, None)
    assert reply.keys() == {"tpfProbe", "refused"}
    assert rule in reply["refused"]


def test_remote_with_no_receiver_calls_nothing():
    reply = Reference().probe()(call({"attributes": {"tpf.function.invocation.mode": "REMOTE"}}), None)
    (result,) = reply["results"]
    assert "no target URL" in result["error"]
    assert (result["stepRuns"], result["received"]) == (0, [])
