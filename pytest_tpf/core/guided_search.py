"""Follows a step's coverage: an input that reaches something new is kept and varied."""

import bisect
import time
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeAlias

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Reply
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, digest, show
from pytest_tpf.core.diff import diff
from pytest_tpf.core.learning import StepModel
from pytest_tpf.core.thresholds import number_between
from pytest_tpf.generate.dictionary import interleaved
from pytest_tpf.generate.domain import Number
from pytest_tpf.generate.ids import without_ids
from pytest_tpf.generate.mutations import Mutator
from pytest_tpf.generate.places import Change, Place, changed

# The probes that a call hit, and how it ended.
Path: TypeAlias = frozenset[Hashable]

_BATCH, _PARENTS = 16, 4
_MOST_BYTES_ADDED = 8000
# It ends once this many variations in a row reach nothing new, or one for each probe that was hit, if that is more.
_LEAST_PATIENCE = 64
# Changed code gets this much more patience, and its inputs are varied this much more often.
_FOR_CHANGED_CODE = 5
# A threshold on a sum or a product is met exactly from some inputs only, so it is looked for from several.
_BISECTIONS, _BISECTIONS_IF_CHANGED = 2, 12
_MOST_RETRIED, _MOST_ALIKE = 16, 2


def content_of(payload: Json) -> bytes:
    """What inputs that differ only in their ids have in common."""
    return digest(without_ids(show(payload)))


@dataclass(eq=False)
class Entry:
    payload: Json
    path: Path
    is_served: bool
    times_varied: int = 0


class Candidate(NamedTuple):
    parent: Entry
    changes: list[Change]


class Gap(NamedTuple):
    """Two inputs that differ in one amount and take different paths, so that a threshold lies between them."""

    place: Place
    low: Number
    high: Number
    below: Entry
    above: Entry

    @property
    def branches(self) -> list[tuple[Field, Hashable]]:
        """Those that it may hold. A refusal misses all that comes after it, so it is one branch."""
        refusals = [one.path for one in (self.below, self.above) if not one.is_served]
        found: Iterable[Hashable] = refusals or self.below.path ^ self.above.path
        return [(self.place.domain.field, one) for one in found if not refusals[1:]]


