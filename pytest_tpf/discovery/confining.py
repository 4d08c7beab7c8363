"""Which steps the sandbox keeps from the world, so that they may have the full run whatever they do."""

from pytest_tpf.contract.shapes import ORCHESTRATOR
from pytest_tpf.discovery.layout import Layout
from pytest_tpf.pipeline.acting import irreversible_action, undeclared_actors
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.report.text import some_of
from pytest_tpf.sandbox.agent_link import Confinement
from pytest_tpf.settings import Settings


def with_confined_steps(settings: Settings, pipeline: Pipeline | None, layout: Layout) -> Settings:
    """As far as is known by now: a function shows only as it runs that it has native code or child processes."""
    return settings.with_confined(
        name
        for name in _names(pipeline, layout)
        if all(one and not one.ways_out for one in _confinements(name, layout))
    )


def seal(settings: Settings, pipeline: Pipeline | None, layout: Layout, is_searched: bool) -> None:
    """From now on, refuse a way round the sandbox to each step that gets the full run only because of it.

    While its input is searched for, a step with `side_effects` may still take one, and is then rationed.
    """
    names = _names(pipeline, layout)
    feared = [name for name in undeclared_actors(names, settings) if irreversible_action(name)]
    feared += [
        name
        for name in names
        if settings.for_step(name).acts and (is_searched or not _has_endpoint(name, pipeline))
    ]
    for name in feared if not settings.harmless else ():
        for one in _confinements(name, layout) if settings.is_confined(name) else ():
            if one:
                one.is_sealed = True


def sandbox_lines(settings: Settings, pipeline: Pipeline | None, layout: Layout) -> list[str]:
    """For the header."""
    ways: dict[str, list[str]] = {}
    for name in _names(pipeline, layout):
        if (place := layout.place_of(name)) and (one := place.function.target.confinement):
            ways.setdefault(some_of(one.ways_out, 3), []).append(name)
    if not ways:
        return []
    inside = ways.pop("", [])
    lines = [f"sandbox: no real service is called by {some_of(inside, 8)}"] if inside else []
    ending = "" if settings.harmless else ", so its calls count as real"
    return lines + [f"sandbox: {some_of(names, 8)}: it {way}{ending}" for way, names in ways.items()]


def _names(pipeline: Pipeline | None, layout: Layout) -> list[str]:
    return list(dict.fromkeys([*(pipeline.step_names if pipeline else layout.named), ORCHESTRATOR]))


def _has_endpoint(name: str, pipeline: Pipeline | None) -> bool:
    return not (pipeline and any(step.name == name and step.no_endpoint for step in pipeline.steps))


def _confinements(name: str, layout: Layout) -> list[Confinement | None]:
    """Of the functions that may run it. An orchestrator outside the sandbox would call the real step."""
    places = filter(None, (layout.place_of(name), layout.place_of(ORCHESTRATOR)))
    functions = [place.function for place in places] if layout.place_of(name) else layout.functions
    return [function.target.confinement for function in functions] or [None]
