"""A few words each for what changed, for TPF's own warnings, and for what was not seen."""

from collections import Counter

from pytest_tpf.report.code_coverage import changed_files, changed_lines
from pytest_tpf.report.grouping import by_fault, problems, results_of
from pytest_tpf.report.model import BROKEN, JUDGED, Outcome, Report
from pytest_tpf.report.text import counted, some_of

_MOST_CHANGES = 5


def what_changed(report: Report) -> list[str]:
    """A sentence for each difference from the old release. Nothing if it was not compared with one."""
    compared = [one for one in report.results if one.suite == "release" and one.outcome in JUDGED]
    said = dict.fromkeys(
        finding.pattern + " (accepted)" * (result.outcome is Outcome.WAIVED)
        for result in compared
        for finding in result.findings
        if finding.field and finding.pattern
    )
    differences = [*said][:_MOST_CHANGES] + [f"{len(said) - _MOST_CHANGES} more"] * (
        len(said) > _MOST_CHANGES
    )
    outcomes = {one.outcome for one in report.results if one.suite == "release"}
    if Outcome.ERROR in outcomes:
        differences.append("The comparison with the old release was not finished")
    elif compared and not differences:
        differences = [
            "The old and the new release do not fit together"
            if outcomes & BROKEN
            else "No difference from the old release was seen"
        ]
    code = [changed_files(report.coverage)] if report.coverage and changed_lines(report.coverage) else []
    return [f"{text}." for text in (*code, *differences)]


def known_warnings(report: Report) -> str:
    faults = [fault for fault in by_fault(problems(report.results, Outcome.WARNED)) if not fault.hides_cause]
    removed = ", ".join(fault.id for fault in faults if fault.removed_by_harden)
    left = [fault.id for fault in faults if not fault.removed_by_harden]
    parts = [f"`pytest-tpf harden` removes {removed}"] if removed else []
    parts += [f"{', '.join(left)} {'have workarounds' if left[1:] else 'has a workaround'}"] if left else []
    return "; ".join(parts)


def whose_warnings(report: Report) -> str:
    """Why a healthy app has so many."""
    warned = problems(report.results, Outcome.WARNED)
    every = {result.key for result in results_of(warned)}
    known = every - {result.key for result in results_of(one for one in warned if not one.is_tpfs_own)}
    if not known or report.strict:
        return ""
    if known == every:
        return "Every warning is a known fault of TPF, and not of your code."
    return f"Known faults of TPF, and not of your code, cause {len(known)} of the {len(every)} warnings."


def hidden_causes(report: Report) -> list[str]:
    """These may be the team's faults, TPF's or nobody's."""
    return [
        f"Some calls to {some_of((result.step for result in results_of(found)), 3)} failed, and TPF hid why "
        f"({fault.id}). `pytest-tpf harden` makes it say why."
        for fault, found in by_fault(problems(report.results, Outcome.WARNED)).items()
        if fault.hides_cause
    ]


def not_seen(report: Report) -> str:
    unverified = [result for result in report.results if result.outcome is Outcome.UNVERIFIED]
    judged = {result.step for result in report.results if result.outcome in JUDGED | {Outcome.ERROR}}
    whole = [
        *(result.step for result in unverified),
        *(step.name for step in report.steps if step.not_called),
    ]
    whole = [name for name in whole if name not in judged]
    suites = Counter(result.suite for result in unverified if result.step in judged)
    parts = [f"all of {some_of(whole, 4)}"] if whole else []
    if suites:
        names = some_of((suite for suite, _ in suites.most_common()), 4)
        parts.append(f"{counted(suites.total(), 'other check' if whole else 'check')} ({names})")
    return ", and ".join(parts)
