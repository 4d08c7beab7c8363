"""Decides whether a set of reports, taken together, is a complete pass."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from pytest_tpf.contract.shapes import ORCHESTRATOR, REFERENCE
from pytest_tpf.errors import unknown_name
from pytest_tpf.report.code_coverage import changed_lines, counts_of, share, total
from pytest_tpf.report.grouping import Places
from pytest_tpf.report.model import BROKEN, JUDGED, CoveredLine, Outcome, Report, Result, Verdict
from pytest_tpf.report.shards import (
    bare_target,
    difference,
    is_deployed,
    is_of_reference,
    speaks_for,
    speaks_for_build,
)
from pytest_tpf.report.text import counted, some_of
from pytest_tpf.report.verdict import applicable_checks, not_run, verdict
from pytest_tpf.report.waivers import lapsed

_CLOCK_SKEW = datetime.timedelta(minutes=5)

_SEEN = (Outcome.FAILED, Outcome.ERROR, Outcome.WARNED, Outcome.WAIVED, Outcome.PASSED)
# Where results overlap, the earliest of these stands. Of one deployment, evidence outranks the lack of it.
_OF_ONE_DEPLOYMENT = (*_SEEN, Outcome.UNVERIFIED, Outcome.NOT_APPLICABLE)
_ACROSS_DEPLOYMENTS = (*_SEEN[:3], Outcome.UNVERIFIED, *_SEEN[3:], Outcome.NOT_APPLICABLE)


@dataclass(frozen=True)
class Policy:
    max_age: datetime.timedelta
    strict: bool = False
    # Suites, or patterns of requirements, of which nothing may be left unverified.
    verified: Sequence[str] = ()
    # The SHA-256 of each artifact that is being released, and what the user called it.
    artifacts: Mapping[str, str] = field(default_factory=dict)
    # Each target that is demanded, with the patterns of the addresses that it stands for.
    targets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The SHA-256 of the pipeline file that is being released.
    pipeline: str | None = None
    # The percentage of the changed lines and their branches that calls must have reached.
    min_changed_coverage: float | None = None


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
    today = now.astimezone().date()
    results = merged_results(everything, today)
    objections = []
    for name, report in reports.items():
        faults = [*_unfit(report, policy, now), *_uncovered(report, everything)]
        objections += [f"{name} {fault}" for fault in faults]
    objections += _wrong_artifacts(everything, policy.artifacts)
    objections += _wrong_targets(reports, policy.targets)
    if policy.min_changed_coverage is not None:
        objections += _too_little_covered(everything, policy.min_changed_coverage)
    lacking: dict[str, list[str]] = defaultdict(list)
    for name, report in reports.items():
        for lack in _lacking_evidence(report, everything, policy, today):
            lacking[lack].append(name)
    for lack, names in lacking.items():
        objections.append(lack if len(names) == len(reports) else f"For {', '.join(names)}: {lack}")

    strict = policy.strict or any(report.strict for report in everything)
    decided = verdict((), results, strict=strict, stopped=bool(objections))
    if decided is not verdict((), results, strict=False, stopped=bool(objections)):
        objections.append("The gate is strict, so warnings and unverified requirements fail it.")
    return Decision(decided, results, objections, [*_remarks(everything, results)], strict)


def merged_results(reports: Sequence[Report], today: datetime.date) -> list[Result]:
    """One result for each check, with the waivers that have expired by `today` taken off."""
    results = (result for report in reports for result in _evidence(report, reports, today))
    return _worst(results, _ACROSS_DEPLOYMENTS)


def changed_code(reports: Sequence[Report]) -> dict[frozenset[str | None], list[CoveredLine]]:
    """For each set of zips that was compared with an old build. Of its shards, the best for each line stands."""
    builds: dict[frozenset[str | None], dict[tuple[str, int], CoveredLine]] = {}
    for report in reports:
        if report.coverage and report.coverage.is_compared:
            best = builds.setdefault(frozenset(step.artifact_sha256 for step in report.steps), {})
            for line in changed_lines(report.coverage):
                other = best.get((line.path, line.line), line)
                best[line.path, line.line] = max(line, other, key=lambda one: (one.ran, one.branches_taken))
    return {zips: list(lines.values()) for zips, lines in builds.items()}


def _too_little_covered(reports: Sequence[Report], minimum: float) -> Iterator[str]:
    builds = changed_code(reports)
    measured = {digest for zips in builds for digest in zips}
    run_here = (
        step for report in reports for step in report.steps if step.artifact_sha256 and not is_deployed(step)
    )
    if not builds or any(step.artifact_sha256 not in measured for step in run_here):
        yield (
            "--min-changed-coverage needs to know the changed lines of each zip. "
            "Give it the report of a run with --tpf-target=. and --tpf-against=OLD_CHECKOUT that measured coverage."
        )
    for count in (total(counts_of(lines)) for lines in builds.values()):
        if 100 * count.reached < minimum * count.total:
            yield f"Only {share(count, 'changed lines and branches')} were reached, and the minimum is {minimum:g}%."


def _evidence(report: Report, reports: Sequence[Report], today: datetime.date) -> list[Result]:
    """All that is known of what this report judged: its own results, and those of others that count for it."""
    results = []
    for other in reports:
        counts, elsewhere = speaks_for(other, report, reports), _reached_elsewhere(other, reports)
        results += [
            lapsed(result, today)
            for result in other.results
            if (counts or speaks_for_build(other, report, result.step))
            and (result.wire or result.step not in elsewhere or result.outcome in BROKEN)
        ]
    return _worst(results, _OF_ONE_DEPLOYMENT)


def _worst(results: Iterable[Result], order: Sequence[Outcome]) -> list[Result]:
    overlapping = defaultdict(list)
    for result in results:
        overlapping[result.key].append(result)
    return [min(same, key=lambda each: order.index(each.outcome)) for same in overlapping.values()]


def _lacking_evidence(
    report: Report, reports: Sequence[Report], policy: Policy, today: datetime.date
) -> Iterator[str]:
    results = _evidence(report, reports, today)
    yield from filter(None, (_unverified(results, wanted) for wanted in policy.verified))
    if not any(result.outcome is Outcome.PASSED for result in results):
        yield "No check passed."
    elif not policy.verified and not any(result.wire for result in results):
        yield "No step was called. To gate on the build or the probe alone, say so with --require."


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
    if called and ORCHESTRATOR not in {step.name for step in steps}:
        yield "No orchestrator was judged."


def _unfit(report: Report, policy: Policy, now: datetime.datetime) -> Iterator[str]:
    if report.stopped:
        yield f"is of a run that stopped: {report.stopped}"
    elif not report.plan:
        yield "is empty: it plans no check."
    if is_of_reference(report) and REFERENCE not in policy.targets:
        yield (
            "is of the built-in reference deployment, and says nothing of yours. "
            f"To try the gate on it, add --target={REFERENCE}."
        )
    if policy.pipeline and policy.pipeline != (report.pipeline and report.pipeline.sha256):
        yield "is not of the pipeline file that --pipeline names, as that file is now."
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
        by_step = {step: difference(report, other, step) for step in steps}
        differences += filter(None, by_step.values())
        missing = [check for check in missing if check.key not in made or by_step[check.step]]
    if missing:
        names = Places.of(report).checks(missing)
        text = f"lacks {len(missing)} of its {counted(applicable_checks(report), 'check')}: {names}."
        if differences:
            text += f" Another report does not make up for it, since it is of another {min(differences)}."
        yield text


def _reached_elsewhere(report: Report, reports: Sequence[Report]) -> set[str]:
    """The steps that this run had no target for, and another of the same deployment has. Its plan counts."""
    is_local = not any(map(is_deployed, report.steps))
    reached = set()
    for other in reports:
        if speaks_for(other, report, reports):
            # A function.zip that works says nothing of a function that is missing from a deployment.
            alike = {step.name for step in other.steps if is_local or is_deployed(step)}
            reached |= alike & {check.step for check in other.plan if check.wire}
    return reached - {step.name for step in report.steps if step.target}


def _wrong_targets(reports: Mapping[str, Report], wanted: Mapping[str, Sequence[str]]) -> Iterator[str]:
    met = set()
    for name, report in reports.items():
        others = []
        for step in report.steps:
            address = bare_target(step.target or "")
            fitting = {given for given in wanted if any(fnmatchcase(address, one) for one in wanted[given])}
            met |= fitting if step.wire else set()
            if wanted and not fitting and is_deployed(step):
                others.append(step.target or "")
        if others:
            yield f"{name} is of {some_of(others, 3)}, which no --target names."
    yield from (f"No report is of the target {given}." for given in wanted if given not in met)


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
