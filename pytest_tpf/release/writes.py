"""Compares what two releases write, target by target, and how many requests they make for it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import islice
from operator import or_

from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.observation import Activity, Observation
from pytest_tpf.calls.outcomes import NotApplicable, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.fields import Field
from pytest_tpf.core.behaviour import Behaviour, Sample
from pytest_tpf.core.diff import ORDER
from pytest_tpf.core.exploration import send_again
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.learning import learnt
from pytest_tpf.core.writes import writes_to
from pytest_tpf.release.changes import ChangeFinder, Pair
from pytest_tpf.release.comparison import Comparison, compared
from pytest_tpf.report.text import counted, some_of

_NOTHING = Activity({}, {})
# Smaller batches cost fewer requests than this.
_MOST_FOR_AN_ITEM = 0.6


def _done(seen: Observation) -> Activity:
    return seen.activity or _NOTHING


class WritesComparison(ChangeFinder):
    """A step may rightly write nothing when it is sent the same ids again, so every call here has new ones."""

    needs_fresh_ids = True

    def __init__(self, results: Comparison, pairs: list[Pair], target: str) -> None:
        self.target = target
        self._has_ids = results.behaviour.has_ids
        pairs = [
            one for one in pairs if one.both_served or target in _done(one.old).writes | _done(one.new).writes
        ]
        super().__init__(results.step, results.baseline, [pair.sample for pair in pairs])
        self.pairs = [replace(pair, old=self.view(pair.old), new=self.view(pair.new)) for pair in pairs]
        self.valid_input = results.valid_input
        names = {field.name for field in self.declared}
        fields = {field for pair in self.pairs for field in pair.old.output}
        self.declared |= {field for field in fields if names.intersection(field)}
        self._find_changes()

    def view(self, seen: Observation) -> Observation:
        return writes_to(self.target, seen)

    def _learnt(self) -> Behaviour:
        def again(sample: Sample) -> list[Observation]:
            return [self.view(one) for one in (sample.twins if self._has_ids else sample.repeats)]

        return Behaviour([Sample(self.view(one.first), again(one)) for one in self.samples])

    def _ask_again(self, old_step: Endpoint, samples: list[Sample]) -> None:
        send_again(old_step, samples, learnt(old_step).space.with_fresh_ids if self._has_ids else None)

    def _may_pass(self, field: Field, pairs: list[Pair]) -> bool:
        """Either release may have met that content before."""
        return True

    def differences(self, pair: Pair) -> list[Field]:
        keeps_order = ".fifo " in self.target or self.target.startswith("kinesis ")
        return [field for field in super().differences(pair) if field != ORDER or keeps_order]


@shared
def _first_uses(step: Endpoint) -> list[Pair]:
    """The inputs that both releases answered alike, and whose ids neither had met."""
    results = compared(step)
    pairs = results.pairs
    step.needs_unlimited_calls()
    if not any(pair.old.activity is not None for pair in pairs):
        raise Unverified(
            "the old release's writes were not seen. Compare with its build, or record it again."
        )
    if not any(_done(one).requests or _done(one).writes for pair in pairs for one in (pair.old, pair.new)):
        raise NotApplicable("it called no dependency")
    pairs = [
        pair
        for pair in pairs
        if pair.old.outcome == pair.new.outcome
        if not (results.is_accepted_input(pair) or results.behaviour.may_share_an_id(pair.old))
    ]
    if not any(pair.both_served for pair in pairs):
        raise Unverified("no input with fresh ids succeeded in both releases")
    return pairs


@shared
def compared_writes(step: Endpoint) -> list[WritesComparison]:
    results, pairs = compared(step), _first_uses(step)
    targets = dict.fromkeys(
        target for pair in pairs for one in (pair.old, pair.new) for target in _done(one).writes
    )
    # Where only the new release writes after its reply, the write is missing from the call.
    late = tuple(results.baseline.late_places())
    return [WritesComparison(results, pairs, target) for target in targets if not target.startswith(late)]


def notes_on_writes(step: Endpoint) -> Iterator[str]:
    label, pairs = step.label, _first_uses(step)
    for one in compared_writes(step):
        if inexact := some_of(sorted(map(str, one.inexact - one.behaviour.clocks)), 12):
            yield f"{label} writes non-deterministic {inexact} to {one.target}, so those values were not compared."
    olds, news = _most_requests(pair.old for pair in pairs), _most_requests(pair.new for pair in pairs)
    for sites, words in ((news.keys() - olds, "now calls"), (olds.keys() - news, "no longer calls")):
        if sites:
            yield f"{label} {words} {some_of(sorted(sites), 6)}."
    for site in (site for site in olds if 0 < news[site] != olds[site]):
        yield f"{label} calls {site} up to {counted(news[site], 'time')} for an input, where it was {olds[site]}."


def _most_requests(calls: Iterable[Observation]) -> Counter[str]:
    return reduce(or_, (Counter(_done(one).requests) for one in calls), Counter[str]())


def _requests_to(dependency: str, seen: Observation) -> int:
    return sum(count for site, count in _done(seen).requests.items() if site.partition(" ")[0] == dependency)


def _growing_requests(step: Endpoint) -> Iterator[Violation]:
    pairs = [pair for pair in _first_uses(step) if pair.both_served]
    fields = dict.fromkeys(field for pair in pairs for field in pair.old.input if not field.is_length)
    # The items may be what it writes, or the different values of any input.
    measures = [{pair: sum(map(len, _done(pair.old).writes.values())) for pair in pairs}]
    measures += [{pair: len(set(pair.old.input.get(field, ()))) for pair in pairs} for field in fields]
    for name in sorted({site.partition(" ")[0] for pair in pairs for site in _done(pair.new).requests}):
        more = {pair: _requests_to(name, pair.new) - _requests_to(name, pair.old) for pair in pairs}
        for pair in islice(filter(None, (_longest_if_growing(more, items) for items in measures)), 1):
            # A cache that happened to be cold makes no such difference the next time.
            for again in compared(step).paired([pair.sample], with_fresh_ids=True):
                was, now = _requests_to(name, pair.old), _requests_to(name, again.new)
                if now - was >= more[pair]:
                    expected = f"{counted(was, 'call')} to {name}, as the old release makes"
                    yield Violation(again.reply, expected, f"{now} calls, which now grow with the items")


def _longest_if_growing(more: dict[Pair, int], items: dict[Pair, int]) -> Pair | None:
    """The input with the most items, if each of them costs about one request more than it did."""
    by_size = defaultdict(list)
    for pair in more:
        by_size[items[pair]].append(pair)
    if not (sizes := sorted(by_size.keys() - {0}))[1:]:
        return None
    ends = (sorted(by_size[size], key=more.__getitem__) for size in (sizes[0], sizes[-1]))
    shortest, longest = (some[len(some) // 2] for some in ends)
    return longest if more[longest] - more[shortest] > (sizes[-1] - sizes[0]) * _MOST_FOR_AN_ITEM else None


NO_CALL_FOR_EACH_ITEM = Law[Endpoint](
    _growing_requests, "a query or a send inside a loop", is_quick=True, most_findings=3
)
