"""Keeps what an imported handler prints, and leaves what other threads print alone."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from pytest_tpf.targets.base import MAX_CALL_LOG_BYTES, MAX_LOG_CHARACTERS


class Log:
    """The end of a function's output; or of one call's, which then goes to the `whole` too."""

    def __init__(self, whole: "Log | None" = None) -> None:
        self.text = ""
        self._whole = whole
        self._most = MAX_CALL_LOG_BYTES if whole else MAX_LOG_CHARACTERS
        self._lock = threading.RLock()

    def add(self, text: str) -> None:
        with self._lock:
            self.text = (self.text + text[-self._most :])[-self._most :]
        if self._whole:
            self._whole.add(text)


_log: ContextVar[Log | None] = ContextVar("log", default=None)


class _Switch:
    """Stands in for stdout or stderr, and sends each write where its writer's output belongs."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        log = _log.get()
        if log is None:
            return self.stream.write(text)
        log.add(text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        if _log.get() is None:
            self.stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


# A process has one stdout and one stderr, so all handlers share these.
_lock = threading.Lock()
_writers = 0
# Never dropped: `print` holds no reference to sys.stdout, and crashes if another thread frees it meanwhile.
_switches: dict[int, _Switch] = {}


@contextmanager
def printing_to(log: Log) -> Iterator[None]:
    global _writers
    with _lock:
        _writers += 1
        # Looked at each time, since pytest swaps the streams as it captures.
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            if not isinstance(stream, _Switch):
                setattr(sys, name, _switches.setdefault(id(stream), _Switch(stream)))
    token = _log.set(log)
    try:
        yield
    finally:
        _log.reset(token)
        with _lock:
            _writers -= 1
            for name in ("stdout", "stderr"):
                if not _writers and isinstance(stream := getattr(sys, name), _Switch):
                    setattr(sys, name, stream.stream)
