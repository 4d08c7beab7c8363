"""Makes input streams of any length that a step serves, and sends long ones."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.expect import expect
from pytest_tpf.calls.outcomes import Unverified
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.shapes import DEFAULT_MAX_ITEMS
from pytest_tpf.laws.measures import SMALL_SIZES, find_measures

Stream: TypeAlias = Callable[[int], list[Json]]


def call_with(step: Endpoint, items: list[Json], about: str = "") -> Call:
    return step.accepted.with_payload(items, about or f"a stream of {len(items)} items")


def length(reply: Reply) -> int:
    return len(reply.call.payload)


def expect_whole_or_failed(replies: list[Reply]) -> None:
    """A success that breaks off, or that holds a failure, is no honest limit."""

    def flaw(reply: Reply) -> str | None:
        found = reply.hidden_failure or "; ".join(reply.flaws)
        return f"{reply.http} with {found}" if reply.succeeded and found else None

    expect(replies).without(flaw, "a whole result, or a failure")


def accepted_streams(step: Endpoint) -> tuple[Stream, list[Reply]]:
    """A way to make a stream of any length that the step serves, and its replies to three short ones."""
    tried = None
    for stream in (partial(_repeated_items, step), partial(_distinct_items, step)):
        small = step.call_all(call_with(step, stream(size)) for size in SMALL_SIZES)
        if all(reply.served for reply in small):
            if find_measures(small):
                return stream, small
            tried = tried or (stream, small)
        if _distinct_items(step, 2) == [step.item] * 2:
            break
    if tried is None:
        raise Unverified(
            f"it refuses short streams of similar items, such as {max(SMALL_SIZES)}. If its items must differ, supply "
            f"an array of two or more with --tpf-input={step.name}=FILE.json, which shows in what."
        )
    return tried


def long_replies(step: Endpoint, stream: Stream) -> list[Reply]:
    """Shortest stream first. After a refusal it closes in, since a cut may lie just below a limit."""
    replies = step.call_all(call_with(step, stream(size)).if_deliverable() for size in _sizes(step))
    for _ in range(step.by_depth(1, 4, 10)):
        served = max((length(reply) for reply in replies if reply.succeeded), default=max(SMALL_SIZES))
        refused = min((length(reply) for reply in replies if length(reply) > served), default=served)
        if refused - served > 1:
            replies += step.call_all([call_with(step, stream((served + refused) // 2)).if_deliverable()])
    return sorted(replies, key=length)


def _sizes(step: Endpoint) -> list[int]:
    """Below, at and above TPF's limit and the declared one; then far above, as far as a request may grow."""
    run = step.run.settings
    item_bytes = step.accepted_reply.recorded.request_bytes / len(step.accepted.payload)
    most = min(run.max_stream_items, int(run.max_request_bytes / item_bytes * 0.9))
    limits = filter(None, (DEFAULT_MAX_ITEMS, step.settings.max_items))
    around = [limit + off for limit in limits for off in (-1, 0, 1)]
    sizes = step.by_depth([DEFAULT_MAX_ITEMS + 1], around, [32, 64, 100, *around, 200, 256, 500, 750])
    return sorted({most, *(size for size in sizes if size < most)})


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
        if declared and declared.kind in ("string", "uri") and isinstance(value, str):
            # A host's own name stays whole, or this would make up the names of real hosts.
            if "://" in value:
                return f"{value}/{index}"
            return f"{index}.{value}" if ends_in_host(value.partition("/")[0]) else f"{index}{value}"
        return value + index if type(value) is int else value

    return [{**first, **{name: varied(name, index) for name in varying if index}} for index in range(size)]


def ends_in_host(text: str) -> bool:
    """Text that is added to a host's name would make a name that is not reserved."""
    tail = text.rpartition("://")[2].rpartition("@")[2]
    return "." in tail.rstrip(".") and not any(character in tail for character in "/ ")
