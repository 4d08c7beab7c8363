"""From results to a verdict, and the reasons for it."""

from collections import Counter
from collections.abc import Iterable

from pytest_tpf.report.model import Outcome, PlannedCheck, Report, Result, Verdict
from pytest_tpf.report.text import counted


def failing_outcomes(strict: bool) -> set[Outcome]:
    return {Outcome.FAILED, Outcome.WARNED, Outcome.UNVERIFIED} if strict else {Outcome.FAILED}


def not_run(plan: Iterable[PlannedCheck], results: Iterable[Result]) -> list[PlannedCheck]:
    done = {result.key for result in results}
    return [check for check in plan if check.key not in done]


def verdict(
    plan: Iterable[PlannedCheck], results: Iterable[Result], *, strict: bool, stopped: str | bool | None
) -> Verdict:
    results = list(results)
    outcomes = {result.outcome for result in results}
    if outcomes & failing_outcomes(strict):
        return Verdict.FAIL
    if stopped or Outcome.ERROR in outcomes or Outcome.PASSED not in outcomes or not_run(plan, results):
        return Verdict.INCOMPLETE
    return Verdict.PASS


def nothing_broke(report: Report) -> bool:
    """Whether the checks that did run were all well. A filtered run exits 0 on this."""
    bad = failing_outcomes(report.strict) | {Outcome.ERROR}
    return not report.stopped and not any(result.outcome in bad for result in report.results)


def applicable_checks(report: Report) -> int:
    """The size of the plan as pytest counts it: without the checks that do not apply."""
    return len(
        not_run(report.plan, (each for each in report.results if each.outcome is Outcome.NOT_APPLICABLE))
    )


def gaps(report: Report) -> list[str]:
    """Why the run is not a whole one, a sentence for each cause."""
    counts = Counter(result.outcome for result in report.results)
    missing = len(not_run(report.plan, report.results))
    causes = []
    if report.stopped:
        causes.append(f"The run stopped: {report.stopped}")
    if missing:
        total = applicable_checks(report)
        ran = f"{total - missing} of {counted(total, 'check')} ran."
        causes.append(ran if report.stopped else f"The run was filtered: {ran}")
    if counts[Outcome.ERROR]:
        causes.append(f"{counted(counts[Outcome.ERROR], 'check')} could not be judged.")
    if not causes and not counts[Outcome.PASSED]:
        causes.append("No check passed.")
    return causes


def explanation(report: Report) -> list[str]:
    """What the counts beside the verdict do not say."""
    strict_only = {Outcome.WARNED, Outcome.UNVERIFIED}
    if report.strict and any(result.outcome in strict_only for result in report.results):
        return ["The run is strict, so warnings and unverified requirements fail it.", *gaps(report)]
    return gaps(report)


def tally(results: Iterable[Result]) -> str:
    """As in "1 failed, 80 passed, 4 unverified"."""
    counts = Counter(result.outcome for result in results)
    words = {
        Outcome.FAILED: "failed",
        Outcome.ERROR: "not judged",
        Outcome.WARNED: "warned",
        Outcome.WAIVED: "waived",
        Outcome.PASSED: "passed",
        Outcome.UNVERIFIED: "unverified",
    }
    return ", ".join(f"{counts[key]} {word}" for key, word in words.items() if counts[key]) or "no results"
