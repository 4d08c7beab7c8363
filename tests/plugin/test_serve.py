"""`pytest-tpf serve` makes the curl lines of a function that has no URL run."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from pytest_tpf.targets.base import SERVE_PORT
from support.judging import broken, judge
from support.running import environment, run, run_tool
from support.serving import PIPELINE

HANDLER = (
    "from pytest_tpf.fixtures.reference import Reference\nhandler = Reference('ignores-deadline').handler()"
)


@contextmanager
def served(folder, target):
    command = [Path(sys.executable).with_name("pytest-tpf"), "serve", target, "--port=0"]
    with subprocess.Popen(
        command, cwd=folder, env=environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("target", "wire", "requirement", "seen"),
    [
        ("reference:ignores-deadline", "rest", "deadlines.expired", "HTTP/1.1 200"),
        ("reference:crash-on-unreadable", "envelope-protobuf", "errors.client_errors", "HTTP/1.1 500"),
        ("reference:K2", "invoke", "shapes.callable", "smallrye.mutiny.Multi"),
        ("late_handler:handler", "rest", "deadlines.expired", "HTTP/1.1 200"),
    ],
)
def test_a_curl_line_repeats_its_failure(tmp_path, target, wire, requirement, seen):
    (tmp_path / "late_handler.py").write_text(HANDLER)
    report = judge(target, f"{requirement}<*", tmp_path, wire=wire, pipeline=PIPELINE)
    curl = broken(report)[0].findings[0].exchange.again
    assert curl.endswith(f"# after: pytest-tpf serve {target}")
    with served(tmp_path, target) as url:
        line = curl.replace(f"http://127.0.0.1:{SERVE_PORT}", url)
        assert seen in run(tmp_path, ["bash", "-c", f"({line}\n) | tr -cd '[:print:]'"]).output


@pytest.mark.parametrize("prefix", ["", "/envelope-json", "/envelope-protobuf"])
def test_the_served_reference_passes_by_url(tmp_path, prefix):
    with served(tmp_path, "reference") as url:
        report = judge(url + prefix, pipeline=PIPELINE, depth="quick")
    assert (report.verdict, report.steps[0].wire) == ("pass", prefix[1:] or "rest")


def test_the_invoke_wire_is_detected_behind_a_plain_url(tmp_path):
    with served(tmp_path, "reference") as url:
        steps = ("split-order", "route-parcels", "build-manifest", "issue-invoice")
        report = judge([f"{step}={url}/invoke/{step}" for step in steps], pipeline=PIPELINE, depth="quick")
    assert (report.verdict, {step.wire for step in report.steps}) == ("pass", {"invoke"})


def test_a_url_is_not_served(tmp_path):
    done = run_tool(tmp_path, "serve", "http://127.0.0.1:1")
    assert done.exit_code == 2
    assert re.fullmatch(r"pytest-tpf: serve takes .*\n", done.output)
