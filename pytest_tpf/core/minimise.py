"""The smallest input that still shows something."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, JsonPath, replaced, walk
from pytest_tpf.contract.values import values_text
from pytest_tpf.generate.ids import without_ids
from pytest_tpf.report.text import counted, some_of

Evidence = TypeVar("Evidence")

_MOST_FIELDS_SHOWN = 8


def departures(
    payload: Json, usual: Json, path: JsonPath = (), ids_too: bool = False
) -> Iterator[tuple[JsonPath, Json, Json]]:
    """Each value that is not the usual input's, with the one that is. Another id is none, unless `ids_too`."""
    if isinstance(payload, dict) and isinstance(usual, dict):
        for name in payload | usual:
            yield from departures(payload.get(name), usual.get(name), (*path, name), ids_too)
    elif isinstance(payload, list) and isinstance(usual, list) and payload and usual:
        for place, item in enumerate(payload):
            yield from departures(item, usual[place % len(usual)], (*path, place), ids_too)
    elif payload != usual and (
        ids_too or None in (payload, usual) or without_ids(str(payload)) != without_ids(str(usual))
    ):
        yield path, payload, usual


def described(payload: Json, usual: Json) -> str:
    """As in "the valid input, but quantity = 0"."""
    values: dict[Field, list[Json]] = {}
    for path, value, _ in departures(payload, usual):
        values.setdefault(Field.at(path), []).append(value)
    parts = [
        f"{field} = {values_text(some[:1] if some == some[:1] * len(some) else some)}"
        for field, some in values.items()
    ]
    if isinstance(payload, list) and len(payload) != len(usual):
        parts.insert(0, counted(len(payload), "item"))
    return f"the valid input, but {some_of(parts, _MOST_FIELDS_SHOWN)}" if parts else "the valid input"


def minimise(
    payload: Json, usual: Json, shows: Callable[[Json], Evidence | None], calls: int, ids_too: bool = False
) -> Evidence | None:
    """Drops items, and puts usual values back, for as long as `shows` finds evidence. None if nothing smaller does."""
    best: Evidence | None = None
    tried: set[object] = set()
    while calls and (
        found := next((one for one in _smaller(payload, usual, ids_too) if one[0] not in tried), None)
    ):
        tried.add(found[0])
        calls -= 1
        if (evidence := shows(found[1])) is not None:
            best, payload = evidence, found[1]
    return best


def _smaller(payload: Json, usual: Json, ids_too: bool) -> Iterator[tuple[object, Json]]:
    """The boldest first. Each has a name, by which it is tried only once."""
    for path, value in [((), payload), *walk(payload)]:
        if isinstance(value, list) and value[1:]:
            half = len(value) // 2
            yield (path, len(value), "first"), replaced(payload, path, value[:half])
            yield (path, len(value), "last"), replaced(payload, path, value[half:])
    changes = list(departures(payload, usual, (), ids_too))
    fields = list(dict.fromkeys(Field.at(path) for path, _, _ in changes))
    half = len(fields) // 2
    for group in [*([fields[:half], fields[half:]] if half > 1 else []), *([field] for field in fields)]:
        simpler = payload
        for path, _, value in changes:
            simpler = replaced(simpler, path, value) if Field.at(path) in group else simpler
        yield frozenset(group), simpler
