"""Keeps large bodies in a temporary file, so that a run's memory does not grow with the size of its payloads."""

import tempfile
import threading
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import IO

LARGE_BODY_BYTES = 32_000


class BodyStore:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def keep(self, body: bytes, most_in_memory: int = LARGE_BODY_BYTES) -> "bytes | StoredBody":
        """A small body stays as it is."""
        return body if len(body) <= most_in_memory else self.write(body)

    def write(self, body: bytes) -> "StoredBody":
        packed = zlib.compress(body, 1)
        with self._lock:
            offset = self._file.seek(0, 2)
            self._file.write(packed)
        return StoredBody(self, offset, len(packed), len(body))

    def read(self, offset: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            packed = self._file.read(length)
        return zlib.decompress(packed)

    def close(self) -> None:
        with self._lock:
            if "_file" in vars(self):
                self._file.close()


@dataclass(frozen=True, slots=True)
class StoredBody:
    store: BodyStore
    offset: int
    length: int
    size: int

    def __len__(self) -> int:
        return self.size

    def __bytes__(self) -> bytes:
        return self.store.read(self.offset, self.length)
