"""GitHub Actions' workflow commands, which show a finding at its line in a pull request."""

from collections.abc import Iterator

from pytest_tpf.report.code_coverage import UNREACHED, gap, unreached_changes
from pytest_tpf.report.model import Finding, Outcome, Report, SourceLine
from pytest_tpf.report.rows import finding_rows
from pytest_tpf.report.text import inert

_LEVELS = {Outcome.FAILED: "error", Outcome.WARNED: "warning"}
# GitHub shows no more of a step's errors, nor of its warnings.
_MOST_OF_A_LEVEL = 10
_LONGEST_ROW = 400
_IN_TEXT = {"%": "%25", "\n": "%0A"}
_IN_PROPERTY = _IN_TEXT | {":": "%3A", ",": "%2C"}


def annotations(report: Report) -> list[str]:
    """One for each line that something points to."""
    found: dict[str, dict[tuple[str, int], str]] = {level: {} for level in _LEVELS.values()}
    for level, at, title, text in _candidates(report):
        place = f"file={_escaped([at.path], _IN_PROPERTY)},line={at.line}"
        command = f"::{level} {place},title={_escaped([title], _IN_PROPERTY)}::{_escaped(text, _IN_TEXT)}"
        found[level].setdefault((at.path, at.line), command)
    return [command for some in found.values() for command in list(some.values())[:_MOST_OF_A_LEVEL]]


def _candidates(report: Report) -> Iterator[tuple[str, SourceLine, str, list[str]]]:
    for result in (one for one in report.results if one.outcome in _LEVELS):
        for finding in result.findings:
            if not finding.known_fault and (at := _place(finding)):
                rows = [
                    f"{name}: {text}".removeprefix(": ") for name, text in finding_rows(finding, _LONGEST_ROW)
                ]
                title = f"{result.requirement} [{result.step}]"
                yield _LEVELS[result.outcome], at, title, [result.sentence, *rows]
    for line in unreached_changes(report.coverage):
        yield "warning", line, UNREACHED, [f"This line changed: {gap(line)}."]


def _place(finding: Finding) -> SourceLine | None:
    thrown = finding.exception
    return (thrown.at if thrown and not thrown.is_of_old_release else None) or next(
        iter(finding.changed_lines), None
    )


def _escaped(lines: list[str], escapes: dict[str, str]) -> str:
    return "\n".join(map(inert, lines)).translate(str.maketrans(escapes))
