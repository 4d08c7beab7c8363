"""Well-typed edge values around the accepted input, many to a call."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product, zip_longest

from pytest_tpf.api import Call, CannotJudge, Endpoint, Reply, shared
from pytest_tpf.contract.jsonvalue import Json, digest, show
from pytest_tpf.discovery.variations import inputs, largest_number
from pytest_tpf.generate.rules import constrained
from pytest_tpf.generate.sampling import draw
from pytest_tpf.generate.strategies import edge_changes
from pytest_tpf.report.waivers import covering
from pytest_tpf.settings import pinned

from .packing import is_taken, sent_packed
from .team_cases import sent_in_turn

_DRAWN = 3
_MOST_CALLS_TO_SHRINK = 100
_LONGEST_SHOWN_VALUE = 60
_ABSENT = object()


@dataclass(frozen=True)
class Example:
    item: Json
    reply: Reply


@shared
def examples(step: Endpoint) -> list[Example]:
    """Generated inputs and the replies to them. None for a step that takes no edge values."""
    step.needs_accepted_call()
    if not step.takes_edge_values or not step.input_type.fields or not isinstance(step.item, dict):
        return []
    sent = _each_edge_value(step)
    taken: dict[str, list[Json]] = defaultdict(list)
    for name, value in (change for changes, reply in sent if is_taken(reply) for change in changes):
        taken[name].append(value)
    picky = {changes[0][0] for changes, reply in sent if not changes[1:] and not is_taken(reply)}
    items = [*_pairs(step, taken), *_drawn(step, taken, picky)]
    calls = (
        _call(step, item) for item in {digest(item): item for item in items if item != step.item}.values()
    )
    replies = [*(reply for _, reply in sent), *step.call_all(calls)]
    return [Example(reply.sent_items[0], reply) for reply in replies]


def _each_edge_value(step: Endpoint) -> list[tuple[list[tuple[str, Json]], Reply]]:
    """Null in every field at once, then each field's first edge value, and so on."""
    values: dict[str, list[Json]] = defaultdict(list)
    edges = edge_changes(step.item, step.input_type, rules=step.settings.fields, largest=largest_number(step))
    for (name, *_), value in edges:
        values[str(name)].append(value)
    columns = ([(name, value) for value in some] for name, some in values.items())
    rows = [list(filter(None, row)) for row in zip_longest(*columns)]
    sent: list[tuple[list[tuple[str, Json]], Reply]] = []
    most = step.by_depth(2, 30 + 2 * len(values), 100_000)
    for row in rows[2:3] if step.by_depth(True, False, False) else rows:
        # A field that has been refused twice will most likely be again, and goes alone.
        refusals = Counter(
            changes[0][0] for changes, reply in sent if not changes[1:] and not is_taken(reply)
        )
        alone = [change for change in row if refusals[change[0]] >= 2]
        groups = [[change for change in row if change not in alone], *([change] for change in alone)]
        sent += sent_packed(
            step,
            groups,
            lambda changes: _call(step, step.item | dict(changes)),
            most - len(sent) + len(groups),
        )
    return sent


def _pairs(step: Endpoint, taken: dict[str, list[Json]]) -> Iterator[Json]:
    """Some faults need two fields. For any two, these hold null in the one beside the other's first edge value."""
    firsts = {name: next((one for one in values if one is not None), None) for name, values in taken.items()}
    if step.by_depth(False, True, True):
        yield step.item | firsts
    for bit, side in product(range(step.by_depth(0, min(len(taken) - 1, 15).bit_length(), 8)), (0, 1)):
        nulls = (name for place, name in enumerate(taken) if place >> bit & 1 == side and None in taken[name])
        yield step.item | firsts | dict.fromkeys(nulls)


