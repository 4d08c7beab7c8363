"""Waivers: which results they cover, and which of them need attention."""

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from pytest_tpf.contract.known_faults import KNOWN_FAULTS
from pytest_tpf.contract.requirements import Level
from pytest_tpf.contract.shapes import name_key, slug
from pytest_tpf.errors import unknown_name
from pytest_tpf.report.model import BROKEN, JUDGED, Finding, Outcome, PlannedCheck, Result
from pytest_tpf.report.text import some_of, visible
from pytest_tpf.report.verdict import not_run
from pytest_tpf.settings import Waiver


def covering(
    waivers: Iterable[Waiver],
    requirement: str,
    step: str,
    today: datetime.date,
    change: Finding | None = None,
) -> Waiver | None:
    """The longest-lasting waiver in date for a requirement, or a known fault's id, on a step.

    One that names a field covers only a `change` in that field.
    """
    matching = (
        waiver
        for waiver in waivers
        if _last_day(waiver) >= today
        and _names(waiver, requirement)
        and _names_step(waiver, step)
        and _names_change(waiver, change)
    )
    return max(matching, key=_last_day, default=None)


def as_written(text: str) -> str:
    """A target's text as a waiver names it. TOML cannot hold a lone surrogate, and settings lose outer spaces."""
    return re.sub(r"^ | $", r"\\x20", visible(text))


def known_faults_behind(result: Result) -> list[str]:
    """The known faults that explain all of a result's findings; none if any is the team's own."""
    faults = [finding.known_fault for finding in result.findings]
    return [] if None in faults else list(dict.fromkeys(filter(None, faults)))


def waivers_for(result: Result, waivers: Sequence[Waiver], today: datetime.date) -> list[Waiver]:
    """The waivers that together cover a result; none if any part of it is left uncovered."""
    if whole := covering(waivers, result.requirement, result.step, today):
        return [whole]
    each = [covering(waivers, fault, result.step, today) for fault in known_faults_behind(result)]
    each = each or [covering(waivers, result.requirement, result.step, today, one) for one in result.findings]
    return [] if None in each else list(filter(None, each))


def apply_waivers(
    results: Iterable[Result],
    waivers: Iterable[Waiver],
    plan: Iterable[PlannedCheck],
    known_requirements: Iterable[str],
    today: datetime.date,
) -> tuple[list[Result], list[str]]:
    """The results with covered failures and warnings waived, and a note on each waiver that does nothing."""
    results, waivers, plan = list(results), list(waivers), list(plan)
    names = [*known_requirements, *KNOWN_FAULTS]
    notes = []
    for waiver in waivers:
        steps_by_trouble = defaultdict(list)
        for step in waiver.step:
            for_one = waiver.model_copy(update={"step": (step,)})
            steps_by_trouble[_trouble(for_one, results, plan, names, today)].append(step)
        notes += [
            f"The waiver of {waiver.requirement}{'' if steps == ['*'] else f' on {some_of(steps, 8)}'}"
            f"{f', for {waiver.field},' if waiver.field else ''} {trouble}"
            for trouble, steps in steps_by_trouble.items()
            if trouble
        ]
    return [waived(result, waivers, today) for result in results], list(dict.fromkeys(notes))


def lapsed(result: Result, today: datetime.date) -> Result:
    """A stored result as it stands today: broken again, if its waiver has expired since the run."""
    if result.outcome is not Outcome.WAIVED or (result.waiver_expires or today) >= today:
        return result
    return result.model_copy(
        update={"outcome": Outcome.FAILED if result.level is Level.MUST else Outcome.WARNED}
    )


def waived(result: Result, waivers: Sequence[Waiver], today: datetime.date) -> Result:
    if result.outcome not in (Outcome.FAILED, Outcome.WARNED):
        return result
    used = waivers_for(result, waivers, today)
    if not used:
        return _without_accepted_changes(result, waivers, today)
    return result.model_copy(
        update={
            "outcome": Outcome.WAIVED,
            "waiver": "; ".join(dict.fromkeys(waiver.reason for waiver in used)),
            "waiver_expires": min(used, key=_last_day).expires,
        }
    )


