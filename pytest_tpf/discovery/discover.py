"""From settings to a deployment: waits for the functions, learns the pipeline, and finds a call for each step."""

import gc
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from pytest_tpf.calls.function import Function
from pytest_tpf.calls.probe import Probe
from pytest_tpf.calls.run import Run
from pytest_tpf.contract.shapes import BUILD, ORCHESTRATOR, PROBE, WireName
from pytest_tpf.discovery.build import find_build
from pytest_tpf.discovery.confining import sandbox_lines, seal, with_confined_steps
from pytest_tpf.discovery.consent import cautions, require_consent
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.discovery.description import describe
from pytest_tpf.discovery.dictionaries import Zips, dictionaries_of
from pytest_tpf.discovery.layout import Layout
from pytest_tpf.discovery.locating import Locator
from pytest_tpf.discovery.opening import Opener
from pytest_tpf.discovery.readiness import wait_until_ready
from pytest_tpf.discovery.reference import load_reference, reference_layouts, reference_settings
from pytest_tpf.discovery.rehearsal import (
    dictionaries_from,
    has_data_to_show,
    rehearsal_settings,
    undecided_steps,
    writers,
)
from pytest_tpf.discovery.repository import BuiltRepository
from pytest_tpf.discovery.step_settings import check_step_settings, given_inputs, secrets_in
from pytest_tpf.discovery.targets import Targets
from pytest_tpf.discovery.witnessing import Witness, connect
from pytest_tpf.errors import SetupError
from pytest_tpf.generate.dictionary import Dictionary
from pytest_tpf.pipeline.acting import with_declared_effects
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.pipeline.protobuf import with_descriptor_set
from pytest_tpf.pipeline.reader import find_pipeline, read_pipeline
from pytest_tpf.pipeline.siblings import with_sibling_types
from pytest_tpf.settings import EXPLORATION_CALLS, GUIDED_CALLS, Depth, Settings

# About twice what a clean step takes, which leaves room to confirm and shrink its failures.
_CALLS_FOR_EACH_ENDPOINT = {Depth.QUICK: 200, Depth.STANDARD: 1000, Depth.DEEP: 6000}


