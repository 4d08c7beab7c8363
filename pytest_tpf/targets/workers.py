"""Runs work that cannot be interrupted on threads that can be left behind."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Overdue(Exception):
    """The work is still running, and has been abandoned."""


class Worker:
    """One daemon thread. An executor's threads would hold up the interpreter's exit."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._serve, name="pytest-tpf worker", daemon=True).start()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        outcome: Future[T] = Future()
        self._jobs.put((work, outcome))
        return outcome

    def run(self, work: Callable[[], T], timeout: float) -> T:
        outcome = self.submit(work)
        try:
            outcome.exception(timeout)
        except TimeoutError:
            raise Overdue from None
        return outcome.result()

    def close(self) -> None:
        """Let the thread end once its work does."""
        self._jobs.put(None)

    def _serve(self) -> None:
        while job := self._jobs.get():
            work, outcome = job
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)


def within(timeout: float, work: Callable[[], T]) -> T:
    """The result of `work`, or `Overdue`."""
    worker = Worker()
    try:
        return worker.run(work, timeout)
    finally:
        worker.close()
