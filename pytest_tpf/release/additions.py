"""What only the new release declares. An output field or an input value that is new breaks no caller."""

from collections.abc import Sequence

from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.observation import Observation
from pytest_tpf.contract.fields import KEYS, LENGTH, VALUES, Field
from pytest_tpf.contract.jsonvalue import Json, walk
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.core.behaviour import Sample
from pytest_tpf.core.edge_inputs import empty_inputs, optional_fields
from pytest_tpf.core.learning import learnt
from pytest_tpf.generate.rules import allowed_values
from pytest_tpf.release.baseline import Baseline


def added_fields(
    step: Endpoint, baseline: Baseline, olds: Sequence[Observation], news: Sequence[Observation]
) -> set[Field]:
    """One that the old release declared, or wrote as null, is not among them."""
    filled = {field for old in olds for field in old.output}
    unseen = {
        field
        for new in news
        for field in new.output
        if field not in filled and not {KEYS, VALUES} & set(field[:1])
    }
    if not unseen:
        return set()
    # An operator's message has no field names, so a field that the old release lacks is read as its default.
    keeps_empty = baseline.wire is not WireName.OPERATOR
    had = {Field.at(path) for old in olds for path, value in walk(list(old.items)) if value or keeps_empty}
    starts = (
        next((Field(one[:end]) for end in range(1, len(one) + 1) if one[:end] not in had), None)
        for one in unseen
    )
    declared = baseline.declared.output.as_field() if baseline.declared else None
    return {
        start
        for start in starts
        if start and start.name not in (LENGTH, KEYS, VALUES)
        if declared is None or declared.at(start).kind == "unknown"
    }


def ignored_fields(old: Endpoint) -> list[Field]:
    """A live release is sent the new one's fields too. Those that it does without, never checks and never passes on."""
    alone = (case for case in empty_inputs(old) if not case.changes[1:] and not case.reply.served)
    used = {*learnt(old).behaviour.passed_on.values(), *(case.changes[0][0] for case in alone)}
    return [field for field in optional_fields(old) if field not in used]


def new_values(step: Endpoint, samples: Sequence[Sample]) -> list[tuple[Field, Json]]:
    """The values of an enum or a `one_of` that the old release served in no input."""
    served = [sample.first.input for sample in samples if sample.first.outcome == "served"]
    found = []
    for field in dict.fromkeys(
        field for sample in samples for field in sample.first.input if not field.is_length
    ):
        rule = step.settings.fields.get(field.dotted)
        choices = allowed_values(rule) if rule else step.input_type.as_field().at(field).choices
        found += [(field, one) for one in choices if not any(one in sent.get(field, ()) for sent in served)]
    return found
