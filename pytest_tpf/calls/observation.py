"""What one call did, in the form in which it is compared: live, from a recording, or under another call's ids."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.values import Columns, columns
from pytest_tpf.generate.ids import TRACER
from pytest_tpf.pipeline.model import Step
from pytest_tpf.pipeline.types import UNKNOWN

# "hidden" is a failure of which TPF does not show whether it is a refusal or a crash (K10).
Ending: TypeAlias = Literal["served", "refused", "crashed", "hidden", "unreadable"]

# A step may cut a text short inside an id.
_ID_OR_ITS_START = re.compile(rf"{TRACER.pattern}|tq[a-z]{{1,7}}", re.IGNORECASE)
_START_OF_AN_ID = re.compile("tq[a-z]{1,7}(?![a-z])")
_SMALLEST_NUMERIC_ID = 10**6


@dataclass(frozen=True)
class Activity:
    """What a call did to its dependencies."""

    # The items that it wrote to each table, queue or URL, and how many requests of each kind it made.
    writes: dict[str, list[Json]]
    requests: dict[str, int]


class Observation(ABC):
    # By whose types the input and the output are read.
    step: Step
    payload: Json
    outcome: Ending
    # When it began, in seconds since the epoch, and how long it took.
    at: float
    seconds: float

    @property
    @abstractmethod
    def items(self) -> Sequence[Json]: ...

    @property
    @abstractmethod
    def text(self) -> str:
        """What it said, unless it was served."""

    @property
    def activity(self) -> Activity | None:
        """None where it cannot be seen."""
        return None

    @property
    def is_large(self) -> bool:
        """A large reply is read again each time, so that it need not stay in memory."""
        return False

    @property
    def sent_items(self) -> list[Json]:
        return list(self.payload) if self.step.shape.streams_in else [self.payload]

    @cached_property
    def input(self) -> Columns:
        """What was sent, field by field."""
        return columns(self.sent_items, self.step.input.as_field())

    @property
    def output(self) -> Columns:
        return (
            self._read_output() if self.is_large and "_kept_output" not in vars(self) else self._kept_output
        )

    def keep_output(self) -> None:
        """For a large reply that is about to be read many times."""
        self._kept_output = self.output

    @cached_property
    def _kept_output(self) -> Columns:
        return self._read_output()

    def _read_output(self) -> Columns:
        return columns(self.items, self.step.output.as_field())

    def drop_caches(self) -> None:
        """What was parsed takes many times the room of its text. It is parsed again when it is needed."""
        self.__dict__ = {
            name: value
            for name, value in vars(self).copy().items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    @property
    def rows(self) -> list[Columns]:
        """The output, item by item."""
        return [columns([item], self.step.output.as_field()) for item in self.items]

    @property
    def original(self) -> "Observation":
        """With the ids that it was really sent."""
        return self

    def with_ids_of(self, other: "Observation") -> "Observation":
        """As if it had been sent the ids of a call with the same content: a result may quote its input's."""
        return self if self.payload == other.payload else _Renamed(self, other)


class Snapshot(Observation):
    """One that is given as values."""

    def __init__(
        self,
        step: Step,
        payload: Json,
        outcome: Ending,
        items: Sequence[Json],
        text: str = "",
        at: float = 0,
        seconds: float = 0,
    ) -> None:
        self.step, self.payload, self.outcome, self._items = step, payload, outcome, items
        self._text, self.at, self.seconds = text, at, seconds

    @property
    def items(self) -> Sequence[Json]:
        return self._items

    @property
    def text(self) -> str:
        return self._text


class _Renamed(Snapshot):
    def __init__(self, original: Observation, other: Observation) -> None:
        super().__init__(
            other.step, other.payload, original.outcome, (), original.text, original.at, original.seconds
        )
        self._original = original
        self._whole: dict[object, Json] = {}
        self._ids: dict[str, str] = {}
        for field, values in original.input.items():
            for value, theirs in zip(values, other.input.get(field, ()), strict=False):
                if value != theirs and type(value) is type(theirs):
                    self._learn(value, theirs)
        # An input that was cut short inside an id is the same in both calls, though another id may start like it.
        texts = (one.lower() for values in original.input.values() for one in values if isinstance(one, str))
        self._ids |= {start: start for text in texts for start in _START_OF_AN_ID.findall(text)}

    @property
    def original(self) -> Observation:
        return self._original.original

    @property
    def is_large(self) -> bool:
        return self._original.is_large

    def _learn(self, value: Json, theirs: Json) -> None:
        own_ids, their_ids = (
            [found[0].lower() for found in TRACER.finditer(str(one))] for one in (value, theirs)
        )
        if own_ids and len(own_ids) == len(their_ids):
            for own, their in zip(own_ids, their_ids, strict=True):
                ends = range(3, len(own) + 1) if own.isalpha() else [len(own)]
                self._ids |= {own[:end]: their[:end] for end in ends}
        if isinstance(value, str) or (type(value) is int and value >= _SMALLEST_NUMERIC_ID):
            self._whole[value] = theirs

    @property
    def items(self) -> Sequence[Json]:
        return self._renamed(self._original.items)

    @cached_property
    def activity(self) -> Activity | None:
        done = self._original.activity
        return done and replace(
            done, writes={name: self._renamed(some) for name, some in done.writes.items()}
        )

    def _renamed(self, items: Sequence[Json]) -> list[Json]:
        others = [
            (old, new) for old, new in self._whole.items() if isinstance(old, str) and not TRACER.search(old)
        ]

        def in_same_case(found: re.Match[str]) -> str:
            new = self._ids.get(found[0].lower(), found[0])
            return "".join(
                one.upper() if was.isupper() else one for one, was in zip(new, found[0], strict=False)
            )

        def renamed(value: Json, _: object) -> Json:
            if type(value) not in (str, int) or value in self._whole:
                return self._whole[value] if type(value) in (str, int) else value
            for old, new in others if isinstance(value, str) else ():
                value = value.replace(old, new) if len(old) > 3 else value
            return _ID_OR_ITS_START.sub(in_same_case, value) if isinstance(value, str) else value

        return [UNKNOWN.mapped(item, renamed) for item in items]
