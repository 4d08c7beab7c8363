"""Which reports may make up for what another lacks. Nothing seen on one stage says anything of another."""

import re
from collections.abc import Sequence

from pytest_tpf.contract.shapes import BUILD, PROBE, REFERENCE, is_reference
from pytest_tpf.report.model import Report, StepRecord


def is_deployed(step: StepRecord) -> bool:
    return (step.target or "").lower().startswith(("http://", "https://", "lambda://", "arn:"))


def bare_target(target: str) -> str:
    """What all spellings of a target share. It holds no credentials, which a URL may have in two places."""
    if is_reference(target):
        return REFERENCE
    target = re.sub(r"(?i)^(https?://)(?:[^/]*@)?([^/?#]*)([^?#]*).*", _bare_url, target)
    return re.sub(r"^lambda://(?=arn:)", "", target)


def _bare_url(parts: re.Match[str]) -> str:
    return (parts[1] + parts[2]).lower() + parts[3].rstrip("/")


def is_of_reference(report: Report) -> bool:
    return any(is_reference(step.target or "") for step in report.steps)


def difference(one: Report, other: Report, step: str) -> str | None:
    """What keeps two reports from being shards of one run, as far as this step goes."""
    if _pipeline(one) != _pipeline(other):
        return "pipeline"

    def identity(report: Report) -> dict[str, set[str | None]]:
        # The build is no step, and is made of all of them.
        records = [record for record in report.steps if record.name == step] or report.steps
        return {
            # A zip is the same wherever it lies. Two stages that run the same zip are not.
            "target": {
                bare_target(each.target or "")
                for each in records
                if is_deployed(each) or not each.artifact_sha256
            },
            "artifact": {each.artifact_sha256 for each in records},
            "function version": {each.version for each in records},
        }

    ours, theirs = identity(one), identity(other)
    return next((aspect for aspect in ours if ours[aspect] != theirs[aspect]), None)


def speaks_for(other: Report, report: Report, reports: Sequence[Report]) -> bool:
    """Whether what `other` saw of the steps counts for `report` too."""
    if _pipeline(other) != _pipeline(report):
        return False
    if not _targeted(report) or (_has_deployed(other) and not _has_deployed(report)):
        # A deployment shows all that a run of its build or its zips could.
        return True
    if _has_deployed(other) != _has_deployed(report) or _clash(report, other):
        return False
    if _targeted(other) == _targeted(report):
        return True
    # Separate functions. Among reports of several stages, there is no telling whose function it is.
    peers = [
        each
        for each in reports
        if _pipeline(each) == _pipeline(report) and _has_deployed(each) == _has_deployed(report)
    ]
    return not any(_clash(each, one) for each in peers for one in (report, other))


def speaks_for_build(other: Report, report: Report, step: str) -> bool:
    """The build and the probe belong to the code, so a run that called no stage counts for every stage."""
    return step in (BUILD, PROBE) and _pipeline(other) == _pipeline(report) and not _has_deployed(other)


def _pipeline(report: Report) -> tuple[bool, str | None]:
    pipeline = report.pipeline
    return is_of_reference(report), (pipeline.sha256 or pipeline.name) if pipeline else None


def _targeted(report: Report) -> set[str]:
    return {step.name for step in report.steps if step.target}


def _has_deployed(report: Report) -> bool:
    return any(map(is_deployed, report.steps))


def _clash(one: Report, other: Report) -> bool:
    """Whether they found some step in different places."""
    return any(difference(one, other, step) for step in _targeted(one) & _targeted(other))
