"""What observations show of a step: which outputs are non-deterministic, and which are copied, counted or summed."""

import dataclasses
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

from pytest_tpf.calls.observation import Observation
from pytest_tpf.contract.fields import ITEM_COUNT, Field
from pytest_tpf.contract.values import Columns, Moment, is_modest
from pytest_tpf.core.clock import distance, follows_clock, slack
from pytest_tpf.core.diff import ORDER, PAIRING, diff
from pytest_tpf.generate.ids import TRACER
from pytest_tpf.report.text import some_of

# A relation must hold for this many different values.
_ENOUGH = 3
_MOST_NUMBER_FIELDS = 12


@dataclass(eq=False)
class Sample:
    """One input, and all that a release has answered to it."""

    first: Observation
    # The same input again, and the same content under fresh ids. Both are read as if they had the first's ids.
    repeats: list[Observation] = dataclasses.field(default_factory=list)
    twins: list[Observation] = dataclasses.field(default_factory=list)
    # Whether a step before this one gave it.
    is_real_output: bool = False


@dataclass(frozen=True)
class Variation:
    """How often each field differed, among some second answers to the same content."""

    counts: Counter[Field]
    total: int

    def count(self, field: Field) -> int:
        """A list whose length varies may vary in all that it holds."""
        lengths = (Field(field[:end]) / "#" for end in range(len(field) + 1))
        return max(self.counts[one] for one in (field, *lengths))


@dataclass(frozen=True)
class Formula:
    """The sum of a field over all items, or of the products of two, times a constant."""

    inputs: tuple[Field, ...]
    factor: Fraction = Fraction(1)

    def terms(self, sent: Columns) -> list[Fraction]:
        factors = [sent.get(field, []) for field in self.inputs]
        if len({*map(len, factors)}) > 1 or not all(map(is_modest, itertools.chain(*factors))):
            return []
        return [
            self.factor * Fraction(row[0]) * Fraction(row[-1] if row[1:] else 1)
            for row in zip(*factors, strict=True)
        ]

    def __str__(self) -> str:
        times = "" if self.factor == 1 else f"{float(self.factor):g} times "
        return f"{times}the sum of {' times '.join(map(str, self.inputs))}"


def is_close(expected: Fraction | int, got: Decimal | int) -> bool:
    return abs(expected - Fraction(got)) <= abs(Fraction(expected)) / 10**6


def _is_gap(call: Observation, field: Field) -> bool:
    values = call.input.get(field, ())
    return not values or len(values) < len(call.sent_items) or not all(str(value).strip() for value in values)


