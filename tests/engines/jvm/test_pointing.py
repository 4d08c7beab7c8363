"""What a report says of the code of a Quarkus step that streams, against its old build."""

import re
import shutil
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from pytest_tpf.errors import SetupError
from pytest_tpf.plugin.code_coverage import measured
from pytest_tpf.report.code_coverage import changed_lines, gap
from pytest_tpf.report.terminal import summary_lines
from pytest_tpf.targets.base import TargetOptions
from support.calls import opened
from support.judging import discovered, judge, judge_deployment, result_of

LABELS = "src/main/java/org/example/labels/Labels.java"
CHECKS = "shapes.ordinary_inputs*,shapes.edge_values*,release.same_results*"
STEP = {
    "fields": {"copies": {"min": 1, "max": 5}},
    "examples": [{"input": {"note": "fragile", "copies": 4}, "expect": 200}],
}


@pytest.fixture(scope="module")
def old(labels, tmp_path_factory):
    folder = shutil.copytree(labels, tmp_path_factory.mktemp("old") / "labels")
    source = folder / LABELS
    source.write_text(re.sub(r".*// new\n", "", source.read_text()))
    subprocess.run(["javac", "-g", "--release", "17", "-d", folder / "classes", source], check=True)
    with (
        zipfile.ZipFile(labels / "target/function.zip") as new,
        zipfile.ZipFile(folder / "target/function.zip", "w") as archive,
    ):
        for name in new.namelist():
            own = Path(folder, "classes", name)
            archive.writestr(name, own.read_bytes() if own.is_file() else new.read(name))
    return folder


@pytest.fixture(scope="module")
def run(labels, old):
    with discovered(
        ".", labels, against=[str(old)], depth="quick", steps={"print-labels": STEP}
    ) as deployment:
        return judge_deployment(deployment, CHECKS), measured(deployment.endpoints).jacoco_xml


def test_two_exceptions_that_tpf_hid_are_two_failures_of_the_teams_own(run):
    result = result_of(run[0], "shapes.ordinary_inputs")
    assert result.outcome == "failed"
    assert {(one.exception.type, one.exception.at.place, one.known_fault) for one in result.findings} == {
        ("java.lang.ArrayIndexOutOfBoundsException", "Labels.java:12", None),
        ("java.lang.ArithmeticException", "Labels.java:13", None),
    }
    assert all(one.exchange.logs.count("Exception in SSE") == 1 for one in result.findings)


def test_a_refusal_that_tpf_hid_is_its_own_fault(run):
    (finding,) = result_of(run[0], "shapes.edge_values").findings
    assert (finding.known_fault, finding.exception.is_refusal) == ("K10", True)
    text = "\n".join(line.text for line in summary_lines(run[0]))
    assert "TPF's own (K10)" in text
    assert "not known" not in text


def test_a_difference_names_first_the_changed_line_that_only_differing_calls_ran(run):
    finding = next(one for one in result_of(run[0], "release.same_results").findings if one.field == "text")
    assert finding.changed_lines[0].text == 'text = "one"; // new'


def test_the_changed_code_that_no_call_reached_is_listed(run):
    gaps = {line.line: gap(line) for line in changed_lines(run[0].coverage)}
    assert {line: gaps[line] for line in gaps if line > 13} == {
        14: "",
        15: "",
        17: "1 of 2 branches not taken",
        18: "never ran",
    }


def test_jacoco_xml_has_the_teams_files_alone_and_the_reports_figures(run):
    report, xml = run[0], ElementTree.fromstring(run[1])
    names = {file.get("name") for file in xml.iter("sourcefile")}
    assert names == {"Labels.java", "ProcessPrintLabelsResource.java"}
    covered = int(xml.find("counter[@type='BRANCH']").get("covered"))
    assert covered == sum(file.branches.reached for file in report.coverage.files) > 8


def test_the_teams_own_exception_mappers_are_known(repository):
    code = opened("target/function.zip", TargetOptions(folder=repository)).code
    assert "org.pipelineframework.step.NonRetryableException" in code.mapped_exceptions


def test_without_jacoco_the_run_goes_on_and_says_so(labels, monkeypatch):
    def offline(jar, project):
        raise SetupError("it is offline.")

    monkeypatch.setattr("pytest_tpf.targets.code.get_jar", offline)
    report = judge(".", "shapes.callable*", labels, depth="quick", steps={"print-labels": STEP})
    assert result_of(report, "shapes.callable").outcome == "passed"
    assert report.coverage is None
    assert "Coverage was not measured: it is offline." in report.notes
