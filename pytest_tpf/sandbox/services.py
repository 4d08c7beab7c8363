"""A local service that is started by the first call that needs it."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pytest_tpf.contract.dependencies import Missing
from pytest_tpf.sandbox.http_services import Unserved
from pytest_tpf.sandbox.processes import Supervised

_SECONDS_TO_START = 120


class LocalService(ABC):
    name: str

    def __init__(self) -> None:
        self._child: Supervised | None = None
        self._is_up = False
        self._failure = ""
        self._starting = threading.Lock()
        # When it last kept a call waiting while it started, by `time.monotonic`.
        self.slow_until = -math.inf

    @abstractmethod
    def _start(self) -> None:
        """Sets `_child`, and returns once it serves. Raises `Unserved`."""

    def need(self) -> None:
        """Raises `Unserved`."""
        with self._starting:
            if self._failure:
                raise Unserved(Missing.SERVICE, self._failure)
            try:
                if not self._is_up:
                    with self._warming_up():
                        self._start()
                    self._is_up = True
            except Unserved as why:
                self._failure = str(why)
                raise

    def close(self) -> None:
        self._failure = f"the sandbox's {self.name} has been stopped"
        with self._starting:
            if self._child:
                self._child.stop()
                self._child = None

    @contextmanager
    def _warming_up(self) -> Iterator[None]:
        self.slow_until = math.inf
        try:
            yield
        finally:
            self.slow_until = time.monotonic()

    def _wait_until(self, is_ready: Callable[[], bool]) -> None:
        assert self._child
        deadline = time.monotonic() + _SECONDS_TO_START
        while not is_ready():
            if self._failure or self._child.process.poll() is not None or time.monotonic() > deadline:
                said = " ".join(self._child.output().split())[-400:]
                raise Unserved(Missing.SERVICE, f"the sandbox's {self.name} did not start: {said}")
            time.sleep(0.02)
