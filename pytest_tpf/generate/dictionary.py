"""Values worth sending to a step, as a fuzzer's dictionary holds them: from its classes, and from stored data."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import TypeVar

from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, walk
from pytest_tpf.contract.secrets import secret_fields
from pytest_tpf.contract.values import is_number, moment_in
from pytest_tpf.generate.domain import Number
from pytest_tpf.generate.patterns import drawn_texts, fits, is_harmless
from pytest_tpf.generate.samples import within, words_of
from pytest_tpf.pipeline.types import (
    INTEGER_RANGES,
    NUMBER_KINDS,
    UNKNOWN,
    UUID_PATTERN,
    FieldType,
    PayloadType,
)

Value = TypeVar("Value")

_LONGEST_KEY, _LARGEST_NUMBER = 200, 10**15
_TEXTS_OF_A_PATTERN = 3
# As in PRODUCT#A-1 and rates/DE.json.
_PREFIXED_KEY = re.compile(r"(?:^|[#/:])([A-Za-z][\w-]*)[#/:]([^#/:]+?)(?=(?:\.[a-z]{3,4})?$|[#/:])")


def interleaved(lists: Iterable[Iterable[Value]]) -> Iterator[Value]:
    """The first of each, then the second of each, and so on: any start of it spreads over them all."""
    rows = zip_longest(*(((value,) for value in one) for one in lists), fillvalue=())
    return chain.from_iterable(chain.from_iterable(rows))


@dataclass
class Column:
    table: str
    name: str
    # In the order of the rows.
    values: list[Json] = dataclasses.field(default_factory=list)

    def is_named_as(self, field: Field) -> bool:
        """As couponCode is to `code` in `coupons`. A name only ever suggests an input."""
        words, own, table = (
            {word.removesuffix("s") for word in words_of(name)}
            for name in (field.name, self.name, self.table)
        )
        return words <= own | table and (bool(words & own) or self.is_unique)

    @cached_property
    def is_unique(self) -> bool:
        return len(set(self.values)) == len(self.values)


def columns_of(tables: Mapping[str, Sequence[Json]]) -> tuple[Column, ...]:
    """Without secrets, and without texts that could lead a step to something real."""
    columns: dict[tuple[str, str], list[Json]] = defaultdict(list)
    for table, rows in tables.items():
        for row in rows:
            secrets = dict(secret_fields(row))
            for path, value in (pair for pair in walk(row) if pair[0] not in secrets):
                is_text = isinstance(value, str) and 0 < len(value) <= _LONGEST_KEY
                parts = _PREFIXED_KEY.findall(value) if is_text and not moment_in(value) else []
                stem = [("key", re.sub(r"\.[a-z]{3,4}$", "", value))] if is_text and path == ("key",) else []
                for name, one in dict.fromkeys([(Field.at(path).name, value), *parts, *stem] * is_text):
                    columns[table, name] += [one] * is_harmless(one)
                if is_number(value) and -_LARGEST_NUMBER < value < _LARGEST_NUMBER:
                    columns[table, Field.at(path).name].append(value)
    found = (Column(*key, values) for key, values in columns.items() if values)
    return tuple(sorted(found, key=lambda column: not column.is_unique))


@dataclass(frozen=True, eq=False)
class Dictionary:
    # The input type, within its bean-validation constraints.
    type: PayloadType | None = None
    # The code's texts, those that it compares with or looks for inside another, and its regular expressions.
    texts: tuple[str, ...] = ()
    compared: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    numbers: tuple[Number, ...] = ()
    # If so, no date may be chosen to lie on one of its thresholds, which may have moved by the next call.
    reads_clock: bool = False
    columns: tuple[Column, ...] = ()
    # For a deployed step: the items that its zip accepted in the sandbox.
    accepted: tuple[Json, ...] = ()
    # Stands for its classes, and tells whether the other release's are the same.
    digest: str = ""
    has_changed: bool = False

    def __bool__(self) -> bool:
        return bool(self.digest)

    def constraints_on(self, field: Field) -> FieldType:
        return self.type.as_field().at(field) if self.type else UNKNOWN

    @cached_property
    def known(self) -> frozenset[Json]:
        """The values that mean something as they are, and so are never taken for an id of ours."""
        return frozenset(chain(self.texts, *(column.values for column in self.columns)))

    @cached_property
    def all_numbers(self) -> list[Number]:
        found = {*self.numbers, *filter(is_number, self.known)}
        return sorted(one for one in found if -_LARGEST_NUMBER < one < _LARGEST_NUMBER)

    def stored_for(self, field: Field, found: FieldType, like: Json = None) -> list[Json]:
        """The values of the columns that hold `like`, or else are named as the field is."""
        holding = [one for one in self.columns if isinstance(like, str) and like in one.values]
        columns = holding or [one for one in self.columns if one.is_named_as(field)]
        return self._fitting(chain.from_iterable(one.values for one in columns), field, found)

    def likely_for(self, field: Field, found: FieldType, like: Json = None) -> list[Json]:
        """What is known to belong in that field."""
        return list(
            dict.fromkeys([*self.constraints_on(field).choices, *self.stored_for(field, found, like)])
        )

    def possible_for(self, field: Field, found: FieldType) -> list[Json]:
        """All that its type and constraints allow there."""
        if found.kind in NUMBER_KINDS:
            return self._fitting(
                interleaved([self.numbers, *(one.values for one in self.columns)]), field, found
            )
        own = drawn_texts(self.constraints_on(field))[:_TEXTS_OF_A_PATTERN]
        stored = interleaved(one.values for one in self.columns)
        return self._fitting(interleaved([self.texts, chain(own, self.matching_texts), stored]), field, found)

    @cached_property
    def matching_texts(self) -> list[str]:
        drawn = (drawn_texts(FieldType("string", pattern=one))[:_TEXTS_OF_A_PATTERN] for one in self.patterns)
        return list(interleaved(drawn))

    def _fitting(self, values: Iterable[Json], field: Field, found: FieldType) -> list[Json]:
        rules = self.constraints_on(field)
        typed = (
            one for one in dict.fromkeys(values) if _is_of_type(one, found) and keeps_constraints(one, rules)
        )
        harmless = (one for one in typed if not isinstance(one, str) or is_harmless(one))
        return [int(one) if found.kind in INTEGER_RANGES else one for one in harmless]


def keeps_constraints(value: Json, rules: FieldType) -> bool:
    """Its range or length, and its pattern unless only Java can read that."""
    is_matching = not (isinstance(value, str) and drawn_texts(rules)) or fits(value, rules)
    return is_matching and within(value, rules, rules.low, rules.high) == value


def _is_of_type(value: Json, found: FieldType) -> bool:
    if is_number(value):
        low, high = INTEGER_RANGES.get(found.kind, (value, value))
        is_whole = found.kind not in INTEGER_RANGES or value == int(value)
        return found.kind in NUMBER_KINDS and is_whole and low <= value <= high
    if found.kind in ("date", "datetime", "timestamp"):
        return bool(moment := moment_in(value)) and moment is not None and moment.kind == found.kind
    form = {"string": ".*", "uuid": UUID_PATTERN, "currency": "[A-Z]{3}", "uri": r"https?://\S+"}.get(
        found.kind
    )
    return value in found.choices or bool(form and re.fullmatch(form, value, re.S))


NO_DICTIONARY = Dictionary()
