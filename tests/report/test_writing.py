import json
import re
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from pytest_tpf.errors import SetupError
from pytest_tpf.report import stored, writing
from pytest_tpf.report.junit import render_junit
from pytest_tpf.report.markdown import render_markdown
from pytest_tpf.report.page import render_page
from pytest_tpf.report.writing import append_step_summary, clear_reports, read_report, write_reports
from support.reports import finding, hostile_report, report, result
from support.shared import CHECKOUT

SAMPLE = Path(__file__).with_name("format-1.json")
SCHEMA = CHECKOUT / "docs" / "report.schema.json"
PASSED = result(step="ship")


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("run", [report(), report(result("failed"), missing=[PASSED]), hostile_report()])
def test_a_report_is_read_back_as_it_was_written(tmp_path, run):
    folder = tmp_path / "new" / "tpf"
    write_reports(run, folder)
    assert names(folder) == ["junit.xml", "report.html", "report.json", "summary.md"]
    assert read_report(folder).model_copy(update={"digest": None}) == run
    jsonschema.validate(json.loads((folder / "report.json").read_text()), json.loads(SCHEMA.read_text()))


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == stored.schema(), f"python -m {stored.__name__} > {SCHEMA}"


def test_a_stored_report_of_format_1_opens_whole():
    assert read_report(SAMPLE).model_dump(mode="json", exclude_unset=True) == json.loads(SAMPLE.read_text())


@pytest.mark.parametrize("run", [report(PASSED), report(pipeline=None), hostile_report()])
def test_clearing_removes_an_earlier_run_and_nothing_else(tmp_path, run):
    write_reports(run, tmp_path)
    (tmp_path / "notes.txt").touch()
    clear_reports(tmp_path)
    assert names(tmp_path) == ["notes.txt"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("summary.md", "# Release notes\n\n## TPF verdict: PASS\n"),
        ("summary.md", ""),
        ("report.html", "<!DOCTYPE html>\n<title>Coverage</title>"),
        ("junit.xml", '<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"/>'),
        ("report.json", '{"format": 1, "verdict": "pass"}'),
    ],
)
def test_a_users_own_file_is_kept_and_the_last_pass_is_not(tmp_path, name, text):
    write_reports(report(PASSED), tmp_path)
    (tmp_path / name).write_text(text)
    with pytest.raises(SetupError, match=f"would overwrite {name}, which pytest-tpf did not write"):
        write_reports(report(PASSED), tmp_path)
    assert (names(tmp_path), (tmp_path / name).read_text()) == ([name], text)


def test_the_files_of_the_first_release_are_ours(tmp_path):
    starts = {
        "junit.xml": '<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="pytest-tpf" tests="2"',
        "summary.md": "## TPF verdict: PASS\n",
        "report.html": "\n\n<!DOCTYPE html>\n<head>\n<title>PASS: Orders and the FUNCTION contract</title>",
        "report.json": json.dumps(json.loads(SAMPLE.read_text()), sort_keys=True),
    }
    for name, text in starts.items():
        (tmp_path / name).write_text(text)
    clear_reports(tmp_path)
    assert names(tmp_path) == []


@pytest.mark.parametrize("name", ["file", "file/below"])
def test_a_folder_that_cannot_be_made(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="cannot write reports to"):
        clear_reports(tmp_path / name)


