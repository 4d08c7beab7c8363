"""Guesses at a valid input, from a step's dictionary."""

import itertools
from collections.abc import Iterator
from contextlib import suppress

from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, replaced, walk
from pytest_tpf.contract.values import moment_in
from pytest_tpf.generate.dictionary import Dictionary, interleaved
from pytest_tpf.generate.places import DAY, later
from pytest_tpf.generate.plausible import plausible_values
from pytest_tpf.generate.rules import Rules, constrained
from pytest_tpf.generate.samples import names_an_id, words_of
from pytest_tpf.pipeline.types import NUMBER_KINDS, FieldType, PayloadType

_ROWS_TRIED = 3
_LONGEST_LIST = 20


def valid_looking(type: PayloadType, dictionary: Dictionary, rules: Rules) -> list[Json]:
    """Within the constraints: with made-up values, and then with stored keys. Optional fields go last."""
    narrow = dictionary.type or type
    values = plausible_values(narrow, rules)
    starts = [*values[:2], values[-2:][0]]
    keyed = (_with_stored_keys(one, type, dictionary, row) for row in range(_ROWS_TRIED) for one in starts)
    return [*values[:2], *(constrained(one, rules, type) for one in keyed), *values[2:]]


def _with_stored_keys(item: Json, type: PayloadType, dictionary: Dictionary, first_row: int) -> Json:
    """The items of a list get one row after another."""
    for field in dict.fromkeys(
        Field.at(path) for path, value in walk(item) if not isinstance(value, dict | list)
    ):
        found = type.as_field().at(field)
        is_key = found.kind not in NUMBER_KINDS or names_an_id(field.name)
        if is_key and (stored := dictionary.stored_for(field, found)):
            rows = itertools.islice(itertools.cycle(stored), first_row, None)
            item = field.map(item, lambda value, rows=rows: value and next(rows))  # type: ignore[misc]
    return item


def _times_near(value: Json, others: list[Json]) -> Iterator[str]:
    """A rule may hold a time close to another of the input, or to a day of the week."""
    if not (isinstance(value, str) and (own := moment_in(value))):
        return
    starts = [moment.seconds for one in others if isinstance(one, str) and (moment := moment_in(one))]
    spans = [DAY, -DAY, 30 * DAY] if own.kind == "date" else [4 * 3600, -4 * 3600, DAY, 30 * DAY]
    moves = [start + span - own.seconds for span in spans for start in starts[::-1]]
    for seconds in (*moves, *range(DAY, 7 * DAY, DAY)):
        with suppress(OverflowError):
            yield later(value, int(seconds))


def with_one_guess(item: Json, type: FieldType, dictionary: Dictionary, refusal: str) -> Iterator[Json]:
    """The item with one field changed. Those that the refusal names get three guesses to the others' one."""
    values = {
        Field.at(path): value for path, value in reversed(list(walk(item))) if not isinstance(value, dict)
    }
    values |= {Field([name]): None for name in type.message.fields if name not in item}

    def guesses(field: Field) -> Iterator[Json]:
        value, found = values[field], type.at(field)
        if isinstance(value, list):
            paths = [path for path, one in walk(item) if Field.at(path) == field and isinstance(one, list)]
            sizes = (
                one
                for one in (1, *dictionary.numbers)
                if one in range(1, _LONGEST_LIST) and one != len(value)
            )
            yield from (replaced(item, paths[0], (value * size)[:size]) for size in map(int, sizes) if value)
            if found.kind == "message":
                return
        likely = [not value] if isinstance(value, bool) else dictionary.likely_for(field, found)
        likely.extend(_times_near(value, [one for other, one in values.items() if other != field]))
        absent = [None] * (not dictionary.constraints_on(field).required)
        others = interleaved([likely[2:], dictionary.possible_for(field, found)])
        yield from (field.set(item, one) for one in (*likely[:2], *absent, *others) if one != value)

    named = [field for field in values if words_of(field.name)[-1] in refusal.lower()]
    likeliest = interleaved(map(guesses, named))
    return interleaved(
        [likeliest, likeliest, likeliest, interleaved(guesses(one) for one in values if one not in named)]
    )
