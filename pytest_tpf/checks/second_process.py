"""Has about half of the reference's endpoints judged on a second core.

The reference runs inside our process, where threads cannot share its work. So a fork opens a copy of its own.
"""

import multiprocessing
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from pytest_tpf.checks.discovery import Discovery
from pytest_tpf.checks.endpoint import Endpoint
from pytest_tpf.checks.line import Budget
from pytest_tpf.checks.outcomes import CannotJudge
from pytest_tpf.checks.plan import Task, in_running_order, whole_plan
from pytest_tpf.contract.shapes import WireName, is_reference
from pytest_tpf.report.model import Outcome, Result
from pytest_tpf.settings import Settings


def second_process(settings: Settings, folder: Path, stack: ExitStack) -> "SecondProcess | None":
    """None where it is of no use, or could not keep to the settings."""
    is_limited = settings.max_calls or settings.concurrency == 1 or settings.witness.listen
    if any(map(is_reference, settings.target)) and not (settings.dry_run or is_limited) and _can_fork():
        with suppress(OSError):
            return SecondProcess(settings, folder, stack)
    return None


def _can_fork() -> bool:
    # macOS's system libraries do not survive a fork, and nor do locks that other threads hold.
    has_one_thread = sys.platform == "linux" and len(list(Path("/proc/self/task").glob("*"))) == 1
    return has_one_thread and not multiprocessing.current_process().daemon


class SecondProcess:
    """Ends with `stack`, or when it finds this process gone."""

    def __init__(self, settings: Settings, folder: Path, stack: ExitStack) -> None:
        # It is killed at the end, so what it leaves must be ours to remove.
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="pytest-tpf-"))
        self._pipe, theirs = multiprocessing.Pipe()
        stack.enter_context(self._pipe)

        def main() -> None:
            self._pipe.close()
            tempfile.tempdir = scratch
            # What it leaves undone is done in the first process, which reports any trouble.
            with suppress(BaseException):
                _judge(settings, folder, theirs)

        with theirs:
            process = multiprocessing.get_context("fork").Process(target=main, daemon=True)
            process.start()
        stack.callback(process.join)
        stack.callback(process.kill)

    def hand_over(self, tasks: Iterable[Task], budget: Budget) -> dict[str, Callable[[], Result]]:
        """For each task that it takes, by key, a function that gives the result. Call them in turn."""
        share = _share(tasks)
        with suppress(OSError):
            self._pipe.send({task.key for task, _ in share})
        return {task.key: partial(self._next_result, task, step, budget) for task, step in share}

    def _next_result(self, task: Task, step: Endpoint, budget: Budget) -> Result:
        try:
            answer: tuple[Result, int, list[float]] = self._pipe.recv()
        except (EOFError, OSError):
            return task.run()
        result, calls, seconds = answer
        try:
            budget.spend(calls)
        except CannotJudge as why:
            return task.result(Outcome.ERROR, str(why))
        _call_times(step).extend(seconds)
        return result


def _share(tasks: Iterable[Task]) -> list[tuple[Task, Endpoint]]:
    """About half of a run on every wire. An endpoint stays in one process, since its checks share calls."""
    return [
        (task, step)
        for task in in_running_order(tasks)
        if isinstance(step := task.subject, Endpoint)
        and (step.shape.streams_in or step.wire is WireName.ENVELOPE_JSON)
    ]


def _call_times(step: Endpoint) -> list[float]:
    return step.line.seconds_by_step[step.name]


def _judge(settings: Settings, folder: Path, pipe: Connection) -> None:
    with ExitStack() as stack:
        discovery = Discovery(settings, folder, stack, lambda text: None)
        budget, plan = discovery.budget, whole_plan(discovery.discover())
        keys, counted = pipe.recv(), 0
        for task, step in _share(task for task in plan if task.key in keys):
            timed = len(_call_times(step))
            pipe.send((task.run(), budget.calls - counted, _call_times(step)[timed:]))
            counted = budget.calls
