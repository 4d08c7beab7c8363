"""From settings to a deployment: waits for the functions, learns the pipeline, and finds a call for each step."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from pytest_tpf.checks.assembly import Assembly
from pytest_tpf.checks.build import find_build
from pytest_tpf.checks.deployment import Deployment
from pytest_tpf.checks.description import describe
from pytest_tpf.checks.endpoint import Endpoint
from pytest_tpf.checks.layout import Function, Layout
from pytest_tpf.checks.line import Budget
from pytest_tpf.checks.locating import Locator
from pytest_tpf.checks.probe import Probe
from pytest_tpf.checks.readiness import wait_until_ready
from pytest_tpf.checks.search import make_repeatable
from pytest_tpf.checks.step_settings import check_step_settings, given_inputs, with_first_steps_rules
from pytest_tpf.checks.witness import Witness
from pytest_tpf.checks.witnessing import connect
from pytest_tpf.contract.shapes import BUILD, ORCHESTRATOR, PROBE
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.pool import Pool
from pytest_tpf.settings import Depth, Settings

# About twice what a clean step takes, which leaves room to shrink its failures.
_CALLS_FOR_EACH_ENDPOINT = {Depth.QUICK: 200, Depth.STANDARD: 500, Depth.DEEP: 3000}


class Discovery:
    """Everything that it opens is closed with `stack`."""

    def __init__(
        self, settings: Settings, folder: Path, stack: ExitStack, say: Callable[[str], None]
    ) -> None:
        self.budget = Budget(settings.concurrency, settings.max_calls)
        self._settings = settings
        self._folder = folder
        self._stack = stack
        self._say = say
        self._pool = Pool(settings.concurrency)
        stack.callback(self._pool.close)

    def discover(self) -> Deployment:
        assembly = Assembly(self._settings, self._folder, self.budget, self._stack)
        self._settings, declared, layouts = assembly.settings, assembly.declared, assembly.layouts
        build = find_build(self._settings, self._folder, declared, assembly.specs, layouts[0])
        if assembly.is_build_only:
            return Deployment(
                declared, self._settings, others={BUILD: build}, notes=["Only the build was judged."]
            )
        if witness := assembly.witness:
            limits = (self._settings.witness.retry_limit, witness.retry_limit, build.retry_limit)
            witness.retry_limit = next((limit for limit in limits if limit is not None), None)

        pipeline, shapeless = self._describe(assembly)
        self._settings = with_first_steps_rules(self._settings, pipeline)
        inputs = given_inputs(self._settings, pipeline, shapeless)
        self._state_ceiling(pipeline, layouts)
        probe = Probe(layouts[0].own_function(PROBE), self._pool, self._settings)
        deployment = Deployment(pipeline, self._settings, others={PROBE: probe, BUILD: build})
        for layout in layouts:
            locator = Locator(pipeline, layout, self._settings, self._pool, inputs, shapeless)
            self._locate(locator, witness)
            deployment.endpoints += locator.endpoints
            deployment.uncalled += [step for step in locator.uncalled if step not in deployment.uncalled]
        _pair_twins(deployment.endpoints)
        if deployment.uncalled and not deployment.endpoints and not deployment.has_missing_steps:
            raise SetupError(
                "every step is left out or has no endpoint. For the build alone: --tpf-target=build"
            )
        if not deployment.step_names:
            deployment.notes.append("No step was judged: only the probe has a target.")
        elif ORCHESTRATOR not in deployment.step_names:
            deployment.notes.append(
                "No orchestrator was judged. Name one with --tpf-target=orchestrator=URL."
            )
        return deployment

    def _describe(self, assembly: Assembly) -> tuple[Pipeline, set[str]]:
        if assembly.declared:
            # A mistake that can be told now should not wait for functions to start.
            check_step_settings(self._settings, assembly.specs, assembly.declared)
            given_inputs(self._settings, assembly.declared)
        orchestrators = [
            function for layout in assembly.layouts if (function := layout.own_function(ORCHESTRATOR))
        ]
        functions = [function for layout in assembly.layouts for function in layout.functions]
        # An orchestrator asks its steps for their health as it starts. With a witness, it must wait for that too.
        self._wait_for(
            function for function in functions if not any(function is one for one in orchestrators)
        )
        self._wait_for(() if assembly.witness else orchestrators)
        pipeline, shapeless = describe(assembly.declared, assembly.layouts[0], self._settings)
        check_step_settings(self._settings, assembly.specs, pipeline)
        return pipeline, shapeless

    def _wait_for(self, functions: Iterable[Function]) -> None:
        waiting = [] if self._settings.dry_run else list(functions)
        lines = list(dict.fromkeys(function.line for function in waiting))
        answers = self._pool.map(lambda line: wait_until_ready(line, self._settings, self._say), lines)
        for function in waiting:
            function.runs_tpf = answers[lines.index(function.line)]

    def _state_ceiling(self, pipeline: Pipeline, layouts: list[Layout]) -> None:
        settings = self._settings
        called = [
            s.name for s in pipeline.all_steps if not s.no_endpoint and not settings.for_step(s.name).skip
        ]
        places = sum(layout.function_of(name) is not None for layout in layouts for name in called)
        places += layouts[0].own_function(PROBE) is not None
        self.budget.max_calls = (
            settings.max_calls or max(places, 1) * _CALLS_FOR_EACH_ENDPOINT[settings.depth]
        )
        self._say(f"pipeline: {pipeline.name} ({pipeline.source})")
        self._say(
            f"ceiling: {self.budget.max_calls:,} real calls, {settings.concurrency} at a time, "
            f"with correlation ids that start {settings.correlation_prefix}"
        )

    def _locate(self, locator: Locator, witness: Witness | None) -> None:
        locator.locate_steps()
        if undescribed := [seen for name, seen in locator.absences.items() if name in locator.shapeless]:
            raise _not_tpf(
                undescribed[0],
                "There is no pipeline.yaml here and no /q/openapi there to say where its steps are. "
                "Give the file with --tpf-pipeline=FILE, or give the full URL of one step.",
            )
        steps = list(locator.endpoints)
        self._pool.map(make_repeatable, steps)
        orchestrator = locator.layout.own_function(ORCHESTRATOR)
        if witness and orchestrator:
            connect(witness, locator.pipeline, steps)
            self._wait_for([orchestrator])
        locator.locate_orchestrator(witness if orchestrator else None)
        if locator.absences and not locator.endpoints:
            raise _not_tpf(
                next(iter(locator.absences.values())),
                "Check the URL, with its stage or base path, and that the pipeline file is this deployment's.",
            )


def _pair_twins(endpoints: Iterable[Endpoint]) -> None:
    firsts: dict[object, Endpoint] = {}
    for endpoint in endpoints:
        if endpoint.footing.reply and isinstance(endpoint.item, dict):
            first = firsts.setdefault((endpoint.name, endpoint.input_type, *endpoint.item), endpoint)
            endpoint.twin = None if first is endpoint else first


def _not_tpf(seen: str, advice: str) -> SetupError:
    # The platform's answers come with advice of their own.
    return SetupError(seen if seen.startswith("the platform") else f"no TPF step was found: {seen}. {advice}")
