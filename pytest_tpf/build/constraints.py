"""A step's input type, narrowed by the bean-validation constraints and enums of its DTO and domain classes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

from pytest_tpf.build.class_file import ENUM, STATIC, Annotation, ClassFile, DamagedClass, Member
from pytest_tpf.build.own_classes import OwnClass
from pytest_tpf.build.step_code import simple_name
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.shapes import name_key
from pytest_tpf.pipeline.types import INTEGER_RANGES, NUMBER_KINDS, UUID_PATTERN, FieldType, PayloadType

_CONSTRAINT = re.compile(r"(?:(?:jakarta|javax)/validation|org/hibernate/validator)/constraints/(\w+)")
_JSON_NAME = "com/fasterxml/jackson/annotation/JsonProperty"
_SUFFIX = re.compile("(Dto|DTO)$")
# Values that meet a constraint which is no range or pattern.
_MEETING: dict[str, tuple[Json, ...]] = {
    "Email": ("ada@example.com", "grace@example.com"),
    "URL": ("https://example.com/docs/sample", "https://example.com/docs/other"),
    "CreditCardNumber": ("4242424242424242",),
    "AssertTrue": (True,),
    "AssertFalse": (False,),
}
_DAYS = {
    "Future": ("2099-01-15", "2099-01-20", "2099-02-15"),
    "Past": ("1990-01-15", "2024-01-15", "2024-01-20"),
}
_TIME_OF_DAY = {"timestamp": "T10:30:00Z", "datetime": "T10:30:00"}


def narrowed(type: PayloadType, classes: Sequence[OwnClass]) -> PayloadType:
    """Where a field has `choices`, those are valid, though others may be too."""
    try:
        return _Narrower({one.name: one.parsed for one in classes}).message(type, [])
    except DamagedClass:
        return type


class _Narrower:
    def __init__(self, classes: Mapping[str, ClassFile]) -> None:
        self._classes = classes
        self._catalog: dict[str, PayloadType] = {}

    def message(self, type: PayloadType, declared: list[ClassFile]) -> PayloadType:
        """`declared` are the classes of the field that holds it."""
        key = name_key(_SUFFIX.sub("", type.name))
        named = [
            one for name, one in self._classes.items() if name_key(_SUFFIX.sub("", simple_name(name))) == key
        ]
        alike = (one for one in self._classes.values() if self._properties(one).keys() == type.fields.keys())
        properties = list(map(self._properties, [*declared, *named] or alike))
        fields = {
            name: self._field(found, [member for one in properties for member in one.get(name, ())], 0)
            for name, found in type.fields.items()
        }
        return replace(type, fields=fields)

    def _properties(self, parsed: ClassFile) -> dict[str, list[Member]]:
        """Each field, its own or inherited, and its getter, by their name in JSON."""
        inherited = self._classes.get(parsed.parent or "")
        found = self._properties(inherited) if inherited and inherited is not parsed else {}
        for one in (one for one in parsed.fields if not one.access & STATIC):
            names = (one.name, *(start + one.name[:1].upper() + one.name[1:] for start in ("get", "is")))
            members = [one, *(method for method in parsed.methods if method.name in names)]
            found[_json_name(members)] = members
        return found

    def _field(self, found: FieldType, members: list[Member], depth: int) -> FieldType:
        names = (name for one in members for name in re.findall(r"L([\w/$]+)", one.signature))
        classes = [self._classes[name] for name in dict.fromkeys(names) if name in self._classes]
        if found.item:
            found = replace(found, item=self._field(found.item, members, depth + 1))
        elif found.kind == "message":
            if found.reference not in self._catalog:
                # A type may hold itself.
                self._catalog[found.reference] = found.message
                self._catalog[found.reference] = self.message(found.message, classes)
            found = replace(found, catalog=self._catalog)
        elif found.kind == "string" and (enum := next((one for one in classes if one.access & ENUM), None)):
            found = _one_of(found, tuple(_json_name([one]) for one in enum.fields if one.access & ENUM))
        for annotation in (one for member in members for one in member.annotations if one.depth == depth):
            for name, values in self._constraints_in(annotation, ()):
                # The compiler does not check an annotation's texts.
                with suppress(ArithmeticError, KeyError, TypeError):
                    found = _constrained(found, name, values)
        return found

    def _constraints_in(
        self, annotation: Annotation, inside: tuple[str, ...]
    ) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Itself; or those that it repeats; or, if it is the team's own, those that it is composed of."""
        repeated = annotation.values.get("value") if annotation.type.endswith("$List") else None
        own = self._classes.get(annotation.type) if annotation.type not in inside else None
        for inner in repeated if isinstance(repeated, list) else own.annotations if own else ():
            if isinstance(inner, Annotation):
                yield from self._constraints_in(inner, (*inside, annotation.type))
        groups = annotation.values.get("groups")
        if (found := _CONSTRAINT.fullmatch(annotation.type)) and (not groups or "/Default;" in str(groups)):
            yield found[1], annotation.values


def _json_name(members: list[Member]) -> str:
    given = (
        one.values.get("value") for member in members for one in member.annotations if one.type == _JSON_NAME
    )
    return str(next(filter(None, given), members[0].name))


def _one_of(found: FieldType, choices: tuple[Json, ...]) -> FieldType:
    return replace(found, kind="enum", choices=choices) if choices else found


def _constrained(found: FieldType, name: str, values: Mapping[str, Any]) -> FieldType:
    if name in ("NotNull", "NotEmpty", "NotBlank"):
        is_sized = name != "NotNull" and found.kind in ("string", "list")
        return replace(_within(found, 1, None) if is_sized else found, required=True)
    if name in ("Size", "Length"):
        return _within(found, values.get("min"), values.get("max"))
    if name in ("Pattern", "UUID") and found.kind == "string":
        return replace(found, pattern=values["regexp"] if name == "Pattern" else UUID_PATTERN)
    if days := _DAYS.get(name.removesuffix("OrPresent")):
        return _one_of(found, tuple(day + _TIME_OF_DAY.get(found.kind, "") for day in days))
    if name in _MEETING and not found.pattern:
        return _one_of(found, _MEETING[name])
    return _within(found, *_range_of(found, name, values)) if found.kind in NUMBER_KINDS else found


def _range_of(found: FieldType, name: str, values: Mapping[str, Any]) -> tuple[Json, Json]:
    unit = 1 if found.kind in INTEGER_RANGES else Decimal("0.01")
    margin = 0 if values.get("inclusive", True) else unit
    match name:
        case "Min" | "DecimalMin":
            return Decimal(values["value"]) + margin, None
        case "Max" | "DecimalMax":
            return None, Decimal(values["value"]) - margin
        case "Range":
            return values.get("min", 0), values.get("max")
        case "Digits":
            return None, 10 ** min(values["integer"], 40) - unit
        case "Positive" | "PositiveOrZero":
            return unit * (name == "Positive"), None
        case "Negative" | "NegativeOrZero":
            return None, -unit * (name == "Negative")
    return None, None


def _within(found: FieldType, low: Json, high: Json) -> FieldType:
    lows, highs = (
        [int(one) if one == int(one) else one for one in pair if one is not None]
        for pair in ((found.low, low), (found.high, high))
    )
    return replace(found, low=max(lows, default=None), high=min(highs, default=None))
