"""Tells a change between two releases from chance.

Only the old release can show that a value is non-deterministic. Everything else is compared exactly.
"""

import math
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.observation import Observation
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, dumps
from pytest_tpf.core.behaviour import Behaviour, Sample, Variation
from pytest_tpf.core.confirm import confirm
from pytest_tpf.core.diff import ORDER, PAIRING, STATUS
from pytest_tpf.core.exploration import send_again
from pytest_tpf.core.learning import learnt
from pytest_tpf.core.writes import spread
from pytest_tpf.release.baseline import Baseline, LiveBaseline
from pytest_tpf.release.patterns import is_scaled, kind_of

_MOST_ASKED_AGAIN, _MOST_FIELDS_CONFIRMED = 12, 6
# The odds that chance alone gives a difference that we report.
_ODDS_OF_A_FALSE_FINDING = 1e-6
# So many calls that differ, and agree the next time, are no passing failure.
_MOST_PASSING_FAILURES = 4
# A name-based UUID or a digest follows from the input, in every deployment.
_DERIVED = re.compile(
    r"\w{8}-\w{4}-[35]\w{3}-\w{4}-\w{12}|[0-9a-f]{40}|[0-9a-f]{64}|[\w+/]{43}=", re.IGNORECASE
)


@dataclass(eq=False)
class Pair:
    """One input, sent to both releases. `new` is what is compared of `reply`, in the form of `old`."""

    sample: Sample
    reply: Reply
    old: Observation
    new: Observation

    @property
    def both_served(self) -> bool:
        return self.old.outcome == self.new.outcome == "served"


