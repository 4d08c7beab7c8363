"""Runs a command, or a server, and measures it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

_TOOLS = Path(sys.executable).parent
_CHECKOUT = Path(__file__).parents[1]
# Both tools keep their compiled modules, as they do for a user.
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    exit_code: int
    output: str


def run(tool: str, *arguments: object) -> Cost:
    """Run a command of this environment in an empty folder."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        command = [str(_TOOLS / tool), *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, env=_ENVIRONMENT, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        output.seek(0)
        cpu = usage.ru_utime + usage.ru_stime
        return Cost(seconds, cpu, usage.ru_maxrss / 1024, process.returncode, output.read())


def passing(*arguments: object) -> Cost:
    """A run of ours. One that does not pass has measured something else."""
    cost = run("pytest", *arguments)
    if cost.exit_code:
        raise SystemExit(cost.output)
    return cost


@dataclass(frozen=True)
class Server:
    url: str

    def counts(self) -> dict[str, Any]:
        """Calls, the most in flight, and the seconds from the first to the last, since this was last asked."""
        counts: dict[str, Any] = json.loads(httpx.get(f"{self.url}/meter", trust_env=False).content)
        return counts


@contextmanager
def server(kind: str, delay: float = 0) -> Iterator[Server]:
    command = [sys.executable, "-m", "benchmarks.server", kind, str(delay)]
    with subprocess.Popen(command, cwd=_CHECKOUT, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            started = Server(process.stdout.readline().strip())
            started.counts()
            yield started
        finally:
            process.kill()
