"""Where no call is accepted, the message names the likeliest cause."""

from pathlib import Path

import pytest

from pytest_tpf.contract.shapes import RUN_PATH
from pytest_tpf.errors import SetupError
from pytest_tpf.report.terminal import summary_lines
from support.judging import broken, having, judge, result_of
from support.platforms import FUNCTION_URL_502
from support.serving import PIPELINE, ROUTES, answer, reference_app, serving

BRIDGE_500 = answer(500, b'{ "message": "Internal Server Error" }')


def callable_result(app):
    with serving(app) as server:
        report = judge(f"issue-invoice={server.url}", "shapes.callable<issue*", pipeline=PIPELINE)
    return result_of(report, "shapes.callable", "issue-invoice")


@pytest.mark.parametrize(
    "app",
    [
        lambda request: answer(403, b'{"message":"Missing Authentication Token"}'),
        lambda request: answer(404, b'{"message":"Not Found"}'),
        reference_app(),
    ],
    ids=["REST API", "HTTP API", "the app"],
)
def test_a_wrong_stage(app):
    with serving(app) as server, pytest.raises(SetupError, match="its stage") as raised:
        judge(f"{server.url}/prd", pipeline=PIPELINE)
    assert "--tpf-input" not in str(raised.value)


def test_a_missing_bridge():
    result = callable_result(lambda request: BRIDGE_500)
    assert (result.outcome, "--tpf-input" in result.message) == ("error", False)
    assert "quarkus-amazon-lambda-http" in result.message


def failing_with(failure):
    app = reference_app()
    return lambda request: failure if request.method == "POST" else app(request)


@pytest.mark.parametrize(
    "crash", [FUNCTION_URL_502, answer(500, b"It broke", "text/plain")], ids=["502", "500"]
)
def test_a_step_that_always_crashes(crash):
    result = callable_result(failing_with(crash))
    assert result.outcome == "failed"
    assert result.findings[0].got.endswith(f"{crash.body.decode()}. It failed on every input that was tried")


def test_a_crash_that_the_bridge_makes_look_like_a_refusal():
    result = callable_result(failing_with(BRIDGE_500))
    assert result.outcome == "error"
    assert "read its log" in result.message


@pytest.mark.parametrize("wire", ["rest", "envelope-json", "envelope-protobuf", "operator"])
def test_the_refusal_that_is_shown_is_from_the_steps_own_wire(wire):
    app = reference_app(wire=wire)

    def strict(request):
        response = app(request)
        is_served = response.status == 200 and request.method == "POST"
        return answer(422, b"no such customerNumber", "text/plain") if is_served else response

    result = callable_result(strict)
    assert (result.wire, result.findings[0].got) == (wire, "422 text/plain no such customerNumber")
    assert "--tpf-input=issue-invoice=FILE.json" in result.message


def test_an_orchestrator_that_cannot_pass_a_command_step_points_to_the_build_check(tmp_path):
    command = "  - {name: Send Mail, kind: command, cardinality: ONE_TO_ONE,\n"
    command += "     inputTypeName: Invoice, outputTypeName: Invoice}"
    (tmp_path / "pipeline.yaml").write_text(f"{Path(PIPELINE).read_text()}{command}\n")
    app, crash = reference_app(), answer(500, b"It broke", "text/plain")
    with serving(lambda request: crash if request.path == RUN_PATH else app(request)) as server:
        only = "*<orchestrator>,build.step_kinds*"
        report = judge(server.url, only, tmp_path, wire="rest", depth="quick", harmless=True)
    assert [result.requirement for result in broken(report)] == ["build.step_kinds"]
    assert {result.message for result in having(report, "error")} == {
        "every run of the orchestrator fails, since TPF cannot run the command step send-mail on Lambda. "
        "See build.step_kinds."
    }
    assert str(summary_lines(report, brief=True)).count("It broke") == 1


def test_an_orchestrator_whose_step_accepts_nothing_names_that_step():
    app, crash = reference_app(), answer(500, b"It broke", "text/plain")
    answers = {RUN_PATH: crash, ROUTES["issue-invoice"]: answer(422, b"no such customerNumber", "text/plain")}
    with serving(lambda request: answers.get(request.path) or app(request)) as server:
        report = judge(server.url, "shapes.callable*", wire="rest", depth="quick", pipeline=PIPELINE)
    own = result_of(report, "shapes.callable", "issue-invoice").message
    assert result_of(report, "shapes.callable", "orchestrator").message == (
        f"every run of the orchestrator fails, since {own}"
    )
