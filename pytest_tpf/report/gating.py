"""Decides whether a set of reports, taken together, is a complete pass."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from pytest_tpf.contract.shapes import ORCHESTRATOR, is_reference
from pytest_tpf.errors import unknown_name
from pytest_tpf.report.grouping import Places
from pytest_tpf.report.model import BROKEN, JUDGED, Outcome, Report, Result, StepRecord, Verdict
from pytest_tpf.report.text import counted
from pytest_tpf.report.verdict import applicable_checks, not_run, verdict
from pytest_tpf.report.waivers import lapsed

_CLOCK_SKEW = datetime.timedelta(minutes=5)

# Where reports overlap, the earliest of these stands. The last two saw nothing, so evidence outranks them.
_WORST_FIRST = (
    Outcome.FAILED,
    Outcome.ERROR,
    Outcome.WARNED,
    Outcome.WAIVED,
    Outcome.PASSED,
    Outcome.UNVERIFIED,
    Outcome.NOT_APPLICABLE,
)


@dataclass(frozen=True)
class Policy:
    max_age: datetime.timedelta
    strict: bool = False
    # Suites, or patterns of requirements, of which nothing may be left unverified.
    verified: Sequence[str] = ()
    # The SHA-256 of each artifact that is being released, and what the user called it.
    artifacts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    results: list[Result]
    # Why it is no pass, beyond what the results say.
    objections: list[str]
    # What a reader should know, whatever the verdict.
    remarks: list[str]
    strict: bool


def decide(reports: Mapping[str, Report], policy: Policy, now: datetime.datetime) -> Decision:
    """`reports` are by the name to call them. Their own verdicts are not read."""
    everything = list(reports.values())
    results = merged_results(everything, now.astimezone().date())
    objections = []
    for name, report in reports.items():
        faults = [*_unfit(report, policy, now), *_uncovered(report, everything)]
        objections += [f"{name} {fault}" for fault in faults]
    objections += _wrong_artifacts(everything, policy.artifacts)
    objections += filter(None, (_unverified(results, wanted) for wanted in policy.verified))
    if not any(result.outcome is Outcome.PASSED for result in results):
        objections.append("No requirement was seen to hold.")
    elif not policy.verified and not any(step.wire for report in everything for step in report.steps):
        objections.append(
            "No step was called. To gate on the build or the probe alone, say so with --require."
        )

    strict = policy.strict or any(report.strict for report in everything)
    decided = verdict((), results, strict=strict, stopped=bool(objections))
    if decided is not verdict((), results, strict=False, stopped=bool(objections)):
        objections.append("The gate is strict, so warnings and unverified requirements fail it.")
    return Decision(decided, results, objections, [*_remarks(everything, results)], strict)


def merged_results(reports: Sequence[Report], today: datetime.date) -> list[Result]:
    """One result for each check, with the waivers that have expired by `today` taken off."""
    overlapping = defaultdict(list)
    for report in reports:
        elsewhere = _reached_elsewhere(report, reports)
        for result in report.results:
            if result.wire or result.step not in elsewhere or result.outcome in BROKEN:
                overlapping[result.key].append(lapsed(result, today))
    return [min(same, key=lambda each: _WORST_FIRST.index(each.outcome)) for same in overlapping.values()]


def _remarks(reports: Sequence[Report], results: Sequence[Result]) -> Iterator[str]:
    places = Places(results)
    for result in results:
        if result.waiver and result.outcome is not Outcome.WAIVED:
            check = f"{result.requirement} [{places.name(result)}]"
            yield f"The waiver of {check} expired on {result.waiver_expires}, after the run."
    steps = [step for report in reports for step in report.steps]
    called = {step.name for step in steps if not step.not_called}
    for name, reason in {step.name: step.not_called for step in steps if step.name not in called}.items():
        yield f"Not called: {name}: {reason}"
    if any(is_reference(step.target or "") for step in steps):
        yield "This is the built-in reference deployment, and says nothing of yours."
    if called and ORCHESTRATOR not in {step.name for step in steps}:
        yield "No orchestrator was judged."


def _unfit(report: Report, policy: Policy, now: datetime.datetime) -> Iterator[str]:
    if report.stopped:
        yield f"is of a run that stopped: {report.stopped}"
    elif not report.plan:
        yield "is empty: it plans no check."
    finished = report.finished_at.astimezone(datetime.UTC)
    if finished > now + _CLOCK_SKEW:
        yield f"is dated in the future ({finished:%Y-%m-%d %H:%M} UTC). Check the clocks."
    elif now - finished > policy.max_age:
        yield f"is too old ({finished:%Y-%m-%d %H:%M} UTC). Run pytest again, or raise --max-age."


def _uncovered(report: Report, reports: Sequence[Report]) -> Iterator[str]:
    """The checks in a report's plan that neither it nor another shard of the same run has made."""
    elsewhere = _reached_elsewhere(report, reports)
    missing = [
        check for check in not_run(report.plan, report.results) if check.wire or check.step not in elsewhere
    ]
    differences: list[str] = []
    for other in reports:
        made = {result.key for result in other.results}
        steps = {check.step for check in missing if check.key in made}
        difference = {step: _difference(report, other, step) for step in steps}
        differences += filter(None, difference.values())
        missing = [check for check in missing if check.key not in made or difference[check.step]]
    if missing:
        names = Places.of(report).checks(missing)
        text = f"lacks {len(missing)} of its {counted(applicable_checks(report), 'check')}: {names}."
        if differences:
            text += f" Another report does not make up for it, since it is of another {min(differences)}."
        yield text


