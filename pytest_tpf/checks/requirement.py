"""The decorator that makes a function a requirement's check."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from pytest_tpf.checks.subject import Subject
from pytest_tpf.contract.requirements import Level, Requirement
from pytest_tpf.contract.shapes import ALL_WIRES, WireName

SubjectKind: TypeAlias = Literal["step", "orchestrator", "probe", "build"]
# Raises to break; may return a few words on what it saw.
CheckFunction: TypeAlias = Callable[[Any], str | None]


@dataclass(frozen=True)
class Only:
    """Narrows a requirement to some subjects, by what is known before any check runs."""

    holds: Callable[[Any], bool]
    # Completes the words "only for".
    subjects: str


@dataclass(frozen=True)
class Check:
    requirement: Requirement
    function: CheckFunction
    only: Only | None
    # Whether it waits for the subject's other checks.
    last: bool

    @property
    def scope(self) -> str:
        """What it is asked of, in words."""
        kind, wires = self.requirement.subject, self.requirement.wires
        subjects = (
            self.only.subjects
            if self.only
            else "each step and the orchestrator"
            if kind == "step"
            else f"the {kind}"
        )
        if kind in ("probe", "build"):
            return subjects
        return f"{subjects}, on " + (
            "every wire" if wires == ALL_WIRES else ", ".join(w for w in WireName if w in wires)
        )

    def exemption(self, subject: Subject) -> str | None:
        """Why the requirement is not for this subject, if it is not."""
        if subject.wire and subject.wire not in self.requirement.wires:
            return f"not for the {subject.wire} wire"
        if self.only and not self.only.holds(subject):
            return f"only for {self.only.subjects}"
        return None


def requirement(
    id: str,
    level: Level,
    *,
    source: str = "",
    of: SubjectKind = "step",
    wires: Iterable[WireName] = ALL_WIRES,
    must_on: Iterable[WireName] = (),
    only: Only | None = None,
    last: bool = False,
) -> Callable[[CheckFunction], Check]:
    """Declare a requirement. The docstring holds its sentence, then a `Why:` and a `Fix:` paragraph.

    A requirement of a "step" is asked of the orchestrator's run endpoint too.
    """
    if not re.fullmatch(r"[a-z][\w-]*\.[\w.-]+", id):
        raise ValueError(f"a requirement's id has the form suite.name, and {id!r} does not")

    def declare(function: CheckFunction) -> Check:
        sentence, *rest = (" ".join(part.split()) for part in (inspect.getdoc(function) or id).split("\n\n"))
        parts = {label: text for label, _, text in (part.partition(": ") for part in rest)}
        declared = Requirement(
            id,
            level,
            sentence,
            parts.get("Why", ""),
            parts.get("Fix", ""),
            source,
            of,
            frozenset(wires),
            frozenset(must_on),
        )
        return Check(declared, function, only, last)

    return declare
