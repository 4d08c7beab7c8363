"""From settings to a deployment: opens the functions, learns the pipeline, and finds a call for each step."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from pytest_tpf.checks.build import find_build
from pytest_tpf.checks.deployment import Deployment
from pytest_tpf.checks.description import describe
from pytest_tpf.checks.inputs import Input, read_input
from pytest_tpf.checks.layout import Function, Layout, Opener, target_specs
from pytest_tpf.checks.line import Budget
from pytest_tpf.checks.locating import Locator
from pytest_tpf.checks.outputs import with_outputs_expanded
from pytest_tpf.checks.pool import Pool
from pytest_tpf.checks.probe import Probe
from pytest_tpf.checks.readiness import wait_until_ready
from pytest_tpf.checks.reference import ReferenceLayouts, is_reference
from pytest_tpf.checks.search import make_repeatable
from pytest_tpf.checks.witness import Witness
from pytest_tpf.checks.witnessing import RETRY_LIMIT_VARIABLE, connect, new_witness, step_url_variables
from pytest_tpf.contract.shapes import BUILD, ORCHESTRATOR, PROBE, name_key
from pytest_tpf.errors import SetupError, unknown_name
from pytest_tpf.pipeline.model import Pipeline, Step
from pytest_tpf.pipeline.protobuf import with_descriptor_set
from pytest_tpf.pipeline.reader import find_pipeline, read_pipeline
from pytest_tpf.pipeline.rules import check_rules
from pytest_tpf.settings import Depth, Settings, pinned
from pytest_tpf.targets.opening import host_name_for, is_ours_to_start

# About twice what a clean step takes, which leaves room to shrink its failures.
_CALLS_FOR_EACH_ENDPOINT = {Depth.QUICK: 200, Depth.STANDARD: 500, Depth.DEEP: 3000}


class Discovery:
    """Everything that it opens is closed with `stack`."""

    def __init__(
        self, settings: Settings, folder: Path, stack: ExitStack, say: Callable[[str], None]
    ) -> None:
        self.settings = settings
        self.budget = Budget(settings.concurrency)
        self.budget.max_calls = settings.max_calls
        self._folder = folder
        self._stack = stack
        self._say = say
        self._witness: Witness | None = None
        self.pool = Pool(settings.concurrency)
        stack.callback(self.pool.close)

    def discover(self) -> Deployment:
        specs = target_specs(self.settings)
        if is_reference(specs.get(None, "")):
            declared, layouts = self._open_reference(specs)
        else:
            declared = self._declared()
            specs = with_outputs_expanded(specs, declared, self._folder)
            layouts = [self._open(declared, specs)]
        build = find_build(self.settings, self._folder, declared, specs, layouts[0])
        if self._witness and self._witness.retry_limit is None:
            self._witness.retry_limit = build.retry_limit
        if all(BUILD in pair for pair in specs.items()):
            return Deployment(
                declared, self.settings, others={BUILD: build}, notes=["Only the build was judged."]
            )
        if declared:
            self._check_names(declared, specs)
            self._given_inputs(declared)
        self._wait_for(function for layout in layouts for function in self._without_orchestrator(layout))
        if not self._witness:
            self._wait_for(filter(None, (layout.own_function(ORCHESTRATOR) for layout in layouts)))
        pipeline, shapeless = describe(declared, layouts[0], self.settings)
        self._check_names(pipeline, specs)
        for step in _all_steps(pipeline):
            own = self.settings.for_step(step.name)
            for rules in (own.fields, *map(pinned, own.failing_inputs)):
                check_rules(step.input, rules, step.name)
        self._state_ceiling(pipeline, layouts)

        inputs = self._given_inputs(pipeline)
        locators = [
            Locator(pipeline, layout, self.settings, self.pool, inputs, shapeless) for layout in layouts
        ]
        for locator in locators:
            self._locate(locator)
        probe = Probe(layouts[0].own_function(PROBE), self.pool, self.settings)
        deployment = Deployment(pipeline, self.settings, others={PROBE: probe, BUILD: build})
        for locator in locators:
            deployment.endpoints += locator.endpoints
            deployment.uncalled += [step for step in locator.uncalled if step not in deployment.uncalled]
        absences = [seen for locator in locators for seen in locator.absences.values()]
        if absences and not deployment.endpoints:
            raise SetupError(_not_tpf(absences[0], shapeless))
        if ORCHESTRATOR not in [e.name for e in deployment.endpoints] + [s.name for s in deployment.uncalled]:
            deployment.notes.append(
                "No orchestrator was judged. Name one with --tpf-target=orchestrator=URL."
            )
        return deployment

    def _open_reference(self, specs: dict[str | None, str]) -> tuple[Pipeline | None, list[Layout]]:
        reference = ReferenceLayouts(specs[None], self.settings, self._stack)
        if len(self.settings.target) > 1:
            raise SetupError(
                "the reference deployment is a whole deployment, and cannot be mixed with other targets"
            )
        self.settings = reference.settings
        return self._declared(), reference.layouts(self._opener(), self._start_witness())

    def _open(self, declared: Pipeline | None, specs: dict[str | None, str]) -> Layout:
        opener, layout = self._opener(), Layout()
        for name, spec in specs.items():
            if name and is_reference(spec):
                raise SetupError(
                    "the reference deployment is a whole deployment: give --tpf-target=reference alone"
                )
            options = opener.options(name)
            if BUILD in (name, spec) or (name and self.settings.for_step(name).skip):
                continue
            if name == ORCHESTRATOR and declared and self._is_witnessed(spec, specs):
                witness = self._start_witness()
                steps = [step.name for step in declared.steps if not step.no_endpoint]
                urls = step_url_variables(steps, f"http://{host_name_for(spec)}:{witness.server.port}")
                options = replace(opener.options(name, urls), calls_host=True)
                limit = options.environment.get(RETRY_LIMIT_VARIABLE, "")
                witness.retry_limit = int(limit) if limit.isdecimal() else None
            function = opener.open(spec, options)
            if name:
                layout.named[name] = function
            else:
                layout.default = function
        if self.settings.witness.listen and not self._witness:
            self._start_witness()
        return layout

    def _is_witnessed(self, spec: str, specs: dict[str | None, str]) -> bool:
        # One function that is both would wait for itself.
        return is_ours_to_start(spec) and list(specs.values()).count(spec) == 1

    def _opener(self) -> Opener:
        return Opener(self.settings, self._folder, self.budget, self._stack)

    def _declared(self) -> Pipeline | None:
        path = self.settings.pipeline or find_pipeline(self._folder)
        pipeline = read_pipeline(path) if path else None
        if self.settings.descriptor_set:
            if pipeline is None:
                raise SetupError("descriptor_set needs a pipeline file, to say which messages each step has")
            return with_descriptor_set(pipeline, self.settings.descriptor_set)
        return pipeline

    def _start_witness(self) -> Witness:
        self._witness = new_witness(self.settings)
        if not self.settings.dry_run:
            self._stack.enter_context(self._witness.server)
        return self._witness

    def _check_names(self, pipeline: Pipeline, specs: dict[str | None, str]) -> None:
        known = [*(step.name for step in pipeline.steps), ORCHESTRATOR, PROBE, BUILD]
        for name in (*self.settings.steps, *filter(None, specs)):
            if name_key(name) not in map(name_key, known):
                raise SetupError(unknown_name("step", name, known))

    def _given_inputs(self, pipeline: Pipeline) -> dict[str, Input]:
        inputs = {}
        for step in _all_steps(pipeline):
            # The first step and the orchestrator take the same input.
            is_first = step is pipeline.orchestrator or step is pipeline.steps[0]
            if path := self.settings.for_step(step.name).input or (self.settings.input if is_first else None):
                inputs[step.name] = given = read_input(path)
                if given.is_stream and not step.shape.streams_in and step.input.name != "Input":
                    raise SetupError(
                        f"the input file {path} holds an array, but {step.name} takes one object"
                    )
        return inputs

    def _without_orchestrator(self, layout: Layout) -> list[Function]:
        return [
            function for function in layout.functions if function is not layout.own_function(ORCHESTRATOR)
        ]

    def _wait_for(self, functions: Iterable[Function]) -> None:
        if self.settings.dry_run:
            return
        waiting = list(functions)
        lines = list(dict.fromkeys(function.line for function in waiting))
        answers = self.pool.map(lambda line: wait_until_ready(line, self.settings, self._say), lines)
        for function in waiting:
            function.runs_tpf = answers[lines.index(function.line)]

    def _state_ceiling(self, pipeline: Pipeline, layouts: list[Layout]) -> None:
        settings = self.settings
        names = [step.name for step in _all_steps(pipeline) if not step.no_endpoint]
        called = [name for name in names if not settings.for_step(name).skip]
        places = sum(layout.function_of(name) is not None for layout in layouts for name in called)
        places += sum(layout.own_function(PROBE) is not None for layout in layouts)
        self.budget.max_calls = (
            settings.max_calls or max(places, 1) * _CALLS_FOR_EACH_ENDPOINT[settings.depth]
        )
        self._say(f"pipeline: {pipeline.name} ({pipeline.source})")
        self._say(
            f"ceiling: {self.budget.max_calls:,} real calls, {settings.concurrency} at a time, "
            f"with correlation ids that start {settings.correlation_prefix}"
        )

    def _locate(self, locator: Locator) -> None:
        locator.locate_steps()
        steps = list(locator.endpoints)
        if not self.settings.dry_run:
            self.pool.map(make_repeatable, steps)
        own = locator.layout.own_function(ORCHESTRATOR)
        if self._witness and own:
            connect(self._witness, locator.pipeline, steps)
            if (limit := self.settings.witness.retry_limit) is not None:
                self._witness.retry_limit = limit
            self._wait_for([own])
        locator.locate_orchestrator()
        for orchestrator in locator.endpoints[len(steps) :]:
            orchestrator.witness = self._witness if own else None
            if not self.settings.dry_run:
                make_repeatable(orchestrator)


def _all_steps(pipeline: Pipeline) -> list[Step]:
    return [*pipeline.steps, *filter(None, [pipeline.orchestrator])]


def _not_tpf(seen: str, shapeless: set[str]) -> str:
    if seen.startswith("the platform"):
        return seen
    advice = (
        "It has no /q/openapi, so give its pipeline with --tpf-pipeline=FILE, or give the full URL of one step."
        if shapeless
        else "Check the URL, with its stage or base path, and that the pipeline file is this deployment's."
    )
    return f"no TPF step was found: {seen}. {advice}"
