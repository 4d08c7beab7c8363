"""Numbers in a reply that follow the number of items sent, and so show how many of them a step has read."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from pytest_tpf.calls.endpoint import Reply
from pytest_tpf.contract.jsonvalue import Json, JsonPath, dotted, walk

# Unevenly spaced, so that a counter of calls, or a clock, does not seem to follow them.
SMALL_SIZES = (2, 7, 4)
_LARGEST_EXPONENT = 40


@dataclass(frozen=True)
class Measure:
    """A field's number, or its length, summed over a reply's items. With no path, the number of those items."""

    path: JsonPath
    is_length: bool
    slope: Fraction
    offset: Fraction

    @property
    def name(self) -> str:
        if self.is_items_out:
            return "the number of items out"
        return f"the length of {dotted(self.path)}" if self.is_length else dotted(self.path)

    @property
    def is_items_out(self) -> bool:
        return not self.path

    @property
    def is_one_for_one(self) -> bool:
        return self.slope == 1 and self.offset == 0

    def items_seen(self, reply: Reply) -> Fraction:
        """How many items the reply accounts for. One that lacks the number accounts for none."""
        value = _total(reply, self.path)
        return Fraction(0) if value is None else (value - self.offset) / self.slope

    def shows_all(self, reply: Reply) -> bool:
        # Half an item is slack for rounding.
        return self.items_seen(reply) > len(reply.call.payload) - Fraction(1, 2)


def find_measures(small: Sequence[Reply]) -> list[Measure]:
    """From the replies to streams of `SMALL_SIZES`: the number of items out, then plain counts, then the rest."""
    places = dict(place for item in small[0].items[:1] for place in walk(item))
    measures = []
    for path in [(), *places]:
        first, second, third = (_total(reply, path) for reply in small)
        if first is None or second is None:
            continue
        slope = (second - first) / (SMALL_SIZES[1] - SMALL_SIZES[0])
        offset = first - slope * SMALL_SIZES[0]
        if slope and third == offset + slope * SMALL_SIZES[2]:
            measures.append(Measure(path, not path or isinstance(places[path], list | dict), slope, offset))
    return sorted(measures, key=lambda one: (not one.is_items_out, not one.is_one_for_one, one.is_length))


def _total(reply: Reply, path: JsonPath) -> Fraction | None:
    if not path:
        return Fraction(len(reply.items))
    numbers = [number for item in reply.items if (number := _number(item, path)) is not None]
    return Fraction(sum(numbers)) if numbers else None


def _number(value: Json, path: JsonPath) -> int | Decimal | None:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    if isinstance(value, list | dict):
        return len(value)
    is_number = type(value) is int or (
        isinstance(value, Decimal) and abs(value.adjusted()) < _LARGEST_EXPONENT
    )
    return value if is_number else None
