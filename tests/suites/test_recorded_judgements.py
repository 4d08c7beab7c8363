"""What the suites make of real TPF's recorded behaviour."""

import json
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace

import pytest

from pytest_tpf.calls.endpoint import Reply
from pytest_tpf.calls.log import Case
from pytest_tpf.contract.messages import Request, Response
from pytest_tpf.discovery.witnessing import step_call
from pytest_tpf.suites import test_orchestration as orchestration
from support.calls import INVOKE_PATH
from support.judging import TESTS, ask, broken, discovered, judge, result_of
from support.serving import answer, serving
from support.shared import SHARED, needs_shared, recorded

pytestmark = needs_shared
RUNS = {line["case"]: line for line in recorded("search.v2.jsonl") if "downstream" in line}
INVOCATIONS = {line["case"]: line["response"]["body"] for line in recorded("four-shapes.invoke.jsonl")}


def as_request(recording):
    headers = tuple(recording["headers"].items())
    return Request(recording["method"], recording["path"], headers, (recording.get("body") or "").encode())


@pytest.fixture
def verdicts():
    """Judges recorded runs of the search orchestrator, in place of the runs that the suite would make."""

    def judged(*requirements, **cases):
        step = stack.enter_context(discovered("reference", wire="rest")).orchestrator
        for name, (case, cued) in cases.items():
            line, result = RUNS[case], RUNS[case]["result"]
            response = Response(
                result["statusCode"], tuple(result["headers"].items()), result["body"].encode()
            )
            recorded = step.run.log.add(Case(case), as_request(line["request"]), response, 0, 0)
            reply = Reply(step.codec, step.accepted_reply.call, recorded, endpoint=step)
            calls = [call for call in line["downstream"] if call["method"] == "POST"]
            seen = [replace(step_call(call["to"], as_request(call)), status=call["status"]) for call in calls]
            step.shared_results[getattr(orchestration, name).__wrapped__] = future = Future()
            future.set_result(orchestration.PipelineRun(reply, seen, cued))
        results = [ask(f"orchestration.{name}", step) for name in requirements]
        return [(result.outcome, *{finding.known_fault for finding in result.findings}) for result in results]

    with ExitStack() as stack:
        yield judged


@pytest.mark.parametrize("case", [case for case, line in RUNS.items() if line["downstream"]])
def test_tpf_forwards_the_headers_that_it_got(verdicts, case):
    assert verdicts("headers_forwarded", plain_run=(case, None)) == [("passed",)]


def test_an_expired_run_calls_no_step():
    assert [case for case, line in RUNS.items() if not line["downstream"]] == ["run, deadline expired"]


def test_one_retry_keeps_the_key_and_repeats_the_attempt(verdicts):
    found = verdicts(
        "retry_key", "retry_attempt", one_failure=("run, parse answers 503 once", "parse-document")
    )
    assert found == [("passed",), ("warned", "K12")]


def test_retries_multiply_but_a_refusal_is_not_retried(verdicts):
    found = verdicts(
        *("retry_limit", "no_rerun", "no_retry_after_refusal", "failure_reported"),
        plain_run=("run", None),
        one_failure=("run, parse answers 503 once", "parse-document"),
        lasting_failure=("run, parse always answers 503", "parse-document"),
        refusal=("run, a step rejects the input", "crawl-source"),
    )
    assert found == [("warned", "K13"), ("warned", "K13"), ("passed",), ("passed",)]


def test_a_single_retry_is_no_storm(verdicts):
    once = ("run, parse answers 503 once", "parse-document")
    assert (
        verdicts("retry_limit", "no_rerun", plain_run=("run", None), lasting_failure=once)
        == [("passed",)] * 2
    )


def native(step, respond):
    """Judges one step of four-shapes behind an emulator that answers as recorded."""

    def emulator(request):
        return answer(200, respond(json.loads(request.body)).encode(), "text/plain; charset=utf-8")

    with serving(emulator) as server:
        pipeline = SHARED / "pipelines" / "four-shapes.yaml"
        # A recorded answer does not follow the input, as the laws between calls would have it.
        ids = (name for name in TESTS if not name.startswith(("state.", "pipeline.", "shapes.values_intact")))
        only = ",".join(f"{name}<{step}>" for name in ids)
        return judge(f"{step}={server.url}{INVOKE_PATH}", only, pipeline=pipeline)


@pytest.mark.parametrize("case", [case for case in INVOCATIONS if case.startswith(("collect", "relay"))])
def test_a_handler_with_streaming_input_fails_on_k2(case):
    step = case.partition(",")[0]
    (result,) = broken(native(step, lambda event: INVOCATIONS[case]))
    assert (result.requirement, result.outcome, result.findings[0].known_fault) == (
        "shapes.callable",
        "failed",
        "K2",
    )


@pytest.mark.parametrize("case", ["expand 129", "expand 300", "expand, fails at item 200"])
def test_the_cut_at_128_fails_on_k1(case):
    def expand(event):
        if not isinstance(event, dict):
            return INVOCATIONS["unary, array for object"]
        return json.dumps(json.loads(INVOCATIONS[case])[: max(event.get("count") or 0, 0)])

    (result,) = broken(native("expand", expand))
    assert (result.requirement, result.outcome, result.findings[0].known_fault) == (
        "bounds.output",
        "failed",
        "K1",
    )


def test_a_unary_handler_raises_no_alarm():
    def echo(event):
        if not isinstance(event, dict):
            return INVOCATIONS["unary, array for object"]
        return INVOCATIONS["unary, sent a v2 HTTP event" if "headers" in event else "unary"]

    report = native("echo", echo)
    assert not broken(report)
    assert result_of(report, "errors.no_false_success", "echo").outcome == "passed"