def _reached_elsewhere(report: Report, reports: Sequence[Report]) -> set[str]:
    """The steps that this run had no target for, and another of the same pipeline has. Its plan counts.

    A function.zip that works says nothing of a function that is missing from a deployment.
    """
    targeted = [step for step in report.steps if step.target]
    is_local = bool(targeted) and not any(map(_is_deployed, targeted))
    reached = set()
    for other in reports:
        if _pipeline(other) == _pipeline(report):
            alike = {step.name for step in other.steps if is_local or _is_deployed(step)}
            reached |= alike & {check.step for check in other.plan if check.wire}
    return reached - {step.name for step in targeted}


def _is_deployed(step: StepRecord) -> bool:
    return (step.target or "").lower().startswith(("http://", "https://", "lambda://", "arn:"))


def _pipeline(report: Report) -> str | None:
    return (report.pipeline.sha256 or report.pipeline.name) if report.pipeline else None


def _difference(one: Report, other: Report, step: str) -> str | None:
    """What keeps two reports from being shards of one run, as far as this step goes."""
    if _pipeline(one) != _pipeline(other):
        return "pipeline"

    def identity(report: Report) -> dict[str, set[str | None]]:
        # The build is no step, and is made of all of them.
        records = [record for record in report.steps if record.name == step] or report.steps
        return {
            "artifact": {record.artifact_sha256 for record in records},
            "function version": {record.version for record in records},
            "target": {record.target for record in records if not record.artifact_sha256},
        }

    ours, theirs = identity(one), identity(other)
    return next((aspect for aspect in ours if ours[aspect] != theirs[aspect]), None)


def _wrong_artifacts(reports: Iterable[Report], wanted: Mapping[str, str]) -> Iterator[str]:
    judged = {
        step.artifact_sha256: step.name for report in reports for step in report.steps if step.artifact_sha256
    }
    for digest, name in wanted.items():
        if digest not in judged:
            yield (
                f"No report is of the artifact {name}. It counts if it was run, as --tpf-target=function.zip "
                "or as a lambda:// function's code, and not if only the build suite read it."
            )
    for digest, step in judged.items():
        if wanted and digest not in wanted:
            yield f"{step} was judged as the artifact {digest}, which no --artifact names."


def _unverified(results: Sequence[Result], wanted: str) -> str | None:
    pattern = wanted.lower()
    named = [
        result for result in results if result.suite == pattern or fnmatchcase(result.requirement, pattern)
    ]
    if not named:
        known = dict.fromkeys(result.requirement if "." in wanted else result.suite for result in results)
        return f"--require: the reports hold an {unknown_name('suite or requirement', wanted, known)}"
    unseen = [result for result in named if result.outcome is Outcome.UNVERIFIED]
    if unseen:
        return f"{wanted} is required, but is unverified in {Places(results).checks(unseen)}."
    if not any(result.outcome in JUDGED for result in named):
        return f"{wanted} is required, but none of it was judged."
    return None
