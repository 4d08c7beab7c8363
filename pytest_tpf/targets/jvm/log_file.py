"""The file that a JVM's stdout and stderr go to."""

from pathlib import Path

from pytest_tpf.targets.base import MAX_CALL_LOG_BYTES, MAX_LOG_CHARACTERS


class LogFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def size(self) -> int:
        try:
            return self.path.stat().st_size
        except FileNotFoundError:
            return 0

    def tail(self) -> str:
        return self._read(max(self.size - MAX_LOG_CHARACTERS, 0), MAX_LOG_CHARACTERS)

    def since(self, start: int) -> str:
        """Of a great deal, the first and the last lines. Each is whole, since half a secret could not be masked."""
        end, half = self.size, MAX_CALL_LOG_BYTES // 2
        if end - start <= MAX_CALL_LOG_BYTES:
            return self._read(start, end - start) if end > start else ""
        first, last = self._read(start, half), self._read(end - half, half)
        return "\n".join((first.rpartition("\n")[0], "[...]", last.partition("\n")[2]))

    def _read(self, start: int, count: int) -> str:
        try:
            with self.path.open("rb") as file:
                file.seek(start)
                return file.read(count).decode(errors="replace")
        except FileNotFoundError:
            return ""
