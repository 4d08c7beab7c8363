"""Runs checks ahead of pytest, which takes its items one after another and would leave a distant target idle."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from functools import partial

from pytest_tpf.checks.plan import Task, in_running_order
from pytest_tpf.pool import Pool
from pytest_tpf.report.model import Result

# Checks spend their time waiting, for a call or for one another, so there are more of them than calls.
_CHECKS_PER_CALL_IN_FLIGHT = 3
_ELSEWHERE = object()


class Runner:
    def __init__(
        self, tasks: Iterable[Task], concurrency: int, elsewhere: Mapping[str, Callable[[], Result]]
    ) -> None:
        """`elsewhere` fetches the results of the tasks that another process runs, by their keys."""
        self._pools: dict[object, Pool] = {None: Pool(concurrency * _CHECKS_PER_CALL_IN_FLIGHT)}
        self._results: dict[str, Future[Result]] = {}
        earlier: dict[str, list[Future[Result]]] = defaultdict(list)
        # A pool takes jobs in order, so a check that waits for others never holds them up.
        for task in in_running_order(tasks):
            run = elsewhere.get(task.key, task.run)
            lane = _ELSEWHERE if task.key in elsewhere else task.lane
            if lane not in self._pools:
                self._pools[lane] = Pool(1)
            before = list(earlier[task.label]) if task.check.last else []
            self._results[task.key] = self._pools[lane].submit(partial(_run_after, run, before))
            earlier[task.label].append(self._results[task.key])

    def result(self, key: str) -> Result:
        return self._results[key].result()

    def wait(self) -> None:
        wait(self._results.values())

    def close(self) -> None:
        for future in self._results.values():
            future.cancel()
        for pool in self._pools.values():
            pool.close()


def _run_after(run: Callable[[], Result], others: list[Future[Result]]) -> Result:
    wait(others)
    return run()