class Discovery:
    """Calls nothing until `discover`. Everything that it opens is closed with `stack`."""

    def __init__(
        self,
        settings: Settings,
        folder: Path,
        stack: ExitStack,
        say: Callable[[str], None],
        is_rehearsal: bool = False,
    ) -> None:
        self._targets = Targets.of(settings)
        self._reference = None
        if spec := self._targets.reference:
            self._reference = stack.enter_context(closing(load_reference(spec.text)))
            has_own_pipeline = bool(settings.pipeline or find_pipeline(folder))
            settings = reference_settings(self._reference, settings, has_own_pipeline)
        self._repository = None
        if self._targets.repository:
            self._repository = built = BuiltRepository.read(self._targets, settings, folder)
            settings = built.settings_for(settings)
        # A run keeps every call, and the collector would walk them all again and again.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(50_000)
        self.run = stack.enter_context(closing(Run(settings)))
        self._settings = settings
        self._folder = folder
        self._opener = Opener(self.run, folder, stack, is_airtight=is_rehearsal)
        self._say = say
        self._rehearsed: dict[str, Dictionary] = {}
        self.most_calls_to_steps = 0

    def discover(self, after_ceiling: Callable[[int], None] = lambda _: None) -> Deployment:
        declared = self._declared_pipeline()
        self._settings = self.run.settings = with_declared_effects(self._settings, declared)
        targets = self._targets.resolved(self._settings, declared, self._folder)
        built = self._repository
        if targets.reference:
            layouts = reference_layouts(self._reference, targets.reference.text, self._settings, self._opener)
        else:
            layouts = [
                self._opener.layout({**(built.functions if built else {}), **targets.functions}, declared)
            ]
        build = find_build(self.run, self._folder, declared, targets, layouts[0], built)
        if not (targets.functions or built):
            if self._settings.against:
                raise SetupError("--tpf-against needs steps to call, and this run judges only the build")
            return Deployment(declared, self.run, others={BUILD: build}, notes=["Only the build was judged."])
        if witness := self._opener.witness:
            limits = (self._settings.witness.retry_limit, witness.retry_limit, build.retry_limit)
            witness.retry_limit = next((limit for limit in limits if limit is not None), None)

        pipeline, shapeless = self._describe(declared, targets, layouts)
        inputs = given_inputs(self._settings, pipeline, shapeless)
        self.run.secrets.update(secrets_in(self._settings, inputs.values()))
        self._read_dictionaries(pipeline, targets)
        self._state_ceiling(pipeline, layouts)
        after_ceiling(self.most_calls_to_steps)
        for line in sandbox_lines(self._settings, pipeline, layouts[0]):
            self._say(line)
        for line in cautions(pipeline.step_names, layouts[0], self._settings):
            self._say(line)
        place = layouts[0].own_place(PROBE)
        probe = Probe(self.run, place.function, place.route) if place else Probe(self.run)
        deployment = Deployment(pipeline, self.run, others={PROBE: probe, BUILD: build})
        for layout in layouts:
            locator = Locator(pipeline, layout, self.run, inputs, shapeless, names_wires=len(layouts) > 1)
            self._locate(locator, witness)
            known = set(deployment.step_names)
            deployment.endpoints += locator.endpoints
            deployment.uncalled += [step for step in locator.uncalled if step.name not in known]
        is_all_rest = {endpoint.wire for endpoint in deployment.endpoints} == {WireName.REST}
        probe.is_bridge_unused = bool(built and built.has_added_probe and is_all_rest)
        deployment.notes += [*(built.notes if built else ()), *self._opener.notes, *build.notes]
        _say_what_is_missing(deployment, is_run_here=bool(built and built.is_run_here))
        return deployment

    def _declared_pipeline(self) -> Pipeline | None:
        settings = self._settings
        if self._repository:
            pipeline = self._repository.pipeline
        else:
            path = settings.pipeline or find_pipeline(self._folder)
            pipeline = read_pipeline(path) if path else None
        pipeline = with_sibling_types(pipeline) if pipeline else None
        if settings.descriptor_set is None:
            return pipeline
        if pipeline is None:
            raise SetupError("descriptor_set needs a pipeline file, to say which messages each step has")
        return with_descriptor_set(pipeline, settings.descriptor_set)

    def _describe(
        self, declared: Pipeline | None, targets: Targets, layouts: list[Layout]
    ) -> tuple[Pipeline, set[str]]:
        if declared:
            # A mistake that can be told now should not wait for functions to start.
            check_step_settings(self._settings, targets.functions, declared)
            given_inputs(self._settings, declared)
        # Before any function is started: a native handler runs its step on the events that detect its form.
        self._confine(declared, layouts[0])
        if declared and targets.repository and self._repository and not self._repository.is_run_here:
            self._rehearse(declared, targets.repository.text)
        orchestrators = [place.function for layout in layouts if (place := layout.own_place(ORCHESTRATOR))]
        functions = [function for layout in layouts for function in layout.functions]
        functions = [function for function in functions if not function.target.starts_on_first_use]
        if not self._settings.dry_run:
            self.run.pool.map(lambda function: function.target.launch(), functions)
            self._confine(declared, layouts[0])
            seal(self._settings, declared, layouts[0], is_searched=False)
        # An orchestrator asks its steps for their health as it starts. With a witness, it must wait for that too.
        self._wait_for(function for function in functions if function not in orchestrators)
        self._wait_for(() if self._opener.witness else orchestrators)
        pipeline, shapeless = describe(declared, layouts[0], self._settings)
        check_step_settings(self._settings, targets.functions, pipeline)
        self._confine(pipeline, layouts[0])
        seal(self._settings, pipeline, layouts[0], is_searched=False)
        if self._repository:
            self._settings = self.run.settings = self._repository.with_edge_values(self._settings)
        return pipeline, shapeless

    def _read_dictionaries(self, pipeline: Pipeline, targets: Targets) -> None:
        built = self._repository
        functions = {**(built.functions if built else {}), **targets.functions}
        zips = Zips(self._folder, functions, built.artifacts if built else ())
        self.run.dictionaries = self._rehearsed or dictionaries_of(pipeline, zips, self._opener.stored_rows())

    def _confine(self, pipeline: Pipeline | None, layout: Layout) -> None:
        """Learn which steps' calls are real, and stop if one of those may do harm."""
        self._settings = self.run.settings = with_confined_steps(self._settings, pipeline, layout)
        try:
            require_consent(pipeline.step_names if pipeline else layout.named, layout, self._settings)
        except SetupError as error:
            raise SetupError(
                "\n".join([str(error), *sandbox_lines(self._settings, pipeline, layout)])
            ) from None

    def _rehearse(self, pipeline: Pipeline, repository: str) -> None:
        undecided = undecided_steps(self._settings, pipeline)
        if not (undecided or has_data_to_show(self._settings)):
            return
        settings = rehearsal_settings(self._settings, pipeline, repository)
        try:
            with ExitStack() as stack:
                rehearsed = Discovery(
                    settings, self._folder, stack, lambda line: None, is_rehearsal=True
                ).discover()
                seen = dict(writers(rehearsed, undecided))
                self._rehearsed = dictionaries_from(rehearsed)
        except SetupError as error:
            cause = str(error).partition("\n")[0]
            self._opener.notes.append(
                f"The zips could not be tried in the sandbox, to see which steps write: {cause}"
            )
            return
        for step, written in seen.items():
            self._settings = self.run.settings = self._settings.with_step(step, side_effects=True)
            self._opener.notes.append(
                f"{step} wrote to {written} in the sandbox, so it is taken to have side effects here. "
                f"If it has none that matter, set side_effects = false under [steps.{step}]."
            )

    def _wait_for(self, functions: Iterable[Function]) -> None:
        if not self._settings.dry_run:
            self.run.pool.map(lambda function: wait_until_ready(function, self._say), functions)

    def _state_ceiling(self, pipeline: Pipeline, layouts: list[Layout]) -> None:
        settings = self._settings
        called = [
            s.name for s in pipeline.all_steps if not s.no_endpoint and not settings.for_step(s.name).skip
        ]
        places = sum(layout.place_of(name) is not None for layout in layouts for name in called)
        each = _CALLS_FOR_EACH_ENDPOINT[settings.depth]
        each += (
            3 * EXPLORATION_CALLS[settings.depth] * (settings.depth is Depth.QUICK and settings.is_recorded)
        )
        each += 5 * EXPLORATION_CALLS[settings.depth] * bool(settings.against)
        guided = sum(
            GUIDED_CALLS[settings.depth] if settings.is_confined(name) else EXPLORATION_CALLS[settings.depth]
            for name in called
            if name in self.run.dictionaries and name != ORCHESTRATOR
        )
        # Against an old release: its own, the other's, and the other's answers to its own.
        guided *= 3 if settings.against else 1
        self.most_calls_to_steps = settings.max_calls or max(places, 1) * each + guided
        has_probe = places and layouts[0].own_place(PROBE) is not None
        most = (
            settings.max_calls
            or self.most_calls_to_steps + _CALLS_FOR_EACH_ENDPOINT[settings.depth] * has_probe
        )
        self.run.limits.max_calls = most
        self._say(f"pipeline: {pipeline.name} ({pipeline.source})")
        if self._repository and self._repository.choice and self._repository.choice.reason:
            self._say(f"  chosen {self._repository.choice.reason}")
        kind = "calls" if called and all(map(settings.is_confined, called)) else "real calls"
        self._say(
            f"at most {most:,} {kind}, {settings.concurrency} at a time, "
            f"with correlation ids that start {settings.correlation_prefix}"
        )

    def _locate(self, locator: Locator, witness: Witness | None) -> None:
        locator.locate_steps()
        self._confine(locator.pipeline, locator.layout)
        seal(self._settings, locator.pipeline, locator.layout, is_searched=True)
        if undescribed := [seen for name, seen in locator.absences.items() if name in locator.shapeless]:
            raise undescribed[0].as_error(
                "There is no pipeline.yaml here and no /q/openapi there to say where its steps are. "
                "Give the file with --tpf-pipeline=FILE, or give the full URL of one step."
            )
        orchestrator = locator.layout.own_place(ORCHESTRATOR)
        if witness and orchestrator:
            connect(witness, locator.pipeline, locator.endpoints)
            self._wait_for([orchestrator.function])
        locator.locate_orchestrator(witness if orchestrator else None)
        if locator.absences and not locator.endpoints:
            raise next(iter(locator.absences.values())).as_error(
                "Check the URL, with its stage or base path, and that the pipeline file is this deployment's."
            )


def _say_what_is_missing(deployment: Deployment, is_run_here: bool) -> None:
    if deployment.uncalled and not deployment.endpoints and not deployment.has_missing_steps:
        raise SetupError("every step is left out or has no endpoint. For the build alone: --tpf-target=build")
    if not deployment.step_names:
        deployment.notes.append("No step was judged: only the probe has a target.")
    elif ORCHESTRATOR not in deployment.step_names:
        advice = (
            "No function.zip holds one." if is_run_here else "Name one with --tpf-target=orchestrator=URL."
        )
        deployment.notes.append(f"No orchestrator was judged. {advice}")
