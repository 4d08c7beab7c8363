"""A pool of daemon threads. The standard pool would hold up Ctrl-C until a stalled call had timed out."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import closing
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


class Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        for _ in range(size):
            threading.Thread(target=self._work, name="pytest-tpf", daemon=True).start()

    def submit(self, job: Callable[[], Value]) -> Future[Value]:
        future: Future[Value] = Future()
        self._jobs.put((job, future))
        return future

    def map(self, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """Apply `function` to all items at once. After an exception, those not yet begun are dropped."""
        futures = [self.submit(partial(function, item)) for item in items]
        try:
            return [future.result() for future in futures]
        except BaseException:
            for future in futures:
                future.cancel()
            raise

    def close(self) -> None:
        """Let the threads end once their work does."""
        for _ in range(self._size):
            self._jobs.put(None)

    def _work(self) -> None:
        for job, future in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)
            # An idle thread would keep its last call's bodies in memory.
            del job, future


def side_by_side(jobs: Sequence[Callable[[], Value]]) -> list[Value]:
    """Each on a thread of its own, so that none waits in line, and with the caller's context."""
    with closing(Pool(len(jobs))) as pool:
        return pool.map(lambda job: job(), [partial(copy_context().run, job) for job in jobs])
