"""Valid-looking values on which business rules turn: round numbers, ends of months, untidy text."""

import datetime
import math
import string
from dataclasses import dataclass, field

from hypothesis.strategies import DrawFn

from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.generate.domain import Domain, Freedom, Number
from pytest_tpf.generate.ordinary_values import Item, at_time, is_fit, ordinary_value
from pytest_tpf.generate.sampling import between, chance, pick

_OF_CLOCKS_AND_COMPUTERS = (
    "14 16 18 21 24 28 31 32 45 48 64 65 72 128 180 240 255 256 360 365 480 512 720 1024 1440"
)
ROUND_NUMBERS = sorted(
    {*range(11), *map(int, _OF_CLOCKS_AND_COMPUTERS.split()), 3600, 86_400}
    | {
        digits * 10**power
        for digits in (10, 12, 15, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90)
        for power in range(5)
    }
)
# Far from today on either side, so that a recording stays true.
_FIRST_YEARS = (2019, 2019, 2090)
_FILLER = "Alpha beta Gamma-ray delta of THE epsilon and Zeta 42 eta, theta. Iota kappa's Lambda mu".split()  # noqa: SIM905
_GAPS = (*[" "] * 12, "  ", ". ", "\n", *"-_,;#&|'()+=!?")
_MOST_ITEMS = 40


@dataclass
class BoundaryItem(Item):
    """One field of an item is often held against another, so its dates and numbers lie near to each other."""

    day: datetime.date | None = None
    numbers: list[Number] = field(default_factory=list)


def plain(number: Number) -> Number:
    """As a person would write it: 1000, and not 1E+3 or 1000.00."""
    return int(number) if number == int(number) else number


def boundary_value(draw: DrawFn, domain: Domain, item: BoundaryItem, fans_out: bool) -> Json:
    """Within what the step is known to serve in that field."""
    if domain.seen and chance(draw, 60 if domain.freedom is Freedom.FIXED and not domain.is_quantity else 8):
        return pick(draw, domain.seen)
    if domain.form == "length":
        low, high = map(int, domain.served)
        if chance(draw, 45):
            return min(max(pick(draw, (1, 1, 2, 2, 3, 4, 5, 6)), low), high)
        return int(_number(draw, domain, low, min(high, _MOST_ITEMS)))
    if domain.is_quantity:
        return _related_number(draw, domain, item)
    if domain.form in ("flag", "choice", "word"):
        return pick(draw, domain.choices or domain.vocabulary or (False, True))
    if domain.freedom is Freedom.FIXED:
        return domain.like
    if domain.form == "time" and domain.freedom is Freedom.FREE:
        return _time(draw, domain.like, item)
    usual = ordinary_value(draw, domain, item, fans_out)
    if domain.is_prose and domain.freedom is Freedom.FREE and chance(draw, 70):
        untidy = _untidy(draw, usual, int(domain.served[1]) or 300)
        return untidy if is_fit(untidy, domain) else usual
    return usual


def _related_number(draw: DrawFn, domain: Domain, item: BoundaryItem) -> Number:
    low, high = domain.served
    number = _number(draw, domain, low if chance(draw, 10) else max(low, min(0, high)), high)
    if item.numbers and chance(draw, 8):
        other = pick(draw, item.numbers) + pick(draw, (0, 0, 1, -1))
        number = other if low <= other <= high and other % domain.unit == 0 else number
    item.numbers.append(number)
    return number


def _number(draw: DrawFn, domain: Domain, low: Number, high: Number) -> Number:
    unit, way = domain.unit, between(draw, 0, 99)
    usual = min(high, 3 * max([*(mark for mark in domain.marks if mark < high), 14, low]))
    top = min(high, usual * pick(draw, (1, 1, 1, 1, 1, 1, 1, 4, 20, 100, 1000, 10**5)))
    if way < 20:
        number = pick(draw, [low, *domain.marks, top])
    elif way < 45:
        rounds = [number for number in ROUND_NUMBERS if low <= number <= top] or [low]
        number = pick(draw, rounds) + pick(draw, (0, 0, 0, 1, -1, unit, -unit))
    else:
        start = max(low, 0)
        span = max(float(min(top, start + 8) if way < 60 and unit == 1 else top) - float(start), 0)
        # Some are spread evenly, and some evenly over the orders of magnitude.
        share = between(draw, 0, 9999) / 9999
        offset = span * share if way < 80 else math.expm1(math.log1p(span) * share)
        number = start + round(offset / float(unit)) * unit
    return plain(min(max(number, low), high))


def _time(draw: DrawFn, like: str, item: BoundaryItem) -> str:
    """The dates of one item come in the order of their fields. The turn of a month comes up often."""
    if item.day:
        item.day += datetime.timedelta(pick(draw, ROUND_NUMBERS[:44]) + between(draw, 0, 1))
    else:
        month = datetime.date(pick(draw, _FIRST_YEARS) + between(draw, 0, 4), between(draw, 1, 12), 1)
        item.day = month + datetime.timedelta(pick(draw, (0, -1, 0, -1, *range(31))))
    if "T" not in like:
        return str(item.day)
    minute, second = pick(draw, ((0, 0), (30, 0), (59, 59), (between(draw, 1, 59), 17)))
    return at_time(item.day, between(draw, 0, 23), minute, second, like)


def of_length(text: str, length: int) -> str:
    """It starts as `text` does, and ends in no space."""
    filler = f" {' '.join(_FILLER)}" if " " in text else string.ascii_lowercase
    cut = (text + filler * (length // len(filler) + 1))[:length]
    return f"{cut[:-1]}x" if cut.endswith(" ") else cut


def _untidy(draw: DrawFn, text: str, longest: int) -> str:
    match between(draw, 0, 4):
        case 0:
            words = [pick(draw, _FILLER) for _ in range(pick(draw, (1, 2, 3, 5, 9)))]
            words.insert(between(draw, 0, len(words)), text)
            text = pick(draw, _GAPS).join(words)
        case 1:
            text = of_length(text, pick(draw, ROUND_NUMBERS[1:45]) + between(draw, 0, 1))
        case 2:
            text = pick(draw, ("{1}{0}", "{0} {1}", "{1}", "Éloïse {0} Straße")).format(
                text, between(draw, 0, 99)
            )
        case 3:
            text = pick(draw, [*text.split()[:8], text.replace(" ", "")])
    text = pick(draw, (text, text, text, text.upper(), text.lower(), text.swapcase()))[:longest]
    return pick(draw, ("{}", "{}", "{}", " {} ", "  {}", "{}  ")).format(text)
