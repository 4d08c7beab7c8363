"""The summary that ends a run. The worst comes last, where a CI log opens."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from pytest_tpf.contract.known_faults import KnownFault
from pytest_tpf.report import code_coverage
from pytest_tpf.report.grouping import (
    Places,
    Problem,
    by_fault,
    by_message,
    by_waiver,
    first_case,
    problems,
    results_of,
    steps_not_called,
)
from pytest_tpf.report.measures import figures
from pytest_tpf.report.model import (
    CoveredLine,
    Finding,
    Outcome,
    Report,
    Result,
    StepRecord,
    Verdict,
)
from pytest_tpf.report.overview import hidden_causes, known_warnings, not_seen
from pytest_tpf.report.rows import LIKELY_CAUSE, finding_rows
from pytest_tpf.report.text import counted, cut, inert, inert_command, visible_lines
from pytest_tpf.report.verdict import explanation, failing_outcomes, tally

Style = Literal["", "bold", "red", "yellow", "green", "dim"]


class Line(NamedTuple):
    text: str
    style: Style = ""


BLANK = Line("")
VERDICT_STYLES: dict[Verdict, Style] = {
    Verdict.PASS: "green",
    Verdict.FAIL: "red",
    Verdict.INCOMPLETE: "yellow",
}
_STYLES: dict[Outcome, Style] = {Outcome.FAILED: "red", Outcome.ERROR: "red", Outcome.WARNED: "yellow"}
_WIDTH = 120
_ROW = 108
_LONG_ROW = 400
_LOG_LINES = 12
_MOST_UNREACHED = 8
_SUITES = "pytest_tpf/suites/"
_FOR_A_COMMAND = "the command is long: run with -v, or see report.html"


def summary_lines(report: Report, brief: bool = False) -> list[Line]:
    """`brief` keeps to what the team must act on, and has a line each for the rest."""
    lines = [
        *_unreached(report, brief),
        *(_brief_lines(report) if brief else _whole_lines(report)),
        *_needs(report),
    ]
    notes = [f"Note: {note}" for note in report.notes]
    for remark in [*notes, *code_coverage.sentences(report.coverage), *explanation(report)]:
        lines += paragraph(remark)
    verdict = f"TPF verdict: {report.verdict.upper()} ({tally(report.results)})"
    return made_inert([*lines, Line(verdict, VERDICT_STYLES[report.verdict])])


def _unreached(report: Report, brief: bool) -> Iterator[Line]:
    if report.coverage and (lines := code_coverage.unreached_changes(report.coverage)):
        yield from unreached_lines(lines, _MOST_UNREACHED if brief else len(lines))
        yield from [*paragraph(code_coverage.advice(report.coverage), "  "), BLANK]


def unreached_lines(lines: list[CoveredLine], most: int = _MOST_UNREACHED) -> Iterator[Line]:
    yield Line(f"WARNING {code_coverage.UNREACHED}", "yellow")
    for line in lines[:most]:
        yield Line(cut(f"  {line.place}  {code_coverage.gap(line)}:  {line.text}".rstrip(": "), 160))
    yield from [Line(f"  and {len(lines) - most} more")] if lines[most:] else []


def _needs(report: Report) -> Iterator[Line]:
    if report.needs:
        yield Line("MISSING from the sandbox", "yellow")
        for step, lack in report.needs.steps.items():
            yield from paragraph(f"{step} {lack}.", "  ")
        yield from map(Line, [*report.needs.remedies.splitlines(), ""])


def _whole_lines(report: Report) -> Iterator[Line]:
    places = Places.of(report)
    for step in report.steps:
        yield from _step_lines(step, places)
    yield from result_lines(report.results, places)
    said = {r.message for r in report.results if r.outcome in (Outcome.ERROR, Outcome.UNVERIFIED)}
    for why, steps in steps_not_called(report).items():
        yield from paragraph(f"Not called: {steps}: {why}" if why not in said else "")
    yield from _known_warnings(report)


def _step_lines(step: StepRecord, places: Places) -> Iterator[Line]:
    measured = ", ".join(f"{name.lower()} {figure}" for name, figure in figures(step).items())
    if measured or step.learnt:
        yield Line(f"STEP {places.step(step)}", "bold")
        yield from paragraph(measured, _label("measured"))
        for index, one in enumerate(step.dependencies):
            yield from paragraph(
                f"{one.name}: {', '.join(one.operations)}", _label("" if index else "calls") + "- "
            )
        for index, sentence in enumerate(step.learnt):
            yield from paragraph(sentence, _label("" if index else "learnt") + "- ")
        yield BLANK


def _brief_lines(report: Report) -> Iterator[Line]:
    results, places = report.results, Places.of(report)
    warned, failed = problems(results, Outcome.WARNED), problems(results, Outcome.FAILED)
    explained: set[KnownFault] = set()
    if report.strict:
        yield from _unverified(results, places)
    failing = [each for each in [*warned, *failed] if each.first.outcome in failing_outcomes(report.strict)]
    for found in (known := by_fault(each for each in failing if each.is_tpfs_own)).values():
        yield Line(f"{found[-1].first.outcome.upper()} {places.checks(results_of(found))}", "red")
        yield from _blame(found[0], explained)
    yield from [BLANK] if known else []
    for problem in warned:
        if not problem.fault or (report.strict and not problem.is_tpfs_own):
            yield from _block(problem, places, explained, brief=True)
    blocked = [result for result in results if _is_told_in_needs(result, report)]
    yield from _errors(
        (result for result in results if not _is_told_in_needs(result, report)), places, brief=True
    )
    if blocked:
        yield Line(f"ERROR {places.checks(blocked)}", "red")
        yield from [Line("  Not judged: see what is MISSING from the sandbox, below."), BLANK]
    for problem in failed:
        if not problem.is_tpfs_own:
            yield from _block(problem, places, explained, brief=True)
    yield from _waived(results, places)
    if not report.strict:
        yield from (line for remark in hidden_causes(report) for line in paragraph(remark, style="yellow"))
        yield from _known_warnings(report)
    if unseen := not_seen(report):
        yield from paragraph(f"Unverified: {unseen}.")


def _is_told_in_needs(result: Result, report: Report) -> bool:
    """Whether it is an error that only repeats what the sandbox lacks."""
    lacks = report.needs.steps.values() if report.needs and result.outcome is Outcome.ERROR else ()
    return any(result.message.endswith(f" {one}.") for lack in lacks for one in (lack, *lack.split("; ")))


def _known_warnings(report: Report) -> list[Line]:
    remedies = known_warnings(report)
    return paragraph(f"Known TPF faults, not yours: {remedies}.", style="yellow") if remedies else []


def problem_lines(result: Result) -> list[Line]:
    """All that the summary would say if this were the only result."""
    return made_inert(result_lines([result], Places([result])))[:-1]


def result_lines(results: Iterable[Result], places: Places, brief: bool = False) -> Iterator[Line]:
    """A block for everything that did not pass, each followed by a blank line."""
    results = list(results)
    explained: set[KnownFault] = set()
    yield from _unverified(results, places)
    if waived := [*_waived(results, places)]:
        yield from [*waived, BLANK]
    # The team's own faults go last, nearest to the verdict.
    for problem in sorted(problems(results, Outcome.WARNED), key=lambda each: each.fault is None):
        yield from _block(problem, places, explained, brief)
    yield from _errors(results, places, brief)
    for problem in sorted(problems(results, Outcome.FAILED), key=lambda each: each.fault is None):
        yield from _block(problem, places, explained, brief)


def _unverified(results: Iterable[Result], places: Places) -> Iterator[Line]:
    groups = by_message(results, Outcome.UNVERIFIED)
    for message, group in groups.items():
        yield Line(f"UNVERIFIED {places.checks(group)}", "dim")
        yield from paragraph(message, "  ", "dim")
    yield from [BLANK] if groups else []


def _waived(results: Iterable[Result], places: Places) -> Iterator[Line]:
    for terms, group in by_waiver(results).items():
        yield Line(f"WAIVED {places.checks(group)}", "dim")
        yield from paragraph(terms, "  ", "dim")


def _errors(results: Iterable[Result], places: Places, brief: bool = False) -> Iterator[Line]:
    for message, group in by_message(results, Outcome.ERROR).items():
        yield Line(f"ERROR {places.checks(group)}", "red")
        yield from paragraph(message, "  ")
        if case := first_case(group):
            yield from _evidence(case[1], _LONG_ROW)
            yield from _dependency_calls(case[1])
            yield from _repeat(case[1], with_logs=True, brief=brief)
        yield BLANK


def made_inert(lines: Iterable[Line]) -> list[Line]:
    return [Line(inert(text), style) for text, style in lines]


def paragraph(text: str, lead: str = "", style: Style = "") -> list[Line]:
    """Text folded to the width of a screen. Later lines are indented under the first."""
    indent = " " * (len(lead) or 2)
    lines: list[str] = []
    for part in visible_lines(text).splitlines():
        lines += textwrap.wrap(
            part,
            _WIDTH,
            initial_indent=indent if lines else lead,
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
    return [Line(line, style) for line in lines]


def _heading(problem: Problem, places: Places) -> Line:
    result = problem.first
    text = f"{result.outcome.upper()} {result.requirement} [{places.names(problem.results)}]  {result.level}"
    return Line(text, _STYLES.get(result.outcome, "dim"))


def _label(name: str) -> str:
    return f"  {name:<11}"


def _block(
    problem: Problem, places: Places, explained: set[KnownFault], brief: bool = False
) -> Iterator[Line]:
    result = problem.first
    yield _heading(problem, places)
    yield from paragraph(result.sentence, "  ", "bold")
    if problem.cases:
        # Every team has TPF's own faults, so they get one row of a screen for each fact.
        for each, finding in problem.shown_cases:
            if problem.shown_cases[1:] and problem.results[1:] and not finding.pattern:
                yield Line(_label("on") + places.name(each))
            yield from _evidence(finding, _ROW if problem.fault else _LONG_ROW)
        if others := problem.other_cases:
            more = f", and {counted(len(others) - 1, 'more case')}" if others[1:] else ""
            yield Line(_label("also") + cut(others[0], _ROW - len(more)) + more)
    else:
        yield from paragraph(result.message, "  ")
    first = next((finding for _, finding in problem.cases if finding.exchange), None)
    with_logs = result.outcome is Outcome.FAILED and not problem.is_tpfs_own
    yield from _dependency_calls(first) if first and with_logs else ()
    yield from _blame(problem, explained)
    yield from _repeat(first, with_logs, brief) if first else ()
    # One way to reproduce it is enough, and a line of our own suite tells a team nothing.
    is_spare = (
        brief and first and first.exchange and first.exchange.replay and result.test.startswith(_SUITES)
    )
    if result.test and not (problem.fault or is_spare):
        yield Line(f"{_label('test')}{result.test}  (line {result.location.rpartition(':')[2]})", "dim")
    yield BLANK


def finding_text(finding: Finding) -> str:
    lines = [*_evidence(finding, _LONG_ROW), *_repeat(finding, with_logs=False)]
    return "\n".join(line.text.strip() for line in made_inert(lines))


def _evidence(finding: Finding, limit: int) -> Iterator[Line]:
    for name, text in finding_rows(finding, limit):
        yield from paragraph(text, _label(name)) if name == LIKELY_CAUSE else [Line(_label(name) + text)]


def _dependency_calls(finding: Finding) -> Iterator[Line]:
    for index, line in enumerate(finding.exchange.dependency_calls if finding.exchange else ()):
        yield Line(_label("" if index else "it called") + cut(line, 200), "dim")


def _repeat(finding: Finding, with_logs: bool, brief: bool = False) -> Iterator[Line]:
    exchange = finding.exchange
    if exchange and with_logs:
        logs = "" if brief and finding.exception else exchange.logs
        for index, line in enumerate(visible_lines(logs).splitlines()[-_LOG_LINES:]):
            yield Line(f"{_label('' if index else 'logs')}| {cut(line, 200)}", "dim")
    if exchange and exchange.again:
        is_long = brief and len(exchange.again) > _ROW and not exchange.again.startswith("pytest-tpf replay")
        command = inert_command(exchange.replay or _FOR_A_COMMAND if is_long else exchange.again)
        yield Line(_label("reproduce") + command, "dim")


def _blame(problem: Problem, explained: set[KnownFault]) -> Iterator[Line]:
    fault = problem.fault
    if fault is None:
        if not problem.is_change:
            yield Line(_label("fault") + "in your app or its setup: it matches no known TPF fault")
        yield from paragraph(problem.first.fix, _label("fix"))
    elif fault in explained:
        yield Line(_label("fault") + f"{fault.blame}, as above")
    else:
        explained.add(fault)
        yield from paragraph(f"{fault.blame}: {fault.summary}", _label("fault"))
        yield from paragraph(fault.workaround, _label("workaround"))
