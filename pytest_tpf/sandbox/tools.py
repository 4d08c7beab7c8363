"""Runs a program of the team's machine, such as Maven or javac, to its end."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_tpf.errors import SetupError

_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def run_tool(
    command: Sequence[str],
    most_seconds: float,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> "subprocess.CompletedProcess[str]":
    """All that it prints is in `stdout`. Raises `SetupError` if it does not start, or does not end."""
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=most_seconds,
            check=False,
        )
    except OSError as error:
        raise SetupError(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise SetupError(f"{command[0]} did not end within {most_seconds:g} s") from None


def without_colour(output: str) -> str:
    return _COLOUR.sub("", output)
