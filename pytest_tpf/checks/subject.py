"""What a requirement is asked of."""

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from pytest_tpf.contract.shapes import Shape, WireName
from pytest_tpf.report.model import Outcome
from pytest_tpf.report.redaction import Redactor, clip
from pytest_tpf.settings import Depth, Settings

Case = TypeVar("Case")
Value = TypeVar("Value")
AnySubject = TypeVar("AnySubject", bound="Subject")

_LONGEST_MESSAGE = 1000
_memo_lock = threading.Lock()


class Subject:
    """A step's endpoint, the orchestrator's, the probe or the build."""

    name: str
    wire: WireName | None = None
    # Checks that share a lane run one after another. None runs them side by side.
    lane: object = None

    def __init__(self, name: str, run_settings: Settings) -> None:
        self.name = name
        self.run_settings = run_settings
        self.memo: dict[object, Future[Any]] = {}

    def secrets(self) -> list[str]:
        return []

    def masked(self, text: str) -> str:
        """`text` made fit for a report."""
        return clip(Redactor(self.secrets()).text(text), _LONGEST_MESSAGE)

    def by_depth(self, quick: Value, standard: Value, deep: Value) -> Value:
        return {Depth.QUICK: quick, Depth.STANDARD: standard, Depth.DEEP: deep}[self.run_settings.depth]

    def sample(self, cases: Sequence[Case], quick: int = 1) -> list[Case]:
        """All the cases, or at `quick` depth only the first few."""
        return list(cases[: self.by_depth(quick, None, None)])


def shared(function: Callable[[AnySubject], Value]) -> Callable[[AnySubject], Value]:
    """Run a function once for each subject, however many checks ask, so that they share its calls."""

    @functools.wraps(function)
    def once(subject: AnySubject) -> Value:
        mine: Future[Value] = Future()
        with _memo_lock:
            future: Future[Value] = subject.memo.setdefault(function, mine)
        if future is mine:
            try:
                mine.set_result(function(subject))
            except BaseException as error:
                mine.set_exception(error)
        return future.result()

    return once


@dataclass(frozen=True)
class UncalledStep:
    """A step of the pipeline that this run has no endpoint for, and what that means for the verdict."""

    name: str
    shape: Shape | None
    outcome: Outcome
    reason: str
    # The target that was named for it, where no app answered there.
    target: str | None = None
