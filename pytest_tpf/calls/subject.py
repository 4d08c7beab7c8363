"""What a requirement is asked of."""

import functools
import inspect
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from pytest_tpf.calls.log import calling_for
from pytest_tpf.calls.run import Run
from pytest_tpf.contract.shapes import Shape, WireName
from pytest_tpf.report.model import Outcome
from pytest_tpf.report.redaction import Redactor, clip
from pytest_tpf.settings import Depth

Case = TypeVar("Case")
Value = TypeVar("Value")
AnySubject = TypeVar("AnySubject", bound="Subject")

_LONGEST_MESSAGE = 1000


class Subject:
    """A step's endpoint, the orchestrator's, the probe, the build or the pipeline as a whole."""

    wire: WireName | None = None

    def __init__(self, name: str, run: Run, label: str | None = None) -> None:
        self.name = name
        # The name, with its wire where a run has the step on several.
        self.label = label or name
        self.run = run
        # Checks that share a queue run one after another.
        self.queue: object = self
        self.shared_results: dict[object, Future[Any]] = {}
        self.shared_lock = threading.Lock()

    def secrets(self) -> list[str]:
        return [*self.run.secrets, *self.run.sent_credentials()]

    def shelve(self) -> None:
        """Frees the memory that only its checks need. Whatever is asked for later is still there."""

    def masked(self, text: str) -> str:
        """`text` made fit for a report."""
        return clip(Redactor(self.secrets()).text(text), _LONGEST_MESSAGE)

    @property
    def is_quick(self) -> bool:
        return self.run.settings.depth is Depth.QUICK

    def by_depth(self, quick: Value, standard: Value, deep: Value) -> Value:
        return {Depth.QUICK: quick, Depth.STANDARD: standard, Depth.DEEP: deep}[self.run.settings.depth]

    def sample(self, cases: Sequence[Case], quick: int = 1) -> list[Case]:
        """All the cases, or at `quick` depth only the first few."""
        return list(cases[: self.by_depth(quick, None, None)])


def shared(function: Callable[[AnySubject], Value]) -> Callable[[AnySubject], Value]:
    """Run a function once for each subject, however many checks ask, so that they share its calls."""

    @functools.wraps(function)
    def once(subject: AnySubject) -> Value:
        mine: Future[Value] = Future()
        with subject.shared_lock:
            future: Future[Value] = subject.shared_results.setdefault(function, mine)
        if future is mine:
            try:
                with calling_for(function.__name__.strip("_").replace("_", "-")):
                    mine.set_result(function(subject))
            except BaseException as error:
                mine.set_exception(error)
        return future.result()

    return once


def preset(function: Callable[[AnySubject], Value], subject: AnySubject, result: Value | Exception) -> None:
    """Makes a shared function give this for a subject, or raise it."""
    future: Future[Value] = Future()
    future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)
    subject.shared_results[inspect.unwrap(function)] = future


class UncalledStep(Subject):
    """A step of the pipeline that this run has no endpoint for, and what that means for the verdict."""

    def __init__(
        self, name: str, run: Run, shape: Shape | None, outcome: Outcome, reason: str, target: str | None
    ) -> None:
        super().__init__(name, run)
        self.shape = shape
        self.outcome = outcome
        self.reason = reason
        # The target that was named for it, where no app answered there.
        self.target = target
