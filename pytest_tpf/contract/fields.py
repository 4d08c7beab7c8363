"""A field of a payload: the one way to get, set and change a value by its path."""

from collections.abc import Callable, Collection

from pytest_tpf.contract.jsonvalue import Json, JsonPath

# As the last name of a field: the list itself, and so its length. Alone, it is the stream of items.
LENGTH = "#"
# The values and the keys of a map.
VALUES, KEYS = "*", "(keys)"


class Field(tuple[str, ...]):
    """The names that lead to a value through objects. Lists on the way are passed through, item by item."""

    __slots__ = ()

    @classmethod
    def at(cls, path: JsonPath) -> "Field":
        return cls(key for key in path if isinstance(key, str))

    @classmethod
    def parse(cls, dotted: str) -> "Field":
        return cls(dotted.split("."))

    def __truediv__(self, name: str) -> "Field":
        return Field((*self, name))

    def __str__(self) -> str:
        if not self.is_length:
            return self.dotted or "the item"
        return f"the length of {self.dotted}" if self.parent else "the number of items"

    @property
    def dotted(self) -> str:
        """As the settings and waivers name it."""
        return ".".join(name for name in self if name not in (LENGTH, VALUES, KEYS))

    @property
    def name(self) -> str:
        return self[-1] if self else ""

    @property
    def parent(self) -> "Field":
        return Field(self[:-1])

    @property
    def is_length(self) -> bool:
        return self.name == LENGTH

    def is_within(self, others: Collection["Field"]) -> bool:
        """Whether it is one of them, or lies inside one."""
        return any(self[:end] in others for end in range(1, len(self) + 1))

    def get(self, payload: Json) -> list[Json]:
        """Its values in a payload, with None where an object leaves it out. For a length, the lists."""
        found: list[Json] = []
        self.map(payload, found.append)
        return found

    def set(self, payload: Json, value: Json) -> Json:
        return self.map(payload, lambda _: value)

    def map(self, payload: Json, change: Callable[[Json], Json]) -> Json:
        """A copy of the payload in which each of its values is what `change` makes of it."""
        return _mapped(payload, self, change)

    def copy(self, source: Json, payload: Json) -> Json:
        """The payload with the values that `source` has in this field, matched by position."""
        values, place = self.get(source) or [None], -1

        def next_value(_: Json) -> Json:
            nonlocal place
            place += 1
            return values[place % len(values)]

        return self.map(payload, next_value)


ITEM_COUNT = Field((LENGTH,))


def _mapped(value: Json, names: tuple[str, ...], change: Callable[[Json], Json]) -> Json:
    if names == ITEM_COUNT:
        return change(value)
    if isinstance(value, list):
        return [_mapped(item, names, change) for item in value]
    if not names:
        return change(value)
    if not isinstance(value, dict):
        return value
    if names[0] == VALUES:
        return {key: _mapped(item, names[1:], change) for key, item in value.items()}
    changed = _mapped(value.get(names[0]), names[1:], change)
    # A field that is absent stays so, unless it is given a value.
    return {**value, names[0]: changed} if changed is not None or names[0] in value else value
