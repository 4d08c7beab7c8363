"""Levels, and what a requirement says of itself."""

from dataclasses import dataclass
from enum import StrEnum

from pytest_tpf.contract.shapes import WireName


class Level(StrEnum):
    MUST = "MUST"
    SHOULD = "SHOULD"


@dataclass(frozen=True)
class Requirement:
    id: str
    level: Level
    sentence: str
    why: str
    fix: str
    # The guide's section, or the behaviour of the framework, that it rests on.
    source: str
    # What it is asked of: "step", "orchestrator", "probe" or "build".
    subject: str
    wires: frozenset[WireName]
    # The wires on which a SHOULD is a MUST.
    must_on: frozenset[WireName] = frozenset()

    @property
    def suite(self) -> str:
        return self.id.partition(".")[0]

    @property
    def levels(self) -> str:
        return f"{self.level}; MUST on {', '.join(sorted(self.must_on))}" if self.must_on else self.level

    def level_on(self, wire: WireName | None) -> Level:
        return Level.MUST if wire in self.must_on else self.level
