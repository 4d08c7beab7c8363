"""Gives pytest one item for each check, and reports each check's result as that item's outcome."""

import datetime
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, Protocol

import pytest

from pytest_tpf.checks.catalogue import catalogue
from pytest_tpf.checks.deployment import Deployment
from pytest_tpf.checks.plan import Task, tasks_for, whole_plan
from pytest_tpf.checks.requirement import Check
from pytest_tpf.report.model import Outcome, Result
from pytest_tpf.report.terminal import problem_lines
from pytest_tpf.report.verdict import failing_outcomes
from pytest_tpf.report.waivers import apply_waivers

# The attributes that carry a result on pytest's report of an item, also from a worker of pytest-xdist.
RESULT = "tpf_result"
OUTCOME = "tpf_outcome"


class Source(Protocol):
    """Where the deployment and the built-in checks' results come from."""

    def deployment(self) -> Deployment | None:
        """None if it could not be set up."""

    def idle_deployment(self) -> Deployment:
        """The deployment, once the built-in checks have finished with it."""

    def result(self, key: str) -> Result: ...

    def add_to_plan(self, tasks: list[Task]) -> None: ...


class CheckItem(pytest.Item):
    def __init__(self, *, task: Task, source: Source, is_built_in: bool, **node: Any) -> None:
        super().__init__(**node)
        self.task = task
        self.is_built_in = is_built_in
        self.result: Result | None = None
        self._source = source
        self.add_marker("tpf")

    def runtest(self) -> None:
        if self.is_built_in:
            self.result = self._source.result(self.task.key)
        else:
            self._source.idle_deployment()
            self.result = self.task.run()

    def reportinfo(self) -> tuple[Path, int, str]:
        # pytest would print the dots of a name given here as `::`.
        return self.path, 0, ""


class Suite(pytest.Collector):
    def __init__(self, *, tasks: list[Task], source: Source, **node: Any) -> None:
        super().__init__(**node)
        self._tasks = tasks
        self._source = source

    def collect(self) -> Iterator[CheckItem]:
        for task in self._tasks:
            yield CheckItem.from_parent(self, name=task.key, task=task, source=self._source, is_built_in=True)


class Collection:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._own_ids: dict[str, Check] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session) and (deployment := self.source.deployment()):
            report.result[:0] = self._suites(collector, deployment)
        return report

    def _suites(self, session: pytest.Session, deployment: Deployment) -> Iterator[Suite]:
        by_suite: dict[str, list[Task]] = defaultdict(list)
        for task in whole_plan(deployment):
            if not task.exemption:
                by_suite[task.check.requirement.suite].append(task)
        for name, tasks in by_suite.items():
            # No such file exists. pytest shows progress by the path of each item.
            path = session.config.invocation_params.dir / "tpf" / name
            yield Suite.from_parent(
                session, name=name, nodeid=f"tpf/{name}", path=path, tasks=tasks, source=self.source
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, obj: object) -> list[CheckItem] | None:
        """A team's own requirements join the plan, and so the report and the verdict."""
        deployment = self.source.deployment()
        if not isinstance(obj, Check) or deployment is None:
            return None
        name = obj.requirement.id
        if (taken := catalogue().get(name) or self._own_ids.get(name)) is obj:
            return []
        if taken:
            raise collector.CollectError(f"two requirements have the id {name}")
        self._own_ids[name] = obj
        tasks = tasks_for(obj, deployment)
        self.source.add_to_plan(tasks)
        return [
            CheckItem.from_parent(collector, name=task.key, task=task, source=self.source, is_built_in=False)
            for task in tasks
            if not task.exemption
        ]

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "tpf_step" in metafunc.fixturenames and (deployment := self.source.deployment()):
            labels = [deployment.label(endpoint) for endpoint in deployment.endpoints]
            metafunc.parametrize("tpf_step", range(len(labels)), ids=labels, indirect=True)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        deployment = self.source.deployment()
        if (
            call.when != "call"
            or not isinstance(item, CheckItem)
            or item.result is None
            or deployment is None
        ):
            return report
        settings = deployment.settings
        (result,), _ = apply_waivers([item.result], settings.waivers, [], [], datetime.date.today())
        setattr(report, RESULT, item.result.model_dump_json())
        setattr(report, OUTCOME, result.outcome.value)
        if result.outcome is Outcome.ERROR or result.outcome in failing_outcomes(settings.strict):
            report.outcome, report.longrepr = "failed", "\n".join(line.text for line in problem_lines(result))
        elif result.outcome in (Outcome.UNVERIFIED, Outcome.NOT_APPLICABLE):
            report.outcome, report.longrepr = "skipped", (str(item.path), 0, result.message)
        return report
