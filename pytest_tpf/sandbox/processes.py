"""A child process that ends with the run, however that ends."""

import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

_SHOWN_CHARACTERS = 2000


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="pytest-tpf-"))


class Supervised:
    """`folder` is removed when it ends."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: Path,
        cwd: Path | None = None,
        stop: int = signal.SIGTERM,
    ) -> None:
        self._folder = folder
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - closed by `stop`
        supervisor = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
        # Its own session keeps Ctrl-C from it.
        self.process = subprocess.Popen(
            [*supervisor, str(int(stop)), str(folder), *command],
            cwd=cwd or folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
        )

    def output(self) -> str:
        """The end of what it has printed."""
        self._output.seek(max(self._output.seek(0, 2) - _SHOWN_CHARACTERS, 0))
        return self._output.read().decode(errors="replace").strip()

    def stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()
        self._output.close()
        shutil.rmtree(self._folder, ignore_errors=True)
