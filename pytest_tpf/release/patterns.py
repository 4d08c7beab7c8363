"""Says in a few words what the calls that show a change have in common."""

from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

from pytest_tpf.contract.fields import LENGTH
from pytest_tpf.contract.values import Columns, Moment, is_modest, is_number, values_text
from pytest_tpf.generate.boundary_values import plain
from pytest_tpf.generate.ids import TRACER

# For each call that shows a change: the old values of the field, and the new.
Sides: TypeAlias = Sequence[tuple[list[Any], list[Any]]]

# So many different calls rule out chance.
_ENOUGH = 5
_MANY = 12


def kind_of(value: Hashable) -> str:
    return "a time" if isinstance(value, Moment) else "a number" if is_number(value) else type(value).__name__


def _changed_values(sides: Sides) -> set[tuple[Any, Any]]:
    """Empty unless enough of them can be paired."""
    if any(len(was) != len(now) for was, now in sides):
        return set()
    values = {pair for was, now in sides for pair in zip(was, now, strict=True) if pair[0] != pair[1]}
    return values if len(values) >= _ENOUGH else set()


def factor_between(sides: Sides) -> Decimal | None:
    """By which each new number is the old one, but for rounding."""
    values = _changed_values(sides)
    if not values or not all(is_modest(one) for pair in values for one in pair):
        return None
    old, new = max(values, key=lambda pair: abs(pair[0]))
    factor = Decimal(f"{Decimal(new) / old:.4g}") if old else Decimal()
    unit = Decimal(1).scaleb(min(int(Decimal(one).as_tuple().exponent) for pair in values for one in pair))
    slack = unit * (1 + abs(factor))
    is_exact = all(abs(one * factor - other) <= slack + Decimal(abs(other)) / 2000 for one, other in values)
    return factor if is_exact and factor not in (0, 1) and abs(new - old) > 10 * slack else None


def is_scaled(sides: Sides) -> bool:
    """Any two levels that hardly move have some ratio, so there only a power of ten counts."""
    if (factor := factor_between(sides)) is None:
        return False
    sizes = [abs(old) for old, _ in _changed_values(sides)]
    return bool(max(sizes) > 2 * min(sizes)) or factor.normalize().as_tuple().digits == (1,)


def how_it_changed(sides: Sides) -> str:
    """Completes the words "it is". The same change gets the same words in every run, so a waiver can name it."""
    values = _changed_values(sides)
    if not any(now for _, now in sides):
        return "missing"
    if values and all(isinstance(one, Moment) for pair in values for one in pair):
        shifts = {new.seconds - old.seconds for old, new in values}
        return _shift_in_words(shifts.pop()) if len(shifts) == 1 else "different"
    if (
        all(is_modest(one) for pair in values for one in pair)
        and len(offsets := {new - old for old, new in values}) == 1
    ):
        offset = offsets.pop()
        return f"the old {'plus' if offset > 0 else 'minus'} {plain(abs(offset))}"
    return f"{factor.normalize():f} times the old" if (factor := factor_between(sides)) else "different"


def _shift_in_words(seconds: Decimal) -> str:
    units = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
    noun, size = next((unit for unit in units if seconds % unit[1] == 0), units[-1])
    count = plain(abs(seconds) / size)
    return f"{count} {noun}{'' if count == 1 else 's'} {'later' if seconds > 0 else 'earlier'}"


def where_it_changed(changed: Sequence[Columns], same: Sequence[Columns]) -> str | None:
    """As in "labels = 10": a range of one input that holds all the calls that differ, and few others."""
    differing, others = [dict(_features(one)) for one in changed], [dict(_features(one)) for one in same]
    best: tuple[float, str] | None = None
    for label in differing[0] if others else ():
        if not all(label in features for features in differing):
            continue
        values = [features[label] for features in differing]
        rest = [features[label] for features in others if label in features]
        if (found := _condition(label, values, rest)) is None:
            continue
        words, inside = found
        # With few calls, any field may seem to set them apart. It must then be all that does in some two calls.
        is_shown = any(_differ_only_in(label, one, other) for one in differing for other in others)
        purity = len(values) / (len(values) + inside)
        if (
            (is_shown and purity >= 0.3)
            or (len(values) >= _MANY and purity >= 0.9)
            or (len(values) >= _ENOUGH and purity == 1)
        ):
            best = max(best or (0, ""), (purity + is_shown / 10, words))
    return best[1] if best else _value_in_some_item(changed, same)


def _value_in_some_item(changed: Sequence[Columns], same: Sequence[Columns]) -> str | None:
    """A value that every call which differs has in one of its items, and that most other calls have in none."""
    common = set.intersection(*({(name, one) for name in sent for one in sent[name]} for sent in changed))
    others = {found: sum(found[1] in sent.get(found[0], ()) for sent in same) for found in common}
    if len(changed) < _ENOUGH or not others:
        return None
    name, value = min(others, key=lambda found: (others[found], str(found)))
    is_telling = others[name, value] * 4 < len(same) and others[name, value] <= 2 * len(changed)
    return f"{name} = {values_text([value])}" if is_telling else None


def _condition(label: str, values: list[Any], rest: list[Any]) -> tuple[str, int] | None:
    """In words, and how many of the other calls meet it too."""
    if len(set(values)) == 1:
        inside = rest.count(values[0])
        return (f"{label} = {values_text(values[:1])}", inside) if inside < len(rest) else None
    if not all(map(is_number, [*values, *rest])):
        return None
    low, high = min(values), max(values)
    has_below, has_above = any(one < low for one in rest), any(one > high for one in rest)
    words = (
        f"is from {low} to {high}" if has_below and has_above else f">= {low}" if has_below else f"<= {high}"
    )
    return (f"{label} {words}", sum(low <= one <= high for one in rest)) if has_below or has_above else None


def _features(sent: Columns) -> Iterator[tuple[str, Hashable]]:
    for field, values in sent.items():
        if TRACER.search(str(values[0])):
            # No two calls have the same, so only its length can matter.
            yield str(field / LENGTH), max(len(str(value)) for value in values)
        elif len(set(values)) == 1:
            yield str(field).replace("the number of items", "the number of items sent"), values[0]


def _differ_only_in(label: str, one: dict[str, Hashable], other: dict[str, Hashable]) -> bool:
    return {name for name, _ in one.items() ^ other.items()} == {label}
