"""Learns which inputs a step serves, and how it behaves on ordinary ones. Every law starts from this."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce

from hypothesis.strategies import SearchStrategy

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.fields import ITEM_COUNT, Field
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.core.behaviour import Behaviour, Sample
from pytest_tpf.core.diff import diff
from pytest_tpf.core.known_keys import served_keys
from pytest_tpf.core.minimise import departures, described
from pytest_tpf.generate.dictionary import NO_DICTIONARY
from pytest_tpf.generate.domain import Domain, Freedom
from pytest_tpf.generate.input_space import InputSpace
from pytest_tpf.generate.ordinary_values import ordinary_range, placeholder
from pytest_tpf.generate.samples import names_a_place, names_an_id
from pytest_tpf.generate.sampling import draw
from pytest_tpf.report.text import some_of

ORDINARY = "an ordinary input"
# Hypothesis starts with the simplest values, in which all fields are alike.
_SIMPLEST_DRAWS = 2
_DRAWN_AT_ONCE = 4
_MOST_IDS_TRIED = 4


@dataclass
class StepModel:
    step: Endpoint
    space: InputSpace
    # An input that was sent several times.
    repeated: Sample
    # The successes for varied ordinary inputs, and what those show.
    samples: list[Reply] = field(default_factory=list)
    behaviour: Behaviour = field(default_factory=lambda: Behaviour(()))
    _pools: dict[int, Iterator[Json]] = field(default_factory=dict)

    def draw(self, inputs: SearchStrategy[Json], purpose: object, count: int = 1) -> list[Json]:
        """The same in every run with this seed, but for their ids, which are still placeholders."""
        drawn = draw(
            inputs, f"{self.step.run.settings.seed}/{self.step.name}/{purpose}", count + _SIMPLEST_DRAWS
        )
        return list(itertools.islice(itertools.cycle(drawn[_SIMPLEST_DRAWS:] or drawn[::-1]), count))

    def ordinary(self, length: int = 2) -> Json:
        """One more ordinary input, with fresh ids. `length` is that of its stream."""
        if length not in self._pools:
            self._pools[length] = itertools.cycle(
                self.draw(self.space.ordinary(length), length, _DRAWN_AT_ONCE)
            )
        return self.space.with_fresh_ids(next(self._pools[length]))

    def served(self, length: int = 2, about: str = ORDINARY) -> Reply | None:
        """The success for one more ordinary input. A business rule may refuse one, so it tries a few."""
        replies = (self.step.call(Call(self.ordinary(length), about)) for _ in range(3))
        return next((reply for reply in replies if reply.served and reply.items), None)

    def anew(
        self, payload: Json, about: str = "the same content, with other ids", at: Endpoint | None = None
    ) -> Reply:
        return (at or self.step).call(Call(self.space.with_fresh_ids(payload), about))

    def with_same_ids(self, source: Json, payload: Json) -> Json:
        return reduce(lambda one, name: name.copy(source, one), self.space.id_fields, payload)

    def unlike(self, payload: Json) -> Json:
        """An input of the same form in which every field differs, those with few values too."""
        fields = [domain.field for domain in self.space.varying if not domain.field.is_length]
        others = [
            self.space.with_fresh_ids(one)
            for one in self.draw(self.space.changed(payload, fields), "unlike", 5)
        ]
        for name in fields:
            source = next((other for other in others if name.get(other) != name.get(payload)), payload)
            payload = name.copy(source, payload)
        return payload

    def about(self, payload: Json) -> str:
        return described(payload, self.space.base)

    def odd_values(self, payload: Json) -> list[tuple[Field, Json]]:
        """Those of its values that real data need not hold."""
        found = (
            (self.space.field_at(path), value) for path, value, _ in departures(payload, self.space.base)
        )
        return [pair for pair in found if not self.space.is_ordinary(*pair)]

    def needs_varied_inputs(self) -> None:
        if not self.samples:
            advice = f"Supply an input whose ids are UUIDs, or set edge_values = true under [steps.{self.step.name}]."
            cause = "It refused every change." if self.step.takes_edge_values else advice
            raise Unverified(f"no field of its input could be varied. {cause}")


@shared
def learnt(step: Endpoint) -> StepModel:
    step.needs_real_steps()
    step.needs_accepted_call()
    step.needs_unlimited_calls()
    model = StepModel(step, space_of(step), Sample(step.accepted_reply))
    space = model.space
    _find_freedom(model)
    count = step.by_depth(2, 6, 16) if step.takes_edge_values else step.by_depth(1, 2, 4)
    payloads = model.draw(space.ordinary(), "samples", count) if space.varying else []
    if (stream := space.domains.get(ITEM_COUNT)) and stream.freedom is Freedom.FREE:
        drawn = model.draw(space.ordinary(7), "streams", count)
        payloads = [
            items[:length] for items, length in zip(drawn, itertools.cycle((3, 5, 2, 4, 7, 6)), strict=False)
        ]
    replies = step.call_all(Call(space.with_fresh_ids(one), ORDINARY).if_deliverable() for one in payloads)
    model.samples = [reply for reply in replies if reply.outcome == "served"]
    first = next((reply for reply in model.samples if reply.items), step.accepted_reply)
    repeated = model.repeated = Sample(first)
    for _ in range(step.by_depth(1, 2, 4)):
        repeated.repeats.append(step.call(Call(first.payload, "the same input again")).with_ids_of(first))
    if space.id_fields and not step.is_quick:
        repeated.twins.append(model.anew(first.payload).with_ids_of(first))
    samples = [repeated, *(Sample(one) for one in (*model.samples, step.accepted_reply) if one is not first)]
    if model.samples and step.takes_edge_values and not step.is_quick:
        _find_numeric_ids(model, repeated, Behaviour(samples))
    model.behaviour = Behaviour(samples)
    step.discovered.learnt = [*_described(space), *model.behaviour.described()]
    return model


def space_of(step: Endpoint) -> InputSpace:
    return InputSpace(
        step.input_type,
        step.accepted.payload,
        step.settings.fields,
        step.fans_out,
        step.run.tracers,
        step.run.dictionaries.get(step.name, NO_DICTIONARY),
    )


def _find_freedom(model: StepModel) -> None:
    """Varies all fields at once. If the step refuses that, it halves them until it has the ones to hold back."""
    step, space = model.step, model.space
    rounds = itertools.count(step.by_depth(3, 40, 200), -1)

    def works(domains: list[Domain], freedom: Freedom, is_shared: bool = False) -> bool:
        if (left := next(rounds)) <= 0:
            return False
        for domain in domains:
            domain.freedom, domain.is_shared = freedom, is_shared and not domain.field.is_length
        payloads = model.draw(space.ordinary(), f"freedom {left}", 2)
        for domain in (one for one in domains if one.is_quantity and not names_a_place(one.field.name)):
            # Both ends of its range, so that every value between can be counted on.
            ends = zip(payloads, reversed(ordinary_range(domain, space.fans_out)), strict=True)
            payloads = [space.with_quantity(payload, domain, end) for payload, end in ends]
        calls = (Call(one, model.about(one)).if_deliverable() for one in map(space.with_fresh_ids, payloads))
        replies = step.call_all(itertools.islice(calls, step.by_depth(1, 2, 2)))
        has_items = any(reply.items for reply in replies) or not step.accepted_reply.items
        if replies and has_items and all(reply.served for reply in replies):
            return True
        for domain in domains:
            domain.freedom, domain.is_shared = Freedom.FIXED, False
        return False

    def settle(domains: list[Domain]) -> None:
        if not domains or works(domains, Freedom.FREE):
            return
        if domains[1:]:
            settle(domains[: len(domains) // 2])
            settle(domains[len(domains) // 2 :])
            return
        may_share = (
            [False, True] if ITEM_COUNT in space.domains and not domains[0].field.is_length else [False]
        )
        ways = [(freedom, is_shared) for freedom in (Freedom.FREE, Freedom.NARROW) for is_shared in may_share]
        any(works(domains, *way) for way in ways[1:])

    # A change to anything but an id may be refused far down an orchestrator's pipeline.
    domains = [
        domain
        for domain in space.domains.values()
        if (domain.form != "constant" or domain.type.pattern) and (domain.like or not domain.field.is_length)
        if step.takes_edge_values or (domain.form == "uuid" and any(domain.field.get(step.accepted.payload)))
    ]
    # With few calls to spend, the items of a stream share every value.
    is_quick_stream = step.shape.streams_in and step.is_quick
    if not (is_quick_stream and any(works(domains, Freedom.FREE, is_shared) for is_shared in (False, True))):
        settle(domains)
    for domain, keys in served_keys(step, space):
        before, domain.keys = (domain.freedom, domain.is_shared), keys
        if not any(works([domain], Freedom.NARROW) for _ in range(2)):
            (domain.freedom, domain.is_shared), domain.keys = before, []


def _find_numeric_ids(model: StepModel, sample: Sample, behaviour: Behaviour) -> None:
    """A long number or a code names a thing if no output but its copies follows it. Each input then gets its own."""
    space, first = model.space, sample.first

    def may_be_id(domain: Domain) -> bool:
        if domain.like in space.dictionary.known and isinstance(domain.like, str):
            return False
        if domain.form == "integer":
            is_wide = domain.freedom is Freedom.FREE and domain.limits[1] > placeholder(domain)
            is_likely = domain.type.kind == "int64" or names_an_id(domain.field.name)
            return is_wide and is_likely and not names_a_place(domain.field.name)
        return (
            domain.form in ("digits", "code") and not domain.is_id and sum(map(str.isdigit, domain.like)) > 3
        )

    def is_inert(domain: Domain, reply: Reply) -> bool:
        copies = [output for output, source in behaviour.passed_on.items() if source == domain.field]
        return not diff(first, reply.with_ids_of(first), {*behaviour.unstable, *copies})

    for domain in list(filter(may_be_id, space.varying))[:_MOST_IDS_TRIED]:
        if space.fans_out and domain.form == "integer":
            # It may say how many items to make, so a small change comes first.
            doubled = domain.field.map(first.payload, lambda number: number and number * 3)
            if domain.field not in behaviour.passed_on.values() or not is_inert(domain, model.anew(doubled)):
                continue
        domain.is_opaque = True
        reply = model.anew(space.with_id_placeholder(first.payload, domain))
        domain.is_opaque = reply.served and (names_an_id(domain.field.name) or is_inert(domain, reply))
        sample.twins += [reply.with_ids_of(first)] * domain.is_opaque


def _described(space: InputSpace) -> Iterator[str]:
    domains = space.domains.values()
    if narrow := [one.field for one in domains if one.freedom is Freedom.NARROW]:
        yield f"accepts only values like those of the valid input in {some_of(map(str, narrow), 12)}"
    if same := [one.field for one in domains if one.is_shared]:
        yield f"the items of a stream must share {some_of(map(str, same), 12)}"
