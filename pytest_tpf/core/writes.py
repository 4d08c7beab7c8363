"""Counts the effects of some calls from their writes, so that they can be set beside an undisturbed call's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.observation import Observation, Snapshot
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.dependencies import Write
from pytest_tpf.contract.jsonvalue import loads
from pytest_tpf.core.behaviour import Sample
from pytest_tpf.core.exploration import send_again
from pytest_tpf.core.learning import learnt
from pytest_tpf.generate.ids import TRACER
from pytest_tpf.pipeline.types import PayloadType
from pytest_tpf.report.text import some_of

Item = TypeVar("Item")

_SECONDS_FOR_A_LATE_WRITE = 0.3
_TWINS_OF_A_TARGET = 4
_WRITE = PayloadType.unknown("a write")


def is_watched(step: Endpoint) -> bool:
    """Whether its calls to dependencies can be seen."""
    accepted = step.discovered.reply
    return bool(accepted and accepted.activity is not None and not step.is_orchestrator)


def has_dependencies(step: Endpoint) -> bool:
    return is_watched(step) and any(recorded.dependency_calls for recorded in step.run.log.of(step.label))


@shared
def late_places(step: Endpoint) -> set[str]:
    """Where it was seen to write after its reply. Such a write may be credited to any call, and so is not judged."""
    if has_dependencies(step) and not step.effects:
        with suppress(CannotJudge, Unverified):
            learnt(step).anew(step.accepted.payload)
            step.run.limits.stopped.wait(_SECONDS_FOR_A_LATE_WRITE)
            step.call(Call(step.accepted.payload, "a valid call, after a pause"))
    # The functions at `listen` addresses share one recorder.
    sharing = step.pipeline_steps if step.run.listening else []
    if step.function.target.confinement:
        sharing = [one for one in step.pipeline_steps if one.function is step.function]
    labels = {one.label for one in (step, *sharing)}
    calls = (call for label in labels for one in step.run.log.of(label) for call in one.dependency_calls)
    places = {TRACER.sub("*", write.place) for call in calls if call.is_late for write in call.writes}
    if named := some_of(sorted(places), 6):
        step.run.notes.append(
            step.masked(f"{step.label} writes to {named} after its reply, so that was not judged.")
        )
    return places


def writes_to(target: str, seen: Observation) -> Observation:
    """As if they were its results, for `diff` and `Behaviour`."""
    writes = seen.activity.writes.get(target, []) if seen.activity else []
    return Snapshot(
        replace(seen.step, output=_WRITE), seen.payload, "served", writes, "", seen.at, seen.seconds
    )


def is_best_effort(step: Endpoint, place: str) -> bool:
    return any(f" {name} " in f" {place} " for name in step.settings.best_effort)


def writes_of(step: Endpoint, replies: Iterable[Reply]) -> list[Write]:
    """Those that it must neither lose nor repeat."""
    writes = (write for reply in replies for call in reply.dependency_calls for write in call.writes)
    general = (replace(write, place=TRACER.sub("*", write.place)) for write in writes)
    return [
        one for one in general if one.place not in late_places(step) and not is_best_effort(step, one.place)
    ]


def made(writes: Iterable[Write]) -> Counter[str]:
    """How many different writes each target got."""
    different = {
        (write.target, write.identity if write.identity and write.verb != "INSERT" else number)
        for number, write in enumerate(writes)
    }
    return Counter(target for target, _ in different)


def effects(writes: Iterable[Write], counts_versions: bool = True) -> Counter[str]:
    """How often each place was acted on. A write that an earlier one has made already is no new effect.

    An UPDATE that only adds 1 may have moved a version, and is left out unless `counts_versions`.
    """
    counts, inserted, seen = Counter[str](), Counter[str](), defaultdict[str, set[str]](set)
    for write in writes:
        place, earlier = write.place, seen[write.place]
        if write.verb == "DELETE" and inserted[place]:
            # Rows are often replaced by deleting them all.
            inserted[place] -= 1
            counts[place] -= 1
        elif write.verb == "INSERT":
            inserted[place] += 1
            counts[place] += 1
        elif write.identity is None or write.identity not in earlier:
            is_version = write.verb == "UPDATE" and any(
                _adds_one(one, write.identity or "") for one in earlier
            )
            counts[place] += counts_versions or not is_version
        earlier.update(filter(None, [write.identity]))
    return counts


def _adds_one(before: str, after: str) -> bool:
    was, now = loads(before), loads(after)
    return len(was) == len(now) and all(new - old in (0, 1) for old, new in zip(was, now, strict=True))


def with_twins_for_writes(step: Endpoint, samples: list[Sample]) -> list[Sample]:
    """With twins of some inputs for each target, since a write such as a cache's is made only the first time."""
    if has_dependencies(step) and not step.effects:
        writers = defaultdict(list)
        for sample in samples[1:]:
            for target in sample.first.activity.writes if sample.first.activity else ():
                writers[target].append(sample)
        chosen = (one for some in writers.values() for one in spread(some, _TWINS_OF_A_TARGET))
        send_again(step, list(dict.fromkeys(chosen)), learnt(step).space.with_fresh_ids)
    return samples


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """The first, and some from all over."""
    return list(items[:: max(len(items) // count, 1)][:count])