def _without_accepted_changes(result: Result, waivers: Sequence[Waiver], today: datetime.date) -> Result:
    """What still fails must not be hidden among what the team has accepted."""
    accepted = [
        one
        for one in result.findings
        if one.field and covering(waivers, result.requirement, result.step, today, one)
    ]
    if not accepted:
        return result
    message = f"These changes are accepted: {'; '.join(one.pattern for one in accepted)}"
    return result.model_copy(
        update={"findings": tuple(one for one in result.findings if one not in accepted), "message": message}
    )


def _trouble(
    waiver: Waiver, results: list[Result], plan: list[PlannedCheck], names: list[str], today: datetime.date
) -> str | None:
    if _last_day(waiver) < today:
        return f"expired on {waiver.expires}, and waives nothing. Its reason was: {waiver.reason}"
    if not any(_names(waiver, name) for name in names):
        is_fault = re.fullmatch(r"[Kk]\d+", waiver.requirement)
        if is_fault:
            return f"matches nothing: the known faults are K1 to K{len(KNOWN_FAULTS)}."
        return f"matches nothing: {unknown_name('requirement', waiver.requirement, names)}"
    steps = list(dict.fromkeys(check.step for check in plan))
    named_steps = {step for step in steps if _names_step(waiver, step)}
    if steps and not named_steps:
        return f"matches nothing: {unknown_name('step', slug(waiver.step[0]), steps)}"

    # A known fault can show under any requirement.
    by_fault = any(_names(waiver, fault) for fault in KNOWN_FAULTS)

    def concerns(check: PlannedCheck) -> bool:
        return check.step in named_steps and (by_fault or _names(waiver, check.requirement))

    seen = [result for result in results if concerns(result)]
    outcomes = {result.outcome for result in seen}
    if any(_is_about(waiver, result) for result in seen):
        return None
    # What was not looked at may still be broken.
    if not steps or Outcome.ERROR in outcomes or any(map(concerns, not_run(plan, results))):
        return None
    if by_fault:
        return "was not needed: this run did not meet that fault."
    if Outcome.UNVERIFIED in outcomes:
        return None
    if waiver.field:
        # A run with no old release cannot tell.
        return "matches no change. Remove it, or it may hide a later one." if outcomes & JUDGED else None
    if Outcome.PASSED in outcomes:
        return "is no longer needed: the requirement now passes. Remove it."
    return "matches nothing: the requirement does not apply there."


def _is_about(waiver: Waiver, result: Result) -> bool:
    names = [result.requirement, *(finding.known_fault for finding in result.findings)]
    is_named = any(_names(waiver, name) for name in names if name)
    return (
        result.outcome in BROKEN
        and is_named
        and any(_names_change(waiver, one) for one in (None, *result.findings))
    )


def _names_change(waiver: Waiver, finding: Finding | None) -> bool:
    found = (finding.field, finding.change, finding.fingerprint) if finding else (None, None, None)
    return all(
        named is None or (seen is not None and named in (seen, as_written(seen)))
        for named, seen in zip((waiver.field, waiver.change, waiver.fingerprint), found, strict=True)
    )


def _last_day(waiver: Waiver) -> datetime.date:
    return waiver.expires or datetime.date.max


def _names(waiver: Waiver, requirement: str) -> bool:
    return fnmatchcase(requirement.lower(), waiver.requirement.lower())


def _names_step(waiver: Waiver, step: str) -> bool:
    return any(_is_step(pattern, step) for pattern in waiver.step)


def _is_step(pattern: str, step: str) -> bool:
    if not re.search(r"[*?\[]", pattern):
        return name_key(pattern) == name_key(step)
    # A separator beside a wildcard counts: "parse-*" does not name "parser".
    dashed = re.sub(r"[\s_]+|(?<=[a-z0-9])(?=[A-Z])", "-", pattern).lower()
    return fnmatchcase(slug(step), dashed) or fnmatchcase(name_key(step), pattern.lower())
