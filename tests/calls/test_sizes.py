"""Inputs and replies up to Lambda's limit, and past it."""

import json
import random

import pytest

from pytest_tpf.calls.bodies import StoredBody
from pytest_tpf.report.terminal import summary_lines
from support.judging import broken, discovered, having, judge, judge_deployment
from support.platforms import FUNCTION_URL_502, behind, quiet
from support.serving import ROUTES, answer, reference_app

MANIFEST = {
    "orderId": "11111111-2222-4333-8444-555555555555",
    "parcelCount": 2,
    "amount": 1,
    "currency": "EUR",
}


def input_of(size, folder):
    """With text that does not compress."""
    note = random.Random(0).randbytes(size // 2).hex()
    (folder / "input.json").write_text(json.dumps({**MANIFEST, "note": note}))
    return folder / "input.json"


def test_many_findings_on_a_large_input_give_a_small_report(tmp_path):
    with (
        behind(quiet, reference_app("stock,ignores-deadline")) as url,
        discovered(url + ROUTES["issue-invoice"], input=input_of(600_000, tmp_path), depth="quick") as found,
    ):
        report = judge_deployment(found)
        messages = (message for one in found.run.log for message in (one._request, one._response))
        in_memory = sum(len(message.body) for message in messages if not isinstance(message, StoredBody))
    assert len(broken(report)) > 5
    assert not having(report, "error")
    assert len(report.model_dump_json()) < 500_000
    assert sum(len(line.text) for line in summary_lines(report)) < 30_000
    assert in_memory < 600_000


def test_an_input_near_lambdas_limit(tmp_path):
    with behind(quiet, reference_app()) as url:
        given = input_of(5_000_000, tmp_path)
        report = judge(url + ROUTES["issue-invoice"], "deadlines.expired<*,shapes.callable<*", input=given)
    assert [result.outcome for result in report.results if result.outcome != "not_applicable"] == [
        "passed"
    ] * 2


@pytest.mark.parametrize(
    "overflow", [FUNCTION_URL_502, answer(200, b" " * 9_000_000)], ids=["lambda", "local"]
)
def test_a_generated_input_that_asks_for_too_large_a_reply_is_dropped(overflow):
    def platform(app, request):
        return overflow if len(request.body) > 10_000 and b'"quantity":1000' in request.body else app(request)

    with behind(platform, reference_app()) as url, discovered(url + ROUTES["split-order"]) as deployment:
        (step,) = deployment.endpoints
        items = [{**step.item, "note": "x" * 10_000, "quantity": quantity} for quantity in (1000, 3)]
        replies = step.call_all(step.with_item(item).if_deliverable() for item in items)
        assert [len(reply.items) for reply in replies] == [3]
        assert all(reply.served for reply in step.replies)
