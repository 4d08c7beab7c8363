"""One value inside an input, and the amount by which it can be ordered."""

import datetime
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, JsonPath, replaced
from pytest_tpf.contract.values import is_number, moment_in
from pytest_tpf.generate.boundary_values import of_length, plain
from pytest_tpf.generate.domain import Domain, Number

DAY = 86_400


def later(time: str, seconds: int) -> str:
    """In the same form and zone, and at the same second of its minute."""
    moved = datetime.datetime.fromisoformat(time[:16]) + datetime.timedelta(seconds=seconds)
    return moved.isoformat()[: min(len(time), 16)] + time[16:]


@dataclass(frozen=True)
class Place:
    """One value of an input, or a field that it leaves out."""

    path: JsonPath
    value: Json
    domain: Domain
    # For a list of objects: the fields of its items that hold known keys.
    keyed: tuple[Domain, ...] = ()

    @cached_property
    def amount(self) -> Number | None:
        """Its number, its length, or its time in days or minutes. None if it has no order."""
        value, form = self.value, self.domain.form
        if form == "time":
            moment = moment_in(value) if isinstance(value, str) else None
            return int(moment.seconds // self.seconds_a_unit) if moment else None
        if self.domain.is_quantity or self.domain.type.kind == "string":
            return len(value) if isinstance(value, list | str) else value if is_number(value) else None
        return None

    def at(self, amount: Number) -> Json:
        """The value that has this amount instead."""
        value = self.value
        if isinstance(value, list):
            items: list[Json] = value[: int(amount)]
            for at in range(len(items), int(amount) if value else 0):
                items.append(self.with_unused_keys(value[at % len(value)], items))
            return items
        if not isinstance(value, str):
            return plain(amount)
        if self.domain.form == "time":
            return later(value, int(amount - (self.amount or 0)) * self.seconds_a_unit)
        # A code keeps the kind of its last character, which its pattern most likely allows.
        return (
            of_length(value, int(amount))
            if " " in value
            else value[: int(amount)].ljust(int(amount), value[-1:] or "a")
        )

    def with_unused_keys(self, item: Json, others: list[Json]) -> Json:
        """A step may refuse a list that has one key twice."""
        for domain in self.keyed if isinstance(item, dict) else ():
            name = domain.field.name
            taken = Field([name]).get(others)
            free = (one for one in (item.get(name), *domain.keys) if one not in taken)
            item = item | {name: next(free, item.get(name))}
        return item

    @property
    def seconds_a_unit(self) -> int:
        return 60 if "T" in self.value else DAY


Change: TypeAlias = tuple[Place, Json]


def changed(payload: Json, changes: list[Change]) -> Json:
    """Inner places first, while the way to them is still there."""
    for place, value in sorted(changes, key=lambda change: -len(change[0].path)):
        payload = replaced(payload, place.path, value)
    return payload
