"""Keeps Python's garbage collector from searching modules, which last, and a process that is about to end."""

import atexit
import gc

import pytest


class SparingCollector:
    """Only for a run of our suites alone, since a team's own tests may count on the collector."""

    def __init__(self, config: pytest.Config) -> None:
        config.add_cleanup(gc.enable)
        config.add_cleanup(gc.unfreeze)
        gc.disable()
        atexit.register(gc.freeze)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        gc.freeze()
        gc.enable()

    def pytest_sessionfinish(self) -> None:
        gc.freeze()