class GuidedSearch:
    def __init__(self, model: StepModel, known: Iterable[Reply]) -> None:
        self._model, self._changed = model, model.step.changed_probes
        accepted = model.step.accepted_reply
        # Without coverage, each value of the dictionary is sent once.
        self._is_guided = bool(accepted.coverage)
        self._mutator = Mutator(model.space, _remembered_ids(model))
        self.replies: list[Reply] = []
        # The replies that reached something new.
        self.kept: list[Reply] = []
        self._corpus: list[Entry] = []
        self._hits: Counter[Hashable] = Counter()
        # For each probe: those that a served call has hit with it, and those that every one has.
        self._ever_with: dict[Hashable, Path] = {}
        self._always_with: dict[Hashable, Path] = {}
        self._sent: dict[bytes, Entry] = {}
        self._candidates: deque[Candidate] = deque()
        self._swept: set[Field] = set()
        # The texts that a field was served with, to no effect so far.
        self._inert: dict[Field, list[str]] = defaultdict(list)
        self._effects: Counter[tuple[Field, Path]] = Counter()
        self._to_deepen: deque[Entry] = deque()
        self._gaps: deque[Gap] = deque()
        self._bisected: Counter[tuple[Field, Hashable]] = Counter()
        self._calls = self._varied_in_vain = 0
        # The plainest input comes first, since the dictionary's values are tried in it.
        self._send([model.space.base])
        for reply in known:
            if reply.recorded.request_bytes <= accepted.recorded.request_bytes + _MOST_BYTES_ADDED:
                self._take_in(reply)

    def run(self, most_calls: int, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (
            self.has_more and (room := min(most_calls - self._calls, _BATCH)) > 0 and time.monotonic() < end
        ):
            if self._gaps:
                self._narrow([self._gaps.popleft() for _ in range(min(len(self._gaps), room, _PARENTS))])
            elif self._candidates:
                self._try([self._candidates.popleft() for _ in range(min(len(self._candidates), room))])
            elif self._to_deepen:
                self._deepen(self._to_deepen.popleft(), with_texts=True)
            else:
                self._try(self._variations(room))

    @property
    def has_more(self) -> bool:
        patience = max(len(self._hits), _LEAST_PATIENCE) * self._model.step.by_depth(1, 1, 10)
        patience *= _FOR_CHANGED_CODE if self._model.space.dictionary.has_changed else 1
        is_growing = self._is_guided and bool(self._corpus) and self._varied_in_vain < patience
        return bool(self._gaps or self._candidates or self._to_deepen) or is_growing

    def _send(self, payloads: list[Json]) -> list[Entry | None]:
        """One that was sent before is not sent again, but counts, so that the search ends."""
        self._calls += len(payloads)
        keys = list(map(content_of, payloads))
        new = {key: one for key, one in zip(keys, payloads, strict=True) if key not in self._sent}
        calls = (
            Call(self._model.space.with_fresh_ids(one), "a varied input", optional=True)
            for one in new.values()
        )
        for key, reply in zip(new, self._model.step.call_each(calls), strict=True):
            if reply:
                self.replies.append(reply)
                self._sent[key] = self._take_in(reply)
        return list(map(self._sent.get, keys))

    def _take_in(self, reply: Reply) -> Entry:
        entry = Entry(reply.payload, reply.coverage | {reply.outcome}, reply.served)
        self._sent[content_of(reply.payload)] = entry
        # What a refused call has reached shows in no result until a served one reaches it too.
        is_new = any(one not in (self._ever_with if entry.is_served else self._hits) for one in entry.path)
        self._hits.update(entry.path)
        is_new_pair = entry.is_served and self._has_new_pair(entry.path)
        if is_new:
            self._varied_in_vain = 0
            self.kept.append(reply)
        if is_new or is_new_pair:
            self._keep(entry)
        # The refusals that were known before are those of blank and extreme values.
        if self._is_guided and is_new and (entry.is_served or self._calls > 1):
            self._to_deepen.append(entry)
        return entry

    def _has_new_pair(self, path: Path) -> bool:
        """One rule often shows only beside another, or only without it."""
        is_new = False
        for probe in path:
            ever, always = self._ever_with.get(probe, frozenset()), self._always_with.get(probe, path)
            if not always <= path <= ever:
                self._ever_with[probe], self._always_with[probe], is_new = ever | path, always & path, True
        return is_new

    def _keep(self, entry: Entry) -> None:
        """The first input that has a field gets each of the dictionary's values there."""
        if entry not in self._corpus:
            self._corpus.append(entry)
            places = [one for one in self._first_places(entry) if one.domain.field not in self._swept]
            places *= entry.is_served
            self._swept |= {one.domain.field for one in places}
            self._candidates += interleaved(
                [
                    Candidate(entry, [(place, value)])
                    for value in self._mutator.sweep(place, not self._is_guided)
                ]
                for place in places
            )

    def _first_places(self, entry: Entry) -> list[Place]:
        places: dict[Field, Place] = {}
        for place in self._mutator.places(entry.payload):
            places.setdefault(place.domain.field, place)
        return list(places.values())

    def _deepen(self, entry: Entry, with_texts: bool) -> None:
        """New code may hold new thresholds, meet another rule, or look for a text that has had no effect so far."""
        places = self._first_places(entry)
        changes = [(place, end) for place in places for end in self._mutator.ends(place)]
        if with_texts and any(self._hits[probe] < len(self._sent) // 4 for probe in entry.path):
            for known in (self._mutator.useful, self._inert):
                texts = (
                    [(place, one) for one in known[place.domain.field] if isinstance(one, str)]
                    for place in places
                )
                changes += islice(interleaved(texts), _MOST_RETRIED)
        self._candidates += (Candidate(entry, [change]) for change in changes)

    def _try(self, candidates: list[Candidate]) -> None:
        self._calls += not candidates
        entries = self._send([changed(parent.payload, changes) for parent, changes in candidates])
        for (parent, changes), entry in zip(candidates, entries, strict=True):
            if entry and len(changes) == 1 and (value := changes[0][1]) is not None:
                if isinstance(value, str) and parent.is_served:
                    self._learn_text(changes[0][0].domain.field, value, parent, entry)
                self._open_gap(changes[0][0], value, parent, entry)

    def _learn_text(self, field: Field, text: str, parent: Entry, entry: Entry) -> None:
        inert, useful = self._inert[field], self._mutator.useful[field]
        if not entry.is_served:
            self._mutator.refused[field].add(text)
        elif entry.path == parent.path:
            inert += [text] * (text not in (*inert, *useful) and self._mutator.may_be_looked_for(field, text))
        elif text not in useful:
            self._effects[field, entry.path ^ parent.path] += 1
            useful += [text] * (self._effects[field, entry.path ^ parent.path] <= _MOST_ALIKE)

    def _open_gap(self, place: Place, value: Json, parent: Entry, entry: Entry) -> None:
        was, now = place.amount, Place(place.path, value, place.domain).amount
        if was is None or now is None or entry.path == parent.path:
            return
        if self._is_guided and self._mutator.can_bisect(place) and place.at(now) == value:
            self._gaps.append(
                Gap(place, was, now, parent, entry) if was < now else Gap(place, now, was, entry, parent)
            )

    def _variations(self, count: int) -> list[Candidate]:
        self._varied_in_vain += count
        parents = self._parents()
        if parents[-1].is_served and self._changed & parents[-1].path:
            self._deepen(parents[-1], with_texts=False)
        places = [list(self._mutator.places(one.payload)) for one in parents]
        strategy = self._mutator.variations([one.payload for one in parents], places)
        return [
            Candidate(parents[index], [(places[index][at], value) for at, value in changes])
            for index, changes in self._model.draw(strategy, f"guided {self._calls}", count)
        ]

    def _parents(self) -> list[Entry]:
        """Those that reach what few calls have, and were varied least."""
        is_change_reached = not self._changed.isdisjoint(self._hits)

        def turn(entry: Entry) -> int:
            is_aside = is_change_reached and self._changed.isdisjoint(entry.path)
            rarity = min(map(self._hits.__getitem__, entry.path)) + _PARENTS
            return ((entry.times_varied + 1) * (_FOR_CHANGED_CODE if is_aside else 1)) ** 2 * rarity

        ranked = sorted(self._corpus, key=turn)
        # A refused input may be one change away from a new kind of valid one.
        refused = islice((one for one in ranked if not one.is_served), int(self._calls // _BATCH % 3 == 0))
        parents = [*refused, *(one for one in ranked if one.is_served)][:_PARENTS] or ranked[:1]
        for entry in parents:
            entry.times_varied += 1
        return parents

    def _narrow(self, gaps: list[Gap]) -> None:
        """Bisects each, unless all that it may hold was found often enough along that field."""

        def is_wanted(branch: tuple[Field, Hashable]) -> bool:
            return self._bisected[branch] < (
                _BISECTIONS_IF_CHANGED if branch[1] in self._changed else _BISECTIONS
            )

        wanted = (gap for gap in gaps if any(map(is_wanted, gap.branches)))
        asked = [(gap, amount) for gap in wanted if (amount := self._inside(gap)) is not None]
        entries = self._send(
            [changed(gap.below.payload, [(gap.place, gap.place.at(at))]) for gap, at in asked]
        )
        for (gap, amount), entry in zip(asked, entries, strict=True):
            halves = (
                [gap._replace(high=amount, above=entry), gap._replace(low=amount, below=entry)]
                if entry
                else []
            )
            self._gaps.extendleft(half for half in halves if half.below.path != half.above.path)

    def _inside(self, gap: Gap) -> Number | None:
        """The next amount to try. If there is none the threshold is found, and both its sides are kept."""
        (place, low, high, *_), unit = gap, gap.place.domain.unit
        if high - low <= unit:
            self._bisected.update(gap.branches)
            for amount, entry in ((low, gap.below), (high, gap.above)):
                if entry.is_served:
                    self._keep(entry)
                    self._mutator.note_threshold(place, amount)
            return None
        if place.domain.form == "time":
            return (low + high) // 2
        numbers = [one for one in self._model.space.dictionary.all_numbers if one % unit == 0]
        if inside := numbers[bisect.bisect_right(numbers, low) : bisect.bisect_left(numbers, high)]:
            return inside[len(inside) // 2]
        if high in numbers or low in numbers:
            return high - unit if high in numbers else low + unit
        return number_between(low, high, unit)


def _remembered_ids(model: StepModel) -> set[Field]:
    """The fields that need a new id in each call, or the answers would follow the order of the calls."""
    ids, samples = model.space.id_fields, model.samples
    if not (ids and samples[1:]):
        return set(ids)
    first, second = samples[:2]
    payload = model.with_same_ids(first.payload, second.payload)
    again, anew = model.step.call(Call(payload, "the same ids with other values")), model.anew(payload)
    if diff(again, anew.with_ids_of(again), model.behaviour.unstable):
        return set(ids)
    written = show([call.parameters for call in first.recorded.dependency_calls if call.is_write])
    return {field for field in ids if any(str(value) in written for value in field.get(first.payload))}
