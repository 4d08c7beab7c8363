"""The valid input with some values changed, many to a call: null, empty, tricky and extreme ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product, zip_longest
from typing import TypeAlias

from hypothesis.strategies import SearchStrategy

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.fields import ITEM_COUNT, LENGTH, Field
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.core.learning import StepModel, learnt
from pytest_tpf.core.minimise import departures, described
from pytest_tpf.core.packing import is_taken, sent_packed
from pytest_tpf.generate.domain import Freedom
from pytest_tpf.generate.rules import is_ruled
from pytest_tpf.generate.strategies import edge_changes, variations
from pytest_tpf.generate.tricky_values import LONG_TEXTS, empty_values, respellings, tricky_values

Change: TypeAlias = tuple[Field, Json]

_MOST_LISTS = 2


@dataclass(frozen=True)
class EdgeCase:
    changes: list[Change]
    reply: Reply


def inputs(step: Endpoint) -> SearchStrategy[Json]:
    """Edge values around the accepted input, within the pins and ranges of the settings."""
    return variations(step.item, step.input_type, rules=step.settings.fields, largest=_largest_number(step))


def _largest_number(step: Endpoint) -> int | None:
    """Where a number may say how many items to make, an extreme one would be a bill and not a test."""
    return step.run.settings.max_stream_items if step.fans_out else None


def call_with(payload: Json, usual: Json) -> Call:
    """It names what departs from the usual input."""
    names = dict.fromkeys(name for path, _, _ in departures(payload, usual) for name in Field.at(path)[:1])
    return Call(payload, described(payload, usual), edge_fields=tuple(names), optional=True)


def _sent(model: StepModel, rows: Iterable[Iterable[Change | None]], most_calls: int) -> list[EdgeCase]:
    base = model.space.base

    def call_for(changes: list[Change]) -> Call:
        payload = base
        for field, value in changes:
            payload = field.set(payload, value)
        return call_with(model.space.with_fresh_ids(payload), base)

    groups = [list(filter(None, row)) for row in rows]
    return [EdgeCase(*pair) for pair in sent_packed(model.step, groups, call_for, most_calls)]


def _rows(values: dict[Field, list[Json]]) -> list[tuple[Change | None, ...]]:
    """Each field's first value, then each field's second, and so on."""
    return list(zip_longest(*([(field, value) for value in some] for field, some in values.items())))


@shared
def empty_inputs(step: Endpoint) -> list[EdgeCase]:
    """Null, zero, negative and blank in each field: what validation is written for."""
    step.needs_accepted_call()
    if not step.takes_edge_values:
        return []
    model, rules = learnt(step), step.settings.fields
    domains = [one for one in model.space.domains.values() if one.field != ITEM_COUNT]
    # A null in a list of plain values would be no absent field.
    leaves = [
        one.field
        for one in domains
        if one.field / LENGTH not in model.space.domains and one.field.name != "*"
    ]
    holders = dict.fromkeys(Field(one.field[:end]) for one in domains for end in range(1, len(one.field)))
    wholes = [field / LENGTH if field / LENGTH in model.space.domains else field for field in holders]
    nulls = [[field for field in leaves if not field.is_length], wholes]
    rows = [
        [(field, None) for field in fields if not is_ruled(tuple(field.dotted.split(".")), rules)]
        for fields in nulls
    ]
    empties = _rows(
        {one.field: empty_values(one) for one in domains if not (one.choices or one.field.is_length)}
    )
    lists: list[list[Change]] = [
        [(one.field, []) for one in domains if one.field.is_length and one.limits[0] == 0]
    ]
    cases = _sent(
        model,
        step.by_depth(empties[:1], *[[*rows, *empties, *lists]] * 2),
        step.by_depth(2, 30 + 4 * len(domains), 10**5),
    )
    _note_served(model, cases)
    return cases


@shared
def tricky_inputs(step: Endpoint) -> list[EdgeCase]:
    model = learnt(step)
    if not step.takes_edge_values or not model.samples:
        return []
    # A large number may ask for a large stream, unless another field is known to say how many.
    counter = model.behaviour.copies.get(ITEM_COUNT)
    values = {
        field: [*tricky_values(domain, step.fans_out and counter in (None, field)), *respellings(domain)]
        for field, domain in model.space.domains.items()
    }
    rows = [list(filter(None, row)) for row in _rows(values)][: step.by_depth(1, None, None)]
    if any(one.fans_out for one in (step, *step.pipeline_steps)):
        # A step that splits one long text, and copies another into each part, would give more than Lambda can return.
        longs = [[change for change in row if change[1] in LONG_TEXTS][1:] for row in rows]
        rows = [[one for one in row if one not in long] for row, long in zip(rows, longs, strict=True)]
        rows += [[change] for long in longs for change in long]
    return _sent(model, rows, len(rows) + step.by_depth(0, 40, 400))


def _note_served(model: StepModel, cases: list[EdgeCase]) -> None:
    for field, value in (change for case in cases if is_taken(case.reply) for change in case.changes):
        if domain := model.space.domains.get(field):
            domain.note_served(value)


@shared
def extreme_inputs(step: Endpoint) -> list[EdgeCase]:
    """The ends of each type, pairs of those that it serves, and Hypothesis's own."""
    tried = empty_inputs(step)
    if not step.takes_edge_values or not isinstance(step.item, dict) or step.is_quick:
        return []
    model, known = learnt(step), [change for case in tried for change in case.changes]
    values: dict[Field, list[Json]] = defaultdict(list)
    for path, value in edge_changes(
        step.item, step.input_type, rules=step.settings.fields, largest=_largest_number(step)
    ):
        field = (
            Field.at(path) / LENGTH
            if step.input_type.as_field().child(path[0]).kind == "list"
            else Field.at(path)
        )
        values[field] += [] if (field, value) in known else [value]
    cases = _sent(model, _rows(values), step.by_depth(0, 16 + len(values), 10**5))
    taken = [change for case in [*tried, *cases] if is_taken(case.reply) for change in case.changes]
    cases += _sent(model, pairs := list(_pairs(step, taken)), len(pairs))
    items = model.draw(inputs(step), "edge values", step.by_depth(0, 3, 1000))
    calls = (call_with(step.with_item(item).payload, step.accepted.payload) for item in items)
    return cases + [EdgeCase([], reply) for reply in step.call_all(calls)]


