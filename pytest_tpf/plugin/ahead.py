"""Starts checks ahead of pytest, which takes its items one after another and would leave a distant target idle.

Each step has one thread, which runs its checks in order, so none disturbs another. Only a check's batches fan out.
"""

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

from pytest_tpf.contract.requirements import Phase
from pytest_tpf.contract.shapes import ORCHESTRATOR
from pytest_tpf.plugin.checks import Check
from pytest_tpf.pool import Pool


class RunAhead:
    def __init__(self) -> None:
        self._threads: dict[object, Pool] = {}
        self._started: list[Future[str]] = []
        # The latest check of each thread, of those that may call another step.
        self._across_steps: dict[object, Future[str]] = {}

    def start(self, check: Check, test: Callable[[], object]) -> Future[str]:
        """Give it the checks in the order of `turn`. The last phase waits for those that may call other steps."""
        queue, is_last = check.subject.queue, check.requirement.phase is Phase.LAST
        if queue not in self._threads:
            self._threads[queue] = Pool(1)
        before = list(self._across_steps.values()) if is_last else []
        future = self._threads[queue].submit(partial(_run_after, before, check, test))
        self._started.append(future)
        if not is_last or check.subject.name == ORCHESTRATOR:
            self._across_steps[queue] = future
        return future

    def wait(self) -> None:
        wait(self._started)

    def close(self) -> None:
        for future in self._started:
            future.cancel()
        for thread in self._threads.values():
            thread.close()


def turn(check: Check) -> tuple[Phase, bool]:
    """A run of the orchestrator calls every step, so its checks come before theirs."""
    return check.requirement.phase, check.subject.name != ORCHESTRATOR


def _run_after(others: list[Future[str]], check: Check, test: Callable[[], object]) -> str:
    wait(others)
    return check.run(test)
