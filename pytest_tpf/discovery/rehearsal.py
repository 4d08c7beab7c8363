"""Beside a deployment, the repository's own zips show in a sandbox which steps write, and what they accept."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_tpf.contract.shapes import ORCHESTRATOR, PROBE
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.generate.dictionary import Dictionary
from pytest_tpf.pipeline.acting import is_declared
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.report.text import some_of
from pytest_tpf.settings import Settings, WitnessSettings


def undecided_steps(settings: Settings, pipeline: Pipeline) -> list[str]:
    """Those that would get the full run with real calls, only because the settings say nothing."""
    if settings.harmless or settings.dry_run or settings.containers.takes_zips:
        return []
    names = (step.name for step in pipeline.steps if not (step.no_endpoint or step.remote))
    return [name for name in names if not (settings.for_step(name).skip or is_declared(settings, name))]


def has_data_to_show(settings: Settings) -> bool:
    """Whether the sandbox would hold keys, which the deployment's data may hold too."""
    return bool(settings.prepare) and not (settings.dry_run or settings.containers.takes_zips)


def dictionaries_from(rehearsed: Deployment) -> dict[str, Dictionary]:
    found = dict(rehearsed.run.dictionaries)
    for step in (one for one in rehearsed.endpoints if one.discovered.reply and one.name in found):
        if step.discovered.is_generated:
            found[step.name] = replace(found[step.name], accepted=tuple(step.accepted_reply.sent_items))
    return found


def rehearsal_settings(settings: Settings, pipeline: Pipeline, repository: str) -> Settings:
    for name in pipeline.step_names:
        settings = settings.with_step(name, target=None, wire=None, path=None, events=None, auth=None)
    for name in (ORCHESTRATOR, PROBE, *(step.name for step in pipeline.steps if step.remote)):
        settings = settings.with_step(name, target=None, skip=True)
    only_here = {"target": (repository,), "against": (), "report": None, "wire": None, "events": None}
    return settings.model_copy(
        update={
            **only_here,
            "witness": WitnessSettings(),
            "build": settings.build.model_copy(update={"allow_stale": True}),
            # Nothing is passed on, so that not even these few calls are real.
            "dependencies": {
                name: one.model_copy(update={"forward": None})
                for name, one in settings.dependencies.items()
                if one.address
            },
        }
    )


def writers(rehearsed: Deployment, undecided: list[str]) -> Iterator[tuple[str, str]]:
    """Each with what it wrote to, or tried to."""
    for step in (one for one in rehearsed.endpoints if one.name in undecided):
        calls = (call for recorded in rehearsed.run.log.of(step.label) for call in recorded.dependency_calls)
        if written := [call.name for call in calls if call.is_write]:
            yield step.name, step.masked(some_of(written, 3))
