"""The whole and its parts: a step that works item by item loses, doubles and mixes up none."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.contract.fields import ITEM_COUNT, Field
from pytest_tpf.contract.jsonvalue import Json, show
from pytest_tpf.contract.values import is_modest, shown, values_text
from pytest_tpf.core.behaviour import is_close
from pytest_tpf.core.confirm import confirm
from pytest_tpf.core.diff import diff, unequal
from pytest_tpf.core.edge_inputs import empty_inputs, long_lists, optional_fields
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.learning import StepModel, learnt
from pytest_tpf.core.packing import is_taken
from pytest_tpf.generate.samples import names_a_place

# A list that stops at fewer items than this may well be a top list by design, and no buffer.
SMALLEST_LIKELY_BUFFER = 32
_MAY_DROP = "If that is meant, declare one_per_item = false."


@dataclass
class Parts:
    """A step's input stream, or a list in its input, sent at many lengths with items that all differ."""

    model: StepModel
    # The field that stands for its length.
    field: Field
    # Every success, the shortest first.
    replies: list[Reply]

    @property
    def step(self) -> Endpoint:
        return self.model.step

    def of(self, payload: Json) -> list[Json]:
        return list(self.field.get(payload)[0] or ())

    def count(self, reply: Reply) -> int:
        return len(self.of(reply.payload))

    def send(self, base: Reply, items: list[Json], about: str) -> Reply:
        """`base` with these items, from another caller."""
        space = self.model.space
        payload = space.resized(self.field.set(base.payload, items), self.field, len(items))
        for domain in (one for one in space.varying if one.is_shared):
            payload = domain.field.set(payload, domain.field.get(base.payload)[0])
        return self.model.anew(payload, about)

    def new_item(self) -> Json:
        return self.of(self.model.ordinary())[0]

    def differ(self, one: Reply, other: Reply) -> bool:
        return bool(diff(one, other.with_ids_of(one), self.model.behaviour.unstable))

    @cached_property
    def trace(self) -> tuple[Field, Field] | None:
        """An output, and the input that it is copied from, by which each item can be found again."""
        model, domains = self.model, self.model.space.domains
        pairs = [
            (output, source)
            for output, source in model.behaviour.passed_on.items()
            if (domain := domains.get(source)) in model.space.varying and domain and not domain.is_shared
            if (domain.is_id or domain.form in ("fraction", "time")) and not names_a_place(source.name)
            if all(len(one.input.get(source, ())) == self.count(one) for one in model.samples)
            if any(len(one.output.get(output, ())) > 1 for one in model.samples)
        ]

        def repeats(source: Field) -> int:
            return sum(self.count(one) - len(set(one.input.get(source, ()))) for one in model.samples)

        return min(pairs, key=lambda pair: (repeats(pair[1]), not domains[pair[1]].is_id, pair), default=None)

    def lost_in(self, reply: Reply) -> list[int]:
        """The places of the items that the result does not show."""
        assert self.trace
        got, sent = reply.output.get(self.trace[0], ()), reply.input.get(self.trace[1], ())
        left, lost = Counter(got), []
        for place, value in enumerate(sent):
            lost += [] if left[value] > 0 else [place]
            left[value] -= 1
        # A value that is changed, as by rounding, is no item that is lost.
        return lost if len(got) < len(sent) else []

    @property
    def three(self) -> Reply | None:
        """A stream of three good items or more."""
        return next((one for one in self.replies if self.count(one) >= 3 and self.field == ITEM_COUNT), None)


def parts_of(step: Endpoint) -> list[Parts]:
    model, found = learnt(step), []
    for field, replies in long_lists(step).items():
        parts = Parts(
            model, field, [*model.samples, *(reply for reply in replies if reply.outcome == "served")]
        )
        parts.replies.sort(key=parts.count)
        found.append(parts)
    return found


def _not_one_for_one(parts: Parts) -> Iterator[Violation]:
    step = parts.step
    most = step.settings.max_items or step.run.settings.max_stream_items
    for reply in [*(case.reply for case in empty_inputs(step)), *parts.replies]:
        if reply.served and len(reply.items) != (sent := len(reply.sent_items)) <= most:
            yield Violation(
                reply,
                f"{sent} items, as one_per_item declares, or a failure",
                f"a success with {len(reply.items)}",
            )


