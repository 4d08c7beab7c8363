"""Gathers what a run has planned and seen into its report."""

import datetime
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.metadata import version

from pytest_tpf.checks.build import Build
from pytest_tpf.checks.catalogue import catalogue
from pytest_tpf.checks.deployment import Deployment
from pytest_tpf.checks.endpoint import Endpoint
from pytest_tpf.checks.line import Budget
from pytest_tpf.checks.plan import Task
from pytest_tpf.contract.shapes import BUILD
from pytest_tpf.report.model import Latency, PipelineRecord, PlannedCheck, Report, Result, StepRecord
from pytest_tpf.report.verdict import verdict
from pytest_tpf.report.waivers import apply_waivers
from pytest_tpf.settings import Settings


@dataclass
class Record:
    settings: Settings
    started_at: datetime.datetime
    deployment: Deployment | None = None
    budget: Budget | None = None
    # Why the run ended early, if it did.
    stopped: str | None = None
    results: list[Result] = field(default_factory=list)
    # Each planned check; with its result where that needs no run, because the check does not apply.
    _plan: dict[PlannedCheck, Result | None] = field(default_factory=dict)

    def add_to_plan(self, tasks: Iterable[Task]) -> None:
        self.extend(task.entry for task in tasks)

    def extend(self, entries: Iterable[tuple[PlannedCheck, Result | None]]) -> None:
        self._plan.update(entries)

    def report(self) -> Report:
        settings, deployment, plan = self.settings, self.deployment, list(self._plan)
        ran = {PlannedCheck(requirement=r.requirement, step=r.step, wire=r.wire): r for r in self.results}
        results = [result for check, settled in self._plan.items() if (result := settled or ran.get(check))]
        notes = list(deployment.notes) if deployment else []
        if deployment:
            results, remarks = apply_waivers(
                results, settings.waivers, plan, catalogue(), datetime.date.today()
            )
            notes += remarks
        return Report(
            verdict=verdict(plan, results, strict=settings.strict, stopped=self.stopped),
            tool_version=version("pytest-tpf"),
            started_at=self.started_at,
            finished_at=datetime.datetime.now(datetime.UTC),
            seed=settings.seed,
            depth=settings.depth,
            strict=settings.strict,
            stopped=self.stopped,
            pipeline=_pipeline(deployment),
            steps=tuple(_steps(deployment)) if deployment else (),
            artifacts_read=_artifacts_read(deployment),
            plan=tuple(plan),
            results=tuple(results),
            calls=self.budget.calls if self.budget else 0,
            throttled_calls=self.budget.throttled if self.budget else 0,
            notes=tuple(notes),
        )


def _pipeline(deployment: Deployment | None) -> PipelineRecord | None:
    pipeline = deployment.pipeline if deployment else None
    return (
        PipelineRecord(name=pipeline.name, source=pipeline.source, sha256=pipeline.sha256)
        if pipeline
        else None
    )


def _artifacts_read(deployment: Deployment | None) -> dict[str, str]:
    build = deployment.others.get(BUILD) if deployment else None
    return (
        {artifact.label: artifact.sha256 for artifact in build.artifacts} if isinstance(build, Build) else {}
    )


def _steps(deployment: Deployment) -> list[StepRecord]:
    records = [_step(endpoint) for endpoint in deployment.endpoints]
    records += [
        StepRecord(name=step.name, shape=step.shape, not_called=step.reason, target=step.target)
        for step in deployment.uncalled
    ]
    order = [step.name for step in deployment.pipeline.steps] if deployment.pipeline else []
    return sorted(
        records, key=lambda record: order.index(record.name) if record.name in order else len(order)
    )


def _step(endpoint: Endpoint) -> StepRecord:
    target = endpoint.line.target
    return StepRecord(
        name=endpoint.name,
        shape=endpoint.shape,
        wire=endpoint.wire,
        target=target.label,
        path=endpoint.path or None,
        artifact_sha256=target.artifact_sha256,
        version=target.version,
        timeout_seconds=endpoint.timeout,
        latency=_latency(sorted(endpoint.line.seconds_by_step[endpoint.name])),
    )


def _latency(seconds: list[float]) -> Latency | None:
    if not seconds:
        return None
    median, p95, most = statistics.median(seconds), seconds[int(0.95 * (len(seconds) - 1))], seconds[-1]
    return Latency(calls=len(seconds), median_ms=_ms(median), p95_ms=_ms(p95), max_ms=_ms(most))


def _ms(seconds: float) -> float:
    return round(seconds * 1000, 1)
