"""Reads from the log what a step did to its dependencies, and what the sandbox lacked for it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from pytest_tpf.calls.log import RecordedCall
from pytest_tpf.calls.observation import Activity
from pytest_tpf.contract.dependencies import DependencyCall, Protocol
from pytest_tpf.contract.jsonvalue import mapped_texts
from pytest_tpf.generate.ids import TRACER


@dataclass(frozen=True)
class Witnessed:
    """What is known of an orchestrator whose calls to its steps come through us."""

    url: str
    steps: tuple[str, ...]
    retry_limit: int | None
    # Whether it is a zip on the JDK whose REST clients are all left with Quarkus's read timeout.
    has_default_read_timeout: bool = False


def written(recorded: RecordedCall) -> Activity | None:
    """With a name in place of each id of the call's own dispatch. None where its dependencies cannot be seen."""
    if not recorded.response or recorded.response.dependency_calls is None:
        return None
    dispatch = recorded.case.call.dispatch if recorded.case.call else None
    ids = (
        {
            dispatch.key: "key",
            dispatch.execution_id: "execution id",
            dispatch.correlation_id: "correlation id",
        }
        if dispatch
        else {}
    )

    def named(text: str, _: object) -> str:
        for value, name in ids.items():
            text = text.replace(value, f"(the call's {name})") if value else text
        return text

    calls = [call for call in own_calls(recorded) if call.protocol is not Protocol.STEP]
    writes = defaultdict(list)
    for write in (write for call in calls for write in call.writes):
        writes[TRACER.sub("*", write.target)].append(mapped_texts(write.values, named))
    # A committed row is no call of its own.
    requests = (call for call in calls if not (call.protocol is Protocol.POSTGRES and call.writes))
    return Activity(dict(writes), dict(Counter(TRACER.sub("*", str(call.site)) for call in requests)))


def gaps_in(recorded: RecordedCall, accepted: RecordedCall | None) -> list[DependencyCall]:
    """Less those that the accepted call had too, which the step evidently does without."""
    optional = {
        (call.name, call.operation)
        for call in (accepted.dependency_calls if accepted else ())
        if call.missing
    }
    return [
        call for call in own_calls(recorded) if call.missing and (call.name, call.operation) not in optional
    ]


def failed_relays(log: list[RecordedCall], since: float) -> list[RecordedCall]:
    """Of a step's calls, those that an orchestrator has made since then in vain."""
    return [one for one in log if one.started_at >= since and not one.case.call and one.status != 200]


def empty_lookup(recorded: RecordedCall) -> DependencyCall | None:
    """The last thing that it did before it answered, if that was a lookup which found nothing."""
    return next((call for call in own_calls(recorded)[-1:] if call.found_nothing), None)


def needs_in(log: Iterable[RecordedCall], has_accepted_call: bool) -> list[DependencyCall]:
    """The calls that the sandbox could not serve; or a lookup that left the step with no accepted input."""
    log = list(log)
    gaps = [call for recorded in log for call in recorded.dependency_calls if call.missing]
    return gaps or ([] if has_accepted_call else list(filter(None, map(empty_lookup, log)))[:1])


def own_calls(recorded: RecordedCall) -> list[DependencyCall]:
    return [call for call in recorded.dependency_calls if not call.is_late]
