"""Looks for a silent cut in a step's output stream, by growing whichever input makes it longer."""

import math
from dataclasses import dataclass, field
from decimal import Decimal

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import Broken, Unverified
from pytest_tpf.contract.fields import ITEM_COUNT, Field
from pytest_tpf.contract.jsonvalue import Json, JsonPath, dotted, replaced, walk
from pytest_tpf.contract.requirements import Level
from pytest_tpf.contract.shapes import DEFAULT_MAX_ITEMS, WireName
from pytest_tpf.contract.values import is_number
from pytest_tpf.core.learning import learnt
from pytest_tpf.laws.long_streams import expect_whole_or_failed
from pytest_tpf.laws.parts import SMALLEST_LIKELY_BUFFER

_MOST_FIELDS = 12
# Twice the text may still fit in one batch; four times rarely does.
_FIRST_GROWTH = 4
_LARGEST_REPLY = 1_000_000
_MOST_DOUBLINGS = 16
_CLEARLY_MORE = 1.05


@dataclass
class Growth:
    """One part of the input, which can be made any number of times larger."""

    step: Endpoint
    path: JsonPath
    value: Json
    # The successes, by how many times larger the part was.
    served: dict[float, Reply] = field(default_factory=dict)
    refused_at: float | None = None

    @property
    def name(self) -> str:
        return dotted(self.path) or "the stream"

    def scaled(self, times: float) -> Json:
        if isinstance(self.value, str | list):
            units = self.value.split() if isinstance(self.value, str) else self.value
            grown = (units * math.ceil(times))[: round(len(units) * times)]
            return " ".join(grown) if isinstance(self.value, str) else grown
        return round(max(self.value, 1) * Decimal(times))

    def count(self, times: float) -> int:
        return len(self.served[times].items)

    def send(self, times: float) -> bool:
        """Whether the step served the larger input. One that the settings rule out is not sent."""
        value = self.scaled(times)
        payload = replaced(self.step.accepted.payload, self.path, value)
        is_too_long = self.step.shape.streams_in and len(payload) > self.step.run.settings.max_stream_items
        if is_too_long or self.step.ruled(payload) != payload:
            return False
        about = (
            f"{self.name} = {value}" if isinstance(value, int) else f"{self.name}, {times:.3g} times as long"
        )
        for reply in self.step.call_all([self.step.accepted.with_payload(payload, about).if_deliverable()]):
            expect_whole_or_failed([reply])
            if reply.succeeded:
                self.served[times] = reply
                return True
            self.refused_at = min(times, self.refused_at or times)
        return False


def judge(step: Endpoint) -> str:
    """Raises `Broken` on a cut, and otherwise says what was seen."""
    growth = _driver(step)
    _grow(growth)
    if remark := _judge_count(growth):
        return remark
    top = max(growth.served)
    reply, count = growth.served[top], growth.count(top)
    if count < (most := max(map(growth.count, growth.served))):
        # A step that batches may give fewer, larger items. None at all is the whole stream lost.
        finding = reply.finding(f"{most} items or more, or a failure", f"a success with {count} items")
        raise Broken([finding], level=Level.SHOULD if count else None)
    if _has_levelled_off(growth):
        return _judge_plateau(step, reply, count)
    if growth.refused_at:
        step.confirm_working()
        return f"it gave {count} items, and refuses a larger {growth.name}"
    if count <= DEFAULT_MAX_ITEMS:
        raise Unverified(
            f"only {count} items could be requested within the ranges and size caps of the settings"
        )
    return f"it gave {count} items"


def _judge_count(growth: Growth) -> str | None:
    """Where a number was learnt to say how many items come, each reply must have that many."""
    step, name = growth.step, Field.at(growth.path)
    if type(growth.value) is not int or learnt(step).behaviour.copies.get(ITEM_COUNT) != name:
        return None
    replies = [growth.served[times] for times in sorted(growth.served)]
    short = [(reply, asked) for reply in replies if (asked := reply.input[name][0]) != len(reply.items)]
    counts, declared = {len(reply.items) for reply, _ in short}, step.settings.max_items
    if not short or step.settings.one_per_item is False or (declared and min(counts) >= declared):
        return None
    reply, asked = short[0]
    if any(all(_total(one, other) == one.input[name][0] for one in replies) for other in reply.output):
        return f"it gave {asked} as {len(reply.items)} larger items"
    is_limit = len(counts) == 1 and 0 < len(reply.items) < asked
    known = "K1" if step.wire is WireName.INVOKE and counts == {DEFAULT_MAX_ITEMS} else None
    advice = f"If it gives at most that many by design, declare max_items = {len(reply.items)}."
    got = f"a success with {len(reply.items)}. " + (
        advice if is_limit else "That is usually an off-by-one error in paging."
    )
    is_small_limit = is_limit and not declared and len(reply.items) < SMALLEST_LIKELY_BUFFER
    raise Broken(
        [reply.finding(f"{asked} items, or a failure", got, known)], Level.SHOULD if is_small_limit else None
    )


