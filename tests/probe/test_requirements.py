import json
import re
import shlex

import pytest
from probe.probing import CHECKS, ask, ask_handler, outcomes

from pytest_tpf.fixtures.reference import FAULTS, Reference

PROBE_FAULTS = [fault for fault in FAULTS.values() if fault.breaks in CHECKS]


def counted(handler, calls):
    def counting(event, context):
        calls.append(event)
        return handler(event, context)

    return counting


def repeated_call(finding):
    words = shlex.split(finding.exchange.again)
    return json.loads(words[words.index("--data-raw") + 1])


@pytest.mark.parametrize(("depth", "most_calls"), [("quick", 10), ("standard", 30)])
def test_the_clean_probe_passes_in_few_calls(depth, most_calls):
    calls = []
    assert outcomes(ask_handler(counted(Reference().probe(), calls), depth=depth)) == {"passed"}
    assert len(calls) <= most_calls


def test_every_requirement_has_a_fault_and_says_why_and_how():
    assert {fault.breaks for fault in PROBE_FAULTS} == set(CHECKS)
    assert all(check.why and check.fix for check in CHECKS.values())


@pytest.mark.parametrize("fault", PROBE_FAULTS, ids=lambda fault: fault.name)
def test_a_fault_is_caught_even_at_quick_depth_and_is_not_blamed_on_tpf(fault):
    result = ask_handler(Reference(fault.name).probe(), [fault.breaks], depth="quick")[fault.breaks]
    assert result.outcome == ("failed" if result.level == "MUST" else "warned")
    assert result.level == CHECKS[fault.breaks].level
    assert result.findings[0].known_fault is None
    assert len(repeated_call(result.findings[0])["cases"]) <= 2


def test_stock_only_warns_of_k1_with_a_command_that_shows_it():
    handler = Reference("stock").probe()
    results = ask_handler(handler)
    buffer = results.pop("bounds.overflow_buffer")
    assert outcomes(results) == {"passed"}
    assert buffer.outcome == "warned"
    assert {finding.known_fault for finding in buffer.findings} == {"K1"}
    (again,) = handler(repeated_call(buffer.findings[0]), None)["results"]
    assert len(again["returned"]) == 128


def test_a_replay_is_a_call_of_its_own():
    clean, calls = Reference().probe(), []

    def keyed_by_invocation(event, context):
        reply = clean(event, context)
        for result in reply["results"]:
            for envelope in result["outputs"]:
                envelope["idempotencyKey"] += context.aws_request_id
        return reply

    only = ["idempotency.context_stable", "idempotency.explicit_key"]
    assert outcomes(ask_handler(counted(keyed_by_invocation, calls), only, depth="quick")) == {"failed"}


def test_a_failure_is_shrunk():
    clean = Reference().probe()

    def cuts_long_keys(event, context):
        for case in event["cases"]:
            given = case.get("attributes", {})
            if "tpf.idempotency.key" in given:
                given["tpf.idempotency.key"] = given["tpf.idempotency.key"][:100]
        return clean(event, context)

    result = ask_handler(cuts_long_keys, ["idempotency.explicit_key"], depth="deep")[
        "idempotency.explicit_key"
    ]
    first, _ = repeated_call(result.findings[0])["cases"]
    assert re.fullmatch("k{200}.{1,4}", first["attributes"]["tpf.idempotency.key"])


def test_a_bridge_that_always_fails_passes_nothing():
    clean = Reference().probe()

    def failing(event, context):
        reply = clean(event, context)
        return {**reply, "results": [{**result, "error": "broken"} for result in reply["results"]]}

    assert outcomes(ask_handler(failing, depth="quick")) == {"failed", "warned"}


def test_a_runtime_with_no_remote_adapter_leaves_the_protocol_unverified():
    clean = Reference().probe()

    def always_local(event, context):
        for case in event["cases"]:
            case.get("attributes", {}).pop("tpf.function.invocation.mode", None)
        return clean(event, context)

    results = ask_handler(always_local, depth="quick")
    assert results.pop("bounds.remote_protocol").outcome == "unverified"
    assert outcomes(results) == {"passed"}


def test_the_default_wait_is_tried_only_at_deep_depth():
    (standard,) = ask_handler(Reference().probe(), ["bounds.bridge_wait"]).values()
    assert "only with --tpf-depth=deep" in standard.message
    clean = Reference().probe()

    def no_default_wait(event, context):
        for case in event["cases"]:
            if "waitMs" not in case:
                case["script"] = {}
        return clean(event, context)

    (deep,) = ask_handler(no_default_wait, ["bounds.bridge_wait"], depth="deep").values()
    assert deep.outcome == "failed"
    assert "default wait" in deep.findings[0].sent


def test_without_a_probe_all_are_unverified_with_one_message():
    results = ask(None)
    assert outcomes(results) == {"unverified"}
    (message,) = {result.message for result in results.values()}
    assert "--tpf-target=probe=" in message


def throws(event, context):
    raise ValueError("no orderId")


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (lambda event, _: event, "does not answer as a probe"),
        (lambda *_: {"ok": True}, "does not answer as a probe"),
        (lambda *_: [], "does not answer as a probe"),
        (throws, "does not answer as a probe"),
        (Reference().handler("invoke", "issue-invoice"), "does not answer as a probe"),
        (lambda *_: {"tpfProbe": 2, "refused": "tpfProbe must be 2"}, "speaks version 2"),
        (lambda *_: {"tpfProbe": 1, "results": []}, "did not give one result for each"),
        (lambda event, _: {"tpfProbe": 1, "results": event["cases"]}, "cannot be read, at inputs"),
    ],
)
def test_what_is_not_a_probe_gives_one_error(handler, cause):
    results = ask_handler(handler, depth="quick")
    assert outcomes(results) == {"error"}
    (message,) = {result.message for result in results.values()}
    assert cause in message


@pytest.mark.parametrize(("events", "path"), [("v2", "/tpf-probe"), ("v1", "/tpf-probe"), ("v2", "/")])
def test_a_probe_behind_a_gateway_is_found(events, path):
    clean = Reference().probe()

    def behind_gateway(event, context):
        if event.get("rawPath", event.get("path")) != path:
            return {"statusCode": 404, "body": "no such route"}
        return {"statusCode": 200, "body": json.dumps(clean(json.loads(event["body"]), context), default=str)}

    assert outcomes(ask_handler(behind_gateway, events=events, depth="quick")) == {"passed"}


def test_calls_keep_within_max_request_bytes():
    calls = []
    results = ask_handler(counted(Reference().probe(), calls), depth="quick", max_request_bytes=5000)
    assert outcomes(results) == {"passed"}
    assert (
        max(len(json.dumps(call, separators=(",", ":"), ensure_ascii=False).encode()) for call in calls)
        <= 5000
    )
