"""Looks for a silent cut in a step's input stream, knowing nothing of the step's logic."""

import uuid
from decimal import Decimal

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import Broken, Unverified
from pytest_tpf.contract.jsonvalue import Json, show
from pytest_tpf.contract.requirements import Level
from pytest_tpf.contract.shapes import DEFAULT_MAX_ITEMS, WireName
from pytest_tpf.laws.long_streams import (
    Stream,
    accepted_streams,
    call_with,
    expect_whole_or_failed,
    length,
    long_replies,
)
from pytest_tpf.laws.measures import Measure, find_measures
from pytest_tpf.laws.parts import SMALLEST_LIKELY_BUFFER, parts_of

_MOST_SPOILERS = 10


def judge(step: Endpoint) -> str:
    """Raises `Broken` on a cut, and otherwise says what was seen."""
    stream, small = accepted_streams(step)
    replies = long_replies(step, stream)
    expect_whole_or_failed(replies)
    served, refused = ([reply for reply in replies if reply.succeeded is it] for it in (True, False))
    if refused:
        step.confirm_working()
    if not served:
        return f"it refuses a stream of {length(refused[0])} items"
    measures = find_measures(small)
    if remark := _judge_measures(step, stream, served, measures):
        return remark
    if not refused and length(served[-1]) <= DEFAULT_MAX_ITEMS:
        raise Unverified(
            f"only {length(served[-1])} items could be sent within the size caps of the settings"
        )
    if not any(measure.shows_all(served[-1]) for measure in measures):
        _expect_both_ends_read(step, stream, length(served[-1]))
    return f"it read {length(served[-1])} items" + (f", and refuses {length(refused[0])}" if refused else "")


def _judge_measures(
    step: Endpoint, stream: Stream, served: list[Reply], measures: list[Measure]
) -> str | None:
    """Break on a measure that falls short. Returns a remark where the shortfall is declared, and else None."""
    for reply in reversed(served):
        short = [measure for measure in measures if not measure.shows_all(reply)]
        # Beside a measure that shows every item, a sample or a capped score is no cut. Missing output is.
        telling = short if short == measures else [measure for measure in short if measure.is_items_out]
        if telling:
            return _judge_shortfall(step, stream, reply, telling[0])
        for measure in short:
            if not measure.is_length and measure.items_seen(reply) == DEFAULT_MAX_ITEMS:
                raise _cut(reply, measure, level=Level.SHOULD)
    return None


def _judge_shortfall(step: Endpoint, stream: Stream, reply: Reply, measure: Measure) -> str | None:
    kept, declared = measure.items_seen(reply), step.settings.max_items
    if kept == 0 or not reply.items:
        raise _cut(reply, measure)
    if not _is_plateau(step, stream, reply, measure):
        # A price with a volume discount falls short too. A plain count has no such excuse.
        if (
            measure.is_one_for_one
            and step.settings.one_per_item is not False
            and not _is_by_value(step, measure)
        ):
            raise _cut(reply, measure)
        return None
    if declared and kept >= declared:
        return f"it keeps {kept} items, as its max_items declares"
    is_count = measure.is_one_for_one and not measure.is_length
    if is_count or kept == DEFAULT_MAX_ITEMS or (declared and measure.is_length):
        raise _cut(reply, measure)
    if kept >= SMALLEST_LIKELY_BUFFER and not _reads_its_last_item(step, stream, length(reply)):
        raise _cut(reply, measure)
    raise Unverified(
        f"{measure.name} stops at {kept} items, which may be by design. If it is, declare max_items = {kept} "
        f"under [steps.{step.name}]."
    )


def _is_by_value(step: Endpoint, measure: Measure) -> bool:
    """Items may be left out for their values, as outliers are. bounds.parts tells that from a loss, where it can."""
    return measure.is_length and any(parts.trace for parts in parts_of(step))


def _is_plateau(step: Endpoint, stream: Stream, reply: Reply, measure: Measure) -> bool:
    """A cut stays where it is, however much more is sent."""
    kept = measure.items_seen(reply)
    if kept < 0 or kept.denominator > 1:
        return False
    size = (int(kept) + length(reply) + 1) // 2
    other = step.call(call_with(step, stream(size if size < length(reply) else size + 1)))
    return not other.served or measure.items_seen(other) == kept


def _cut(reply: Reply, measure: Measure, level: Level | None = None) -> Broken:
    kept = measure.items_seen(reply)
    known = "K1" if reply.endpoint.wire is WireName.INVOKE and kept == DEFAULT_MAX_ITEMS else None
    got = f"a success in which {measure.name} accounts for {float(kept):g}"
    return Broken([reply.finding(f"all {length(reply)} items, or a failure", got, known)], level)


def _reads_its_last_item(step: Endpoint, stream: Stream, size: int) -> bool:
    change = _spoiler(step, stream)
    return change is not None and not _spoiled(step, stream, size, size - 1, change).succeeded


def _expect_both_ends_read(step: Endpoint, stream: Stream, size: int) -> None:
    """A step that reads an item refuses the stream when that item is a bad one."""
    change = _spoiler(step, stream)
    if change is None:
        raise Unverified(
            "nothing in its reply depends on the number of items sent, and it refuses no item. Return a count of the "
            "items read, so that truncation can be detected."
        )
    unread = [reply for at in (0, size - 1) if (reply := _spoiled(step, stream, size, at, change)).succeeded]
    if len(unread) == 2:
        raise Unverified("it refuses a bad item in a short stream but not in a long one, wherever it stands")
    declared = step.settings.max_items
    if (
        unread
        and declared
        and declared < size
        and not _spoiled(step, stream, size, declared - 1, change).succeeded
    ):
        # It reads as far as it is declared to.
        return
    if unread:
        raise Broken([unread[0].finding("the refusal that the same item gets at the other end")])


def _spoiled(step: Endpoint, stream: Stream, size: int, index: int, change: dict[str, Json]) -> Reply:
    items = stream(size)
    items[index] = {**items[index], **change}
    return step.call(
        call_with(step, items, f"a stream of {size} items, with {show(change)} in item {index + 1}")
    )


def _spoiler(step: Endpoint, stream: Stream) -> dict[str, Json] | None:
    """A well-typed change to one item that makes the step refuse a short stream."""
    free = {name: v for name, v in step.item.items() if v is not None and name not in step.settings.fields}
    changes: list[dict[str, Json]] = [dict.fromkeys(free)]
    changes += ({name: -1} for name, value in free.items() if type(value) in (int, Decimal))
    ids = (name for name, field in step.input_type.fields.items() if field.kind == "uuid" and name in free)
    changes += ({name: str(uuid.uuid4())} for name in ids)
    changes = step.sample(changes[:_MOST_SPOILERS], quick=3)
    return next((change for change in changes if not _spoiled(step, stream, 4, 3, change).succeeded), None)
