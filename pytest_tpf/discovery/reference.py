"""Lays out the embedded reference deployment: once for each wire that is to be judged."""

import importlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pytest_tpf.contract.shapes import ORCHESTRATOR, PROBE, WireName, name_key
from pytest_tpf.discovery.layout import Layout, Place
from pytest_tpf.discovery.opening import Opener
from pytest_tpf.errors import SetupError, unknown_name
from pytest_tpf.settings import BuildSettings, Depth, EventForm, Settings, StepSettings
from pytest_tpf.targets.http.server import AsgiServer
from pytest_tpf.targets.python.handler import HandlerTarget
from pytest_tpf.targets.spec import TargetSpec

# Between them they show nearly every requirement, in a first run of a few seconds. None stands for every step.
_FIRST_RUN_STEPS = {WireName.REST: None, WireName.ENVELOPE_PROTOBUF: ["build-manifest"]}


def load_reference(text: str) -> Any:
    """The deployment that `reference` or `reference:FAULT` names. It shares no code, nor types, with us."""
    module = importlib.import_module("pytest_tpf.fixtures.reference")
    try:
        return module.Reference(text.partition(":")[2] or None)
    except module.UnknownFault as error:
        raise SetupError(
            unknown_name("fault of the reference deployment", error.name, error.known_names)
        ) from None


def reference_settings(reference: Any, settings: Settings, has_own_pipeline: bool) -> Settings:
    """The user's settings, over those that a team would write for the reference."""
    if has_own_pipeline:
        # What the settings say of the team's steps is not for these.
        ours = set(map(name_key, reference.steps))
        steps = {name: step for name, step in settings.steps.items() if name_key(name) in ours}
        settings = settings.model_copy(update={"steps": steps})
    own: dict[str, dict[str, Any]] = reference.step_settings
    # Nothing is behind its orchestrator that a retry storm could harm.
    own[ORCHESTRATOR]["edge_values"] = True
    for name, values in own.items():
        defaults, given = StepSettings.model_validate(values), settings.for_step(name).model_fields_set
        settings = settings.with_step(name, **{key: getattr(defaults, key) for key in values.keys() - given})
    build = BuildSettings.model_validate(reference.build_settings())
    # Its dependencies are the sandbox's.
    harmless = settings.harmless or bool(reference.sandbox_settings)
    return settings.model_copy(
        update={"pipeline": reference.pipeline_file, "build": build, "harmless": harmless}
    )


def reference_layouts(
    reference: Any, label: str, settings: Settings, opener: Opener, witnessed: bool = True
) -> list[Layout]:
    def place(
        handler: Any, events: EventForm, served_at: str, anew: Callable[[], Any] | None = None
    ) -> Place:
        """`served_at` is where `pytest-tpf serve` has it."""
        options = replace(opener.options(None), events=events)
        target = HandlerTarget(handler, label, options, label, served_at, anew)
        # It stands for several instances, which matters only to a retry that overlaps its first try.
        target.one_at_a_time = not any(step.acts for step in settings.steps.values())
        return Place(opener.adopt(target))

    def native(handler: Any, name: str) -> Place:
        return place(handler, "bare", f"/2015-03-31/functions/{name}/invocations")

    def layout(wire: WireName, only: list[str] | None = None) -> Layout:
        steps = only or reference.steps_on(wire)
        if wire is WireName.INVOKE:
            named = {step: native(reference.handler(wire, step), step) for step in steps}
            return Layout(named=named, wire=wire, partial=True)
        if login := next((fault.login for fault in reference.faults if fault.login), None):
            # Only a URL can have credentials.
            url = opener.stack.enter_context(AsgiServer(reference.asgi())).url.replace("//", f"//{login}@")
            at_url = Place(opener.open_for(None, TargetSpec.parse(url)))
            return Layout(named=dict.fromkeys([*steps, ORCHESTRATOR], at_url), wire=wire, at_routes=True)
        events = settings.events or (
            "v1" if any(fault.events == "v1" for fault in reference.faults) else "v2"
        )
        if wire is WireName.REST:
            # These stand for a function.zip, of which more instances can be started.
            served = place(
                reference.handler(wire), events, "", lambda: reference.new_instance().handler(wire)
            )
        else:
            served = place(reference.handler(wire), events, f"/{wire}")
        named = dict.fromkeys(steps, served)
        if wire is WireName.REST and not witnessed:
            named[ORCHESTRATOR] = named[steps[0]]
        elif wire is WireName.REST:
            witness = opener.start_witness()
            witness.retry_limit = reference.retry_limit
            urls = {step: f"{witness.server.url}/{step}" for step in reference.steps}
            named[ORCHESTRATOR] = place(reference.orchestrator(urls), events, "")
        return Layout(named=named, wire=wire, partial=True, at_routes=True)

    if reference.sandbox_settings and not settings.dry_run:
        reference.connect(opener.listen_for(Settings.model_validate(reference.sandbox_settings)))
    if settings.wire or reference.faults or settings.depth is not Depth.STANDARD:
        layouts = [layout(WireName(wire)) for wire in ([settings.wire] if settings.wire else reference.wires)]
    else:
        layouts = [layout(wire, steps) for wire, steps in _FIRST_RUN_STEPS.items()]
    layouts[0].named[PROBE] = native(reference.probe(), PROBE)
    return layouts
