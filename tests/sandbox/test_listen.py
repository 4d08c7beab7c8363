"""Whole runs against a step that we do not start, and whose dependency is at a `listen` address."""

import json
from contextlib import contextmanager

import httpx
import pytest

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.outcomes import CannotJudge
from pytest_tpf.contract.messages import JSON, Response
from pytest_tpf.report.markdown import render_markdown
from pytest_tpf.report.page import render_page
from pytest_tpf.report.terminal import summary_lines
from pytest_tpf.targets.http.server import LoopbackServer
from support.calls import free_port
from support.judging import discovered, having, judge, judge_deployment, result_of

PIPELINE = """
version: 2
appName: Notes
basePackage: org.example
messages:
  Note: {fields: [{number: 1, name: text, type: string}]}
steps:
  - {name: Echo Note, cardinality: ONE_TO_ONE, inputTypeName: Note, outputTypeName: Note}
"""


@contextmanager
def deployed(folder, paths_for, needed=("/store", "/<b>rare</b>")):
    """A step that posts its input to some paths. It answers 400 where a needed one fails, as careless steps do."""
    port = free_port()

    def step(request):
        if request.method != "POST" or not request.body.startswith(b'{"text"'):
            return Response(400 if request.body else 200)
        for path in paths_for(json.loads(request.body)["text"]):
            stored = client.post(f"http://127.0.0.1:{port}{path}", content=request.body)
            if stored.is_error and path in needed:
                return Response(400)
        return Response(400 if b"bad" in request.body else 200, (("content-type", JSON),), request.body)

    (folder / "pipeline.yaml").write_text(PIPELINE)
    dependencies = {"<i>store": {"listen": f"127.0.0.1:{port}", "replies": [{"request": "POST /store"}]}}
    with (
        httpx.Client(trust_env=False) as client,
        LoopbackServer(step) as server,
        discovered(f"echo-note={server.url}", folder, wire="rest", dependencies=dependencies) as deployment,
    ):
        yield deployment


def bodies(reply):
    return [call.parameters["body"] for call in reply.recorded.dependency_calls]


def test_each_of_many_calls_has_its_own_dependency_calls(tmp_path):
    with deployed(tmp_path, lambda text: ["/store"]) as deployment:
        step, notes = deployment.step("echo-note"), [{"text": str(number)} for number in range(20)]
        assert list(map(bodies, step.call_all(map(Call, notes)))) == [[note] for note in notes]
        together = step.call_together(map(Call, notes[:3]))
        assert sorted(body["text"] for reply in together for body in bodies(reply)) == ["0", "1", "2"]


def test_a_missing_stub_is_no_refusal_and_the_report_names_it_as_text(tmp_path):
    with deployed(tmp_path, lambda text: ["/<b>rare</b>" if text == "rare" else "/store"]) as deployment:
        with pytest.raises(CannotJudge, match="has no stub"):
            deployment.step("echo-note").call({"text": "rare"})
        assert not [reply for reply in deployment.step("echo-note").replies if reply.refused]
        report = judge_deployment(deployment, "none")
    assert 'Under [dependencies."<i>store"]' in report.needs.remedies
    assert "<i>" not in render_page(report)
    assert "\n      # Under [dependencies." in render_markdown(report)


def test_a_missing_stub_is_said_once(tmp_path):
    with deployed(tmp_path, lambda text: ["/needed"], needed=["/needed"]) as deployment:
        report = judge_deployment(deployment, "shapes.*,pipeline.*")
    said = "\n".join(line.text for line in summary_lines(report, brief=True))
    assert having(report, "error")
    assert (said.count("has no stub for it"), said.count("ERROR"), "FAILED" in said) == (1, 1, False)


@pytest.mark.parametrize(("always_asks", "outcome"), [(False, "error"), (True, "failed")])
def test_a_missing_stub_is_not_told_as_two_steps_that_disagree(tmp_path, always_asks, outcome):
    port = free_port()

    def steps(request):
        if request.method != "POST" or not request.body.startswith(b'{"text"'):
            return Response(400 if request.body else 200)
        if request.path == "/write":
            return Response(200, (("content-type", JSON),), b'{"text": "written"}')
        is_real = b"written" in request.body
        if is_real or always_asks:
            client.get(f"http://127.0.0.1:{port}/prices")
        return Response(500 if is_real else 200, (("content-type", JSON),), request.body)

    first = "  - {name: Write Note, cardinality: ONE_TO_ONE, inputTypeName: Note, outputTypeName: Note}\n"
    (tmp_path / "pipeline.yaml").write_text(PIPELINE.replace("steps:\n", f"steps:\n{first}"))
    (tmp_path / "note.json").write_text('{"text": "own"}')
    settings = {
        "dependencies": {"prices": {"listen": f"127.0.0.1:{port}"}},
        "steps": {
            "write-note": {"path": "/write"},
            "echo-note": {"path": "/echo", "input": tmp_path / "note.json"},
            "orchestrator": {"skip": True},
        },
    }
    with httpx.Client(trust_env=False) as client, LoopbackServer(steps) as server:
        report = judge(server.url, "pipeline.links<echo*", tmp_path, wire="rest", depth="quick", **settings)
    result = result_of(report, "pipeline.links", "echo-note")
    assert result.outcome == outcome
    assert "GET /prices to prices, which has no stub" in (result.message or result.findings[0].got)


def test_what_a_step_does_without_hides_none_of_its_refusals(tmp_path):
    with deployed(tmp_path, lambda text: ["/analytics", "/store"]) as deployment:
        assert deployment.step("echo-note").call({"text": "bad"}).refused
        assert "POST /analytics" in judge_deployment(deployment, "none").needs.steps["echo-note"]


def test_an_orchestrator_does_not_wait_for_its_own_steps():
    dependencies = {"store": {"listen": f"127.0.0.1:{free_port()}"}}
    report = judge("reference", "shapes.callable*", wire="rest", depth="quick", dependencies=dependencies)
    assert "orchestrator" in {result.step for result in having(report, "passed")}
    assert not having(report, "failed", "error")
