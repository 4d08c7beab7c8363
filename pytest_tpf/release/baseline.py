"""One step of the release before: live, or as a recording has it."""

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.masking import with_secrets
from pytest_tpf.calls.observation import Observation
from pytest_tpf.calls.outcomes import Broken, CannotJudge, NotApplicable, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.jsonvalue import Json, show
from pytest_tpf.contract.secrets import secret_fields, variable_for
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.core.behaviour import Sample
from pytest_tpf.core.exploration import explored_with
from pytest_tpf.core.writes import late_places, with_twins_for_writes
from pytest_tpf.generate.ids import without_ids
from pytest_tpf.laws.dependencies import handling
from pytest_tpf.pipeline.model import Step
from pytest_tpf.recording.answers import StoredObservation, answer_of, as_in_format_1
from pytest_tpf.recording.model import Recording, StoredSamples
from pytest_tpf.report.redaction import MASK


class Baseline(ABC):
    # The step as the old release declared it, where that is known.
    declared: Step | None
    wire: WireName

    @abstractmethod
    def samples(self, new: Endpoint) -> list[Sample]:
        """Read by the new release's types."""

    @abstractmethod
    def late_places(self) -> set[str]:
        """Where it writes after its reply."""

    @abstractmethod
    def handling(self, new: Endpoint) -> dict[str, tuple[Json, set[str]]]:
        """For each trial with a fault or a retry: its input, and the symptoms."""

    def comparable(self, reply: Reply, old: Observation) -> Observation:
        """The new release's reply to the content of `old`, in the form of that."""
        return reply.with_ids_of(old)


@shared
def baseline_of(step: Endpoint) -> Baseline:
    """Set for each step as the run starts, or to the reason why there is none."""
    raise CannotJudge(f"{step.name} has no old release to compare with")


@dataclass
class LiveBaseline(Baseline):
    endpoint: Endpoint
    declared: Step | None
    wire: WireName

    def samples(self, new: Endpoint) -> list[Sample]:
        try:
            return with_twins_for_writes(self.endpoint, explored_with(self.endpoint, new))
        except CannotJudge as why:
            raise CannotJudge(f"the old release cannot be compared with: {why}", why.finding) from None

    def late_places(self) -> set[str]:
        return late_places(self.endpoint)

    def handling(self, new: Endpoint) -> dict[str, tuple[Json, set[str]]]:
        return {
            name: (trial.usual[0].payload, {symptom.text for symptom in trial.symptoms})
            for name, trial in handling(self.endpoint).items()
        }


def baseline_if_any(step: Endpoint) -> Baseline | None:
    with suppress(Broken, CannotJudge, NotApplicable, Unverified):
        return baseline_of(step)
    return None


def live_old_step(step: Endpoint) -> Endpoint | None:
    return old.endpoint if isinstance(old := baseline_if_any(step), LiveBaseline) else None


@dataclass
class RecordedBaseline(Baseline):
    stored: StoredSamples
    recording: Recording
    declared: Step
    wire: WireName

    def samples(self, new: Endpoint) -> list[Sample]:
        samples = []
        for one in self.stored.observations:
            payload = _with_todays_secrets(one.payload, new)
            first, *repeats = (StoredObservation(new.step, payload, answer) for answer in one.answers)
            twins: list[Observation] = [StoredObservation(new.step, payload, answer) for answer in one.twins]
            samples.append(Sample(first, [*repeats], twins, one.is_real_output))
        if self.recording.recording_format == 1:
            _find_twins(samples)
        allowed = [sample for sample in samples if new.ruled(sample.first.payload) == sample.first.payload]
        if len(allowed) * 2 < len(samples):
            advice = "Record the old release with today's settings."
            raise CannotJudge(f"its pins or ranges rule out most of the recorded inputs. {advice}")
        return allowed

    def late_places(self) -> set[str]:
        return set(self.stored.late_places)

    def handling(self, new: Endpoint) -> dict[str, tuple[Json, set[str]]]:
        if not self.stored.trials:
            raise Unverified("the recorded run injected no fault into it")
        return {
            one.name: (_with_todays_secrets(one.payload, new), set(one.symptoms))
            for one in self.stored.trials
        }

    def comparable(self, reply: Reply, old: Observation) -> Observation:
        seen, recording = reply.with_ids_of(old), self.recording
        is_format_1 = recording.recording_format == 1
        answer = as_in_format_1(reply, seen, old) if is_format_1 else answer_of(reply, recording.salt, seen)
        return StoredObservation(old.step, old.payload, answer)


def _find_twins(samples: list[Sample]) -> None:
    """Format 1 holds them as inputs of their own."""
    alike = defaultdict(list)
    for sample in samples:
        alike[without_ids(show(sample.first.payload), any_long_number=True)].append(sample)
    for first, *others in alike.values():
        first.twins += [other.first.with_ids_of(first.first) for other in others]


def _with_todays_secrets(payload: Json, step: Endpoint) -> Json:
    """The settings', or the accepted input's."""
    accepted = secret_fields(step.item) if step.discovered.reply else ()
    known = {variable_for(path): text for path, text in accepted}
    known |= {variable: text for text, variable in step.run.secrets.items()}
    return with_secrets(payload, lambda variable: known.get(variable) or os.environ.get(variable, MASK))
