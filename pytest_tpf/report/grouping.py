"""Gathers results that say the same thing, so that every format says it once."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pytest_tpf.contract.known_faults import KNOWN_FAULTS, KnownFault
from pytest_tpf.report.measures import cost
from pytest_tpf.report.model import Finding, Outcome, PlannedCheck, Report, Result, StepRecord
from pytest_tpf.report.text import some_of, split_diagnosis

_MOST_SHOWN = 12


@dataclass
class Problem:
    """One requirement, broken by one party, on any number of steps."""

    # None is the team's own fault.
    fault: KnownFault | None
    results: list[Result] = field(default_factory=list)
    cases: list[tuple[Result, Finding]] = field(default_factory=list)

    @property
    def is_tpfs_own(self) -> bool:
        return self.fault is not None and not self.fault.hides_cause

    @property
    def is_change(self) -> bool:
        """A difference from the release before may be meant, and so be nobody's fault."""
        return any(finding.field for _, finding in self.cases)

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def shown_cases(self) -> list[tuple[Result, Finding]]:
        """The first stands for the rest, but for those with another field, exception or likely cause."""
        firsts: dict[object, tuple[Result, Finding]] = {}
        for result, finding in self.cases:
            cause = _for_any_step(split_diagnosis(finding.got)[1], result.step)
            thrown = finding.exception if not self.fault else None
            # An orchestrator repeats its step's crash.
            is_own_change = finding.field and not (thrown and thrown.at)
            key = finding.pattern if is_own_change else (cause, thrown and (thrown.type, thrown.at))
            firsts.setdefault(key, (result, finding))
        return list(firsts.values())[:_MOST_SHOWN]

    @property
    def other_cases(self) -> list[str]:
        """What else was sent to the same effect."""
        shown = [finding.pattern or finding.sent for _, finding in self.shown_cases]
        each = dict.fromkeys(finding.pattern or finding.sent for _, finding in self.cases)
        return [text for text in each if text not in shown]


class Places:
    """Names steps, with their wires where a report has several."""

    def __init__(self, checks: Iterable[PlannedCheck]) -> None:
        self.several_wires = len({check.wire for check in checks} - {None}) > 1

    @classmethod
    def of(cls, report: Report) -> "Places":
        return cls([*report.plan, *report.results])

    def name(self, check: PlannedCheck) -> str:
        place = f"{check.step}@{check.wire}" if self.several_wires and check.wire else check.step
        return f"{place} ({check.case})" if check.case else place

    def step(self, step: StepRecord) -> str:
        return f"{step.name}@{step.wire}" if self.several_wires and step.wire else step.name

    def names(self, checks: Iterable[PlannedCheck]) -> str:
        return some_of(map(self.name, checks), 8)

    def checks(self, checks: Sequence[PlannedCheck]) -> str:
        return f"{requirement_names(checks)} [{self.names(checks)}]"


def problems(results: Iterable[Result], outcome: Outcome) -> list[Problem]:
    """The results of one outcome, by requirement and fault. The team's own come first."""
    found: dict[tuple[object, ...], Problem] = {}
    for result in results:
        if result.outcome is not outcome:
            continue
        for fault in dict.fromkeys(map(_known_fault, result.findings)) or [None]:
            key = (result.requirement, result.level, fault, waiver_terms(result))
            problem = found.setdefault(key, Problem(fault))
            problem.results.append(result)
            problem.cases += [(result, each) for each in result.findings if _known_fault(each) == fault]
    order = {fault_id: index for index, fault_id in enumerate(KNOWN_FAULTS)}
    return sorted(found.values(), key=lambda each: order.get(each.fault.id, len(order)) if each.fault else -1)


def by_fault(found: Iterable[Problem]) -> dict[KnownFault, list[Problem]]:
    """One known fault can break several requirements."""
    groups = defaultdict(list)
    for problem in found:
        if problem.fault:
            groups[problem.fault].append(problem)
    return dict(groups)