def test_an_interrupted_write_leaves_no_part_and_no_earlier_pass(tmp_path, monkeypatch):
    write_reports(report(PASSED), tmp_path)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(writing.os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_reports(report(result("failed")), tmp_path)
    assert names(tmp_path) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1: the report is not valid JSON"),
        (b'{\n"format": 1,', "line 2: the report is not valid JSON"),
        (b"[]", "is not a report of pytest-tpf"),
        (b'{"format": 2}', "has format 2"),
        (b'{"format": 1, "verdict": "pass"}', "tool_version: Field required"),
        (b'"\xff\xfe\xfd"', "not UTF-8"),
        pytest.param(b"[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_what_is_no_report_is_refused(tmp_path, content, message):
    (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(SetupError, match=message):
        read_report(tmp_path)


def test_a_missing_or_huge_report_is_refused(tmp_path):
    with pytest.raises(SetupError, match="cannot read the report"):
        read_report(tmp_path)
    with (tmp_path / "report.json").open("wb") as file:
        file.truncate(stored.MAX_REPORT_BYTES + 1)
    with pytest.raises(SetupError, match="larger than the limit of 64 MiB"):
        read_report(tmp_path)


def test_layout_is_no_edit(tmp_path):
    relaid = json.dumps(json.loads(SAMPLE.read_text()), sort_keys=True, indent=1).replace("30.0", "30")
    (tmp_path / "report.json").write_text(relaid, encoding="utf-8-sig", newline="\r\n")
    assert read_report(tmp_path) == read_report(SAMPLE)


@pytest.mark.parametrize(
    ("run", "failures", "errors", "skipped"),
    [
        (report(PASSED, result("warned"), result("unverified", step="pack")), 0, 0, 2),
        (report(PASSED, result("warned"), result("unverified", step="pack"), strict=True), 3, 0, 0),
        (report(PASSED, result("failed")), 2, 0, 0),
        (report(PASSED, result("error")), 0, 2, 0),
        (report(PASSED, missing=[result()]), 0, 1, 1),
        (report(PASSED, stopped="interrupted"), 0, 1, 0),
        (report(), 0, 1, 0),
    ],
)
def test_junit_is_green_only_for_a_pass(run, failures, errors, skipped):
    root = ElementTree.fromstring(render_junit(run))
    counts = [int(root.get(name)) for name in ("tests", "failures", "errors")]
    assert counts == [len(run.plan) + 1, failures, errors]
    assert sum(int(suite.get("skipped")) for suite in root) == skipped
    # All that junit-10.xsd allows there.
    assert set(root.attrib) == {"name", "time", "tests", "failures", "errors"}
    assert (failures + errors == 0) == (run.verdict == "pass")


def test_hostile_text_stays_text_in_junit():
    root = ElementTree.fromstring(render_junit(hostile_report()).encode())
    assert "<script>" in root.find(".//testcase/failure[@type='failed']").text


def test_hostile_text_stays_text_in_markdown():
    starts = ["# a", "- a", "1. a", "> a", "---", "    a", "~~~", "<!--", "`a@b`<b>", "\\`@<b>"]
    run = hostile_report().model_copy(update={"notes": starts})
    page = MarkdownIt("commonmark").enable("table").render(render_markdown(run))
    ours = {"h2", "h3", "p", "strong", "ul", "li", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<([\w!]+)", page)) == ours
    assert page.count("<td>") == 6 + 2 * 3 + 3
    assert "@" not in re.sub(r"<code.*?</code>", "", page, flags=re.DOTALL)
    assert page.partition("<h3>Notes")[2].partition("<h3>")[0].count("<li>") == len(starts)


def test_the_summary_keeps_under_githubs_limit():
    long = [finding("é" * 400, got="é" * 400)]
    text = render_markdown(report(*(result("failed", f"errors.r{n}", findings=long) for n in range(700))))
    assert len(text.encode()) < 2**20
    assert text.endswith("The rest is in report.html.\n")


def test_the_page_leaves_a_long_tail_of_cases_to_the_json():
    page = render_page(report(result("failed", findings=[finding(f"input {n}") for n in range(100)])))
    assert ("input 40<" in page, "input 41<" in page) == (True, False)
    assert "The other 59 are in report.json." in page


def test_a_report_of_an_earlier_version_is_shown_in_every_format(tmp_path):
    earlier = read_report(SAMPLE)
    write_reports(earlier, tmp_path)
    assert f"<b>{earlier.steps[0].name}</b>" in (tmp_path / "report.html").read_text("utf-8")


def test_the_step_summary_is_added_to(tmp_path, monkeypatch):
    summary = tmp_path / "summary"
    summary.write_text("Built.")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    append_step_summary(report(result("failed", findings=[finding(fault="K3")])))
    assert summary.read_text().startswith("Built.\n## TPF verdict: FAIL\n")
    assert "TPF's own fault (K3)" in summary.read_text()
