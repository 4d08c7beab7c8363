from concurrent.futures import ThreadPoolExecutor

import pytest
from reference.calls import (
    BUILD,
    ISSUE,
    JSON,
    ROUTE,
    SPLIT,
    VALID,
    dispatch_headers,
    dumps,
    http,
    loads,
    millis,
)

from pytest_tpf.fixtures.reference import FAULTS, Reference, orchestrator


def run(reference, urls, headers=None, **changes):
    headers = {"content-type": JSON, **(dispatch_headers() if headers is None else headers)}
    return http(reference.orchestrator(urls), "/pipeline/run", dumps({**VALID[SPLIT], **changes}), headers)


def tpf_headers(headers):
    return {name: value for name, value in headers.items() if name.startswith("x-tpf-")}


def broken_rules(reference, downstream):
    """The orchestration requirements that three runs show to be broken."""

    def run_with(cues):
        downstream.calls.clear()
        downstream.cues[BUILD] = cues
        return run(reference, downstream.urls, sent)

    sent = dispatch_headers(retry_attempt="4")
    assert run_with([503]).status == 200
    first, retry = downstream.seen(BUILD)
    kept = {
        "headers_forwarded": all(tpf_headers(downstream.seen(step)[0]) == sent for step in downstream.urls),
        "retry_key": first["x-tpf-idempotency-key"] == retry["x-tpf-idempotency-key"],
        "retry_attempt": retry["x-tpf-retry-attempt"] == "5",
        "failure_reported": run_with([503] * 50).status == 503,
        "retry_limit": len(downstream.seen(BUILD)) == 1 + reference.retry_limit,
        "no_rerun": len(downstream.seen(SPLIT)) == 1,
    }
    assert run_with([412] * 50).status == 412
    kept["no_retry_after_refusal"] = len(downstream.seen(BUILD)) == 1
    return {f"orchestration.{rule}" for rule, holds in kept.items() if not holds}


def test_the_clean_orchestrator_keeps_every_rule(downstream):
    assert broken_rules(Reference(), downstream) == set()


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, fault in FAULTS.items()
        if fault.breaks.startswith("orchestration.") and "stall" not in name
    ],
)
def test_a_fault_breaks_its_own_rule(name, downstream):
    also = {"orchestration.retry_limit"} if name == "K13" else set()
    assert broken_rules(Reference(name), downstream) == {FAULTS[name].breaks, *also}


@pytest.mark.parametrize("in_process", [True, False])
def test_a_run_gives_the_invoice(in_process, downstream):
    reply = run(Reference(), {} if in_process else downstream.urls, {}, quantity=500)
    invoice = loads(reply.body)
    assert (invoice["parcelCount"], str(invoice["amount"])) == (500, "4950.00")
    assert [tpf_headers(call.headers) for call in downstream.calls] == ([] if in_process else [{}] * 4)


def test_a_stock_run_gets_past_k3_and_k4():
    reply = run(Reference("stock"), {})
    assert (reply.status, reply.body.count(b'"afterDays"')) == (200, 2)


def test_a_step_that_hangs_up_is_retried(downstream):
    downstream.released.set()
    downstream.cues[ISSUE] = ["stall"] * 3
    assert run(Reference(), downstream.urls).status == 503
    assert downstream.cues[ISSUE] == []


def test_an_unreadable_reply_is_not_blamed_on_the_caller(downstream):
    downstream.cues[ISSUE] = [200]
    assert run(Reference(), downstream.urls).status == 500


def test_a_stalled_step_is_left_at_the_deadline(downstream, monkeypatch):
    monkeypatch.setattr(orchestrator, "STEP_TIMEOUT_SECONDS", 3600)
    downstream.cues[ROUTE] = ["stall"]
    assert run(Reference(), downstream.urls, dispatch_headers(deadline_epoch_ms=millis(300))).status == 504


def test_a_stalled_step_is_left_at_the_step_timeout(downstream, monkeypatch):
    monkeypatch.setattr(orchestrator, "STEP_TIMEOUT_SECONDS", 0.1)
    downstream.cues[ROUTE] = ["stall"]
    assert run(Reference(), downstream.urls, {}).status == 504


def test_the_faulty_orchestrator_waits_until_it_is_closed(downstream, monkeypatch):
    monkeypatch.setattr(orchestrator, "STEP_TIMEOUT_SECONDS", 0.01)
    reference = Reference("orchestration.stalled_step")
    downstream.cues[SPLIT] = ["stall"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(run, reference, downstream.urls)
        assert downstream.stalled.wait(30)
        with pytest.raises(TimeoutError):
            waiting.result(0.2)
        reference.close()
        assert waiting.result().status == 504
