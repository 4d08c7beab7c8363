"""Looks for a silent cut in a step's input stream, knowing nothing of the step's logic."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial

from pytest_tpf.api import (
    DEFAULT_MAX_ITEMS,
    MUST,
    Broken,
    Call,
    Endpoint,
    Json,
    Only,
    Reply,
    Unverified,
    WireName,
    requirement,
    show,
    walk,
)

from . import sources

# Unevenly spaced, so that a counter of calls, or a clock, does not seem to follow them.
_SMALL_SIZES = (2, 7, 4)
_ITEM_COUNT = "the number of items out"
# A list that stops at fewer items than this is more likely a top-N by design than a buffer.
_SMALLEST_LIKELY_BUFFER = 32


@dataclass(frozen=True)
class Measure:
    """A number in the reply that rises in step with the number of items sent."""

    name: str
    slope: Fraction
    offset: Fraction

    def items_seen(self, reply: Reply) -> Fraction | None:
        value = _numbers(reply).get(self.name)
        return None if value is None else (value - self.offset) / self.slope

    @property
    def is_length(self) -> bool:
        return self.name.startswith("the number of")


@requirement(
    "bounds.input",
    MUST,
    source=sources.SHAPES,
    only=Only(lambda step: step.shape.streams_in, "steps that take a stream"),
)
def test_input(step: Endpoint) -> str:
    """Every item of a long input stream is read, or the call fails. It is never cut in silence.

    Why: The items past the cut are lost, and the run is reported as a success.

    Fix: Read the whole stream, or refuse one that is too long. If the step keeps only its first N items by design,
    declare max_items = N for it in the settings.
    """
    step.needs_accepted_call()
    if not step.takes_edge_values:
        raise Unverified(
            f"long streams are not sent to it. To send them, set edge_values = true under [steps.{step.name}]."
        )
    stream, small = _accepted_streams(step)
    long = _long_streams(step, stream)
    served = [reply for reply in long if reply.served]
    if not long:
        raise Unverified("no long stream reached it. Raise max_request_bytes, or supply a smaller item.")
    if not served:
        step.confirm_working()
        return f"it refuses a stream of {_length(long[0])} items or more"
    longest, measures = served[-1], _measures(small)
    whole = f"it read {_length(longest)} items" + (
        f", and refuses {_length(long[long.index(longest) + 1])}" if longest is not long[-1] else ""
    )
    cuts = [(reply, *cut) for reply in served if (cut := _cut(reply, measures))]
    if not cuts and longest is long[-1] and _length(longest) <= DEFAULT_MAX_ITEMS:
        raise Unverified(f"only {_length(longest)} items could be sent within the size caps of the settings")
    if measures and not cuts:
        return whole
    return _judge_cut(step, stream, *cuts[0]) if cuts else _by_refused_item(step, stream, longest, whole)


def _call(step: Endpoint, items: list[Json], about: str = "") -> Call:
    return step.accepted.with_payload(items, about or f"a stream of {len(items)} items")


def _length(reply: Reply) -> int:
    return len(reply.call.payload)


def _long_streams(step: Endpoint, stream: Callable[[int], list[Json]]) -> list[Reply]:
    """The replies, shortest stream first. After a refusal it closes in, since a cut may lie just below a limit."""
    replies = step.call_all(_call(step, stream(size)).if_deliverable() for size in _sizes(step))
    for _ in range(step.by_depth(1, 4, 10)):
        served = max((_length(reply) for reply in replies if reply.served), default=max(_SMALL_SIZES))
        refused = min((_length(reply) for reply in replies if _length(reply) > served), default=served)
        if refused - served > 1:
            replies += step.call_all([_call(step, stream((served + refused) // 2)).if_deliverable()])
    return sorted(replies, key=_length)


def _sizes(step: Endpoint) -> list[int]:
    """Below, at and above TPF's limit and the declared one; then far above, as far as a request may grow."""
    run = step.run_settings
    item_bytes = len(step.accepted_reply.request.body) / len(step.accepted.payload)
    most = min(run.max_stream_items, int(run.max_request_bytes / item_bytes * 0.9))
    around = [
        limit + off
        for limit in filter(None, (DEFAULT_MAX_ITEMS, step.settings.max_items))
        for off in (-1, 0, 1)
    ]
    sizes = step.by_depth([DEFAULT_MAX_ITEMS + 1], around, [32, 64, 100, *around, 200, 256, 500, 750])
    return sorted({most, *(size for size in sizes if size < most)})


def _accepted_streams(step: Endpoint) -> tuple[Callable[[int], list[Json]], list[Reply]]:
    """A way to make a stream of any length that the step serves, and its replies to three short ones."""
    tried = None
    for stream in (partial(_repeated_items, step), partial(_distinct_items, step)):
        small = step.call_all(_call(step, stream(size)) for size in _SMALL_SIZES)
        if all(reply.served for reply in small):
            if _measures(small):
                return stream, small
            tried = tried or (stream, small)
        if _distinct_items(step, 2) == [step.item] * 2:
            break
    if tried is None:
        raise Unverified(
            "it refuses a stream that repeats an item. Supply an array of two or more items with "
            f"--tpf-input={step.name}=FILE.json, which shows the fields that must differ."
        )
    return tried


def _repeated_items(step: Endpoint, size: int) -> list[Json]:
    return [step.item] * size


