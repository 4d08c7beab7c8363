"""Holds what the settings say of each step against the pipeline, before any step is called."""

from collections.abc import Iterable

from pytest_tpf.contract.secrets import secret_fields, traceable, variable_for
from pytest_tpf.contract.shapes import BUILD, ORCHESTRATOR, PROBE, name_key
from pytest_tpf.discovery.examples import check_examples
from pytest_tpf.discovery.inputs import Input, read_input
from pytest_tpf.errors import SetupError, unknown_name
from pytest_tpf.generate.rules import check_rules, constrained
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.settings import Settings, pinned


def check_step_settings(settings: Settings, targeted: Iterable[str | None], pipeline: Pipeline) -> None:
    known = [*(step.name for step in pipeline.steps), ORCHESTRATOR, PROBE, BUILD]
    keys = set(map(name_key, known))
    for name in (*settings.steps, *filter(None, targeted)):
        if name_key(name) not in keys:
            raise SetupError(unknown_name("step", name, known))
    for step in pipeline.all_steps:
        own = settings.for_step(step.name)
        for name, rule in own.fields.items():
            if rule.env and not rule.choices[0] and not own.skip:
                raise SetupError(
                    f"steps.{step.name}.fields.{name}: the variable {rule.env} is not set, or is empty"
                )
        for name in own.keeps:
            for type in (step.input, step.output):
                if type.described and not type.guessed and name.split(".")[0] not in type.fields:
                    raise SetupError(
                        f"steps.{step.name}.keeps: {unknown_name(f'field of {type.name}', name, type.fields)}"
                    )
        for rules in (own.fields, *map(pinned, own.failing_inputs)):
            check_rules(step.input, rules, step.name)


def given_inputs(settings: Settings, pipeline: Pipeline, shapeless: Iterable[str] = ()) -> dict[str, Input]:
    inputs = {}
    for step in pipeline.all_steps:
        check_examples(step, settings.for_step(step.name), step.name not in shapeless)
        # The first step and the orchestrator take the same input.
        is_first = step is pipeline.orchestrator or step is pipeline.steps[0]
        if path := settings.for_step(step.name).input or (settings.input if is_first else None):
            inputs[step.name] = given = read_input(path)
            if given.is_stream and not step.shape.streams_in and step.name not in shapeless:
                raise SetupError(f"the input file {path} holds an array, but {step.name} takes one object")
    return inputs


def secrets_in(settings: Settings, inputs: Iterable[Input]) -> dict[str, str]:
    """The secrets that the team gave us to send, each with the variable that stands for it in a command."""
    values = [item for given in inputs for item in given.items]
    values += [constrained({}, step.fields) for step in settings.steps.values()]
    values += [failing for step in settings.steps.values() for failing in step.failing_inputs]
    examples = (example for step in settings.steps.values() for example in step.examples)
    values += [part for example in examples for part in (example.input, example.expect)]
    found = {text: variable_for(path) for value in values for path, text in traceable(secret_fields(value))}
    rules = (rule for step in settings.steps.values() for rule in step.fields.values())
    return found | {rule.choices[0]: rule.env for rule in rules if rule.env and rule.choices[0]}
