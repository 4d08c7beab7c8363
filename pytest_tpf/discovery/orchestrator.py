"""A call to the orchestrator runs every step, so what the settings say of each step must hold for it too."""

from pytest_tpf.calls.effects import MOST_EFFECTS_IN_A_RUN, EffectCosts
from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.run import Run
from pytest_tpf.calls.unique import UniqueField
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.shapes import ORCHESTRATOR, Shape
from pytest_tpf.core.step_chain import run_chain
from pytest_tpf.discovery.inputs import Input
from pytest_tpf.generate.rules import constrained
from pytest_tpf.pipeline.acting import has_real_effects
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.pipeline.types import PayloadType
from pytest_tpf.settings import FieldRule, Settings, StepSettings


def orchestrator_settings(settings: Settings, pipeline: Pipeline, has_witness: bool) -> StepSettings:
    """With the first step's rules, and each later step's for a field that the pipeline's input has too."""
    own, rules = settings.for_step(ORCHESTRATOR), dict[str, FieldRule]()
    for step in reversed(pipeline.steps):
        first = pipeline.steps[0]
        rules |= {
            name: rule
            for name, rule in settings.for_step(step.name).fields.items()
            if step is first or _have_same_field(first.input, step.input, name.split(".")[0])
        }
    update: dict[str, object] = {"fields": {**rules, **own.fields}}
    if not has_witness and any(_has_limits(settings.for_step(step.name)) for step in pipeline.steps[1:]):
        # Only the accepted input is followed through the steps, to see that their rules hold.
        update["edge_values"] = False
    return own.model_copy(update=update)


def _has_limits(settings: StepSettings) -> bool:
    return any(not rule.unique for rule in settings.fields.values())


def _have_same_field(one: PayloadType, other: PayloadType, name: str) -> bool:
    return name in one.fields and name in other.fields and one.fields[name].kind == other.fields[name].kind


def harm_of_a_run(
    settings: Settings, pipeline: Pipeline, steps: list[Endpoint], own: StepSettings, given: Input
) -> str | None:
    """What a run with this input would do that the settings rule out, where no witness can prevent it."""
    if left_out := [step.name for step in pipeline.steps if settings.for_step(step.name).skip]:
        return f"it would run {', '.join(left_out)}, which the settings leave out"
    ruled = [step.name for step in pipeline.steps[1:] if _has_limits(settings.for_step(step.name))]
    if not ruled or settings.dry_run:
        return None
    names = [step.name for step in pipeline.steps if not step.no_endpoint]
    before = names[: names.index(ruled[-1]) + 1] if ruled[-1] in names else names
    chain = [step for step in steps if step.name in before]
    items = [constrained(item, own.fields, pipeline.steps[0].input) for item in given.items]
    try:
        run = run_chain(chain, items, call_last=False) if len(chain) == len(before) else None
    except (CannotJudge, Unverified):
        run = None
    if run and run.is_whole and not run.overruled:
        return None
    names = [step.name for step in run.overruled] if run and run.overruled else ruled
    return (
        f"it may send {', '.join(names)} values outside its pins or ranges, and no witness proxy applies them"
    )


def inherited_unique_fields(orchestrator: Endpoint) -> list[UniqueField]:
    """Those that a step was found to need, where the pipeline's input has a field of that name."""
    own, declared = {field.names for field in orchestrator.unique_fields}, orchestrator.input_type.fields
    return list(
        dict.fromkeys(
            field
            for step in orchestrator.pipeline_steps
            for field in step.unique_fields
            if field.names not in own and (step is orchestrator.first_step or field.names[0] in declared)
        )
    )


def effects_of_a_run(
    run: Run, pipeline: Pipeline, steps: list[Endpoint], given: Input, has_witness: bool
) -> EffectCosts | str:
    """How often one run makes each step act; or why that cannot be kept small. A witness answers in their place."""
    own = {run.effect_budget(ORCHESTRATOR): 1} if has_real_effects(run.settings, ORCHESTRATOR) else {}
    called = [step for step in pipeline.steps if not step.no_endpoint]
    acting = [step for step in called if has_real_effects(run.settings, step.name)]
    for step in pipeline.steps:
        if step.no_endpoint and has_real_effects(run.settings, step.name) and not own:
            return (
                f"it would run {step.name}, which has side effects and no endpoint at which to count its calls. "
                "To allow a few runs, set side_effects = true under [steps.orchestrator]."
            )
    if has_witness or not acting or run.settings.dry_run:
        return EffectCosts(own)
    advice = "Set listen under [witness], so that a proxy can stub that step."
    if len(steps) < len(called) or not all(step.discovered.reply for step in steps):
        return f"it would run {acting[0].name}, which has side effects, and may retry it when a step fails. {advice}"
    for step in acting:
        calls = _calls_in_a_run(steps[: called.index(step) + 1], list(given.items))
        if calls is None or calls > MOST_EFFECTS_IN_A_RUN:
            return f"one run may call {step.name}, which has side effects, too often. {advice}"
        own[run.effect_budget(step.name)] = max(calls, 1)
    return EffectCosts(own)


def _calls_in_a_run(chain: list[Endpoint], items: list[Json]) -> int | None:
    """How often a run calls the last of these steps."""
    changing = [step for step in chain[:-1] if step.shape is not Shape.UNARY_UNARY]
    is_stream = changing[-1].shape.streams_out if changing else len(items) > 1
    if chain[-1].shape.streams_in or not is_stream:
        return 1
    try:
        run = None if any(step.effects for step in chain[:-1]) else run_chain(chain, items, call_last=False)
    except CannotJudge:
        return None
    return len(run.items) if run and run.is_whole else None
