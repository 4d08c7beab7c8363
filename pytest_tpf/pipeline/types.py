"""The types of the payloads that steps take and give, however we came to know them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Self

from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json

INTEGER_RANGES = {"int32": (-(2**31), 2**31 - 1), "int64": (-(2**63), 2**63 - 1)}
NUMBER_KINDS = (*INTEGER_RANGES, "float32", "float64", "decimal")
SCALAR_KINDS = (
    "string",
    "bool",
    *NUMBER_KINDS,
    *("uuid", "timestamp", "datetime", "date", "duration", "bytes", "currency", "uri", "path"),
)
# The field that says which variant of a union an object is.
DISCRIMINATOR = "type"
UUID_PATTERN = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
EMAIL_PATTERN = r"[^@\s]+@[^@\s]+"

_DAY = r"\d{4}-\d\d-\d\d"
_TIME = rf"{_DAY}T\d\d:\d\d:\d\d(\.\d+)?"
_TEXT_FORMS = {
    "uuid": UUID_PATTERN,
    "timestamp": rf"{_TIME}(Z|[+-]\d\d:\d\d)",
    "datetime": _TIME,
    "date": _DAY,
    "duration": r"PT(\d+(\.\d+)?[HMS])+",
    "uri": r"https?://\S+",
}


@dataclass(frozen=True)
class FieldType:
    # One of SCALAR_KINDS, or list, map, message, enum or unknown.
    kind: str
    # What a list or a map holds, and the kind of a map's keys.
    item: "FieldType | None" = None
    key: str = "string"
    # A message is held by its key in a catalog, so that types can refer to each other in circles.
    reference: str = ""
    catalog: Mapping[str, "PayloadType"] = field(default_factory=dict, compare=False, repr=False)
    choices: tuple[Json, ...] = ()
    # Declared bounds of a number, or of the length of a text or list.
    low: int | Decimal | None = None
    high: int | Decimal | None = None
    # A declared regular expression that the whole of a text must match, as Java has it.
    pattern: str | None = None
    # Whether it is declared that the field is never absent or null.
    required: bool = False
    # Whether the pipeline file says that it may be.
    optional: bool = False
    # The protobuf field number, and the scalar type where it is not TPF's default for the kind.
    number: int | None = None
    proto: str | None = None

    @property
    def message(self) -> "PayloadType":
        return self.catalog[self.reference]

    @property
    def element(self) -> "FieldType":
        return self.item or UNKNOWN

    @property
    def innermost(self) -> "FieldType":
        """Itself, or what it is a list of."""
        return self.element.innermost if self.kind == "list" else self

    def child(self, key: str | int) -> "FieldType":
        """The type of what a value of this type holds under a field name, map key or index."""
        return self.message.fields.get(str(key), UNKNOWN) if self.kind == "message" else self.element

    def at(self, inner: Field) -> "FieldType":
        """The type of the values in a field of this type. For a length, that of the list."""
        found = self
        for name in inner.parent if inner.is_length else inner:
            found = found.innermost.child(name)
        return found if inner.is_length else found.innermost

    def mapped(self, value: Json, change: Callable[[Json, "FieldType"], Json]) -> Json:
        """A copy of a value of this type, in which each part is what `change` makes of it and its type."""
        if isinstance(value, list):
            value = [self.element.mapped(child, change) for child in value]
        elif isinstance(value, dict):
            value = {name: self.child(name).mapped(child, change) for name, child in value.items()}
        return change(value, self)


UNKNOWN = FieldType("unknown")


@dataclass(frozen=True)
class PayloadType:
    name: str
    fields: Mapping[str, FieldType] = field(default_factory=dict, hash=False)
    # False when only the name is known.
    described: bool = True
    # Whether the fields were guessed from a sample.
    guessed: bool = False
    from_openapi: bool = False
    # Whether the team's own Java code decides its JSON form, as for unions and wrappers.
    custom_json: bool = False
    # A union's variants. Its `fields` are then the discriminator and the fields of them all.
    variants: Mapping[str, FieldType] = field(default_factory=dict, hash=False, repr=False)
    # A serialized FileDescriptorSet that defines it, and its full name there.
    descriptor: tuple[bytes, str] | None = field(default=None, repr=False)

    @classmethod
    def unknown(cls, name: str) -> Self:
        return cls(name, described=False)

    @classmethod
    def inferred(cls, name: str, sample: Json) -> Self:
        """Guess the fields from one real value."""
        if not isinstance(sample, dict):
            return cls.unknown(name)
        return cls(name, {key: _guess(key, value) for key, value in sample.items()}, guessed=True)

    def as_field(self) -> FieldType:
        return FieldType("message", reference=self.name, catalog={self.name: self})


def is_number(value: Json) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _guess(name: str, value: Json) -> FieldType:
    if isinstance(value, dict):
        return PayloadType.inferred(name, value).as_field()
    if isinstance(value, list):
        return FieldType("list", item=_guess(name, next((item for item in value if item is not None), None)))
    if isinstance(value, bool):
        return FieldType("bool")
    if isinstance(value, int):
        fitting = (kind for kind, (low, high) in INTEGER_RANGES.items() if low <= value <= high)
        return FieldType(next(fitting, "decimal"))
    if is_number(value):
        return FieldType("float64")
    if not isinstance(value, str):
        return UNKNOWN
    if "currency" in name.lower() and re.fullmatch("[A-Z]{3}", value):
        return FieldType("currency")
    if value.startswith("file:"):
        # How Jackson writes a Path.
        return FieldType("path")
    return FieldType(
        next((kind for kind, form in _TEXT_FORMS.items() if re.fullmatch(form, value)), "string")
    )
