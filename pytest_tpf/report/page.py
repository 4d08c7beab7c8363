"""report.html: one file with no script, which loads nothing."""

import functools
import math
from typing import TYPE_CHECKING

from pytest_tpf.report import code_coverage, grouping, measures, overview
from pytest_tpf.report.grid import grids_of
from pytest_tpf.report.model import Outcome, Report, StepRecord
from pytest_tpf.report.picture import picture_of
from pytest_tpf.report.rows import closing_rows, code_rows, finding_rows
from pytest_tpf.report.text import counted, inert_command, some_of, visible_lines
from pytest_tpf.report.verdict import explanation, tally

if TYPE_CHECKING:
    import jinja2

# Of one finding. Each has its request and reply, and a fault of TPF's has a dozen for every step.
_MOST_CASES = 40
# Of one source file.
_MOST_LINES = 200
# Each outcome has a sign as well as a colour.
_SIGNS = {
    "passed": ("✓", "passed"),
    "failed": ("✕", "failed"),
    "warned": ("!", "warned"),
    "waived": ("W", "waived"),
    "error": ("E", "not judged"),
    "unverified": ("?", "unverified"),
    "not_applicable": ("·", "does not apply"),
    "not_run": ("○", "not run"),
}


@functools.cache
def _template() -> "jinja2.Template":
    import jinja2

    def as_text(value: object) -> object:
        if value is None:
            return ""
        return visible_lines(value) if isinstance(value, str) and not hasattr(value, "__html__") else value

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        finalize=as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        signs=_SIGNS,
        most_cases=_MOST_CASES,
        most_lines=_MOST_LINES,
        code=code_coverage,
        code_rows=code_rows,
        grouping=grouping,
        measures=measures,
        overview=overview,
        finding_rows=finding_rows,
        closing_rows=closing_rows,
        command=inert_command,
        counted=counted,
        some_of=some_of,
    )
    return environment.get_template("page.html")


def render_page(report: Report) -> str:
    failed, warned, waived = (
        grouping.problems(report.results, outcome)
        for outcome in (Outcome.FAILED, Outcome.WARNED, Outcome.WAIVED)
    )
    errors = grouping.by_message(report.results, Outcome.ERROR)
    unverified = grouping.by_message(report.results, Outcome.UNVERIFIED)
    problems = [*failed, *warned, *waived]
    groups = [*(problem.results for problem in problems), *errors.values(), *unverified.values()]
    blocking = [*failed, *(warned if report.strict else [])]
    advisory = [] if report.strict else warned
    return _template().render(
        report=report,
        tally=tally(report.results),
        explanation=explanation(report),
        places=grouping.Places.of(report),
        picture=picture_of(report),
        grids=grids_of(report),
        blocking=blocking,
        ours=[problem for problem in [*failed, *warned] if not problem.fault],
        known=grouping.by_fault(blocking),
        hidden=grouping.by_fault(problem for problem in advisory if not problem.is_tpfs_own),
        frameworks=grouping.by_fault(problem for problem in advisory if problem.is_tpfs_own),
        waived=waived,
        errors=errors,
        unverified=unverified,
        anchor=lambda group: f"finding-{next(n for n, each in enumerate(groups) if each is group)}",
        # Reversed, so that a result with several causes leads to the first.
        anchors={
            result.key: f"finding-{n}" for n, group in reversed([*enumerate(groups)]) for result in group
        },
        scale=_Scale(report.steps),
    )


class _Scale:
    """A logarithmic axis from 1 ms, since a reply of 20 ms would not show beside a timeout of 30 s."""

    def __init__(self, steps: tuple[StepRecord, ...]) -> None:
        ends = [
            max(step.latency.max_ms, (step.timeout_seconds or 0) * 1000) for step in steps if step.latency
        ]
        self._decades = math.log10(max([10, *ends])) + 0.15
        self.ticks = [10**power for power in range(int(self._decades) + 1)]

    def percent(self, milliseconds: float) -> float:
        return round(100 * math.log10(max(milliseconds, 1)) / self._decades, 1)
