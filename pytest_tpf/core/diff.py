"""What differs between two observations."""

from collections import Counter
from collections.abc import Collection, Hashable

from pytest_tpf.calls.observation import Observation
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.values import Columns, shown

# What a difference is in, where that is no field of the output.
STATUS = Field(["(status)"])
ORDER = Field(["(order)"])
# The same values come, but on other items.
PAIRING = Field(["(pairing)"])


def diff(
    one: Observation, other: Observation, ignoring: Collection[Field] = (), ordered: bool = False
) -> list[Field]:
    """The fields whose values differ. Only if `ordered` does it matter in which order, and on which items."""
    if one.outcome != other.outcome or one.outcome != "served":
        return [STATUS] if one.outcome != other.outcome and STATUS not in ignoring else []
    was, now = one.output, other.output
    moved = [field for field in was | now if was.get(field) != now.get(field)]
    changed = unequal(was, now, moved)
    # What a list holds says nothing more, once its length has changed.
    resized = [field.parent for field in changed if field.is_length]
    found = [
        field
        for field in changed
        if not field.is_within(ignoring) and not any(_is_inside(field, parent) for parent in resized)
    ]
    shuffled = [field for field in moved if field in was and field in now and not field.is_within(ignoring)]
    if found or resized or not (ordered and shuffled):
        return found
    kind = ORDER if _rows(one, ignoring) == _rows(other, ignoring) else PAIRING
    return [] if kind in ignoring else [kind]


def unequal(one: Columns, other: Columns, fields: Collection[Field] | None = None) -> list[Field]:
    """Of these fields, or of all: those that hold other values, in whatever order. An empty list is as good as none."""
    return [
        field
        for field in (one | other if fields is None else fields)
        if _bag(one, field) != _bag(other, field)
    ]


def _bag(found: Columns, field: Field) -> dict[Hashable, int]:
    values = found.get(field, ())
    return dict(Counter(filter(None, values) if field.is_length else values))


def _is_inside(field: Field, parent: Field) -> bool:
    return field[: len(parent)] == parent and field[len(parent) :] != ("#",)


def _rows(observation: Observation, ignoring: Collection[Field]) -> Counter[object]:
    return Counter(
        frozenset(
            (field, one) for field in row if not field.is_within(ignoring) for one in _bag(row, field).items()
        )
        for row in observation.rows
    )


def result_text(observation: Observation, fields: Collection[Field]) -> str:
    """Its side of a difference, for people."""
    return (observation.text or "success") if STATUS in fields else shown(observation.output, fields)