def results_of(found: Iterable[Problem]) -> list[Result]:
    return [result for problem in found for result in problem.results]


def by_waiver(results: Iterable[Result]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        if result.outcome is Outcome.WAIVED:
            groups[waiver_terms(result)].append(result)
    return groups


def by_message(results: Iterable[Result], outcome: Outcome) -> dict[str, list[Result]]:
    """Messages that differ only in their step's name are one, with STEP in its place, unless the answers differ."""
    exact = defaultdict(list)
    for result in results:
        if result.outcome is outcome:
            exact[result.message].append(result)
    alike = defaultdict(list)
    for message, group in exact.items():
        case = first_case(group)
        alike[_for_any_step(message, group[0].step), case and case[1].got].append(message)
    groups: dict[str, list[Result]] = defaultdict(list)
    for (general, _), messages in alike.items():
        groups[general if messages[1:] else messages[0]] += [one for each in messages for one in exact[each]]
    return groups


def _for_any_step(text: str, step: str) -> str:
    return re.sub(rf"(?<![\w-]){re.escape(step)}(?![\w-])", "STEP", text)


def cause_of(result: Result) -> tuple[object, ...]:
    """Equal for results that the summary tells as one."""
    if result.outcome in (Outcome.ERROR, Outcome.UNVERIFIED):
        return result.outcome, _for_any_step(result.message, result.step)
    names = {finding.known_fault or result.requirement for finding in result.findings}
    return result.outcome, frozenset(names or {result.requirement})


def first_case(results: Iterable[Result]) -> tuple[Result, Finding] | None:
    """The evidence to show for results that share a cause, such as the call that a gateway refused."""
    return next(((result, finding) for result in results for finding in result.findings), None)


def requirement_names(checks: Iterable[PlannedCheck]) -> str:
    return some_of((check.requirement for check in checks), 2)


def steps_not_called(report: Report) -> dict[str, str]:
    """Each reason, with the steps that it kept from being called."""
    groups: dict[str, list[str]] = defaultdict(list)
    for step in report.steps:
        if step.not_called:
            groups[step.not_called].append(step.name)
    return {reason: ", ".join(dict.fromkeys(names)) for reason, names in groups.items()}


def waiver_terms(result: Result) -> str:
    until = f" (until {result.waiver_expires})" if result.waiver_expires else ""
    return f"{result.waiver}{until}" if result.waiver else ""


def provenance(report: Report) -> dict[str, str]:
    """What was judged, when and how."""
    facts = {}
    if report.pipeline:
        facts["Pipeline"] = f"{report.pipeline.name}, from {report.pipeline.source}"
        if report.pipeline.sha256:
            facts["Pipeline SHA-256"] = report.pipeline.sha256
    facts |= {f"SHA-256 of {label}": digest for label, digest in report.artifacts_read.items()}
    repeats = [f"{report.throttled_calls:,} throttled"] if report.throttled_calls else []
    repeats += [f"{report.lost_calls:,} lost and sent again"] if report.lost_calls else []
    return facts | {
        "Started": f"{report.started_at.astimezone(datetime.UTC):%Y-%m-%d %H:%M:%S} UTC",
        "Took": f"{(report.finished_at - report.started_at).total_seconds():.1f} s",
        "Calls": ", ".join([f"{report.calls:,}", *repeats]),
        "Cost": cost(report),
        "Settings": f"depth {report.depth}, seed {report.seed}{', strict' if report.strict else ''}",
        "Tool": f"pytest-tpf {report.tool_version}",
    }


def _known_fault(finding: Finding) -> KnownFault | None:
    if (name := finding.known_fault) is None:
        return None
    fault = KNOWN_FAULTS.get(name) or KnownFault(name, "Known to a later pytest-tpf.", "See its docs.")
    return fault.explained if finding.exception and finding.exception.is_refusal is not None else fault
