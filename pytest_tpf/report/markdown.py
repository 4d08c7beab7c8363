"""summary.md: the verdict and what broke, for a CI job's front page."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_tpf.report import code_coverage
from pytest_tpf.report.grouping import (
    Places,
    Problem,
    by_fault,
    by_message,
    by_waiver,
    problems,
    provenance,
    requirement_names,
    results_of,
    steps_not_called,
)
from pytest_tpf.report.measures import figure_names, figures
from pytest_tpf.report.model import Outcome, Report, Result
from pytest_tpf.report.overview import known_warnings, what_changed
from pytest_tpf.report.redaction import clip
from pytest_tpf.report.rows import finding_rows
from pytest_tpf.report.text import cut, inert_command, some_of, visible
from pytest_tpf.report.verdict import explanation, tally

# GitHub drops a step's whole summary if it passes 1 MiB.
_MAX_BYTES = 500_000
_MAX_COMMAND = 4000
_LONGEST_ROW = 400
_MOST_LINES = 50


def render_markdown(report: Report) -> str:
    blocks, size = [], 0
    for block in _blocks(report):
        size += len(block.encode())
        if size > _MAX_BYTES:
            blocks.append("The rest is in report.html.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    places = Places.of(report)
    results = report.results

    def item(group: list[Result], text: str) -> str:
        return f"- {_prose(requirement_names(group))} on {_prose(places.names(group))}: {_prose(text)}"

    def messages(outcome: Outcome) -> list[str]:
        return [item(group, message) for message, group in by_message(results, outcome).items()]

    yield f"## TPF verdict: {report.verdict.upper()}"
    yield f"**{tally(results)}**"
    yield from map(_prose, explanation(report))
    yield from [_prose(f"Changed: {' '.join(changes)}")] if (changes := what_changed(report)) else []
    yield from map(_prose, code_coverage.sentences(report.coverage))
    warned = problems(results, Outcome.WARNED)
    known = by_fault(problem for problem in warned if problem.is_tpfs_own)
    sections = {
        "Failed": [_problem(problem, places) for problem in problems(results, Outcome.FAILED)],
        "Not judged": messages(Outcome.ERROR),
        "Missing from the sandbox": [*_needs(report)],
        "Warned": [_problem(problem, places) for problem in warned if not problem.is_tpfs_own],
        code_coverage.UNREACHED: [*_unreached(report)],
        "TPF's own faults": [
            *([_prose(f"These are warnings. {known_warnings(report)}.")] if known else []),
            *(
                item(results_of(found), f"{fault.summary} ({fault.id}) {fault.advice}")
                for fault, found in known.items()
            ),
        ],
        "Waived": [item(group, terms) for terms, group in by_waiver(results).items()],
        "Unverified": messages(Outcome.UNVERIFIED),
        "Not called": [f"- {_prose(f'{steps}: {why}')}" for why, steps in steps_not_called(report).items()],
        "Notes": [f"- {_prose(note)}" for note in report.notes],
    }
    for title, blocks in sections.items():
        if blocks:
            yield f"### {title}"
            yield from blocks
    if timed := [step for step in report.steps if step.latency]:
        names = figure_names(timed)
        cells = [[places.step(step), *(str(figures(step).get(name, "")) for name in names)] for step in timed]
        yield from ("### Speed and size", _table(["Step", *names], cells))
    yield "### Run details"
    yield "\n".join(f"- {name}: {_prose(value)}" for name, value in provenance(report).items())
    if called := [step for step in report.steps if not step.not_called]:
        yield _table(
            ["Step", "Shape", "Wire", "Target", "Artifact SHA-256", "Version"],
            [
                [step.name, step.shape, step.wire, step.target, step.artifact_sha256, step.version]
                for step in called
            ],
        )


def _needs(report: Report) -> Iterator[str]:
    if report.needs:
        yield from (_prose(f"{step} {lack}.") for step, lack in report.needs.steps.items())
        # Indented, since no text can end such a block.
        yield "\n".join(f"    {visible(line)}" for line in report.needs.remedies.splitlines())


def _unreached(report: Report) -> Iterator[str]:
    if report.coverage and (lines := code_coverage.unreached_changes(report.coverage)):
        yield _prose(code_coverage.advice(report.coverage))
        rows = ((line.place, code_coverage.gap(line), line.text) for line in lines[:_MOST_LINES])
        yield _table(["Line", "Not reached", "Code"], rows)
        yield from ["The rest are in report.html."] if lines[_MOST_LINES:] else []


def _title(problem: Problem, places: Places) -> str:
    return f"**{_prose(problem.first.requirement)}** on {_prose(places.names(problem.results))}"


def _problem(problem: Problem, places: Places) -> str:
    result, fault = problem.first, problem.fault
    if fault:
        whose = "TPF's own fault" if problem.is_tpfs_own else "Whose fault is not known"
        blame = f"{whose} ({fault.id}): {fault.summary} Workaround: {fault.workaround}"
    else:
        blame = result.fix if problem.is_change else f"The fault is in your app or its setup. {result.fix}"
    parts = [f"{_title(problem, places)} ({result.level}): {_prose(result.sentence)}", _prose(blame)]
    if not problem.cases:
        return "\n\n".join([*parts, _prose(result.message)])
    finding = problem.cases[0][1]
    rows = [row for _, shown in problem.shown_cases for row in finding_rows(shown, _LONGEST_ROW)]
    rows.append(("also", cut(some_of(problem.other_cases, 3, "; "), _LONGEST_ROW)))
    lines = [f"{name:<11}{text}" for name, text in rows if text]
    if finding.exchange and finding.exchange.again:
        command = inert_command(finding.exchange.again)
        lines.append(f"{'reproduce':<11}{command if len(command) <= _MAX_COMMAND else 'see report.html'}")
    # No line can close the fence, since each starts with its label, or is indented.
    return "\n\n".join([*parts, "\n".join(["```text", *lines, "```"])])


def _table(heads: Sequence[str], rows: Iterable[Sequence[str | None]]) -> str:
    return "\n".join([_row(heads), "|---" * len(heads) + "|", *map(_row, rows)])


def _row(cells: Iterable[str | None]) -> str:
    return f"| {' | '.join(_prose(cell or '') for cell in cells)} |"


def _prose(text: str) -> str:
    """Text with no markup, links or mentions. GitHub finds the last two through escapes, but not in code."""

    def plain(word: re.Match[str]) -> str:
        if re.search(r"://|www\.|@|#\d", word[0], re.IGNORECASE):
            return "`" + word[0].replace("`", "'").replace("|", "%7C") + "`"
        return re.sub(r"[\\`*_\[\]<>&|~$#!]", r"\\\g<0>", word[0])

    escaped = re.sub(r"\S+", plain, visible(clip(text, 2000)).strip())
    escaped = re.sub(r"\\`(pytest-tpf [a-z]+)\\`", r"`\1`", escaped)
    return re.sub(r"^(\d*)([-+=.)])(?=\s|[-=]|$)", r"\1\\\2", escaped)
