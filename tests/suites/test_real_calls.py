"""The calls are real, so what is sent stays within what the team allows."""

import json
import re
import threading
import time

import pytest

from pytest_tpf.contract.messages import header
from pytest_tpf.generate.ids import without_ids
from support.judging import broken, having, judge
from support.serving import PIPELINE, ROUTES, reference_app, serving, without


def payloads(server, path):
    """The well-formed objects that were sent to a path."""
    for request in server.posts:
        try:
            value = json.loads(request.body)
        except ValueError:
            continue
        if request.path == path and isinstance(value, dict):
            yield value


@pytest.fixture(scope="module")
def whole_run():
    with serving(reference_app()) as server:
        yield judge(server.url, pipeline=PIPELINE), server


def test_test_traffic_is_marked(whole_run):
    ids = [header(request.headers, "x-tpf-correlation-id") for request in whole_run[1].posts]
    assert all(value.startswith("pytest-tpf-") for value in ids if value)
    assert sum(not value for value in ids) <= 4 * 5, (
        "only the cases about that header, or leaks, leave it out"
    )


def test_only_reserved_domains_are_sent(whole_run):
    text = b" ".join(request.body for request in whole_run[1].posts).decode(errors="replace")
    hosts = set(re.findall(r"(?:://|\w@)([a-z0-9-]+(?:\.[a-z0-9-]+)+)", text, re.IGNORECASE))
    assert hosts
    assert all(re.search(r"(^|\.)example(\.(com|org|net))?$", host, re.IGNORECASE) for host in hosts)


def test_an_orchestrator_gets_no_edge_values_and_only_its_run_endpoint_is_called(whole_run):
    server = whole_run[1]
    assert {r.path for r in server.seen if r.path.startswith("/pipeline")} == {"/pipeline/run"}
    quantities = [value.get("quantity") for value in payloads(server, "/pipeline/run")]
    # One is the input that the first step refuses.
    assert len({json.dumps(quantity) for quantity in quantities if quantity not in range(1, 10)}) <= 1


def test_a_streaming_step_is_never_asked_for_a_huge_stream(whole_run):
    quantities = [value.get("quantity") for value in payloads(whole_run[1], ROUTES["split-order"])]
    assert 500 <= max(quantity for quantity in quantities if isinstance(quantity, int)) <= 1000


def test_the_calls_of_a_run_of_four_steps(whole_run):
    report, server = whole_run
    assert report.verdict == "pass"
    assert len(server.seen) <= 2000


def test_the_calls_of_a_quick_run():
    with serving(reference_app()) as server:
        assert judge(server.url, pipeline=PIPELINE, depth="quick").verdict == "pass"
    assert len(server.seen) <= 200


def test_pins_and_ranges_hold_in_every_call_and_through_the_orchestrator():
    order = "11111111-2222-4333-8444-555555555555"
    fields = {"orderId": {"pin": order}, "note": {"one_of": ["a", "b"]}, "quantity": {"min": 2, "max": 9}}
    with serving(reference_app()) as server:
        report = judge(server.url, pipeline=PIPELINE, steps={"split-order": {"fields": fields}})
    assert not broken(report)
    for path in (ROUTES["split-order"], "/pipeline/run"):
        sent = list(payloads(server, path))
        assert len(sent) > 20
        assert {value["orderId"] for value in sent} == {order}
        assert {value["note"] for value in sent} <= {"a", "b"}
        assert all(2 <= value["quantity"] <= 9 for value in sent)


def test_a_step_that_is_left_out_is_not_called_nor_run_by_the_orchestrator():
    with serving(reference_app()) as server:
        report = judge(server.url, pipeline=PIPELINE, depth="quick", steps={"issue-invoice": {"skip": True}})
    assert report.verdict == "pass"
    assert not {request.path for request in server.seen} & {ROUTES["issue-invoice"], "/pipeline/run"}
    assert {"issue-invoice", "orchestrator"} <= {result.step for result in having(report, "unverified")}


def test_the_cap_on_calls_is_kept_and_the_run_is_incomplete():
    with serving(reference_app()) as server:
        report = judge(server.url, pipeline=PIPELINE, max_calls=50)
    assert len(server.seen) == 50
    assert report.verdict == "incomplete"
    assert not broken(report)


def test_the_caps_on_sizes_are_kept():
    with serving(reference_app()) as server:
        report = judge(server.url, pipeline=PIPELINE, max_request_bytes=5000, max_stream_items=20)
    assert max(len(request.body) for request in server.seen) <= 5000
    assert not having(report, "failed", "warned", "error")
    assert not {"bounds.input", "bounds.output"} & {result.requirement for result in having(report, "passed")}


@pytest.mark.parametrize("concurrency", [1, 3])
def test_no_more_calls_are_in_flight_than_allowed(concurrency):
    app, lock, counts = reference_app(), threading.Lock(), [0]

    def counting(request):
        with lock:
            counts.append(counts[-1] + 1)
        time.sleep(0.002)
        response = app(request)
        with lock:
            counts.append(counts[-1] - 1)
        return response

    with serving(counting) as server:
        judge(server.url, pipeline=PIPELINE, depth="quick", concurrency=concurrency)
    assert max(counts) == concurrency


def test_a_seed_decides_the_inputs():
    def sent(seed):
        with serving(without(reference_app(), "/pipeline")) as server:
            judge(server.url + ROUTES["split-order"], "shapes.edge_values<*", pipeline=PIPELINE, seed=seed)
        return {without_ids(request.body.decode()) for request in server.posts}

    assert sent(7) == sent(7) != sent(8)
