"""A finding can be sent again from its report's folder."""

import gzip
import json
import time
from threading import Barrier

import pytest

from pytest_tpf.calls.outcomes import Broken
from pytest_tpf.cli import main
from pytest_tpf.contract.messages import Response
from pytest_tpf.plugin.catalogue import catalogue
from pytest_tpf.plugin.checks import Check
from pytest_tpf.recording import stored
from pytest_tpf.recording.recorder import recording_of
from pytest_tpf.recording.stored import packed, read_recording
from pytest_tpf.report.writing import write_reports
from pytest_tpf.targets.http.server import LoopbackServer
from support.judging import broken, discovered, judge, judge_deployment
from support.running import SMALL, run_pytest, run_tool


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recorded(folder, target, only, **settings):
    """The first finding of a run whose report is in `folder`."""
    with discovered(target, report=folder, **settings) as deployment:
        report = judge_deployment(deployment, f"{only}<*")
        write_reports(report, folder, packed(recording_of(deployment, report)))
    return broken(report)[0].findings[0]


def replay(folder, finding, *options):
    return main(["replay", str(folder), finding.calls[-1].id, *options])


@pytest.mark.parametrize(
    ("requirement", "wire"),
    [
        ("deadlines.expired", "rest"),
        ("deadlines.expired", "operator"),
        ("idempotency.isolation", "rest"),
        ("idempotency.stable_keys", "envelope-protobuf"),
        ("shapes.values_intact", "invoke"),
        ("errors.status_details", "envelope-protobuf"),
    ],
)
def test_it_still_happens_on_the_same_target_and_not_on_a_mended_one(requirement, wire, tmp_path, capsys):
    finding = recorded(tmp_path, f"reference:{requirement}", requirement, wire=wire)
    assert replay(tmp_path, finding) == 1
    assert "It still happens" in capsys.readouterr().out
    assert replay(tmp_path, finding, "--target=reference") == 0
    assert "It did not happen as recorded" in capsys.readouterr().out


HANDLER = """
import json, os, time
def handler(event, context):
    headers = event.get("headers", {})
    if event.get("body"):
        with open(os.environ["CALLS"], "a") as file:
            print(json.dumps({"headers": headers, "body": event["body"]}), file=file)
    return {"statusCode": 200, "headers": {"content-type": "application/json"}, "body": event.get("body") or "{}"}
"""
SECRET = 'hunter2-"quoted"-secret'


@pytest.fixture
def echo(tmp_path, monkeypatch):
    """Records a finding of a step that ignores deadlines. Gives it, and a way to read the step's last call."""
    (tmp_path / "echo_step.py").write_text(HANDLER)
    (tmp_path / "in.json").write_text(json.dumps({"apiKey": SECRET, "page": "word " * 20_000}))
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    target = f"{tmp_path}/echo_step.py:handler"
    finding = recorded(tmp_path / "out", target, "deadlines.expired", input=tmp_path / "in.json", wire="rest")
    return finding, lambda: json.loads((tmp_path / "calls").read_text().splitlines()[-1])


def test_a_secret_is_not_recorded_and_comes_from_its_variable(echo, tmp_path, capsys, monkeypatch):
    finding, last_call = echo
    assert finding.exchange.again.startswith("pytest-tpf replay ")
    text = gzip.decompress((tmp_path / "out" / "recording.json.gz").read_bytes()).decode()
    assert "hunter2" not in text
    # It is in the request and in the reply.
    assert text.count("word " * 20_000) == 1
    assert replay(tmp_path / "out", finding) == 2
    assert "Set the variable TPF_API_KEY" in capsys.readouterr().err
    monkeypatch.setenv("TPF_API_KEY", SECRET)
    assert replay(tmp_path / "out", finding) == 1
    assert json.loads(last_call()["body"])["apiKey"] == SECRET
    assert "hunter2" not in capsys.readouterr().out


def test_keys_are_fresh_and_a_deadline_moves_with_the_clock(echo, tmp_path, monkeypatch):
    finding, last_call = echo
    monkeypatch.setenv("TPF_API_KEY", SECRET)
    _, recording = read_recording(tmp_path / "out")
    next_week = time.time() + 7 * 86_400
    monkeypatch.setattr("pytest_tpf.recording.replay.time.time", lambda: next_week)
    replay(tmp_path / "out", finding)
    headers = last_call()["headers"]
    assert headers["x-tpf-idempotency-key"] != recording.calls[0].call.dispatch.key
    assert int(headers["x-tpf-deadline-epoch-ms"]) / 1000 == pytest.approx(next_week - 360, abs=60)


