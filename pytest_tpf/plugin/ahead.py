"""Starts checks ahead of pytest, which takes its items one after another and would leave a distant target idle.

Each step has one thread, which runs its checks in order, so none disturbs another. Only a check's batches fan out.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from enum import Enum, auto
from functools import partial
from typing import TypeAlias

from pytest_tpf.calls.subject import Subject
from pytest_tpf.contract.requirements import Phase
from pytest_tpf.contract.shapes import ORCHESTRATOR
from pytest_tpf.plugin.checks import Check
from pytest_tpf.pool import Pool

Test: TypeAlias = Callable[[], object]

# A step takes several megabytes while it is checked. Two for each call in flight keep the target busy.
_FEWEST_STEPS_AT_ONCE, _STEPS_FOR_EACH_CALL = 16, 2


class _Stage(Enum):
    """A log is read only after every check that may add to it, as the orchestrator's do to each step's."""

    CALLS = auto()
    ORCHESTRATORS_LOG = auto()
    STEPS_LOGS = auto()


class RunAhead:
    def __init__(self, concurrency: int) -> None:
        self._most_at_once = max(_FEWEST_STEPS_AT_ONCE, _STEPS_FOR_EACH_CALL * concurrency)
        self._places = threading.Semaphore(self._most_at_once)
        self._threads: dict[object, Pool] = {}
        self._started: dict[Check, Future[str]] = {}

    def start(self, tests: Mapping[Check, Test]) -> dict[Check, Future[str]]:
        rounds: dict[tuple[_Stage, object], list[Check]] = defaultdict(list)
        for check in sorted(tests, key=_turn):
            rounds[_stage(check), check.subject.queue].append(check)
        self._threads = {queue: Pool(1) for queue in {queue for _, queue in rounds}}
        may_call_others: list[Future[str]] = []
        for (stage, queue), checks in rounds.items():
            thread = self._threads[queue]
            thread.submit(partial(self._take_place, [] if stage is _Stage.CALLS else list(may_call_others)))
            self._started |= {check: thread.submit(partial(check.run, tests[check])) for check in checks}
            thread.submit(partial(self._give_up_place, {check.subject for check in checks}))
            if stage is not _Stage.STEPS_LOGS:
                may_call_others.append(self._started[checks[-1]])
        return self._started

    def _take_place(self, after: list[Future[str]]) -> None:
        wait(after)
        self._places.acquire()

    def _give_up_place(self, subjects: set[Subject]) -> None:
        try:
            for subject in subjects if len(self._threads) > self._most_at_once else ():
                subject.shelve()
        finally:
            self._places.release()

    def wait(self) -> None:
        wait(self._started.values())

    def close(self) -> None:
        for future in self._started.values():
            future.cancel()
        for thread in self._threads.values():
            thread.close()


def _turn(check: Check) -> tuple[Phase, bool]:
    """A run of the orchestrator calls every step, so its checks come before theirs."""
    return check.requirement.phase, check.subject.name != ORCHESTRATOR


def _stage(check: Check) -> _Stage:
    if check.requirement.phase is not Phase.LAST:
        return _Stage.CALLS
    return _Stage.ORCHESTRATORS_LOG if check.subject.name == ORCHESTRATOR else _Stage.STEPS_LOGS
