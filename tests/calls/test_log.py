"""The log of calls, and the ways in which a check can arrange its own."""

import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from pytest_tpf.calls.log import CallLog, Case
from pytest_tpf.contract.headers import RETRY_ATTEMPT
from pytest_tpf.contract.messages import Request, Response, TimedOut, header
from pytest_tpf.report.terminal import finding_text
from support.judging import discovered, judge_deployment
from support.serving import PIPELINE, ROUTES, reference_app, serving


def test_every_call_is_logged_under_an_id_that_means_the_same_in_the_next_run():
    def cases():
        with (
            serving(reference_app()) as server,
            discovered(server.url, pipeline=PIPELINE, depth="quick") as found,
        ):
            judge_deployment(found)
            log = [recorded.case for recorded in found.run.log]
        assert sum(bool(case.label) for case in log) == len(server.posts)
        return {
            case.id: (case.call.about, [type(edit) for edit in case.call.edits]) for case in log if case.call
        }

    def without_fresh_values(found):
        return {name: (re.sub(r"\d{10,}|\".*\"", "", about), edits) for name, (about, edits) in found.items()}

    assert without_fresh_values(cases()) == without_fresh_values(cases())


def test_the_checks_of_a_step_take_turns():
    with discovered("reference", wire="rest", depth="quick") as deployment:
        judge_deployment(deployment, "headers.*<issue-invoice>,idempotency.*<issue-invoice>")
        purposes = [call.case.id.split("/")[1] for call in deployment.run.log.of("issue-invoice")]
    turns = [purpose for purpose, _ in itertools.groupby(purposes)]
    assert len(turns) > 5
    assert len(turns) < len(set(turns)) + 3


def test_calls_that_are_made_together_are_in_flight_at_once():
    app, all_there = reference_app(), threading.Barrier(4)

    def waiting(request):
        if header(request.headers, RETRY_ATTEMPT) == "7":
            all_there.wait(20)
        return app(request)

    with serving(waiting) as server, discovered(server.url + ROUTES["issue-invoice"], concurrency=4) as found:
        (step,) = found.endpoints
        batch = [step.accepted.with_header(RETRY_ATTEMPT, 7)] * 4
        with ThreadPoolExecutor() as pool:
            batches = list(pool.map(step.call_together, [batch] * 3))
    assert [reply.http for replies in batches for reply in replies] == [200] * 12


def test_a_finding_shows_each_call_that_it_took():
    with discovered("reference", wire="rest") as deployment:
        split, invoice = deployment.step("split-order"), deployment.step("issue-invoice")
        first, second = split.call(split.accepted), invoice.call({})
        finding = second.finding("success", after=[first])
        assert second.finding("", f"{'x' * 70_000}. That is usually a cache.").got.endswith(
            "usually a cache."
        )
    assert [call.id for call in finding.calls] == [first.recorded.case.id, second.recorded.case.id]
    assert re.match(
        r"call 1 +split-order: .* -> 200 .*\ncall 2 +issue-invoice: .* -> 400 ", finding_text(finding)
    )


def test_what_a_call_printed_is_kept_out_of_memory():
    trace, timed_out = "at Order.total(Order.java:7) é\n" * 50, TimedOut()
    timed_out.log = trace
    with closing(CallLog()) as log:
        calls = [
            log.add(Case("1"), Request("GET", ""), one, 0, 0) for one in (Response(500, log=trace), timed_out)
        ]
        assert [call.log for call in calls] == [trace, trace]
    assert calls[0].response.log == calls[1].no_answer.log == ""


def test_a_shelved_step_reads_its_calls_as_before():
    def read(step):
        return [
            (reply.request, reply.outcome, repr(reply.items), repr(reply.input), repr(reply.output))
            for reply in step.replies
        ]

    with discovered("reference", depth="quick") as deployment:
        judge_deployment(deployment, "shapes.*")
        for step in deployment.endpoints:
            before, parsed = read(step), step.accepted_reply.input
            step.shelve()
            assert step.accepted_reply.input is not parsed
            assert read(step) == before