def test_calls_that_overlapped_are_sent_together(tmp_path):
    meeting, must_meet = Barrier(2, timeout=20), []

    def app(request):
        if must_meet and request.body:
            meeting.wait()
        return Response(200, (("content-type", "application/json"),), request.body or b"{}")

    with LoopbackServer(app) as server, discovered(f"{server.url}/api/v1/a/", wire="rest") as deployment:
        report, step = judge_deployment(deployment, "none"), deployment.endpoints[0]
        must_meet.append(True)
        first, second = step.call_together([step.accepted] * 2)
        finding = second.finding("something else", after=[first])
        result = Check(catalogue()["idempotency.isolation"], step).result_of(Broken([finding]))
        report = report.model_copy(update={"results": (result,)})
        write_reports(report, tmp_path, packed(recording_of(deployment, report)))
        assert replay(tmp_path, finding) == 1
    assert not meeting.broken


@pytest.mark.parametrize(
    ("requirement", "words"), [("build.xray", "read from the build"), ("bounds.overflow_fail", "the probe")]
)
def test_a_finding_of_the_build_or_the_probe_says_how_else_to_see_it(requirement, words, tmp_path, capsys):
    recorded(tmp_path, f"reference:{requirement}", requirement)
    assert main(["replay", str(tmp_path), requirement]) == 2
    assert words in capsys.readouterr().err


def test_without_a_report_a_finding_says_how_to_get_a_replay():
    report = judge("reference:idempotency.isolation", "idempotency.isolation<*", wire="operator")
    assert "--tpf-report" in broken(report)[0].findings[0].exchange.again


def test_bad_input_gets_one_message(tmp_path, capsys):
    finding = recorded(tmp_path / "a", "reference:deadlines.expired", "deadlines.expired", wire="operator")
    recorded(tmp_path / "b", "reference:deadlines.expired", "deadlines.expired", wire="operator")

    def complaint(folder, case=finding.calls[-1].id):
        assert main(["replay", str(folder), case]) == 2
        return capsys.readouterr().err

    assert "Did you mean" in complaint(tmp_path / "a", "issue-invoice/expired/1")
    (tmp_path / "b" / "recording.json.gz").replace(tmp_path / "a" / "recording.json.gz")
    assert "is damaged, or is another run's" in complaint(tmp_path / "a")
    assert "Keep a report's whole folder" in complaint(tmp_path / "b")
    report = judge("reference", "none", wire="operator")
    write_reports(report, tmp_path / "c")
    assert "holds no recording" in complaint(tmp_path / "c")
    write_reports(report, tmp_path / "c", gzip.compress(b'{"recording_format":3}'))
    assert "has format 3" in complaint(tmp_path / "c")
    write_reports(report, tmp_path / "c", gzip.compress(b'{"recording_format":1,"calls":7}'))
    assert "not a recording that" in complaint(tmp_path / "c")


def test_what_does_not_fit_is_left_out_and_said(tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(stored, "MAX_RECORDING_BYTES", 5000)
        finding = recorded(tmp_path, "reference:deadlines.expired", "deadlines.expired", wire="operator")
    assert replay(tmp_path, finding) == 2
    assert "too large for the recording" in capsys.readouterr().err


def test_the_printed_command_works(tmp_path):
    run = run_pytest(
        tmp_path,
        "--tpf-target=reference:idempotency.isolation",
        "--tpf-report=out",
        "-k=isolation",
        *SMALL,
    )
    command = next(line for line in run.output.splitlines() if "pytest-tpf replay" in line).split()
    again = run_tool(tmp_path, *command[2:])
    assert "It still happens" in again.output
    assert again.exit_code == 1


def test_a_crash_is_not_taken_for_a_finding_that_still_happens(echo, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("pytest_tpf.cli.replay.Replay", lambda *_: 1 / 0)
    assert replay(tmp_path / "out", echo[0]) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err