def _doubled(parts: Parts) -> Iterator[Violation]:
    """An item comes twice in the same form, and not in two parts or windows. Alone it comes once."""
    assert parts.trace
    output, source = parts.trace
    for reply in parts.replies:
        extra = Counter(reply.output.get(output, ())) - Counter(sent := reply.input.get(source, []))
        if doubled := [at for at, value in enumerate(sent) if value in extra]:
            rows = [row for row in reply.rows if sent[doubled[0]] in row.get(output, ())]
            # The copies may each have a number of their own.
            numbers = {
                field
                for field, values in rows[0].items()
                if type(values[0]) is int and field not in parts.model.behaviour.passed_on
            }
            if set(unequal(rows[0], rows[-1])) <= parts.model.behaviour.unstable | numbers:
                alone = parts.send(reply, [parts.of(reply.payload)[doubled[0]]], "one of those items alone")
                if len(alone.output.get(output, ())) == 1:
                    got = f"{len(doubled)} of them twice, the first being item {doubled[0] + 1}"
                    yield Violation(reply, f"each of the {len(sent)} items once", got, [alone])


def _is_lost_for_its_place(parts: Parts, reply: Reply, lost: list[int]) -> bool:
    """What a filter, a sample, a top list or a window leaves out depends on the values. These are not looked at."""
    items = parts.of(reply.payload)
    for _ in range(3):
        others = [parts.new_item() if at in lost else item for at, item in enumerate(items)]
        other = parts.send(reply, others, "the same, with other values in the lost items")
        if not other.served or parts.lost_in(other) != lost or parts.differ(reply, other):
            return False
    turned = (
        parts.send(reply, items[at:] + items[:at], "the same items, in another order") for at in (1, -1, 2)
    )
    return all(parts.lost_in(other) == lost for other in turned)


def _lost(parts: Parts) -> Iterator[Violation]:
    losses = [(parts.count(reply), reply, lost) for reply in parts.replies if (lost := parts.lost_in(reply))]
    kept = {sent - len(lost) for sent, _, lost in losses}
    if not losses or min(kept) >= (parts.step.settings.max_items or 10**9):
        return
    sent, reply, lost = losses[0]
    # Both ends go when the extremes are trimmed from items that tie.
    if all({0, count - 1} <= set(gone) for count, _, gone in losses) or not _is_lost_for_its_place(
        parts, reply, lost
    ):
        return
    got = f"a success without {len(lost)} of them, the first being item {lost[0] + 1}"
    is_limit = len(kept) == 1 and lost in (list(range(min(kept), sent)), list(range(len(lost))))
    is_at_an_end = all(gone in ([0], list(range(gone[0], count))) for count, _, gone in losses)
    if (
        is_limit
        and min(kept) < SMALLEST_LIKELY_BUFFER
        and all(gone for one in parts.replies if parts.count(one) > sent for gone in [parts.lost_in(one)])
    ):
        doubt = f"If it is meant to keep {min(kept)}, declare max_items = {min(kept)}."
    else:
        doubt = (
            ""
            if is_limit or is_at_an_end or sum(parts.count(one) < sent for one in parts.replies) >= 4
            else _MAY_DROP
        )
    # A list of one, such as a first or a latest, is seldom meant to hold them all.
    if not doubt or (min(kept) > 1 if is_limit else parts.step.shape.streams_out):
        yield Violation(reply, f"all {sent} items, or a failure", got, doubt=doubt)


def _miscounted(parts: Parts) -> Iterator[Violation]:
    """A sum that covers only the first or the last items, though it covered all of a short list."""
    for reply in (one for one in parts.replies if not (parts.trace and parts.lost_in(one))):
        total = parts.count(reply)
        for field, formula in parts.model.behaviour.formulas.items():
            terms, (got, *more) = formula.terms(reply.input), reply.output.get(field, [None])
            if len(terms) == total and is_modest(got) and not more and not is_close(sum(terms), got):
                runs = (enumerate(accumulate(some), start=1) for some in (terms, reversed(terms)))
                covered = next(
                    (count for run in runs for count, part in run if count > 1 and part == got), total
                )
                if covered < min(parts.step.settings.max_items or total, total):
                    yield Violation(
                        reply,
                        f"{field} to cover all {total} items",
                        f"{field} = {got}, which covers {covered}",
                    )


