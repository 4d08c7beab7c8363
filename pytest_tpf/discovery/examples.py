"""The team's own cases, from [[steps.X.examples]]."""

from collections.abc import Iterator

from pytest_tpf.calls.effects import MOST_EFFECTS
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.contract.jsonvalue import dotted, walk
from pytest_tpf.discovery.inputs import Input
from pytest_tpf.errors import SetupError, unknown_name
from pytest_tpf.generate.examples import expected_status, items_in, served_examples
from pytest_tpf.generate.rules import constrained
from pytest_tpf.pipeline.model import Step
from pytest_tpf.settings import StepSettings

_CALLS_TO_SEARCH = 3


def example_inputs(step: Step, settings: StepSettings, whose: str = "") -> Iterator[Input]:
    """Those that the step is expected to serve."""
    for number, example in served_examples(step, settings).items():
        is_stream = isinstance(example.input, list) or None
        yield Input(tuple(items_in(example.input)), f"{whose}example {number}", is_stream=is_stream)


def answered_examples(step: Endpoint) -> dict[int, Reply]:
    """By number, those that the search for an accepted call has sent, where a second call would act again."""
    latest = {reply.call.about: reply for reply in step.replies} if step.effects else {}
    abouts = {n: f"a valid call (example {n})" for n in range(1, len(step.settings.examples) + 1)}
    return {number: latest[about] for number, about in abouts.items() if about in latest}


def hold_calls_for_team_cases(step: Endpoint, is_before_search: bool = False) -> None:
    """The search for an accepted call starts with the examples that should succeed, and gets a few calls anyway."""
    own = step.settings
    cases = len(own.examples) + len(step.sample(own.failing_inputs))
    if is_before_search:
        cases = min(cases - len(list(example_inputs(step.codec.step, own))), MOST_EFFECTS - _CALLS_TO_SEARCH)
    step.effects.hold(step.name, cases - len(answered_examples(step)))


def check_examples(step: Step, settings: StepSettings, shape_is_known: bool) -> None:
    """A misspelt field, or one that a pin overrides, would test something else than the team thinks."""
    for number, example in enumerate(settings.examples, start=1):
        place = f"steps.{step.name}.examples[{number}]"
        if shape_is_known and isinstance(example.input, list) and not step.shape.streams_in:
            raise SetupError(f"{place}: the input is a list, but {step.name} takes one object")
        expected = items_in(example.expect) if expected_status(example, step.output) is None else []
        for type, items in ((step.input, items_in(example.input)), (step.output, expected)):
            is_known = type.fields and not (type.guessed or type.custom_json)
            if is_known and (
                name := next((key for item in items for key in item if key not in type.fields), None)
            ):
                raise SetupError(f"{place}: {unknown_name(f'field of {type.name}', name, type.fields)}")
        for item in items_in(example.input):
            sent = dict(walk(constrained(item, settings.fields, step.input)))
            for path, value in walk(item):
                if not isinstance(value, dict | list) and sent.get(path) != value:
                    raise SetupError(f"{place}: {dotted(path)} is ruled out by [steps.{step.name}.fields]")