def _total(reply: Reply, name: Field) -> Json:
    return sum(filter(is_number, reply.output.get(name, ())))


def _driver(step: Endpoint) -> Growth:
    """The first part of the accepted input that lengthens the output when it grows."""
    payload = step.accepted.payload
    parts = (
        [((), payload)]
        if step.shape.streams_in
        else [part for part in walk(payload) if _can_grow(step, *part)]
    )
    # A number or a list is likelier than a text, and a long text likelier than a short one.
    parts.sort(key=lambda part: (len(part[0]), isinstance(part[1], str), -len(str(part[1]).split())))
    for path, value in step.sample(parts[:_MOST_FIELDS], quick=4):
        growth = Growth(step, path, value, {1: step.accepted_reply})
        for times in (_FIRST_GROWTH, 2):
            if growth.send(times):
                if growth.count(times) > growth.count(1):
                    return growth
                break
    raise Unverified(
        "no number, text or list in its input was seen to lengthen its output. Supply an input in which one does "
        f"with --tpf-input={step.name}=FILE.json."
    )


def _can_grow(step: Endpoint, path: JsonPath, value: Json) -> bool:
    declared = step.input_type.fields.get(str(path[0])) if len(path) == 1 else None
    if isinstance(value, str):
        return bool(value.strip()) and (declared is None or declared.kind == "string")
    return bool(value) if isinstance(value, list) else type(value) in (int, Decimal) and value >= 0


def _rate(growth: Growth) -> float:
    """Items for each unit of growth, where the output was still growing."""
    return max(growth.count(times) / times for times in sorted(growth.served)[1:])


def _grow(growth: Growth) -> None:
    """Double up to the cap. After a refusal, close in on the limit, since a cut may lie just below it."""
    step = growth.step
    most = step.run.settings.max_stream_items
    for _ in range(_MOST_DOUBLINGS):
        *_, before, times = sorted(growth.served)
        count, size = growth.count(times), len(growth.served[times].response.body)
        if count <= growth.count(before) or growth.refused_at:
            break
        # A stream that we send cannot run away from us, as one that a number asks for can.
        factor = min(
            8 if step.shape.streams_in else step.by_depth(8, 2, 2), most / count, _LARGEST_REPLY / size
        )
        factor = min(factor, most / len(growth.scaled(times))) if step.shape.streams_in else factor
        if factor < 1.1 or not growth.send(times * factor):
            break
    declared = step.settings.max_items
    if declared and declared < most:
        for items in step.sample((declared, declared + 1, declared - 1), quick=2):
            growth.send(items / _rate(growth))
    for _ in range(step.by_depth(1, 4, 8)):
        if growth.refused_at and growth.refused_at > max(growth.served) * 1.02:
            growth.send((max(growth.served) + growth.refused_at) / 2)


def _has_levelled_off(growth: Growth) -> bool:
    """Whether two inputs that should give clearly different counts give the same one."""
    top = max(growth.served)
    count = growth.count(top)
    reached_at = min(times for times in growth.served if growth.count(times) == count)
    if top < reached_at * _CLEARLY_MORE:
        # The last growth fell short of the trend. If that is a cut, a little less gives the same count.
        reached_at = (top + count / _rate(growth)) / 2
        if top < reached_at * _CLEARLY_MORE or not growth.send(reached_at):
            return False
    return growth.count(reached_at) == count


def _judge_plateau(step: Endpoint, reply: Reply, count: int) -> str:
    declared = step.settings.max_items
    if declared and count >= declared:
        return f"it gives at most {count} items, as its max_items declares"
    if not declared and count != DEFAULT_MAX_ITEMS:
        raise Unverified(
            f"its output stops at {count} items, which may be by design. Say how many it should give with "
            f"max_items under [steps.{step.name}]."
        )
    is_stock = step.wire is WireName.INVOKE and count == DEFAULT_MAX_ITEMS
    expected = f"up to {declared} items, or a failure" if declared else "more items, or a failure"
    finding = reply.finding(
        expected, f"a success with {count} items, as for a smaller input", "K1" if is_stock else None
    )
    # Exactly TPF's default limit is suspect on any wire, but only native handlers are known to apply it.
    raise Broken([finding], level=None if declared or is_stock else Level.SHOULD)
