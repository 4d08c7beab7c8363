"""The release behaves as the one before it does, and the two can run side by side."""

from pytest_tpf.api import (
    MUST,
    SHOULD,
    Broken,
    Endpoint,
    NotApplicable,
    Only,
    Unverified,
    requirement,
)
from pytest_tpf.contract.requirements import Phase
from pytest_tpf.core.diff import STATUS
from pytest_tpf.core.law import hold
from pytest_tpf.core.writes import is_watched
from pytest_tpf.release.baseline import baseline_of
from pytest_tpf.release.comparison import Comparison, compared
from pytest_tpf.release.failure_handling import changed_handling, shared_trials
from pytest_tpf.release.findings import findings_of, notes_on
from pytest_tpf.release.mixed_versions import (
    OLD_TAKES_NEW_OUTPUTS,
    changed_outputs,
    comparisons_before,
    refused_real_outputs,
)
from pytest_tpf.release.writes import NO_CALL_FOR_EACH_ITEM, compared_writes, notes_on_writes
from pytest_tpf.report.model import Finding
from pytest_tpf.report.text import counted, some_of

from . import sources

_COMPARED = Only(
    lambda step: step.run.settings.against, "a run with --tpf-against: each step and the orchestrator"
)
_FED = Only(
    lambda step: step.run.settings.against and step in step.pipeline_steps[1:],
    "a run with --tpf-against: each step but the first",
)
_WATCHED = Only(
    lambda step: step.run.settings.against and is_watched(step),
    "a run with --tpf-against: steps whose dependencies can be seen",
)


def _compared_once(step: Endpoint) -> Comparison:
    """A step that is new is release.same_results's to report."""
    try:
        return compared(step)
    except Broken:
        raise NotApplicable("the old release has no such step") from None


@requirement("release.same_results", MUST, source=sources.LAST_RELEASE, only=_COMPARED, phase=Phase.LATE)
def test_same_results(step: Endpoint) -> str:
    """The step returns what the old release returned, except for non-deterministic values and compatible additions.

    Why: A bug in business logic breaks no contract. Only the last release knows what the answers should be.

    Fix: If the change is meant, accept it: pytest-tpf waive REPORT --reason=TEXT. Any other change still fails.
    """
    if (was := baseline_of(step).declared) and was.shape is not step.shape:
        pattern = f"{step.name}: the shape is {step.shape}"
        raise Broken(
            [
                Finding(
                    sent="",
                    expected=was.shape,
                    got=step.shape,
                    field="(shape)",
                    change=step.shape,
                    pattern=pattern,
                )
            ]
        )
    comparison = compared(step)
    step.run.notes += map(step.masked, notes_on(comparison))
    changes = dict(comparison.changes)
    if changes.get(STATUS) == refused_real_outputs(comparison):
        # release.takes_old_outputs says all that there is to say of these.
        del changes[STATUS]
    if changes:
        raise Broken(findings_of(comparison, changes))
    inexact = sorted(map(str, comparison.inexact))
    seen = f"{counted(len(comparison.pairs), 'input')} gave the same results"
    return (
        f"{seen}. {some_of(inexact, 12)} may change from call to call, so only the type was compared"
        if inexact
        else seen
    )


@requirement("release.same_writes", MUST, source=sources.LAST_RELEASE, only=_WATCHED, phase=Phase.LATE)
def test_same_writes(step: Endpoint) -> str:
    """The step writes the same data to its dependencies as the old release, however it is batched.

    Why: The reply can be right while the charge, the row or the message is wrong, or is never made.

    Fix: If the change is meant, accept it: pytest-tpf waive REPORT --reason=TEXT. Any other change still fails.
    """
    _compared_once(step)
    comparisons = compared_writes(step)
    step.run.notes += map(step.masked, notes_on_writes(step))
    if findings := [
        finding for one in comparisons if one.changes for finding in findings_of(one, one.changes)
    ]:
        raise Broken(findings)
    if not comparisons:
        return "neither release wrote anything"
    targets = some_of((one.target for one in comparisons), 6)
    return step.masked(f"{counted(len(comparisons[0].pairs), 'input')} gave the same writes to {targets}")


@requirement("release.call_count", SHOULD, source=sources.LAST_RELEASE, only=_WATCHED, phase=Phase.LATE)
def test_call_count(step: Endpoint) -> None:
    """The step has no new N+1 calls: one to a dependency for each item, where the old release made a few in all.

    Why: A long input then costs as many round trips, and meets the timeout or the dependency's rate limit.

    Fix: Read and write in batches.
    """
    _compared_once(step)
    hold(step, NO_CALL_FOR_EACH_ITEM)


@requirement(
    "release.same_failure_handling", MUST, source=sources.LAST_RELEASE, only=_WATCHED, phase=Phase.LAST
)
def test_same_failure_handling(step: Endpoint) -> str:
    """When a dependency fails, or a call is retried, the step does no worse than the old release.

    Why: No ordinary input runs a catch block, a timeout or a retry, so a bug there shows only in an outage.

    Fix: If the change is meant, accept it: pytest-tpf waive REPORT --reason=TEXT. Any other change still fails.
    """
    _compared_once(step)
    if findings := list(changed_handling(step)):
        raise Broken(findings)
    return f"both releases were tried under {counted(len(shared_trials(step)), 'fault')}"


@requirement("release.takes_old_outputs", MUST, source=sources.LAST_RELEASE, only=_FED, phase=Phase.LATE)
def test_takes_old_outputs(step: Endpoint) -> str:
    """The new step accepts the output of the previous step's old release.

    Why: Functions are not deployed at one instant, so for a while the old step feeds the new one.

    Fix: Accept both forms for one release, and drop the old one in the next.
    """
    comparison = _compared_once(step)
    if refused := refused_real_outputs(comparison):
        raise Broken(findings_of(comparison, {STATUS: refused}))
    taken = sum(pair.sample.is_real_output and pair.old.outcome == "served" for pair in comparison.pairs)
    if not taken:
        comparisons_before(step)
        raise Unverified("its old release accepted no output of the previous step")
    return f"it accepted {counted(taken, 'real output')} of the old release"


@requirement("release.old_takes_outputs", MUST, source=sources.LAST_RELEASE, only=_FED, phase=Phase.LATE)
def test_old_takes_outputs(step: Endpoint) -> str:
    """The step's old release accepts the output of the previous step's new release.

    Why: The previous step may be deployed first, or this one rolled back alone.

    Fix: Release in two stages: first the step that reads the new form, and then the one that writes it.
    """
    _compared_once(step)
    if not (payloads := changed_outputs(step)):
        return "the outputs of the previous steps have not changed"
    hold(step, OLD_TAKES_NEW_OUTPUTS)
    return f"its old release was sent {counted(len(payloads), 'changed output')} of the previous step"