def _drawn(step: Endpoint, taken: dict[str, list[Json]], picky: set[str]) -> list[Json]:
    """Hypothesis's and Schemathesis's inputs. A value that would only be refused again is left out of them."""
    seed, count = step.run.settings.seed, step.by_depth(0, _DRAWN, 1000)
    if step.by_depth(False, False, True):
        return draw(inputs(step), seed, count)
    items = [
        item
        | {name: step.item[name] for name in picky & step.item.keys() if item.get(name) not in taken[name]}
        for item in draw(inputs(step), seed, count * 3)
    ]
    return sorted(items, key=lambda item: -len(_changed(step.item, item)))[:count]


@shared
def short_streams(step: Endpoint) -> list[Reply]:
    """The replies to a stream of no items and a stream of one."""
    accepted = step.accepted
    if not step.shape.streams_in or not step.takes_edge_values:
        return []
    cases = [("a stream of one item", [step.item]), ("an empty stream", [])]
    return step.call_all(accepted.with_payload(payload, about) for about, payload in step.sample(cases))


@shared
def declared_failures(step: Endpoint) -> tuple[list[Reply], CannotJudge | None]:
    """The replies to the inputs that the settings say make the step fail, and why any of them was not sent."""
    changes = step.sample(step.settings.failing_inputs)
    return sent_in_turn(step, (_call(step, constrained(step.item, pinned(values))) for values in changes))


def failing_inputs(step: Endpoint) -> list[Reply]:
    replies, unsent = declared_failures(step)
    if unsent:
        raise unsent
    return replies


def example_replies(step: Endpoint) -> list[Reply]:
    return [example.reply for example in examples(step)]


def edge_replies(step: Endpoint) -> list[Reply]:
    return [*short_streams(step), *example_replies(step)]


def smallest_failures(step: Endpoint, fails: Callable[[Reply], object], requirement: str) -> list[Reply]:
    """The failing examples, each cause once: a shrunk one, then one for each other field that fails alone."""
    failing = [one for one in examples(step) if fails(one.reply)]
    failing.sort(key=lambda one: (len(one.reply.call.edge_fields), one.reply.recorded.request_bytes))
    waived = covering(step.run.settings.waivers, requirement, step.name, datetime.date.today())
    if failing and not waived and failing[0].reply.call.edge_fields[1:]:
        failing.insert(0, _shrunk(step, failing[0], fails))
    replies: list[Reply] = []
    blamed: set[str] = set()
    for example in failing:
        changed = set(example.reply.call.edge_fields)
        if not replies or (len(changed) == 1 and not changed <= blamed):
            replies.append(example.reply)
            blamed |= changed if len(changed) == 1 else set()
    return replies


def _shrunk(step: Endpoint, example: Example, fails: Callable[[Reply], object]) -> Example:
    """Takes back each change that the failure does not need."""
    # The failure was seen already. If the step can take no more calls, only its smallest form is lost.
    with suppress(CannotJudge):
        for name in example.reply.call.edge_fields[:_MOST_CALLS_TO_SHRINK]:
            item = {key: value for key, value in example.item.items() if key != name}
            item |= {name: step.item[name]} if name in step.item else {}
            for reply in step.call_all([_call(step, item)] if item != step.item else []):
                example = Example(reply.sent_items[0], reply) if fails(reply) else example
    return example


def _call(step: Endpoint, item: Json) -> Call:
    names = _changed(step.item, item)
    changes = ", ".join(_change(name, item.get(name, _ABSENT)) for name in names)
    call = step.with_item(item, f"the valid input, but {changes or 'unchanged'}")
    return replace(call, edge_fields=tuple(names), optional=True)


def _changed(accepted: Json, item: Json) -> list[str]:
    return [name for name in {**accepted, **item} if accepted.get(name, _ABSENT) != item.get(name, _ABSENT)]


def _change(name: str, value: Json) -> str:
    if value is _ABSENT:
        return f"no {name}"
    text = show(value)
    if len(text) > _LONGEST_SHOWN_VALUE:
        return f"{name} = a value of {len(text):,} characters"
    return f"{name} = {text}"
