"""For a field that takes no made-up value: which stored keys and enum constants the step serves there."""

from collections.abc import Iterator

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.core.minimise import described
from pytest_tpf.core.packing import is_taken
from pytest_tpf.generate.domain import Domain, Freedom
from pytest_tpf.generate.input_space import InputSpace


def served_keys(step: Endpoint, space: InputSpace) -> Iterator[tuple[Domain, list[Json]]]:
    """Each field with two or more."""
    most = step.by_depth(0, 8, 24) if step.takes_edge_values else 0
    for domain in list(space.domains.values()):
        if (
            domain.freedom is Freedom.FREE
            or domain.choices
            or not isinstance(domain.like, str)
            or domain.form == "time"
        ):
            continue
        keys, base = space.dictionary.likely_for(domain.field, domain.type, domain.like)[:most], space.base
        payloads = (space.with_fresh_ids(_with_first(base, domain, key)) for key in keys)
        replies = step.call_each(Call(one, described(one, base), optional=True) for one in payloads)
        served = [key for key, reply in zip(keys, replies, strict=True) if reply and is_taken(reply)]
        if served[1:]:
            yield domain, served


def _with_first(payload: Json, domain: Domain, key: Json) -> Json:
    """The other items of a list get no such key, since a step may refuse one twice."""
    first, was = iter([key]), domain.field.get(payload)[:1]
    return domain.field.map(payload, lambda value: next(first, was[0] if value == key else value))