def _mixed_up(parts: Parts) -> Iterator[Violation]:
    """Three items together, of which one leaves out what it can. An output holds another item's id and not its own."""
    assert parts.trace
    assert parts.three
    (output, source), step, base = parts.trace, parts.step, parts.three
    first, second, third = parts.of(base.payload)[:3]
    for field in optional_fields(step):
        domain = parts.model.space.domains.get(field)
        second = field.set(second, None) if domain and field != source and not domain.is_shared else second
    within = step.run.tracers.within
    for whole in (base, parts.send(base, [first, second, third], "three items, the second with few fields")):
        rows = {str(row.get(output)): row for row in whole.rows}
        ids = [within(show(item)) for item in whole.sent_items]
        sent = whole.input.get(source, [])
        for item, value, own in zip(whole.sent_items, sent, ids, strict=False):
            if sent.count(value) > 1:
                continue  # Its row cannot be told from the other item's.
            for field, values in rows.get(str([value]), {}).items():
                if (held := within(str(values))) and held.isdisjoint(own) and held <= set().union(*ids):
                    alone = parts.send(base, [item], "one of them alone")
                    is_own = field in parts.model.behaviour.copies or within(str(alone.output.get(field)))
                    if alone.served and is_own:
                        expected = f"{shown(alone.output, [field])}, as when it is alone"
                        yield Violation(whole, expected, f"{values_text(values)}, another item's", [alone])


def _sent(parts: Parts, base: Reply, items: list[Json], about: str) -> list[Reply]:
    return [parts.send(base, items, about)]


def _swallowed(parts: Parts) -> Iterator[Violation]:
    """An item that fails or vanishes alone, between two good ones."""
    assert parts.three
    step, base = parts.step, parts.three
    first, middle, last = parts.of(base.payload)[:3]
    may_not_drop = step.shape.streams_out and step.settings.one_per_item is None
    bad = [case for case in empty_inputs(step) if not case.changes[1:] and not is_taken(case.reply)]
    # One of each way to fail, and each in another field.
    for case in list({(case.reply.http, case.changes[0][0]): case for case in reversed(bad)}.values())[-3:]:
        field, value = case.changes[0]
        about = f"a good item, one with {field} = {values_text([value])}, and a good one"
        with_it = partial(_sent, parts, base, [first, field.set(middle, value), last], about)
        without_it = partial(_sent, parts, base, [first, last], "the good two")
        if not (mixed := with_it()[0]).served or not (both := without_it()[0]).served:
            continue
        only_first = parts.send(base, [first], "the first alone")
        if parts.differ(both, only_first) and only_first.served and not parts.differ(only_first, mixed):
            # A step that samples its items may have left out the others by chance.
            if confirm(without_it, with_it, parts.model.behaviour.unstable, ([both], [mixed])):
                expected, got = "all the good items, or a failure", "a success with the first item alone"
                usually = "recoverWithCompletion(), or a catch around the loop"
                yield Violation(mixed, expected, got, [both], usually)
        elif not case.reply.served and may_not_drop and len(mixed.items) == len(both.items) > 0:
            expected = "the failure that the item gets alone"
            yield Violation(mixed, expected, "a success without that item", [case.reply], doubt=_MAY_DROP)


_law = partial(Law[Parts], declaration="one_per_item", is_quick=True)
LAWS = (
    _law(
        _not_one_for_one,
        premise=lambda parts: (
            parts.step.settings.one_per_item and parts.field == ITEM_COUNT and parts.step.shape.streams_out
        ),
    ),
    _law(_doubled, "a stream that is retried or subscribed to again", lambda parts: parts.trace),
    _law(_lost, "an off-by-one error in batching or paging", lambda parts: parts.trace),
    _law(_miscounted, "a batch that is left out, or is all that is counted"),
    Law[Parts](
        _mixed_up,
        "an object that the items share",
        lambda parts: parts.trace and parts.three and parts.step.shape.streams_out,
    ),
    Law[Parts](_swallowed, premise=lambda parts: parts.three),
)
