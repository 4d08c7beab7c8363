"""Finds where a step's behaviour turns, along one number of its input, and tries both sides of each such place."""

import itertools
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

from pytest_tpf.calls.endpoint import Reply
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.values import Moment, is_number
from pytest_tpf.generate.boundary_values import ROUND_NUMBERS, plain
from pytest_tpf.generate.domain import Domain, Number
from pytest_tpf.generate.ids import without_ids

_RUNGS = (0, 1, 2, 5, 20, 100, 500, 2000, 10_000, 100_000, 10**6)
# A number may say how much to make or how long to take. Past these, it is raised no further.
_MANY_ITEMS, _SLOW_SECONDS = 60, 2.0
_MOST_POINTS = 48


@dataclass(frozen=True)
class Point:
    """An answer, as numbers that may lie on a line and as things that are the same or not."""

    served: bool
    amounts: dict[object, Fraction]
    # The size of each amount's last digit, within which it may have been rounded.
    units: dict[object, Fraction]
    others: dict[object, object]


def _point_of(reply: Reply | None, ignoring: Collection[Field]) -> Point:
    point = Point(bool(reply and reply.served), {}, {}, {})
    for name, values in reply.output.items() if reply and reply.served else ():
        # Each point has ids of its own.
        if name in ignoring or (is_number(values[0]) and not without_ids(str(values[0]))):
            continue
        numbers = [
            one.seconds if isinstance(one, Moment) else Decimal(one)
            for one in values
            if is_number(one) or isinstance(one, Moment)
        ]
        if len(numbers) == len(values) and all(abs(one.adjusted()) < 40 for one in numbers):
            point.amounts[name] = sum(map(Fraction, numbers), Fraction())
            exponent = max(min(int(one.as_tuple().exponent) for one in numbers), -6)
            point.units[name] = len(numbers) * Fraction(10) ** exponent
        else:
            point.others[name] = frozenset(without_ids(str(value)) for value in values)
    return point


