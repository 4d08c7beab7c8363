"""Searching modules and replies for garbage, and again at exit, would take a fifth of a run of the reference."""

import gc
import sys
from pathlib import Path

import pytest

from pytest_tpf.contract.shapes import is_reference

_NEW_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def holds_only_our_code(targets: list[str] | None) -> bool:
    """What is frozen is never finalised, so a team's handler, or a program that calls pytest, would lose writes."""
    program = Path(sys.argv[0])
    is_pytest = program.stem == "pytest" or program.parts[-2:] == ("pytest", "__main__.py")
    return is_pytest and targets is not None and len(targets) == 1 and is_reference(targets[0])


class SparingCollector:
    def __init__(self) -> None:
        gc.freeze()
        gc.set_threshold(_NEW_OBJECTS_BETWEEN_COLLECTIONS)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        gc.freeze()

    def pytest_sessionfinish(self) -> None:
        gc.freeze()