class Behaviour:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = list(samples)
        self._served = [sample.first for sample in samples if sample.first.outcome == "served"]

    @cached_property
    def clocks(self) -> set[Field]:
        """The times that keep their distance from the call. A number counts only once it was seen to move."""
        repeated = ((sample.first, again) for sample in self._samples for again in sample.repeats)
        found = {
            field
            for first, again in repeated
            for field in diff(first, again)
            if distance(first, field) is not None and follows_clock(first, again, field, [field])
        }
        firsts = self._served[:12]
        for name, (value, *_) in firsts[0].output.items() if firsts[2:] else ():
            distances = [one for call in firsts if (one := distance(call, name)) is not None]
            if (
                isinstance(value, Moment)
                and distances[2:]
                and max(distances) - min(distances) <= slack(*firsts)
            ):
                found.add(name)
        return found

    def changes(self, one: Observation, other: Observation, ignoring: set[Field]) -> list[Field]:
        """What differs between two answers to the same content, in value or order, beyond what the clock explains."""
        timely = {
            field for field in diff(one, other, ignoring) if follows_clock(one, other, field, self.clocks)
        }
        return diff(one, other, ignoring | timely, ordered=True)

    def gaps_in(self, call: Observation) -> set[Field]:
        """The inputs that other calls fill, and this one leaves out or blank in some item."""
        return {field for field in self._filled if _is_gap(call, field)}

    @cached_property
    def _filled(self) -> set[Field]:
        return {field for one in self._served for field in one.input if not field.is_length}

    @cached_property
    def _made_for_gaps(self) -> dict[Field, set[Field]]:
        """For an output that varies only where some input is missing, as when the step makes up an id: those inputs."""
        repeats = [
            (one.first, again)
            for one in self._samples
            for again in one.repeats
            if one.first.outcome == "served"
        ]
        seen = [
            (self.gaps_in(first), self.changes(first, again, {ORDER, PAIRING})) for first, again in repeats
        ]
        found = {}
        for output in {output for _, changed in seen for output in changed}:
            steady = [gaps for gaps, changed in seen if output not in changed]
            causes = [gaps.difference(*steady) for gaps, changed in seen if output in changed]
            if steady[1:] and all(causes):
                found[output] = set.intersection(*causes) or set.union(*causes)
        return found

    def varying_for(self, call: Observation) -> set[Field]:
        """The outputs that are non-deterministic for this input, and not for all."""
        return {
            output
            for output, causes in self._made_for_gaps.items()
            if any(_is_gap(call, one) for one in causes)
        }

    @cached_property
    def _id_uses(self) -> dict[Field, Counter[object]]:
        """For each input in which most calls had an id of their own: how many calls had each."""
        uses = defaultdict[Field, Counter[object]](Counter)
        for one in self._served:
            for field, values in one.input.items():
                if TRACER.search(str(values[0])[:200]):
                    uses[field].update(set(values))
        return {field: ids for field, ids in uses.items() if len(ids) * 2 > len(self._served)}

    @property
    def has_ids(self) -> bool:
        return bool(self._id_uses)

    def may_share_an_id(self, call: Observation) -> bool:
        """Whether other calls may have had one of its ids, such as a blank one."""
        return not all(
            TRACER.search(str(ids := call.input.get(field, ()))) and all(uses[one] <= 1 for one in ids)
            for field, uses in self._id_uses.items()
        )

    def unsteady_for(self, call: Observation, is_known: bool) -> set[Field]:
        """And those that other calls with its ids may have moved, or stored. `is_known` if there were such calls."""
        is_shared = is_known or self.may_share_an_id(call)
        return self.varying_for(call) | (self._following_history if is_shared else set())

    @cached_property
    def _following_history(self) -> set[Field]:
        # A text that differs for nearly every twin is worked out from the ids, as a digest is.
        twins = self.between_twins
        rare = {field for field in self.unstable if twins.count(field) * 2 < twins.total}
        numbers = {
            field for one in self._served for field, values in one.output.items() if is_modest(values[0])
        }
        return rare | (self.unstable & numbers)

    @cached_property
    def between_repeats(self) -> Variation:
        return self._variation([(sample.first, one) for sample in self._samples for one in sample.repeats])

    @cached_property
    def between_twins(self) -> Variation:
        pairs = [(sample.first, one) for sample in self._samples for one in sample.twins]
        counts = self._variation(pairs).counts
        # An input with a blank id keeps it, so its twin can show that a field varies, but not that it does not.
        total = max(sum(not self.may_share_an_id(first) for first, _ in pairs), min(len(pairs), 1))
        return Variation(Counter({field: min(count, total) for field, count in counts.items()}), total)

    def _varied(self, one: Observation, other: Observation) -> set[Field]:
        """Where other items of the input were passed on, any field may differ, though some agree by chance."""
        fields = set(self.changes(one, other, {ORDER, PAIRING, *self.varying_for(one)}))
        is_other_choice = one.items[1:] and any(
            self.passed_on.get(field) in self._id_uses for field in fields
        )
        return fields | {field for field in one.output if is_other_choice and field != ITEM_COUNT}

    def _variation(self, pairs: list[tuple[Observation, Observation]]) -> Variation:
        counts = Counter(field for pair in pairs for field in self._varied(*pair))
        # Order is judged on the other fields, since a random value is on another item each time.
        fields = set(counts)
        counts.update(
            one
            for pair in pairs
            for one in self.changes(*pair, fields | self.varying_for(pair[0]))
            if one in (ORDER, PAIRING)
        )
        return Variation(counts, len(pairs))

    @cached_property
    def varying(self) -> set[Field]:
        """The outputs that differed for one and the same input."""
        return set(self.between_repeats.counts)

    @cached_property
    def unstable(self) -> set[Field]:
        """The outputs that say nothing when two calls with the same content differ in them."""
        return self.varying | self.clocks | set(self.between_twins.counts)

    @cached_property
    def fresh(self) -> set[Field]:
        """The outputs that were new at every repeat, as ids are."""
        repeats = self.between_repeats
        return {
            field for field, count in repeats.counts.items() if count == repeats.total and not field.is_length
        }

    @cached_property
    def namesakes(self) -> dict[Field, Field]:
        """For an output: the input of the same name, whatever became of its values."""
        inputs = list(
            dict.fromkeys(field for one in self._served for field in one.input if not field.is_length)
        )
        declared = (Field([name]) for one in self._served[:1] for name in one.step.output.fields)
        found: dict[Field, Field] = {}
        for output in [*self._outputs, *declared]:
            alike = (
                [output]
                if output in inputs
                else [one for one in inputs if one.name == output.name not in ("*", "(keys)")]
            )
            found |= {output: alike[0]} if len(alike) == 1 else {}
        return found

    @cached_property
    def _outputs(self) -> list[Field]:
        return list(dict.fromkeys(field for one in self._served for field in one.output))

    @cached_property
    def passed_on(self) -> dict[Field, Field]:
        """For an output: the input whose values it holds, all of them or only some."""
        found = {}
        for output in self._outputs:
            shown = [(one.input, set(one.output[output])) for one in self._served if output in one.output]
            distinct = len(set().union(*(values for _, values in shown)))
            for source in sorted(shown[0][0], key=lambda source: source != self.namesakes.get(output)):
                holds = set.__eq__ if source.is_length else set.__le__
                is_enough = distinct >= (2 if source == self.namesakes.get(output) else _ENOUGH)
                if is_enough and all(holds(values, set(sent.get(source, ()))) for sent, values in shown):
                    found[output] = source
                    break
        return found

    @cached_property
    def copies(self) -> dict[Field, Field]:
        """Those that hold all of them."""
        return {
            output: source
            for output, source in self.passed_on.items()
            if all(
                set(one.output[output]) == set(one.input[source])
                for one in self._served
                if output in one.output
            )
        }

    @property
    def is_itemwise(self) -> bool:
        return self.copies.get(ITEM_COUNT) == ITEM_COUNT

    @cached_property
    def formulas(self) -> dict[Field, Formula]:
        inputs = dict.fromkeys(field for one in self._served for field in one.input)
        numbers = [
            field
            for field in inputs
            if all(is_modest(v) for one in self._served for v in one.input.get(field, ()))
        ]
        values = [field for field in numbers if not field.is_length][:_MOST_NUMBER_FIELDS]
        candidates = [*((field,) for field in numbers), *itertools.combinations(values, 2)]
        found = (
            (output, self._formula(output, candidates))
            for output in self._outputs
            if output not in self.copies
        )
        return {output: formula for output, formula in found if formula}

    def _formula(self, output: Field, candidates: list[tuple[Field, ...]]) -> Formula | None:
        totals = [(one.input, one.output[output]) for one in self._served if output in one.output]
        if (
            any(got[1:] or not is_modest(got[0]) for _, got in totals)
            or len({got[0] for _, got in totals}) <= _ENOUGH
        ):
            return None
        for inputs in candidates:
            if base := sum(Formula(inputs).terms(totals[0][0])):
                # A sum that went through a double is still a sum.
                formula = Formula(inputs, (Fraction(totals[0][1][0]) / base).limit_denominator(1000))
                if formula.factor and all(is_close(sum(formula.terms(sent)), got[0]) for sent, got in totals):
                    return formula
        return None

    def described(self) -> Iterator[str]:
        values = {
            output: source
            for output, source in self.passed_on.items()
            if not (output.is_length or source.is_length)
        }
        for words, fields in {
            "copies {}": [field for field in values if field in self.copies],
            "takes {} from one of its inputs": [field for field in values if field not in self.copies],
            "sets {} from the clock": sorted(self.clocks),
            "is non-deterministic in {}": sorted(self.varying),
        }.items():
            if fields:
                yield words.format(some_of(dict.fromkeys(map(str, fields)), 12))
        for output, source in self.copies.items():
            if output not in values and output != source:
                yield f"{output} is {source}{' sent' * (source == ITEM_COUNT)}"
        if self.is_itemwise:
            yield "gives one item for each that it takes"
        yield from (f"{output} is {formula}" for output, formula in self.formulas.items())
