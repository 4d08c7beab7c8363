"""Reads a refusal for what the step would rather be sent. It only ever suggests an input."""

import datetime
import re
from collections.abc import Iterator
from decimal import Decimal

from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, walk
from pytest_tpf.contract.values import is_number, moment_in
from pytest_tpf.generate.patterns import is_harmless
from pytest_tpf.generate.samples import sample, within, words_of
from pytest_tpf.pipeline.types import INTEGER_RANGES, FieldType

_LISTED = re.compile(
    r"(?:one of|allowed(?: values)?(?: are)?|expected|supported|either|must be|accepted for \w+ class)\b[:\s]*(.+)",
    re.I,
)
_CONSTANT = re.compile(r"\b[A-Z][A-Z_]{1,24}\d{0,3}\b|(?<=['\"])[a-z][a-z_-]{1,20}(?=['\"](?!:))")
_PATTERN = re.compile(
    r"match\w*(?: the)?(?: pattern| regexp?| regular expression)?:? +(?:\"(.+)\"|'(.+)'|/(.+)/|(\S+))", re.I
)
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?(?!\w)")
_LONGEST_GUESS = 1000


def named_constants(text: str) -> list[str]:
    """As in "tier must be GOLD or SILVER" and "plan must be one of free, pro, team"."""
    listed = _LISTED.search(text)
    words = re.split(r"\s*(?:,|\||\bor\b)\s*", re.sub(r"[\[\]{}()'\"]|\.$", "", listed[1])) if listed else []
    choices = [word for word in words if words[1:] and re.fullmatch(r"[A-Za-z][\w-]*", word)]
    return list(dict.fromkeys([*choices, *_CONSTANT.findall(text)]))


def mended(item: Json, type: FieldType, refusal: str) -> Iterator[Json]:
    """The item with one field changed as the refusal suggests, the likeliest first."""
    values = {
        Field.at(path): value for path, value in reversed(list(walk(item))) if not isinstance(value, dict)
    }
    values |= {Field([name]): None for name in type.message.fields if name not in item}
    for clause in re.split(r";|\n|,\s+(?=[\w.\[\]]+:)", refusal):
        places = {
            field: found.start()
            for field in values
            if (found := re.search(_spellings_of(field), clause, re.I))
        }
        # Of a name and one that holds it, the longer is meant. With no name, any field may be.
        named = sorted(places, key=lambda field: (places[field], -len(field.name))) or list(values)[::-1]
        guesses = [
            (field, list(_guesses(values[field], type.at(field), field, clause, bool(places))))
            for field in named
        ]
        for place in range(max((len(some) for _, some in guesses), default=0)):
            for field, some in (pair for pair in guesses if pair[1][place:]):
                is_list = isinstance(some[place], list)
                yield (field / "#" if is_list else field).set(item, some[place])


def _spellings_of(field: Field) -> str:
    return rf"(?<![a-z]){'[ _-]?'.join(map(re.escape, words_of(field.name)))}s?(?![a-z\d])"


def _guesses(value: Json, found: FieldType, field: Field, clause: str, is_named: bool) -> Iterator[Json]:
    numbers = [Decimal(text.replace(",", "")) for text in _NUMBER.findall(clause)][:4]
    sizes = [int(number) for number in numbers if 0 < number <= _LONGEST_GUESS]
    if value is None:
        yield from filter(lambda one: is_named and one is not None, [sample(found, field.name)])
    elif isinstance(value, bool):
        yield from [not value] * is_named
    elif is_number(value):
        near: list[int | Decimal] = [number + off for off in (0, 1, -1) for number in numbers]
        near += [value * 10, value * 1000, 1, 0] * is_named
        whole = found.kind in INTEGER_RANGES or type(value) is int
        yield from (one for one in dict.fromkeys(int(one) if whole else one for one in near) if one != value)
    elif isinstance(value, list):
        yield from (within(value, found, size, size) for size in sizes if value)
    elif moment_in(value):
        today = datetime.date.today()
        yield from (
            f"{day}{value[10:]}"
            for day in ("2099-01-15", "2099-01-20", today + datetime.timedelta(7), today, "1990-01-15")
            if is_named
        )
    else:
        yield from (
            text
            for text in _texts(value, found, clause, sizes, is_named)
            if text != value and is_harmless(text)
        )


def _texts(value: str, found: FieldType, clause: str, sizes: list[int], is_named: bool) -> Iterator[str]:
    if pattern := _PATTERN.search(clause):
        yield sample(FieldType("string", pattern=next(filter(None, pattern.groups()))), "")
    if found.choices:
        yield from found.choices if is_named else ()
        return
    constants = named_constants(clause)
    yield from constants[:2] if _LISTED.search(clause) else ()
    # The words of the refusal suggest a form, as those of a field's name do.
    forms = (
        sample(FieldType("string"), word)
        for word in re.findall(r"[a-z]+", clause.lower().replace("e-mail", "email"))
    )
    yield from dict.fromkeys(form for form in forms if form != "sample" and " " not in form)
    for size in sizes:
        yield from ["1" * size] * ("digit" in clause)
        yield from (within(text, found, size, size) for text in (value, "ABCDEFGHIJ"))
    for start in re.findall(r"(?:start|begin)\w* with ['\"]?([\w+-]+)", clause):
        yield f"{start}10001"
    yield from [*constants[:3], value.upper(), f"{value}2"] * is_named
