"""Values that real data holds and careless code breaks, and those that validation is written for."""

import base64
from decimal import Decimal

from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.values import is_number, moment_in
from pytest_tpf.generate.domain import Domain, Freedom
from pytest_tpf.generate.ordinary_values import is_fit, placeholder
from pytest_tpf.generate.samples import names_a_place


def _prose(length: int) -> str:
    """No two parts of it are alike, and a character of several bytes lies across any boundary sooner or later."""
    return "".join(f"{number} \u20ac\u00e9\u4e2d\u20ac\u20ac " for number in range(length // 9))[
        :length
    ].strip()


def _decimals(texts: str) -> list[Json]:
    return [Decimal(text) for text in texts.split()]


# The days on which patterns, calendars and zones go wrong: the week's year, a leap day, a change of the clocks.
_DAYS = ("2024-12-30", "2024-02-29", "2024-03-31", "1962-08-09", "2041-10-31", "2021-01-01")
_TIMES = ("T14:37:41", "T23:37:41.073", "T02:37:41", "T00:07:41", "T12:37:41.123456", "T09:00:00")
LONG_TEXTS = (_prose(6000), _prose(20_000))

# Every team meets these sooner or later, so a crash on one is a failure.
EVERYDAY: dict[str, list[Json]] = {
    "prose": [
        "Zo\u00eb M\u00fcller \u0141\u00f3d\u017a \u6771\u4eac \U0001f600",
        'Smith, Jones; "Acme" & Sons | No. 7 = it\'s',
        "Price 5+5% up, $1 or 50%25, in C:\\new\\table {0}",
        "First line\nsecond line",
        *LONG_TEXTS,
    ],
    "int32": [70_000, 128],
    "int64": [3_000_000_000, 70_000],
    "decimal": _decimals("1234567.89 19.99 100 0.07"),
    "float64": _decimals("1234567.89 0.1 100 1.05"),
    "date": list(_DAYS),
    "datetime": [day + time for day, time in zip(_DAYS, _TIMES, strict=True)],
    "timestamp": [f"{day}{time}Z" for day, time in zip(_DAYS, _TIMES, strict=True)],
    "duration": ["PT26H3M7S", "PT1H1M1.05S"],
    "bool": [True, False],
    "bytes": [base64.b64encode(bytes(range(255, -1, -1)) * count + b"end").decode() for count in (1, 37)],
    "uri": [
        "https://example.com/a%20b/c+d?q=a%26b&r=1,2",
        "http://WWW.Example.com/Guide/a.b.html/?b=2&a=1#top",
    ],
}
_RARE: dict[str, list[Json]] = {
    "int32": [2_000_000_000, 16_777_217],
    "int64": [2**53 + 1, 2_000_000_000],
    "decimal": _decimals("987654321.12 123456789012345678.89"),
    "float64": _decimals("987654321.12"),
    "duration": ["PT-2.25S"],
    # For a text that is no prose, and may have a form of its own.
    "string": ["007120", "A,b;c|d", "caf\u00e9 \u6771\u4eac \U0001f600", "1.10"],
}


def kind_of(domain: Domain) -> str:
    """Its row in the tables above."""
    moment = moment_in(domain.like) if isinstance(domain.like, str) else None
    return "prose" if domain.is_prose else moment.kind if moment else domain.type.kind


def empty_values(domain: Domain) -> list[Json]:
    """Zero, negative, empty and blank: what a step validates."""
    if domain.form == "length":
        return [[]]
    if domain.form in ("integer", "fraction"):
        numbers = (0, -1 if domain.form == "integer" else Decimal("-2.25"))
        return [number for number in numbers if number >= domain.limits[0]]
    return [text for text in ("", " ") if domain.type.kind == "string" and is_fit(text, domain)]


def respellings(domain: Domain) -> list[Json]:
    """Of a text that the step may or may not tidy."""
    if domain.type.kind != "string" or domain.is_prose or domain.form == "time" or len(domain.like) > 2000:
        return []
    text = placeholder(domain) if domain.is_id else domain.like
    texts = [text.lower() if text.isupper() else text.upper(), f" {text} "]
    texts += [f"Ada.B.{text.replace('@example.com', '+news@mail.example.net')}"] * (domain.form == "email")
    return [one for one in texts if one != text and is_fit(one, domain)]


def tricky_values(domain: Domain, may_count_items: bool) -> list[Json]:
    """A large number is left out where it may ask for a large stream."""
    if domain.freedom is Freedom.FIXED or domain.choices or domain.form == "length":
        return []
    kind = kind_of(domain)
    values = [*EVERYDAY.get(kind, ()), *_RARE.get(kind, ())]
    if domain.form in ("integer", "fraction"):
        is_small = may_count_items or names_a_place(domain.field.name)
        return (
            []
            if is_small
            else [one for one in filter(is_number, values) if domain.limits[0] <= one <= domain.limits[1]]
        )
    return [one for one in values if not isinstance(one, str) or is_fit(one, domain)]
