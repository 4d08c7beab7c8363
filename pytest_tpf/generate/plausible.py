"""Inputs that stand a good chance with business rules that we cannot see."""

from collections.abc import Callable, Iterator

from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.values import is_number, moment_in
from pytest_tpf.generate.domain import vocabulary_of
from pytest_tpf.generate.rules import Rules, constrained
from pytest_tpf.generate.samples import asks_for_trouble, is_understood, sample, within
from pytest_tpf.pipeline.types import FieldType, PayloadType


def plausible_values(type: PayloadType, rules: Rules) -> list[Json]:
    """A few distinct objects, the likeliest to be accepted first. The last holds only what `rules` force."""
    root = type.as_field()

    def filled(size: int, keep: Callable[[FieldType, str], bool]) -> Json:
        return _only(sample(root, type.name, size), root, keep)

    def harmless(_: FieldType, name: str) -> bool:
        return not asks_for_trouble(name)

    def understood(found: FieldType, name: str) -> bool:
        return harmless(found, name) and is_understood(found, name)

    candidates = [
        filled(2, harmless),
        _all_different(filled(2, harmless), root, set()),
        filled(2, understood),
        filled(1, harmless),
        filled(2, lambda *_: True),
        filled(10, understood),
        filled(2, lambda *_: False),
    ]
    least = constrained({}, rules, type)
    values: list[Json] = []
    for candidate in candidates:
        value = constrained(candidate, rules, type)
        if value != least and value not in values:
            values.append(value)
    return [*values, least]


def larger_value(type: PayloadType, rules: Rules) -> Json:
    """One that passes a filter on small amounts."""
    root = type.as_field()
    value = _only(sample(root, type.name, 10), root, lambda _, name: not asks_for_trouble(name))
    return constrained(value, rules, type)


def _all_different(value: Json, found: FieldType, used: set[Json]) -> Json:
    """A step may refuse a transfer to the same account, or a stay that ends as it starts."""
    if isinstance(value, dict):
        return {name: _all_different(item, found.child(name), used) for name, item in value.items()}
    if isinstance(value, list):
        return [_all_different(item, found.element, used) for item in value]
    fitting = (one for one in _others_like(value, found) if one == within(one, found, found.low, found.high))
    value = (
        next((one for one in fitting if one not in used), value)
        if value in used and not found.pattern
        else value
    )
    used.add(value)
    return value


def _others_like(value: Json, found: FieldType) -> Iterator[Json]:
    if found.choices or (words := vocabulary_of(value)):
        yield from found.choices or words
    elif is_number(value):
        yield from (value + more for more in range(1, 30))
    elif isinstance(value, str) and moment_in(value):
        yield from (value.replace("-15", f"-{day}", 1) for day in range(17, 29))
    elif (
        isinstance(value, str)
        and found.kind == "string"
        and (value.isalpha() or "@" in value or " " in value)
    ):
        yield from (
            (letter.upper() if value[0].isupper() else letter) + value[1:] for letter in "bcdfghjklmnp"
        )


def _only(value: Json, found: FieldType, keep: Callable[[FieldType, str], bool]) -> Json:
    if isinstance(value, list):
        return [_only(item, found.element, keep) for item in value]
    if found.kind != "message":
        return value
    return {
        name: _only(item, found.child(name), keep)
        for name, item in value.items()
        if found.child(name).required or keep(found.child(name), name)
    }
