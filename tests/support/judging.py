"""Runs the engine in this process, without pytest around it, which is quicker."""

import datetime
from contextlib import ExitStack
from fnmatch import fnmatch
from pathlib import Path

from pytest_tpf.checks.discovery import Discovery
from pytest_tpf.checks.plan import whole_plan
from pytest_tpf.checks.record import Record
from pytest_tpf.checks.runner import Runner
from pytest_tpf.settings import Settings

EMPTY_FOLDER = Path(__file__).parent


def judge(target, only="*", folder=EMPTY_FOLDER, **settings):
    """The report of a run. `only` is a pattern for `requirement[step]`, with < > for the brackets."""
    settings = Settings.model_validate({"target": target, **settings})
    record = Record(settings, datetime.datetime.now(datetime.UTC))
    with ExitStack() as stack:
        discovery = Discovery(settings, folder, stack, lambda text: None)
        record.budget, record.deployment = discovery.budget, discovery.discover()
        plan = whole_plan(record.deployment)
        record.add_to_plan(plan)
        tasks = [
            task
            for task in plan
            if not task.exemption and fnmatch(f"{task.check.requirement.id}<{task.label}>", only)
        ]
        runner = Runner(tasks, settings.concurrency, {})
        stack.callback(runner.close)
        record.results += [runner.result(task.key) for task in tasks]
        return record.report()


def having(report, *outcomes):
    return [result for result in report.results if result.outcome in outcomes]


def broken(report):
    return having(report, "failed", "warned")


def result_of(report, requirement, step=None):
    (result,) = [r for r in report.results if r.requirement == requirement and step in (None, r.step)]
    return result