def _pairs(step: Endpoint, taken: list[Change]) -> Iterator[list[Change]]:
    """Some faults need two fields. For any two, these hold null in the one beside the other's first edge value."""
    tops = [(field, value) for field, value in taken if len(field) == 1]
    firsts = {field: value for field, value in reversed(tops) if value not in (None, 0)}
    nullable = [field for field, value in tops if value is None]
    yield list(firsts.items())
    for bit, side in product(range(step.by_depth(0, min(len(nullable) - 1, 15).bit_length(), 8)), (0, 1)):
        nulls = dict.fromkeys(field for place, field in enumerate(nullable) if place >> bit & 1 == side)
        yield list((firsts | nulls).items())


@shared
def short_streams(step: Endpoint) -> list[Reply]:
    """The replies to a stream of no items and a stream of one."""
    accepted = step.accepted
    if not step.shape.streams_in or not step.takes_edge_values:
        return []
    cases = [("a stream of one item", [step.item]), ("an empty stream", [])]
    return step.call_all(accepted.with_payload(payload, about) for about, payload in step.sample(cases))


@shared
def long_lists(step: Endpoint) -> dict[Field, list[Reply]]:
    """Its stream, or its outer lists, at lengths that batches and pages are made for, and one less or more."""
    model = learnt(step)
    lists = [one.field for one in model.space.varying if one.field.is_length and one.freedom is Freedom.FREE]
    outer = [
        field
        for field in lists
        if not any(one != field and field[: len(one) - 1] == one.parent for one in lists)
    ]
    lengths = step.by_depth((25,), (1, 12, 12, 25, 107), (1, 10, 11, 12, 12, 16, 17, 25, 50, 51, 107, 257))
    made = {}
    for field in outer[:_MOST_LISTS] if step.takes_edge_values and model.samples else ():
        most = min(step.run.settings.max_stream_items, model.space.domains[field].limits[1])
        (longest,) = model.draw(model.space.ordinary(25, field), field)
        made[field] = step.call_all(
            Call(
                model.space.with_fresh_ids(model.space.resized(longest, field, length)), about, optional=True
            )
            for length in lengths
            if length <= most and (about := f"{field.dotted or 'a stream'} of {length} different items")
        )
    return made


def edge_replies(step: Endpoint) -> list[Reply]:
    return [*short_streams(step), *(case.reply for case in (*empty_inputs(step), *extreme_inputs(step)))]


def optional_fields(step: Endpoint) -> list[Field]:
    """Those that the step was seen to do without."""
    taken = (change for case in empty_inputs(step) if is_taken(case.reply) for change in case.changes)
    return list(dict.fromkeys(field for field, value in taken if value is None))
