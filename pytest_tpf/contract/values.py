"""Payloads by what they mean, and not by how they are spelt, so that two calls can be set side by side."""

import datetime
import functools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeAlias, TypeGuard

from pytest_tpf.contract.fields import ITEM_COUNT, KEYS, LENGTH, VALUES, Field
from pytest_tpf.contract.jsonvalue import Json, show

# Every value that some items hold in each field. Nulls are left out.
Columns: TypeAlias = dict[Field, list[Any]]

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_FRACTION = re.compile(r"(?<=:\d\d)\.\d+")
_TIME_TEXT = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_DURATION = re.compile(r"(-?)P(?:(-?\d{1,9})D)?(?:T(?:(-?\d{1,9})H)?(?:(-?\d{1,9})M)?(?:(-?[\d.]{1,30})S)?)?")
_NUMBER_KINDS = ("int32", "int64", "float32", "float64", "decimal")
_LONGEST_SHOWN = 60


@dataclass(frozen=True, order=True)
class Moment:
    """An instant, or a local date or time taken as if it were UTC."""

    seconds: Decimal
    # timestamp, datetime or date.
    kind: str = field(compare=False)

    @property
    def utc(self) -> datetime.datetime | None:
        with suppress(OverflowError):
            return _EPOCH + datetime.timedelta(seconds=float(self.seconds))
        return None

    def __str__(self) -> str:
        text = self.utc.isoformat().removesuffix("+00:00") if self.utc else f"{self.seconds} s"
        return {"date": text.partition("T")[0], "timestamp": f"{text}Z"}.get(self.kind, text)


def meaning(value: Json, kind: str = "unknown") -> Hashable:
    """A scalar as Jackson reads it for a type: "7" is 7, and 12:00Z is 14:00+02:00."""
    # Most values mean what they say, and a run reads millions.
    if (kind == "string" and type(value) is str) or (kind != "timestamp" and is_number(value)):
        plain: Hashable = value
        return plain
    with suppress(ValueError, ArithmeticError, TypeError):
        if kind in _NUMBER_KINDS and isinstance(value, str) and Decimal(value).is_finite():
            return Decimal(value)
        if kind == "duration" and isinstance(value, str) and (match := _DURATION.fullmatch(value)):
            sign, *parts = match.groups("0")
            seconds = sum(
                Decimal(part) * unit for part, unit in zip(parts, (86_400, 3600, 60, 1), strict=True)
            )
            return Decimal(-seconds if sign else seconds)
        if kind == "timestamp" and type(value) in (int, Decimal):
            return Moment(Decimal(value), kind)
        if kind in ("date", "datetime") and isinstance(value, list):
            nanoseconds = Decimal(value[6] if value[6:] else 0)
            return _moment(datetime.datetime(*value[:6]), nanoseconds / 10**9, kind)
        if kind in ("timestamp", "datetime", "date", "unknown") and isinstance(value, str):
            return moment_in(value) or value
        if kind == "uuid" and isinstance(value, str):
            return value.lower()
    return value if isinstance(value, Hashable) else show(value)


def moment_in(text: str) -> Moment | None:
    if not _TIME_TEXT.fullmatch(text := text.partition("[")[0]):
        return None
    try:
        read = datetime.datetime.fromisoformat(_FRACTION.sub("", text))
    except ValueError:
        return None
    fraction = Decimal(found[0] if (found := _FRACTION.search(text)) else 0)
    return _moment(read, fraction, "timestamp" if read.tzinfo else "datetime" if "T" in text else "date")


def _moment(read: datetime.datetime, fraction: Decimal, kind: str) -> Moment:
    whole = (read.replace(tzinfo=read.tzinfo or datetime.UTC) - _EPOCH) // datetime.timedelta(seconds=1)
    return Moment(whole + fraction, kind)


def columns(items: Iterable[Json], type: Any) -> Columns:
    """`type` is the `FieldType` of one item."""
    found: dict[tuple[str, ...], list[Any]] = defaultdict(list)
    count = 0
    for count, item in enumerate(items, start=1):  # noqa: B007 - the count is wanted after the loop
        _gather(found, item, type, ())
    return {ITEM_COUNT: [count]} | {_field(names): values for names, values in found.items()}


def _gather(found: dict[tuple[str, ...], list[Any]], value: Json, type: Any, names: tuple[str, ...]) -> None:
    """No closure, which would refer to itself and keep large values alive until the next garbage collection."""
    if isinstance(value, dict) and type.kind == "map":
        for key in sorted(value):
            found[(*names, KEYS)].append(key)
            _gather(found, value[key], type.element, (*names, VALUES))
    elif isinstance(value, dict):
        for name, child in value.items():
            _gather(found, child, type.child(name), (*names, name))
    elif isinstance(value, list) and type.kind not in ("date", "datetime"):
        found[(*names, LENGTH)].append(len(value))
        for child in value:
            _gather(found, child, type.element, names)
    elif value is not None:
        found[names].append(meaning(value, type.kind))


# A run keeps the columns of thousands of replies, which can share their fields.
_field = functools.lru_cache(maxsize=4096)(Field)


def is_number(value: object) -> TypeGuard[int | Decimal]:
    return type(value) in (int, Decimal)


def is_modest(value: object) -> TypeGuard[int | Decimal]:
    """Whether it is a number that exact arithmetic can be done on quickly."""
    return is_number(value) and abs(Decimal(value).adjusted()) < 40


def shown(found: Columns, fields: Iterable[Field]) -> str:
    """A few fields with their values, for people."""
    return "; ".join(f"{field} = {values_text(found.get(field))}" for field in list(fields)[:3])


def values_text(values: Iterable[object] | None, most: int = 3) -> str:
    """A few values, for people."""
    texts = [
        str(value) if isinstance(value, Moment) else show(value) for value in list(values or ())[: most + 1]
    ]
    shown = [
        text if len(text) <= _LONGEST_SHOWN else f"{text[:40]}… ({len(text):,} characters)" for text in texts
    ]
    return ", ".join(shown[:most]) + (", …" if shown[most:] else "") or "null"
