"""Receivers that share nothing with the reference deployment, or with our way of calling it."""

import pytest

from support import receiver
from support.judging import broken, having, judge, result_of
from support.serving import PIPELINE


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pipeline.yaml").write_text(receiver.PIPELINE)
    return tmp_path


def test_a_receiver_on_powertools_passes_by_import(folder):
    report = judge("support.receiver:handler", folder=folder)
    assert [step.wire for step in report.steps] == ["envelope-protobuf"]
    assert report.verdict == "pass"
    assert not broken(report)
    assert {"headers", "errors", "idempotency"} <= {result.suite for result in having(report, "passed")}


@pytest.mark.parametrize(
    ("binary", "damage"), [("text", "handled as UTF-8 text"), ("unflagged", "base64 text")]
)
def test_it_fails_once_its_binary_handling_is_off(folder, monkeypatch, binary, damage):
    monkeypatch.setenv("RECEIVER_BINARY", binary)
    report = judge("support.receiver:handler", folder=folder)
    assert report.verdict == "fail"
    assert damage in result_of(report, "shapes.reply").findings[0].got


@pytest.mark.parametrize("events", ["v1", "v2"])
def test_mangum_reads_our_events_as_a_gateways(tmp_path, events):
    (tmp_path / f"on_mangum_{events}.py").write_text(
        "from mangum import Mangum\n"
        "from pytest_tpf.fixtures.reference import Reference\n"
        "handler = Mangum(Reference().asgi(), lifespan='off')\n"
    )
    report = judge(
        f"on_mangum_{events}:handler", folder=tmp_path, pipeline=PIPELINE, events=events, depth="quick"
    )
    assert report.verdict == "pass"
    assert not broken(report)
