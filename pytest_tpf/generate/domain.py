"""What may go into one field of a step's input."""

import dataclasses
import re
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from functools import cached_property
from typing import TypeAlias

from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.values import is_number, moment_in
from pytest_tpf.generate.samples import names_an_id
from pytest_tpf.pipeline.types import EMAIL_PATTERN, INTEGER_RANGES, UNKNOWN, UUID_PATTERN, FieldType

Number: TypeAlias = int | Decimal

CENT = Decimal("0.01")
# Currencies, countries, languages and zones, the commonest first.
_VOCABULARIES = (
    "USD EUR GBP CHF JPY CAD AUD SEK INR",
    "US DE GB FR CA CH ES IT NL IE NO JP AU BR CN IN",
    "en-US de-DE fr-FR en-GB es-ES ja-JP",
    "en de fr es ja",
    "UTC Europe/Berlin America/New_York",
)
_TEXT_FORMS = {
    "email": EMAIL_PATTERN,
    "url": r"https?://.*",
    "amount": r"\d+\.\d+",
    "digits": r"\d{4,}",
    "code": r"[A-Za-z][A-Za-z_-]*\d[\w-]*",
    # A host, a path, a phone number, a constant or a document: other text there would be no ordinary value.
    "constant": r"\S*[./+:]\S*[^.]|[A-Z_]+|[{\[<].*|\d*",
}


def vocabulary_of(value: Json) -> list[str]:
    return next((words for words in map(str.split, _VOCABULARIES) if value in words), [])


class Freedom(Enum):
    """How far the step lets a field depart from its accepted value."""

    FIXED = 0
    NARROW = 1
    FREE = 2


@dataclass(eq=False)
class Domain:
    field: Field
    type: FieldType
    # A value that the step has accepted. For a list, its length.
    like: Json
    # All that it may hold, where its type or the settings say.
    choices: list[Json]
    # For a number or a length: the least and the most that may be tried.
    limits: tuple[Number, Number]
    # What the step's classes declare of it. Values beyond that are sent too, to see that they are refused.
    constraints: FieldType = UNKNOWN
    freedom: Freedom = Freedom.FIXED
    # Whether the items of a stream must have the same value.
    is_shared: bool = False
    # Whether a number or a code was seen to do nothing but name a thing.
    is_opaque: bool = False
    # Where it takes no made-up value: the stored keys and enum constants that it serves.
    keys: list[Json] = dataclasses.field(default_factory=list)
    # Other values that the step has served there, the range of those, and where its behaviour turns.
    seen: list[Json] = dataclasses.field(default_factory=list)
    served: tuple[Number, Number] = (0, 0)
    marks: list[Number] = dataclasses.field(default_factory=list)

    @cached_property
    def vocabulary(self) -> list[str]:
        return vocabulary_of(self.like)

    @cached_property
    def form(self) -> str:
        like, kind = self.like, self.type.kind
        if self.field.is_length or self.choices or isinstance(like, bool):
            return "length" if self.field.is_length else "choice" if self.choices else "flag"
        if is_number(like):
            is_whole = kind in INTEGER_RANGES or (kind == "unknown" and type(like) is int)
            return "epoch" if kind in ("timestamp", "duration") else "integer" if is_whole else "fraction"
        if kind in ("bytes", "duration") or self.vocabulary:
            return "word" if self.vocabulary else kind
        if re.fullmatch(UUID_PATTERN, like) or moment_in(like):
            return "time" if moment_in(like) else "uuid"
        if kind not in ("string", "unknown", "uri"):
            return "constant"
        return next((form for form, shape in _TEXT_FORMS.items() if re.fullmatch(shape, like, re.S)), "text")

    @property
    def is_id(self) -> bool:
        """Whether each input has a value there that no other has."""
        if self.keys:
            return False
        if self.freedom is Freedom.FIXED or self.type.pattern:
            return self.freedom is not Freedom.FIXED and self.is_opaque
        if self.form == "code":
            return self.freedom is Freedom.FREE or self.is_opaque
        return self.form in ("uuid", "email", "url", "text") or self.is_opaque

    @property
    def is_quantity(self) -> bool:
        return self.form in ("length", "integer", "fraction") and not self.is_opaque

    @property
    def is_prose(self) -> bool:
        """Whether it holds words, so that any everyday text is an ordinary input."""
        takes_words = self.freedom is Freedom.FREE and not names_an_id(self.field.name)
        return (
            self.form == "text" and not (self.type.pattern or self.keys) and (takes_words or " " in self.like)
        )

    @property
    def unit(self) -> Number:
        return CENT if self.form == "fraction" else 1

    def note_served(self, value: Json) -> None:
        if self.is_quantity and is_number(value):
            self.served = min(self.served[0], value), max(self.served[1], value)
        elif value not in self.seen:
            self.seen.append(value)
