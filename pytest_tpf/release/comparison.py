"""Sends the new release what the old one was sent, and finds what has changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.jsonvalue import Json, dumps
from pytest_tpf.contract.shapes import Shape
from pytest_tpf.contract.values import Field, columns, is_within
from pytest_tpf.discovery.old_release import RecordedStep
from pytest_tpf.recording.overmasked import restored
from pytest_tpf.release.changes import ORDER, STATUS, Judge, Pair
from pytest_tpf.release.noise import noise_in
from pytest_tpf.release.survey import surveyed
from pytest_tpf.release.trials import Trial, trials_of, unmasked
from pytest_tpf.settings import SURVEY_CALLS

_CALLS_CONFIRMED = 3
_ROUNDS_OF_CONFIRMING = 4


@dataclass
class Comparison:
    step: Endpoint
    # None where it is a recording.
    old_step: Endpoint | None
    pairs: list[Pair]
    judge: Judge
    # The calls that show each change, the smallest first.
    changes: dict[Field, list[Pair]] = field(default_factory=dict)

    @property
    def newly_served(self) -> list[Pair]:
        return [
            pair for pair in self.pairs if pair.new.served and not any(one.served for one in pair.old.answers)
        ]

    @property
    def has_any_change(self) -> bool:
        """A compatible one too, or one in the fields of the input."""
        old = self.step.old
        has_new_input = isinstance(old, RecordedStep) and old.input_type.fields != self.step.input_type.fields
        return bool(self.changes or self.judge.added or self.newly_served or has_new_input)

    def pair_for(self, payload: Json) -> Pair | None:
        """Sends one more input to both. Only for a live old release."""
        assert self.old_step
        (old,), (new,) = trials_of(self.old_step).of([payload]), trials_of(self.step).of([payload])
        return _pair(self.step, old, new) if old and new else None


def former_shape(step: Endpoint) -> Shape | None:
    """Where a recording shows that it has changed."""
    shape = step.old.behaviour.step.shape if isinstance(step.old, RecordedStep) else step.shape
    return None if shape is step.shape else shape


def old_of(step: Endpoint) -> Endpoint | RecordedStep:
    """Ends the check, with the cause, if there is nothing to compare with."""
    if isinstance(step.old, Exception):
        raise step.old
    assert step.old
    if shape := former_shape(step):
        raise Unverified(f"its shape was {shape}, so the two releases cannot be sent the same calls")
    if step.effects:
        raise Unverified(f"a call to it has side effects. Write [[steps.{step.name}.examples]] for it.")
    if isinstance(step.discovered.obstacle, Unverified):
        raise step.discovered.obstacle
    return step.old


@shared
def compared(step: Endpoint) -> Comparison:
    old = old_of(step)
    old_trials = _from_live(old) if isinstance(old, Endpoint) else _from_recording(step, old)
    new_trials = trials_of(step).of(trial.payload for trial in old_trials)
    pairs = [_pair(step, one, other) for one, other in zip(old_trials, new_trials, strict=True) if other]
    if not any(pair.old.served for pair in pairs) or len(pairs) * 2 < len(old_trials):
        raise CannotJudge("few of the inputs that the old release served can be sent to the new one")
    for pair in pairs:
        pair.new.is_real_output = pair.old.is_real_output
        if isinstance(old, RecordedStep):
            pair.old.answers[:] = [restored(answer, pair.new.replies[0]) for answer in pair.old.answers]
    # The same repeats on both sides, so that these answers can serve as the next recording.
    trials_of(step).repeat(
        [pair.new for pair in pairs if pair.old.answers[1:]][: SURVEY_CALLS[step.run.settings.depth] // 10]
    )
    comparison = Comparison(step, old if isinstance(old, Endpoint) else None, pairs, _judge(step, old, pairs))
    _confirm(comparison, old)
    return comparison


def _from_live(old: Endpoint) -> list[Trial]:
    try:
        return surveyed(old)
    except CannotJudge as why:
        raise CannotJudge(f"the old release cannot be compared with: {why}", why.finding) from None


def _from_recording(step: Endpoint, old: RecordedStep) -> list[Trial]:
    trials = [
        Trial(
            unmasked(seen.payload, step),
            step.output_type,
            list(seen.answers),
            is_real_output=seen.is_real_output,
        )
        for seen in old.behaviour.observations
    ]
    allowed = [trial for trial in trials if step.ruled(trial.payload) == trial.payload]
    if len(allowed) * 2 < len(trials):
        raise CannotJudge(
            "its pins or ranges rule out most of the recorded inputs. Record the old release with today's settings."
        )
    return allowed


def _pair(step: Endpoint, old: Trial, new: Trial) -> Pair:
    return Pair(old, new, columns(step.items_of(new.payload), step.input_type.as_field()))


def _judge(step: Endpoint, old: Endpoint | RecordedStep, pairs: Sequence[Pair]) -> Judge:
    if isinstance(old, Endpoint):
        return Judge(step, pairs, old.wire, None)
    return Judge(step, pairs, old.behaviour.step.wire, old.output_type)


def _confirm(comparison: Comparison, old: Endpoint | RecordedStep) -> None:
    """A difference counts once it has come again. If the same input gives the old answer too, it was noise."""
    step, pairs = comparison.step, comparison.pairs
    budget, wavering = SURVEY_CALLS[step.run.settings.depth] // 5, set[Field]()
    found = _changes(comparison.judge, pairs)
    for _ in range(_ROUNDS_OF_CONFIRMING):
        asked = dict.fromkeys(pair for showing in found.values() for pair in _spread(showing))
        if not (again := list(asked)[: (budget + 1) // 2]):
            break
        budget -= len(again)
        trials_of(step).repeat(pair.new for pair in again)
        if comparison.old_step:
            trials_of(comparison.old_step).repeat(pair.old for pair in again)
        comparison.judge = judge = _judge(step, old, pairs)
        still = {pair: judge.changes(pair) for pair in again}
        wavering |= {
            name
            for name, showing in found.items()
            if name != STATUS and any(name not in still[pair] for pair in showing if pair in still)
        }
        found = {name: showing for name, showing in _changes(judge, pairs).items() if name not in wavering}
    if STATUS in found:
        step.confirm_working()
    comparison.changes = _without_chance(comparison, found) | comparison.judge.changed_noise()


def _changes(judge: Judge, pairs: Sequence[Pair]) -> dict[Field, list[Pair]]:
    found = defaultdict(list)
    for pair in pairs:
        for name in judge.changes(pair):
            found[name].append(pair)
    return {name: sorted(showing, key=_size_of) for name, showing in found.items()}


def _size_of(pair: Pair) -> tuple[int, int]:
    return pair.old.answers[0].count, len(dumps(pair.new.payload))


def _spread(showing: list[Pair]) -> Iterator[Pair]:
    """The smallest, and some from all over."""
    return iter(showing[:: max(len(showing) // _CALLS_CONFIRMED, 1)][:_CALLS_CONFIRMED])


def _without_chance(comparison: Comparison, found: dict[Field, list[Pair]]) -> dict[Field, list[Pair]]:
    """A rare difference, in something that the new release varies by itself, may be the old one's rare chance."""
    own, judge = noise_in(pair.new for pair in comparison.pairs), comparison.judge
    served = sum(pair.old.served for pair in comparison.pairs)

    def is_chance(name: Field, showing: list[Pair]) -> bool:
        if name == STATUS:
            # One passing failure must not hide a refusal that comes every time.
            is_steady = any(len(pair.new.answers) > _ROUNDS_OF_CONFIRMING for pair in showing)
            return (judge.noise.status or (own.status and not is_steady)) and len(showing) * 2 < served
        varies = own.order if name == ORDER else is_within(name, own.fields)
        return varies and len(showing) * 5 < served

    return {name: showing for name, showing in found.items() if not is_chance(name, showing)}