class ChangeFinder(ABC):
    """For one part of what a step does: its results, or its writes to one target."""

    # What that part is, if it is not the results.
    target = ""
    # Whether the new release must be sent other ids than the old one was.
    needs_fresh_ids = False
    # Whether the old release may vary more than its samples can show.
    may_vary_unseen = False

    def __init__(self, step: Endpoint, baseline: Baseline, samples: list[Sample]) -> None:
        self.step = step
        self.baseline = baseline
        self.old_step = baseline.endpoint if isinstance(baseline, LiveBaseline) else None
        self.samples = samples
        self.valid_input = samples[0].first.payload
        self.behaviour = self._learnt()
        self.pairs: list[Pair] = []
        # The fields that the team has declared volatile, and those that only the new release has.
        self.declared = set(map(Field.parse, step.settings.volatile))
        self.added: set[Field] = set()
        # The fields of which only the type was compared, in some or all calls.
        self.inexact: set[Field] = set()
        # The calls that show each change, the smallest first.
        self.changes: dict[Field, list[Pair]] = {}

    @abstractmethod
    def view(self, seen: Observation) -> Observation:
        """With that part as its items."""

    @abstractmethod
    def _learnt(self) -> Behaviour: ...

    def paired(self, samples: Sequence[Sample], with_fresh_ids: bool = False) -> list[Pair]:
        is_renewed = samples and (with_fresh_ids or self.needs_fresh_ids) and self.step.discovered.reply
        renew: Callable[[Json], Json] = (
            learnt(self.step).space.with_fresh_ids if is_renewed else lambda payload: payload
        )
        calls = (
            Call(renew(one.first.payload), "an input of the old release", optional=True, may_act=True)
            for one in samples
        )
        return [
            Pair(one, reply, self.view(one.first), self.view(self.baseline.comparable(reply, one.first)))
            for one, reply in zip(samples, self.step.call_each(calls), strict=True)
            if reply
        ]

    def _excused(self, pair: Pair) -> set[Field]:
        """The fields whose values say nothing for this input."""
        return self.declared | self.behaviour.unsteady_for(pair.old, self.is_accepted_input(pair))

    def is_accepted_input(self, pair: Pair) -> bool:
        """Which the new release has been sent many times."""
        accepted = self.step.discovered.reply
        return bool(accepted and self.behaviour.has_ids and pair.reply.payload == accepted.payload)

    def differences(self, pair: Pair) -> list[Field]:
        ignored = self.added | self._excused(pair)
        fields = self.behaviour.changes(pair.old, pair.new, ignored | {ORDER, PAIRING})
        loose = (self.behaviour.varying | set(fields)) - {ORDER, PAIRING}
        return fields + self.behaviour.changes(pair.old, pair.new, ignored | loose)

    def _showing(self) -> dict[Field, list[Pair]]:
        found = defaultdict(list)
        for pair in self.pairs:
            for field in self.differences(pair):
                found[field].append(pair)
        return {field: sorted(pairs, key=_size_of) for field, pairs in found.items()}

    def _find_changes(self) -> None:
        showing = self._showing()
        doubtful = [
            pairs for field, pairs in showing.items() if _rate(self.behaviour.between_repeats, field) <= 0.5
        ]
        if self.old_step and doubtful and not self.step.effects:
            # A rare answer of the old release may be chance, which it shows when it is asked again.
            asked = (
                one for pairs in doubtful[:_MOST_FIELDS_CONFIRMED] for one in spread(pairs, _MOST_ASKED_AGAIN)
            )
            self._ask_again(self.old_step, list(dict.fromkeys(pair.sample for pair in asked)))
            self.behaviour = self._learnt()
            showing = self._showing()
        excused = [self._excused(pair) for pair in self.pairs if pair.both_served] if showing else []
        for field, pairs in showing.items():
            total = len(self.pairs) if field == STATUS else sum(not field.is_within(some) for some in excused)
            if self._recurs(field, pairs) and self._is_change(field, pairs, total):
                self.changes[field] = pairs
        self.inexact = (self.declared | self.behaviour.varying | showing.keys()) - self.changes.keys()
        self.changes |= self._changed_types()

    def _ask_again(self, old_step: Endpoint, samples: list[Sample]) -> None:
        send_again(old_step, samples)
        send_again(old_step, samples[::3], learnt(old_step).space.with_fresh_ids)

    @abstractmethod
    def _may_pass(self, field: Field, pairs: list[Pair]) -> bool:
        """Whether such a difference can be a passing one."""

    def _recurs(self, field: Field, pairs: list[Pair]) -> bool:
        if len(pairs) > _MOST_PASSING_FAILURES or self.step.effects or not self._may_pass(field, pairs):
            return True
        return any(field in self.differences(pair) for pair in self.paired([pair.sample for pair in pairs]))

    def _is_change(self, field: Field, pairs: list[Pair], total: int) -> bool:
        """`pairs` show the field to differ, of the `total` in which it was compared."""
        variation = max(
            self.behaviour.between_repeats, self.behaviour.between_twins, key=partial(_rate, field=field)
        )
        sides = [(pair.old.output.get(field, []), pair.new.output.get(field, [])) for pair in pairs]
        asked = spread(pairs, _MOST_ASKED_AGAIN)[:3]
        return (
            not (variation.count(field) or self.may_vary_unseen)
            or self._is_worked_out_from_ids(field, pairs, total)
            or is_scaled(sides)
            or _is_more(len(pairs), total, variation.count(field), variation.total)
            or (_rate(variation, field) < 0.3 and any(self._is_steady(field, one) for one in asked))
        )

    def _is_worked_out_from_ids(self, field: Field, pairs: list[Pair], total: int) -> bool:
        """Releases agree on such a value, and not on one that is made up for each id and stored."""
        twins = self.behaviour.between_twins
        if self.behaviour.between_repeats.count(field) or not twins.count(field) or self.needs_fresh_ids:
            return False
        values = [str(value) for pair in pairs for value in pair.old.output.get(field, ())]
        mostly_agree = _is_more(twins.count(field), twins.total, len(pairs), total, odds=0.01)
        return (
            field in (ORDER, PAIRING)
            or bool(values and all(map(_is_worked_out, values)))
            or (mostly_agree and _rate(twins, field) > 0.5)
        )

    def _is_steady(self, field: Field, pair: Pair) -> bool:
        """Whether each live release gives its own answer to this content every time, under whatever ids."""
        if self.old_step is None or self.step.effects:
            return False
        model = learnt(self.old_step)

        def anew(step: Endpoint) -> list[Observation]:
            return [self.view(model.anew(pair.old.payload, at=step))]

        seen = [pair.old], [self.view(pair.reply)]
        found = confirm(partial(anew, self.old_step), partial(anew, self.step), self.behaviour.fresh, seen)
        return found is not None and field in found.fields

    def _changed_types(self) -> dict[Field, list[Pair]]:
        """A non-deterministic value may not go missing, change its type, or stop being new."""
        pairs, found = [pair for pair in self.pairs if pair.both_served and pair.new.items], {}
        outputs = [(pair, pair.old.output, pair.new.output) for pair in pairs] if self.inexact else []
        for field in sorted(
            {one for _, was, _ in outputs for one in was if one.is_within(self.inexact) and not one.is_length}
        ):
            had = [pair for pair, was, _ in outputs if field in was]
            old = [value for _, was, _ in outputs for value in was.get(field, ())[:1]]
            new = [value for _, _, now in outputs for value in now.get(field, ())[:1]]
            has_stuck = (
                len(set(new)) == 1 and len(set(old)) == len(old) >= 12 and field in self.behaviour.fresh
            )
            if len(had) >= min(20, len(pairs)) and (
                has_stuck or set(map(kind_of, old)).isdisjoint(map(kind_of, new))
            ):
                found[field] = had
        return found


def _is_worked_out(value: str) -> bool:
    """A step makes up and stores ids and numbers, and not texts or digests."""
    return bool(_DERIVED.fullmatch(value)) or not re.fullmatch(r"[^\s…]{1,64}", value)


def _rate(variation: Variation, field: Field) -> float:
    return variation.count(field) / max(variation.total, 1)


def _is_more(count: int, total: int, others: int, of: int, odds: float = _ODDS_OF_A_FALSE_FINDING) -> bool:
    """Fisher's exact test: whether `count` of `total` is a higher rate than `others` of `of`."""
    both = count + others
    ways = sum(
        math.comb(total, some) * math.comb(of, both - some) for some in range(count, min(total, both) + 1)
    )
    return ways / math.comb(total + of, both) < odds


def _size_of(pair: Pair) -> tuple[int, int]:
    return len(pair.old.sent_items), len(dumps(pair.old.payload))