@dataclass(eq=False)
class Line:
    """Inputs that differ from `base` in one field alone."""

    domain: Domain
    base: Json
    # The range to look in.
    low: Number
    high: Number
    points: dict[Number, Point] = field(default_factory=dict)

    # How many items each unit gives, once the number is seen to ask for many.
    items_each: float = 0

    def add(self, at: Number, reply: Reply | None, ignoring: Collection[Field]) -> None:
        is_text = self.domain.is_prose
        # Of a text's length, only the limit is looked for.
        self.points[at] = (
            Point(bool(reply and reply.served), {}, {}, {}) if is_text else _point_of(reply, ignoring)
        )
        if reply and reply.served and not is_text:
            is_much = len(reply.items) > _MANY_ITEMS and not self.domain.field.is_length
            self.items_each = len(reply.items) / float(at) if is_much and at > 0 else self.items_each
            if is_much or reply.seconds > _SLOW_SECONDS:
                self.high = min(self.high, max(at, self.domain.like))

    def next_rung(self) -> Number | None:
        """Upwards one at a time, until it is refused above a number that it serves."""
        served = [at for at, point in self.points.items() if point.served]
        refused = [at for at, point in self.points.items() if not point.served]
        ceiling = min((at for at in refused if served and at > max(served)), default=self.high + 1)
        rungs = sorted({self.low, *(at for at in _RUNGS if self.low <= at < self.high), self.high})
        return next((at for at in rungs if at not in self.points and at < ceiling), None)

    def next_probe(self) -> Number | None:
        """The edges of what it serves come first, and then the turn that is nearest to being found."""
        if len(self.points) >= _MOST_POINTS:
            return None
        open_gaps = [gap for gap in self._turns() if gap[1] - gap[0] > self.domain.unit]

        def urgency(gap: tuple[Number, Number]) -> tuple[bool, bool, Number]:
            is_edge = self.points[gap[0]].served != self.points[gap[1]].served
            return not is_edge, gap[1] > 10_000, gap[1] - gap[0]

        probes = (self._inside(*gap) for gap in sorted(open_gaps, key=urgency))
        return next((probe for probe in probes if probe is not None), None)

    def report_to_domain(self) -> None:
        """What it served, and where its answers turn."""
        served = [at for at, point in self.points.items() if point.served]
        self.domain.served = min([self.domain.served[0], *served]), max([self.domain.served[1], *served])
        self.domain.marks += [
            at for gap in self._turns() if gap[1] - gap[0] <= 1 for at in gap if at in served
        ]

    def _turns(self) -> list[tuple[Number, Number]]:
        """The gaps between points in which the answers are not known to follow one straight line."""
        order = sorted(self.points)
        served = [point for point in self.points.values() if point.served]
        kinds = Counter(name for name, _ in {pair for point in served for pair in point.others.items()})
        # An output that is new at nearly every point, such as an id or a hash, shows no threshold.
        erratic = {name for name, count in kinds.items() if count > max(2, len(served) * 0.6)}

        def is_explained(index: int) -> bool:
            one, other = self.points[order[index]], self.points[order[index + 1]]
            if not (one.served and other.served):
                return one.served == other.served
            if one.amounts.keys() != other.amounts.keys() or any(
                one.others.get(name) != other.others.get(name)
                for name in {*one.others, *other.others} - erratic
            ):
                return False
            triples = [
                order[start : start + 3] for start in (index - 1, index) if 0 <= start < len(order) - 2
            ]
            # A third point that lies next to one of these two says nothing of what is between them.
            triples = [
                one for one in triples if (one[2] - one[0]) * 50 > (order[index + 1] - order[index]) * 51
            ]
            return all(
                amount == other.amounts[name] or any(self._is_straight(triple, name) for triple in triples)
                for name, amount in one.amounts.items()
            )

        return [gap for index, gap in enumerate(itertools.pairwise(order)) if not is_explained(index)]

    def _is_straight(self, triple: list[Number], name: object) -> bool:
        if not all(name in self.points[at].amounts for at in triple):
            return False
        (x0, y0), (x1, y1), (x2, y2) = ((Fraction(at), self.points[at].amounts[name]) for at in triple)
        unit = min(self.points[at].units[name] for at in triple)
        is_level_beside_a_step = y1 in (y0, y2)
        return (
            not is_level_beside_a_step
            and abs(y0 + (y2 - y0) * (x1 - x0) / (x2 - x0) - y1) <= unit + abs(y1) / 10**9
        )

    def _inside(self, low: Number, high: Number) -> Number | None:
        number = number_between(low, high, self.domain.unit)
        return corner if number is not None and (corner := self._corner(low, high)) is not None else number

    def _corner(self, low: Number, high: Number) -> Number | None:
        """Where the lines on either side meet. If the output only bends there, one call settles the gap."""
        order = sorted(self.points)
        index = order.index(low)
        if not 0 < index < len(order) - 2 or len(self.points) % 3 == 0:
            return None
        xs = order[index - 1 : index + 3]
        corners = set()
        for name in self.points[low].amounts:
            if all(name in self.points[at].amounts for at in xs):
                (x0, y0), (x1, y1), (x2, y2), (x3, y3) = (
                    (Fraction(at), self.points[at].amounts[name]) for at in xs
                )
                left, right = (y1 - y0) / (x1 - x0), (y3 - y2) / (x3 - x2)
                if left != right:
                    corners.add(round((y2 - y1 + left * x1 - right * x2) / (left - right)))
        return next((corner for corner in sorted(corners) if low < corner < high), None)


def number_between(low: Number, high: Number, unit: Number) -> Number | None:
    """The one to try next, where a threshold lies between two."""
    roundest = _roundest_between(low, high, unit)
    if roundest is not None and (not _is_round(roundest) or roundest != int(roundest)):
        # A threshold is far more often a round number than one between two of those.
        for end, beside in ((high, high - unit), (low, low + unit)):
            if (_is_round(end) or high - low <= 1) and end == int(end):
                return plain(beside)
    return roundest


def _roundest_between(low: Number, high: Number, unit: Number) -> Number | None:
    """The number with the fewest digits that lies strictly between two, and the nearest to their middle."""
    middle = Decimal(low * high).sqrt() if low > 0 else Decimal(low + high) / 2
    margin = Decimal(high - low) / 12
    least = low + (0 if low > 0 and high > 4 * low else margin)
    for power in range(Decimal(high - low).adjusted() + 1, Decimal(unit).adjusted() - 1, -1):
        for size in (5 * Decimal(10) ** power, Decimal(10) ** power):
            near = (math.floor(middle / size) * size, math.ceil(middle / size) * size)
            if inside := [number for number in near if least < number < high - margin]:
                return plain(min(inside, key=lambda number: abs(number - middle)))
    return None


def _is_round(number: Number) -> bool:
    digits = Decimal(number).normalize().as_tuple().digits
    return len(digits) <= 2 or number in ROUND_NUMBERS or (len(digits) == 3 and digits[-1] == 5)
