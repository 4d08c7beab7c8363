"""Small changes to one input, with the values of the step's dictionary."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal

from hypothesis import strategies as st

from pytest_tpf.contract.fields import LENGTH, Field
from pytest_tpf.contract.jsonvalue import Json, JsonPath, walk
from pytest_tpf.contract.values import is_number, moment_in
from pytest_tpf.generate.boundary_values import BoundaryItem, boundary_value
from pytest_tpf.generate.dictionary import interleaved
from pytest_tpf.generate.domain import Domain, Number
from pytest_tpf.generate.ids import TRACER
from pytest_tpf.generate.input_space import InputSpace
from pytest_tpf.generate.patterns import is_harmless
from pytest_tpf.generate.places import DAY, Place
from pytest_tpf.generate.samples import sample
from pytest_tpf.generate.sampling import between, chance, pick
from pytest_tpf.pipeline.types import FieldType

_LONGEST_LIST, _LONGEST_TEXT, _LARGEST_NUMBER = 130, 2000, 10**9
_MOST_LIKELY, _MOST_POSSIBLE, _MOST_PARTS = 24, 30, 8
_MOST_ITEMS_CHANGED = 6
_LONG_LIST, _LONG_TEXT, _DAYS_LOOKED_AT = 30, 300, 4000
_DAYS_SINCE_1970 = range(-25_000, 55_000)
# A date this near to today may be in the future at one call, and in the past at the next.
_DAYS_FROM_TODAY = 2 * 365


class Mutator:
    def __init__(self, space: InputSpace, remembered: set[Field]) -> None:
        """`remembered` are the fields that must keep an id of their own, but for one trial of each value."""
        self._space, self._dictionary, self._remembered = space, space.dictionary, remembered
        # For each field: the values that have led somewhere else, and the texts that were refused.
        self.useful: dict[Field, list[Json]] = defaultdict(list)
        self.refused: dict[Field, set[Json]] = defaultdict(set)
        self._domains: dict[Field, Domain] = {}
        self._values: dict[Field, tuple[list[Json], list[Json]]] = {}

    def places(self, value: Json, found: FieldType | None = None, path: JsonPath = ()) -> Iterator[Place]:
        found, field = found or self._space.root, self._space.field_at(path)
        if field and self._space.is_held(field):
            return
        if isinstance(value, dict):
            absent = {} if found.kind != "message" or found.message.variants else found.message.fields
            for name in {**value, **absent}:
                yield from self.places(value.get(name), found.child(name), (*path, name))
            return
        is_list = isinstance(value, list) or found.kind == "list"
        if domain := self._domain(field / LENGTH if is_list else field, found, value):
            keyed = (one for one in self._space.domains.values() if one.keys and one.field.parent == field)
            yield Place(path, value, domain, tuple(keyed) if is_list else ())
        for at, item in enumerate(value[:_MOST_ITEMS_CHANGED] if isinstance(value, list) else ()):
            yield from self.places(item, found.element, (*path, at))

    def _domain(self, field: Field, found: FieldType, value: Json) -> Domain | None:
        if field not in self._space.domains and field not in self._domains:
            like = sample(found, field.name) if value is None else value
            if like is None or isinstance(like, dict):
                return None
            self._domains[field] = self._space.domain_of(field, len(like) if isinstance(like, list) else like)
        return self._space.domains.get(field) or self._domains[field]

    def sweep(self, place: Place, with_numbers: bool) -> list[Json]:
        """Each value that is worth one call in that place, the likeliest first."""
        domain, rules, unit = place.domain, place.domain.constraints, place.domain.unit
        likely, possible = self._known_values(domain)
        edges = [(rules.low, -unit), (rules.high, unit)]
        amounts = [at for end, out in edges if end is not None for at in (end, end + out)]
        if domain.is_quantity:
            numbers = self._dictionary.numbers[:_MOST_POSSIBLE] if with_numbers else ()
            amounts += [number + off for off in (0, unit, -unit) for number in numbers]
            possible = []
        elif rules.pattern and place.amount:
            amounts += [place.amount + more for more in (-1, 1, 30)]
        values = [
            *([not place.value] if domain.form == "flag" else domain.choices or likely),
            *(self._at(place, amount) for amount in amounts),
            *([] if domain.choices else interleaved([self._with_parts(place), possible[:_MOST_POSSIBLE]])),
        ]
        return [*self._others(place, values), *[None] * self._may_be_absent(place)]

    def ends(self, place: Place) -> list[Json]:
        """A small and a large value, between which any threshold of that field lies."""
        domain, amount = place.domain, place.amount
        if domain.form == "flag":
            return [not place.value]
        if amount is None or not self.can_bisect(place):
            return []
        if domain.form == "time":
            ends = [
                amount + days * DAY // place.seconds_a_unit for days in (-_DAYS_LOOKED_AT, _DAYS_LOOKED_AT)
            ]
        elif domain.is_quantity:
            low, high = self._range(place)
            ends = [low or domain.unit, min(high, _LONG_LIST) if domain.field.is_length else high]
        else:
            ends = [1, _LONG_TEXT] * domain.is_prose
        return self._others(place, [self._at(place, end) for end in ends])

    def variations(self, parents: list[Json], places: list[list[Place]]) -> st.SearchStrategy[Json]:
        """The index of a parent, and one or more changes: each the index of one of its places, and a value."""
        fields = [list(self._weighted_fields(some)) for some in places]

        @st.composite
        def variations(draw: st.DrawFn) -> Json:
            index = between(draw, 0, len(parents) - 1)
            count = pick(draw, (1, 1, 1, 2, 2, 3, 4)) if fields[index] else 0
            chosen = dict.fromkeys(pick(draw, pick(draw, fields[index])) for _ in range(count))
            return [
                index,
                [[at, self._drawn(draw, places[index][at], parents[index], parents)] for at in chosen],
            ]

        return variations()

    def _weighted_fields(self, places: list[Place]) -> Iterator[list[int]]:
        """The places of each field, more than once for one on which rules are seen or likely to turn."""
        for domain in dict.fromkeys(place.domain for place in places):
            is_telling = self.useful[domain.field] or domain.is_quantity or domain.form in ("flag", "choice")
            yield from [[at for at, one in enumerate(places) if one.domain is domain]] * (
                4 if is_telling else 1
            )

    def note_threshold(self, place: Place, amount: Number) -> None:
        if is_number(value := place.at(amount)) and value not in self.useful[place.domain.field]:
            self.useful[place.domain.field].append(value)

    def may_be_looked_for(self, field: Field, text: str) -> bool:
        """Whether the code compares something with it, or with a part of it."""
        dictionary = self._dictionary
        is_whole = text in (*dictionary.compared, *dictionary.matching_texts)
        is_compared = is_whole or any(part in text for part in dictionary.parts)
        return is_compared and field not in self._remembered

    def can_bisect(self, place: Place) -> bool:
        is_by_clock = place.domain.form == "time" and self._dictionary.reads_clock
        is_a_name = place.domain.is_opaque and not place.domain.constraints.pattern
        return place.amount is not None and not (
            is_by_clock or is_a_name or place.domain.field in self._remembered
        )

    def _drawn(self, draw: st.DrawFn, place: Place, payload: Json, parents: list[Json]) -> Json:
        domain, way = place.domain, between(draw, 0, 99)
        useful = self.useful[domain.field]
        if domain.field in self._remembered and place.value is not None:
            return pick(draw, [place.value, *useful, *self._others(place, self._with_parts(place))])
        if place.value is None:
            known = [] if domain.field.is_length else useful or self._known_values(domain)[0]
            return pick(draw, known) if known else sample(domain.type, domain.field.dotted or "item")
        if way < 8 and self._may_be_absent(place) and not domain.constraints.required:
            return None
        if domain.form == "flag" or domain.choices:
            return pick(draw, domain.choices or [not place.value])
        if way < 30 and useful:
            return pick(draw, useful)
        if isinstance(place.value, list):
            value = self._list(draw, place, parents)
        elif domain.is_quantity:
            value = self._at(place, self._number(draw, place, payload))
        else:
            value = (self._time if domain.form == "time" else self._text)(draw, place, payload)
        return next(iter(self._others(place, [value])), place.value)

    def _list(self, draw: st.DrawFn, place: Place, parents: list[Json]) -> Json:
        items, way = place.value, between(draw, 0, 9)
        others = [item for one in parents for some in place.domain.field.get(one) for item in some or ()]
        if way < 4 and others:
            at, item = between(draw, 0, len(items)), place.with_unused_keys(pick(draw, others), items)
            return [*items[:at], item, *items[at:]][:_LONGEST_LIST]
        if way < 8 and items[1:]:
            at = between(draw, 0, len(items) - 1)
            return [items[at]] if way < 6 else [*items[:at], *items[at + 1 :]]
        sizes = [one for one in self._dictionary.numbers if one in range(2, _LONG_LIST)]
        return self._at(place, pick(draw, [1, 3, *sizes]) + pick(draw, (0, 0, 1)))

    def _range(self, place: Place) -> tuple[Number, Number]:
        """What is declared of a quantity, or else was served."""
        domain, rules = place.domain, place.domain.constraints
        low = min(domain.served[0], 0) if rules.low is None else rules.low
        return low, max(domain.served[1], (place.amount or 0) * 4) if rules.high is None else rules.high

    def _number(self, draw: st.DrawFn, place: Place, payload: Json) -> Number:
        domain, way = place.domain, between(draw, 0, 99)
        value, unit, (low, high) = place.amount or 0, domain.unit, self._range(place)
        numbers = [one for one in self._dictionary.all_numbers if low <= one <= high]
        beside = pick(draw, (0, 0, unit, -unit))
        if way < 30 and numbers:
            number = pick(draw, numbers) + beside
        elif way < 38:
            number = pick(draw, [value, *(one for _, one in walk(payload) if is_number(one))]) + beside
        elif way < 55:
            number = value + pick(draw, (1, -1)) * between(draw, 1, 9) * pick(draw, (unit, 1))
        elif way < 75:
            number = value * Decimal(between(draw, 10, 400)) / 100
        else:
            number = boundary_value(draw, domain, BoundaryItem(0, 1), self._space.fans_out)
        if not (is_number(number) and -_LARGEST_NUMBER < number < _LARGEST_NUMBER):
            return value
        return min(max(number // unit * unit, low), high)

    def _time(self, draw: st.DrawFn, place: Place, payload: Json) -> Json:
        """Some days, hours or years from where it is, from another time of the input, or from one of the code's."""
        if place.amount is None:
            return None
        texts = [one for _, one in walk(payload) if isinstance(one, str)] + list(self._dictionary.texts)
        start = pick(draw, [one for one in map(moment_in, texts) if one]).seconds
        counts = [int(one) for one in self._dictionary.numbers if one in range(1, _DAYS_LOOKED_AT)]
        count = (
            pick(draw, counts) if counts and chance(draw, 60) else between(draw, 0, pick(draw, (7, 45, 400)))
        )
        spans: list[Number] = [*[DAY] * 4, *[3600, 3600, 60] * ("T" in place.value)]
        spans += [DAY * Decimal("365.25")] * (count <= 100 and not self._dictionary.reads_clock)
        seconds = start + pick(draw, (1, -1)) * count * pick(draw, spans)
        return self._at(place, int(seconds // place.seconds_a_unit) + pick(draw, (0, 0, 1, -1)))

    def _text(self, draw: st.DrawFn, place: Place, payload: Json) -> Json:
        domain, way = place.domain, between(draw, 0, 99)
        if not isinstance(place.value, str):
            return None
        likely, possible = (
            [one for one in some if one not in self.refused[domain.field]]
            for some in self._known_values(domain)
        )
        # A key may have been refused only for what stood beside it.
        likely = self._known_values(domain)[0] if way < 40 else likely
        if way < 60 and (known := [*likely, *self.useful[domain.field]]):
            return pick(draw, known)
        if (
            way < 70
            and domain.type.kind == "string"
            and (parts := self._dictionary.parts or self._dictionary.texts)
        ):
            return pick(draw, self._with_part(place, pick(draw, parts)))
        if way < 80 and possible:
            return pick(draw, possible)
        if way < 85:
            # Two accounts, or two items, may be meant to differ.
            texts = (one for path, one in walk(payload) if isinstance(one, str) and path != place.path)
            return pick(draw, [one for one in texts if len(one) == len(place.value)] or [None])
        if way < 90:
            sizes = [one for one in self._dictionary.numbers if one in range(1, _LONGEST_TEXT)]
            return self._at(place, pick(draw, [*sizes, len(place.value)]) + pick(draw, (0, 1, -1)))
        return boundary_value(draw, domain, BoundaryItem(0, 1), self._space.fans_out)

    def _with_parts(self, place: Place) -> Iterator[str]:
        if (
            isinstance(place.value, str)
            and place.domain.type.kind == "string"
            and place.domain.form != "time"
        ):
            yield from interleaved(
                self._with_part(place, part) for part in self._dictionary.parts[:_MOST_PARTS]
            )

    def _with_part(self, place: Place, part: str) -> list[str]:
        """At its start and at its end. A code keeps its length."""
        text, size = place.value, len(part)
        if (place.domain.constraints.pattern or place.domain.form == "code") and not TRACER.search(text):
            return [part + text[size:], text[:-size] + part]
        gap = " " * place.domain.is_prose
        return [f"{part}{gap}{text}", f"{text}{gap}{part}"]

    def _known_values(self, domain: Domain) -> tuple[list[Json], list[Json]]:
        """Those that belong in a field, and those that only fit it."""
        field, found = domain.field, domain.type
        if field not in self._values:
            likely = self._dictionary.likely_for(field, found, domain.like)[:_MOST_LIKELY]
            possible = [one for one in self._dictionary.possible_for(field, found) if one not in likely]
            self._values[field] = ([], []) if field.is_length else (likely, possible)
        return self._values[field]

    def _at(self, place: Place, amount: Number) -> Json:
        """None for an amount that the field cannot hold, or that may ask for too much."""
        domain = place.domain
        if place.amount is None or not -_LARGEST_NUMBER <= amount <= _LARGEST_NUMBER or amount % domain.unit:
            return None
        if domain.form == "time":
            day = int(amount) * place.seconds_a_unit // DAY
            is_near = self._dictionary.reads_clock and abs(day - time.time() // DAY) < _DAYS_FROM_TODAY
            return None if is_near or day not in _DAYS_SINCE_1970 else place.at(amount)
        low, high = domain.limits
        if isinstance(place.value, list | str):
            low, high = (
                max(low, 0),
                min(high, _LONGEST_TEXT if isinstance(place.value, str) else _LONGEST_LIST),
            )
        elif self._space.fans_out:
            high = min(high, domain.served[1] + 1)
        return place.at(amount) if low <= amount <= high else None

    @staticmethod
    def _may_be_absent(place: Place) -> bool:
        return place.value is not None and bool(place.path) and isinstance(place.path[-1], str)

    @staticmethod
    def _others(place: Place, values: Iterable[Json]) -> list[Json]:
        """Those that differ from what is there, and can lead a step to nothing real."""
        others = (one for one in values if one is not None and one != place.value)
        return [one for one in others if not isinstance(one, str) or is_harmless(one)]