def _distinct_items(step: Endpoint, size: int) -> list[Json]:
    """Items that differ in the fields in which the accepted ones do."""
    first, *others = step.accepted.payload
    varying = [name for name in first if any(other.get(name) != first[name] for other in others)]

    def varied(name: str, index: int) -> Json:
        value, declared = first[name], step.input_type.fields.get(name)
        if declared and declared.kind == "uuid":
            return str(uuid.uuid4())
        if declared and declared.kind == "string" and isinstance(value, str):
            return f"{index}{value}" if "://" not in value else f"{value}/{index}"
        return value + index if type(value) is int else value

    return [{**first, **{name: varied(name, index) for name in varying if index}} for index in range(size)]


def _numbers(reply: Reply) -> dict[str, Fraction]:
    numbers = {_ITEM_COUNT: Fraction(len(reply.items))}
    for path, value in walk(reply.items[-1] if reply.items else {}):
        name = ".".join(map(str, path))
        if isinstance(value, list | dict):
            numbers[f"the number of entries in {name}"] = Fraction(len(value))
        elif type(value) is int or (isinstance(value, Decimal) and abs(value.adjusted()) < 40):
            numbers[name] = Fraction(value)
    return numbers


def _measures(small: list[Reply]) -> list[Measure]:
    first, second, third = map(_numbers, small)
    measures = []
    for name in first.keys() & second.keys() & third.keys():
        slope = (second[name] - first[name]) / (_SMALL_SIZES[1] - _SMALL_SIZES[0])
        offset = first[name] - slope * _SMALL_SIZES[0]
        if slope and third[name] == offset + slope * _SMALL_SIZES[2]:
            measures.append(Measure(name, slope, offset))
    return sorted(measures, key=lambda measure: (measure.is_length, abs(measure.slope - 1), measure.name))


def _cut(reply: Reply, measures: list[Measure]) -> tuple[Measure, int] | None:
    """The measure that shows fewer items than were sent, and how many. None if any measure shows them all."""
    seen = {measure: measure.items_seen(reply) for measure in measures}
    # Half an item is slack for rounding. A sum with a discount lands between whole items, and shows nothing.
    if any(count is not None and count > _length(reply) - Fraction(1, 2) for count in seen.values()):
        return None
    return next(
        ((m, int(n)) for m, n in seen.items() if n is not None and n > 0 and n.denominator == 1), None
    )


def _judge_cut(
    step: Endpoint, stream: Callable[[int], list[Json]], reply: Reply, measure: Measure, kept: int
) -> str:
    # A cut stays where it is however much is sent. A price with a volume discount does not.
    other = step.call(_call(step, stream(kept + 1 if kept + 1 < _length(reply) else kept + 2)))
    if other.served and measure.items_seen(other) != kept:
        return _by_refused_item(step, stream, reply, f"it read {_length(reply)} items")
    declared = step.settings.max_items
    if measure.is_length and declared and kept >= declared:
        return f"it keeps {kept} items, as its max_items declares"
    if measure.is_length and not declared and kept < _SMALLEST_LIKELY_BUFFER:
        raise Unverified(
            f"{measure.name} stops at {kept}, which may be by design. If it is, declare max_items = {kept} "
            f"under [steps.{step.name}]."
        )
    known = "K1" if step.wire is WireName.INVOKE and kept == DEFAULT_MAX_ITEMS else None
    got = f"a success in which {measure.name} accounts for {kept}"
    raise Broken([reply.finding(f"all {_length(reply)} items, or a failure", got, known)])


def _by_refused_item(step: Endpoint, stream: Callable[[int], list[Json]], control: Reply, whole: str) -> str:
    """A step that reads its last item refuses the stream when that item is a bad one."""
    good, size = stream(_length(control)), _length(control)
    spoilers = step.sample(_spoilers(step), quick=3)
    short = step.call_all(_call(step, [*good[:2], {**good[2], **change}]) for change in spoilers)
    change = next(
        (change for change, reply in zip(spoilers, short, strict=True) if not reply.succeeded), None
    )
    if change is None:
        raise Unverified(
            "nothing in its reply follows the number of items sent, and it refuses no item. Return a count of the "
            "items read, and a cut will show."
        )
    about = f"a stream of {size} items, with {show(change)} in the"
    first, last = step.call_all(
        [
            _call(step, [{**good[0], **change}, *good[1:]], f"{about} first"),
            _call(step, [*good[:-1], {**good[-1], **change}], f"{about} last"),
        ]
    )
    if first.succeeded:
        raise Unverified("it refuses a bad item in a short stream but not in a long one, wherever it stands")
    if not last.succeeded:
        return whole
    if step.settings.max_items:
        declared = step.settings.max_items
        at_limit = step.call(
            _call(step, [*good[: declared - 1], {**good[-1], **change}], f"{about} item {declared}")
        )
        if not at_limit.succeeded and step.shape.streams_out:
            return f"it keeps {declared} items, as its max_items declares"
    raise Broken([last.finding("the refusal that the same item gets when it comes first")])


def _spoilers(step: Endpoint) -> list[dict[str, Json]]:
    """Well-typed changes that a business rule is likely to refuse."""
    free = {
        name: value
        for name, value in step.item.items()
        if value is not None and name not in step.settings.fields
    }
    changes: list[dict[str, Json]] = [dict.fromkeys(free)]
    changes += ({name: -1} for name, value in free.items() if type(value) in (int, Decimal))
    changes += (
        {name: str(uuid.uuid4())}
        for name, f in step.input_type.fields.items()
        if f.kind == "uuid" and name in free
    )
    return changes[:10]
