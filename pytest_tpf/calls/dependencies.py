"""Reads from the log what the sandbox lacked for a step."""

from collections.abc import Iterable

from pytest_tpf.calls.log import RecordedCall
from pytest_tpf.contract.dependencies import DependencyCall


def gaps_in(recorded: RecordedCall, accepted: RecordedCall | None) -> list[DependencyCall]:
    """Less those that the accepted call had too, which the step evidently does without."""
    optional = {
        (call.name, call.operation)
        for call in (accepted.dependency_calls if accepted else ())
        if call.missing
    }
    return [call for call in _own(recorded) if call.missing and (call.name, call.operation) not in optional]


def failed_relays(log: list[RecordedCall], since: float) -> list[RecordedCall]:
    """Of a step's calls, those that an orchestrator has made since then in vain."""
    return [one for one in log if one.started_at >= since and not one.case.call and one.status != 200]


def empty_lookup(recorded: RecordedCall) -> DependencyCall | None:
    """The last thing that it did before it answered, if that was a lookup which found nothing."""
    return next((call for call in _own(recorded)[-1:] if call.found_nothing), None)


def needs_in(log: Iterable[RecordedCall], has_accepted_call: bool) -> list[DependencyCall]:
    """The calls that the sandbox could not serve; or a lookup that left the step with no accepted input."""
    log = list(log)
    gaps = [call for recorded in log for call in recorded.dependency_calls if call.missing]
    return gaps or ([] if has_accepted_call else list(filter(None, map(empty_lookup, log)))[:1])


def _own(recorded: RecordedCall) -> list[DependencyCall]:
    return [call for call in recorded.dependency_calls if not call.is_late]
