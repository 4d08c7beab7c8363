"""What the steps before a step have really given, in the form in which it takes it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import TypeAlias

from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.observation import Observation
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.values import Columns, is_modest
from pytest_tpf.generate.ids import TRACER
from pytest_tpf.pipeline.links import as_input_of, feeds

# A field, or None for the payload as a whole, and one thing about it.
Trait: TypeAlias = tuple[object, Hashable]

_LONGEST_STREAM = 40
_LONGEST_CONSTANT = 24


def producers_of(step: Endpoint) -> list[Endpoint]:
    """The steps whose outputs it takes, nearest first. On a branch, that is not always the one before it."""
    found: list[Endpoint] = []
    steps = step.pipeline_steps
    for before in reversed(steps[: steps.index(step)] if step in steps else []):
        if feeds(before.step, step.step):
            found.append(before)
            if not step.input_type.variants:
                break
    return found


def inputs_from(step: Endpoint, source: Observation) -> Iterator[Json]:
    """Each payload that the step could be sent after that answer."""
    taken = (as_input_of(step.step, source.step.output, item) for item in source.items[: _LONGEST_STREAM + 1])
    items = [item for item in taken if item is not None]
    if not step.shape.streams_in:
        yield from items[:2] + items[2:][-1:]
    elif 0 < len(items) <= _LONGEST_STREAM:
        yield items


def traits_of(found: Columns) -> set[Trait]:
    """What kind of payload it is: which fields it fills, its flags and constants, and the size of its values."""
    traits: set[Trait] = {(None, frozenset(field[:1] for field in found))}
    for field, values in found.items():
        for value in values[:_LONGEST_STREAM]:
            if is_modest(value):
                traits.add(
                    (field, (value < 0, len(str(int(value))) if value else 0, field.is_length and value == 1))
                )
            elif isinstance(value, str) and (
                len(value) > _LONGEST_CONSTANT or " " in value or TRACER.search(value)
            ):
                traits.add((field, (value.isascii(), len(value) // 1000)))
            elif isinstance(value, bool | str):
                traits.add((field, value))
    return traits


def most_varied(traits: Sequence[set[Trait]], count: int) -> list[int]:
    """The places of those that each add the most new traits. A field with a new value each time counts for little."""
    kinds = defaultdict(set)
    for trait in set().union(*traits):
        kinds[trait[0]].add(trait)
    weights = {trait: 1 / len(group) for group in kinds.values() for trait in group}
    chosen: list[int] = []
    while len(chosen) < count and weights:
        best = max(
            range(len(traits)), key=lambda at: round(sum(weights.get(one, 0) for one in traits[at]), 9)
        )
        chosen.append(best)
        weights = {trait: weight for trait, weight in weights.items() if trait not in traits[best]}
    return chosen
