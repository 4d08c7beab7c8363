"""The team's own cases, from [[steps.X.examples]], as payloads."""

from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.generate.rules import as_json
from pytest_tpf.pipeline.model import Step
from pytest_tpf.pipeline.types import PayloadType
from pytest_tpf.settings import Example, StepSettings


def items_in(value: object) -> list[Json]:
    converted = as_json(value)
    return converted if isinstance(converted, list) else [converted]


def expected_status(example: Example, output: PayloadType) -> int | str | None:
    """`{ status = 400 }` is one too, unless the output has a field of that name."""
    expect = example.expect
    if isinstance(expect, dict) and list(expect) == ["status"] and "status" not in output.fields:
        expect = expect["status"] if type(expect["status"]) is int else expect
    return expect if isinstance(expect, int | str) else None


def served_examples(step: Step, settings: StepSettings) -> dict[int, Example]:
    """By number, those that the step is expected to serve."""
    statuses = {
        number: expected_status(one, step.output) for number, one in enumerate(settings.examples, start=1)
    }
    return {
        number: settings.examples[number - 1]
        for number, status in statuses.items()
        if status is None or (isinstance(status, int) and status < 300)
    }
