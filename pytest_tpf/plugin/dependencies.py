"""Each step's dependencies, and what the sandbox lacked for it, from the log of calls."""

from collections import defaultdict

from pytest_tpf.calls.dependencies import needs_in
from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.contract.dependencies import DependencyCall, Protocol
from pytest_tpf.release.baseline import live_old_step
from pytest_tpf.report.model import DependencyRecord, Needs
from pytest_tpf.report.redaction import Redactor
from pytest_tpf.sandbox.needs import lacks, remedies

# A step may take a host or a path from its input.
_MOST_LISTED = 12


def dependencies_of(step: Endpoint) -> tuple[DependencyRecord, ...]:
    by_name: dict[str, list[DependencyCall]] = defaultdict(list)
    for recorded in step.run.log.of(step.label):
        for call in (one for one in recorded.dependency_calls if one.protocol is not Protocol.STEP):
            by_name[call.name].append(call)
    return tuple(
        DependencyRecord(
            name=step.masked(name),
            operations=tuple(map(step.masked, sorted({call.operation for call in calls})[:_MOST_LISTED])),
            reads=sum(not call.is_write for call in calls),
            writes=sum(call.is_write for call in calls),
            is_real=any(call.is_real for call in calls),
            is_missing=any(call.missing for call in calls),
        )
        for name, calls in list(by_name.items())[:_MOST_LISTED]
    )


def needs_of_all(steps: list[Endpoint]) -> Needs | None:
    olds = list(filter(None, map(live_old_step, steps)))
    found = (
        (step, needs_in(step.run.log.of(step.label), bool(step.discovered.reply))) for step in (*steps, *olds)
    )
    needed = {step: calls for step, calls in found if calls}
    if not needed:
        return None
    redactor = Redactor(secret for step in needed for secret in step.secrets())
    return Needs(
        steps={step.label: step.masked(lacks(calls)) for step, calls in needed.items()},
        remedies=redactor.text(remedies([call for calls in needed.values() for call in calls])),
    )
