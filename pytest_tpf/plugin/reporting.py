"""Gathers what a run has planned and seen into its report."""

import datetime
from importlib.metadata import version

from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.run import Run
from pytest_tpf.contract.messages import Origin
from pytest_tpf.contract.shapes import BUILD
from pytest_tpf.discovery.build import Build
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.pipeline.links import feeders
from pytest_tpf.plugin.catalogue import catalogue
from pytest_tpf.plugin.checks import Check
from pytest_tpf.plugin.code_coverage import measured
from pytest_tpf.plugin.dependencies import dependencies_of, needs_of_all
from pytest_tpf.plugin.measuring import billed_time, measures_of, old_billed_time, old_measures_of
from pytest_tpf.report.model import (
    BROKEN,
    Outcome,
    PipelineRecord,
    Report,
    Result,
    StepRecord,
)
from pytest_tpf.report.text import counted
from pytest_tpf.report.verdict import verdict
from pytest_tpf.report.waivers import apply_waivers
from pytest_tpf.settings import Settings


class RunRecord:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.started_at = datetime.datetime.now(datetime.UTC)
        self.run: Run | None = None
        self.deployment: Deployment | None = None
        # Why the run ended early, if it did.
        self.stopped: str | None = None
        # Made with the report.
        self.jacoco_xml = b""
        self._plan: dict[object, Check] = {}
        self._results: dict[object, Result] = {}

    def add_to_plan(self, check: Check) -> None:
        self._plan[check.planned.key] = check
        if exemption := check.exemption:
            self.add_result(check.result(Outcome.NOT_APPLICABLE, exemption))

    def add_result(self, result: Result) -> None:
        self._results[result.key] = result

    def has_broken(self, check: Check) -> bool:
        result = self._results.get(check.planned.key)
        return result is not None and result.outcome in BROKEN

    @property
    def is_whole(self) -> bool:
        return self._plan.keys() <= self._results.keys()

    @property
    def checks_to_run(self) -> list[Check]:
        return [check for check in self._in_order() if check.exemption is None]

    def _in_order(self) -> list[Check]:
        places = {name: place for place, name in enumerate(catalogue())}
        return sorted(self._plan.values(), key=lambda check: places.get(check.requirement.id, len(places)))

    def report(self) -> Report:
        settings, deployment, run = self.settings, self.deployment, self.run
        plan = [check.planned for check in self._in_order()]
        results = [result for planned in plan if (result := self._results.get(planned.key))]
        lost = (
            sum(recorded.was_lost and recorded.origin is not Origin.THROTTLE for recorded in run.log)
            if run
            else 0
        )
        notes = [*deployment.notes, *sorted(deployment.run.notes)] if deployment else []
        if deployment:
            known = {*catalogue(), *(planned.requirement for planned in plan)}
            results, remarks = apply_waivers(
                results, settings.waivers, plan, sorted(known), datetime.date.today()
            )
            notes += remarks
        if run and (lost or run.limits.throttled):
            notes.append(_platform_note(run, lost))
        code = measured(deployment.endpoints if deployment and not settings.dry_run else ())
        self.jacoco_xml = code.jacoco_xml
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
            calls=run.limits.calls if run else 0,
            billed=billed_time(run, deployment.endpoints if deployment else ()) if run else None,
            old_release_billed=old_billed_time(deployment) if deployment else None,
            throttled_calls=run.limits.throttled if run else 0,
            lost_calls=lost,
            old_release_calls=run.of_old_release.limits.calls if run and run.of_old_release else 0,
            notes=(*notes, *code.notes),
            coverage=code.coverage,
            needs=needs_of_all(deployment.endpoints) if deployment else None,
        )


def _platform_note(run: Run, lost: int) -> str:
    calls, throttled = run.limits.calls, run.limits.throttled
    counts = [f"lost {lost:,} of {calls:,} calls ({lost / max(calls, 1):.1%})"] if lost else []
    counts += [f"throttled {counted(throttled, 'call')}"] if throttled else []
    return f"The platform {' and '.join(counts)}. They were sent again, and count against no requirement."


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
    records = [_step(endpoint, deployment) for endpoint in deployment.endpoints]
    records += [
        StepRecord(name=step.name, shape=step.shape, not_called=step.reason, target=step.target)
        for step in deployment.uncalled
    ]
    fed_by = feeders(deployment.pipeline.steps) if deployment.pipeline else {}
    order = {name: place for place, name in enumerate(fed_by)}
    records.sort(key=lambda record: order.get(record.name, len(order)))
    return [record.model_copy(update={"fed_by": fed_by.get(record.name, ())}) for record in records]


def _step(endpoint: Endpoint, deployment: Deployment) -> StepRecord:
    target = endpoint.function.target
    old_release, on_same_inputs = old_measures_of(endpoint, deployment)
    return StepRecord(
        name=endpoint.name,
        shape=endpoint.shape,
        wire=endpoint.wire,
        target=target.label,
        path=endpoint.path or None,
        artifact_sha256=target.artifact_sha256,
        version=target.version,
        learnt=tuple(map(endpoint.masked, endpoint.discovered.learnt)),
        dependencies=dependencies_of(endpoint),
        timeout_seconds=endpoint.timeout,
        old_release=old_release,
        on_same_inputs=on_same_inputs,
        **dict(measures_of(endpoint, endpoint.replies)),
    )
