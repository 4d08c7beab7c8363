"""Ordinary values: like an accepted one, across its everyday range."""

import base64
import datetime
import re
from dataclasses import dataclass, field
from decimal import Decimal

from hypothesis.strategies import DrawFn

from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.generate import ids
from pytest_tpf.generate.domain import Domain, Freedom, Number
from pytest_tpf.generate.patterns import drawn_texts, fits, is_harmless
from pytest_tpf.generate.samples import names_a_place, within
from pytest_tpf.generate.sampling import between, chance, pick

# The run keeps every input, and a copy of a very long text in each would fill its memory.
_LONGEST_REPEATED = 400
_WORDS = ("", " amber", " bridge copper", " delta forest garden", " harbour island meadow north")


@dataclass
class Item:
    """What the values of one item have in common."""

    # Which item of its stream or list it is.
    place: int
    # One shift for all of its times keeps a start before its end.
    days: int
    # The keys that the items of its input have so far. A step may refuse one twice.
    taken: set[tuple[Field, Json]] = field(default_factory=set)


def ordinary_range(domain: Domain, fans_out: bool) -> tuple[Number, Number]:
    """Of a quantity. Where a number may say how many items to make, it stays small."""
    like, is_narrow = domain.like, domain.freedom is not Freedom.FREE
    low: Number
    high: Number
    if domain.form == "length":
        low, high = (1, 6) if domain.field.parent else (2, 6)
        high = low + 1 if is_narrow else high
    elif domain.form == "fraction":
        top = Decimal("0.99") if abs(like) <= 1 else abs(Decimal(like)) * 2
        low, high = round(top / 4, 2), top if is_narrow or fans_out or top < 1 else max(top, Decimal(2500))
    elif is_narrow or 1900 < like < 2100:
        low, high = (like, like + 3) if is_narrow else (like - 5, like)
    else:
        low, high = max(like // 2, 1), max(min(like * 2, max(like, 2**31 - 1)), 9 if fans_out else 900)
    for least, most in ((domain.constraints.low, domain.constraints.high), domain.limits):
        low, high = (within(end, domain.type, least, most) for end in (low, high))
    return low, high


def ordinary_value(draw: DrawFn, domain: Domain, item: Item, fans_out: bool) -> Json:
    like, is_narrow = domain.like, domain.freedom is not Freedom.FREE
    if domain.keys:
        key = pick(draw, [one for one in domain.keys if (domain.field, one) not in item.taken] or domain.keys)
        item.taken.add((domain.field, key))
        return key
    if domain.is_id:
        words = pick(draw, _WORDS) if domain.is_prose and not is_narrow else ""
        return _fitted(draw, domain, placeholder(domain) + words) if words else placeholder(domain)
    if domain.form == "integer" and names_a_place(domain.field.name):
        return like + item.place
    if domain.is_quantity:
        low, high = ordinary_range(domain, fans_out)
        high = min(high, max(low + 9, pick(draw, (12, 90, high)))) if domain.form == "integer" else high
        return between(draw, int(low / domain.unit), int(high / domain.unit)) * domain.unit
    match domain.form:
        case "flag":
            return chance(draw, 50)
        case "choice" | "word":
            return pick(draw, domain.choices or domain.vocabulary[:4])
        case "epoch":
            return like + item.days * 86_400 * (domain.type.kind == "timestamp") + between(draw, 1, 3599)
        case "time":
            return _time(draw, like, item.days % 5 if is_narrow else item.days, is_narrow)
        case "bytes":
            return base64.b64encode(
                b"sample %d" % between(draw, 1, 99) + b"\xff\0" * (not is_narrow)
            ).decode()
        case "duration":
            return "PT" + ("" if is_narrow else f"{between(draw, 1, 59)}M") + f"{between(draw, 1, 59)}S"
        case "amount":
            return _fitted(draw, domain, f"{between(draw, 1, 99)}.{between(draw, 10, 99)}")
        case "digits" | "code":
            return _fitted(draw, domain, re.sub(r"\d", lambda _: str(between(draw, 1, 9)), like[:40]))
    return _fitted(draw, domain, like) if not domain.type.pattern else _matching(draw, domain)


def placeholder(domain: Domain) -> Json:
    """For an id: a value of its form, which gets a new id each time that it is sent."""
    like, is_free = domain.like, domain.freedom is Freedom.FREE
    match domain.form:
        case "integer":
            return ids.NUMBER
        case "uuid":
            return ids.UUID
        case "email":
            text = f"{ids.WORD}@example.com"
        case "url":
            text = f"https://example.com/docs/{ids.WORD}"
        case "code" if is_free and not domain.type.pattern:
            text = re.sub(r"\d+(?=\D*$)", ids.DIGITS, like)
        case "text" if not domain.is_prose:
            text = f"{like[:_LONGEST_REPEATED]}{ids.WORD}" if is_free else ids.WORD
        case "text":
            text = f"{ids.WORD.capitalize()} {(like[:_LONGEST_REPEATED] if is_free else like.split()[-1]).strip()}"
        case _:
            return like
    return within(text, domain.type, domain.type.low, domain.type.high)


def is_fit(text: str, domain: Domain) -> bool:
    """Whether it keeps the field's declared length and pattern."""
    found = domain.type
    is_matching = not found.pattern or (fits(text, found) and is_harmless(text))
    return is_matching and within(text, found, found.low, found.high) == text


def _fitted(draw: DrawFn, domain: Domain, text: str) -> Json:
    text = within(text, domain.type, domain.type.low, domain.type.high)
    return text if is_fit(text, domain) else _matching(draw, domain)


def _matching(draw: DrawFn, domain: Domain) -> Json:
    return pick(draw, [domain.like, *(text for text in drawn_texts(domain.type) if is_fit(text, domain))])


def _time(draw: DrawFn, like: str, days: int, is_narrow: bool) -> str:
    day = datetime.date.fromisoformat(like[:10])
    day += datetime.timedelta(days if day.year < 9000 else -days)
    if "T" not in like or is_narrow:
        return f"{day}{like[10:]}"
    # The hour moves with the day, for the same reason. Odd minutes and seconds show a shift of the zone.
    hour = (int(like[11:13]) + days) % 24 if like[11:13] == "10" else int(like[11:13])
    minute = between(draw, 1, 14) + 15 * between(draw, 0, 3)
    return at_time(day, hour, minute, between(draw, 1, 59), like)


def at_time(day: datetime.date, hour: int, minute: int, second: int, like: str) -> str:
    """In the zone of `like`."""
    zone = re.search(r"Z$|[+-]\d\d:\d\d$", like)
    return f"{day}T{hour:02}:{minute:02}:{second:02}{zone[0] if zone else ''}"
