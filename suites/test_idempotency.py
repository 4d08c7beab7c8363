"""What replies alone can show of keys and lineage. Keys and ids are opaque: only their properties are judged."""

from dataclasses import replace
from itertools import count

from pytest_tpf.api import (
    MUST,
    SHOULD,
    Broken,
    Call,
    Endpoint,
    Only,
    Reply,
    Shape,
    Unverified,
    requirement,
    shared,
)
from pytest_tpf.contract.envelope import item_id
from pytest_tpf.contract.jsonvalue import show
from pytest_tpf.contract.shapes import ENVELOPE_WIRES

from . import sources


def _keys(reply: Reply) -> list[str]:
    return [str(envelope["idempotencyKey"]) for envelope in reply.envelopes]


@shared
def enveloped(step: Endpoint) -> Reply:
    reply = step.call(step.accepted)
    if not reply.envelopes:
        raise Unverified(
            f"it gave no envelope to look at. Supply an input that gives some with --tpf-input={step.name}=FILE.json."
        )
    return reply


@shared
def _replayed(step: Endpoint) -> tuple[Reply, Reply]:
    first = enveloped(step)
    replay = step.call(replace(first.call, about="the same call, twice"))
    if not replay.served:
        raise Unverified("it refuses a replay, so there was nothing to compare")
    return first, replay


@requirement("idempotency.stable_keys", MUST, source=sources.IDEMPOTENCY_POLICY, wires=ENVELOPE_WIRES)
def test_stable_keys(step: Endpoint) -> None:
    """A replayed call gives its results the same keys.

    Why: Whatever deduplicates downstream knows a retry only by its key. A fresh key makes it a second item.

    Fix: Derive each key from the input's key, the trace id and the item's position: never from a clock or a random
    number.
    """
    first, replay = _replayed(step)
    if sorted(_keys(replay)) != sorted(_keys(first)):
        raise Broken(
            [
                replay.finding(
                    f"the keys {show(_keys(first))}", f"the keys {show(_keys(replay))}", after=[first]
                )
            ]
        )


@requirement("idempotency.distinct_keys", MUST, source=sources.IDEMPOTENCY_POLICY, wires=ENVELOPE_WIRES)
def test_distinct_keys(step: Endpoint) -> None:
    """The items of one reply have different keys, and so have the results of different calls.

    Why: Whatever deduplicates downstream drops all but one of the items that share a key.

    Fix: Put the input's key, and the item's position, into each key. The items of one run share a trace id.
    """
    first = enveloped(step)
    _expect_own_keys(first, earlier=step.accepted_reply)
    # TPF itself keys many-to-many results by trace and position alone, since a trace has one such call.
    if first.call.dispatch and not (step.shape.streams_in and step.shape.streams_out):
        dispatch = replace(first.call.dispatch, key=step.new_dispatch().key)
        sibling = step.call(replace(step.accepted, about="another item of the same trace", dispatch=dispatch))
        if not sibling.served:
            raise Unverified("it refused another item of the same trace, so there were no keys to compare")
        _expect_own_keys(sibling, earlier=first)
    if step.shape.streams_out and len(first.envelopes) < 2:
        raise Unverified(
            f"it gave one item only. Supply an input that gives several with --tpf-input={step.name}=FILE.json."
        )


def _expect_own_keys(later: Reply, earlier: Reply) -> None:
    taken = set(_keys(earlier))

    def shared_key(reply: Reply) -> str | None:
        keys = _keys(reply)
        if len(set(keys)) < len(keys):
            return f"{len(keys)} items with {len(set(keys))} keys between them: {show(keys)}"
        return next(
            (f"the key {key}, which another call's result has too" for key in keys if key in taken), None
        )

    if got := shared_key(later):
        raise Broken([later.finding("a key of its own for each item", got, after=[earlier])])


@requirement("idempotency.lineage", MUST, source=sources.TRANSPORT, wires=ENVELOPE_WIRES)
def test_lineage(step: Endpoint) -> None:
    """A result keeps the trace id of its input, and points back at that input.

    Why: An item that has lost its trace, or names the wrong parent, cannot be followed or replayed.

    Fix: Copy traceId, and set previousItemRef.previousItemId to the input's itemId. Many-to-many needs no link.
    """
    reply = enveloped(step)
    inputs = reply.sent_envelopes
    trace, item_ids = inputs[0]["traceId"], [envelope["itemId"] for envelope in inputs]
    if traces := [envelope["traceId"] for envelope in reply.envelopes if envelope["traceId"] != trace]:
        raise Broken([reply.finding(f"the traceId {trace}", f"the traceId {traces[0]}")])
    parents = [(envelope.get("previousItemRef") or {}).get("previousItemId") for envelope in reply.envelopes]
    expected = f"a previousItemRef to {' or '.join(item_ids)}"
    if strangers := [parent for parent in parents if parent is not None and parent not in item_ids]:
        raise Broken([reply.finding(expected, f"one to {strangers[0]}")])
    if None in parents and not (step.shape.streams_in and step.shape.streams_out):
        # The field may be null, so no caller breaks on this.
        raise Broken([reply.finding(expected, "none")], level=SHOULD)


@requirement("idempotency.stable_item_ids", MUST, source=sources.TRANSPORT, wires=ENVELOPE_WIRES)
def test_stable_item_ids(step: Endpoint) -> None:
    """A replayed call gives its results the same item ids.

    Why: Lineage names an item by its id. With a new one, a retry's descendants belong to an item that nobody has.

    Fix: Derive each itemId from the input's itemId and the item's position, as a name-based UUID.
    """
    first, replay = _replayed(step)
    ids = [sorted(str(envelope["itemId"]) for envelope in reply.envelopes) for reply in (first, replay)]
    if ids[0] != ids[1]:
        raise Broken([replay.finding(f"the item ids {show(ids[0])}", show(ids[1]), after=[first])])


@requirement(
    "idempotency.merged_keys",
    MUST,
    source=sources.IDEMPOTENCY_POLICY,
    wires=ENVELOPE_WIRES,
    only=Only(lambda step: step.shape is Shape.STREAMING_UNARY, "many-to-one steps"),
)
def test_merged_keys(step: Endpoint) -> None:
    """The key of a merged result depends on which items were merged, and not on their order.

    Why: Items arrive in any order. A retry then gets a new key and counts twice, or two merges share one key.

    Fix: Sort the inputs' keys, and escape the separator or hash each key before you join them.
    """
    trace, items = step.new_dispatch(), (step.accepted_reply.sent_items * 2)[:2]

    def merged(keys: tuple[str, str], order: int = 1) -> Reply:
        dispatch = replace(
            trace, key=f"{trace.key}{keys[::order][0]}", later_keys=(f"{trace.key}{keys[::order][1]}",)
        )
        return step.call(
            Call(items[::order], f"two items with the keys {' and '.join(keys[::order])}", dispatch)
        )

    first, backwards = merged(("-a", "-b")), merged(("-a", "-b"), order=-1)
    if not (first.envelopes and backwards.envelopes):
        raise Unverified("it did not serve two items in both orders")
    if _keys(first) != _keys(backwards):
        raise Broken([backwards.finding(f"the key {_keys(first)[0]}", _keys(backwards)[0], after=[first])])
    # Keys may be sorted as text or by their items' ids. These are in order either way.
    splits = (((f"-{n}a|{trace.key}-{n}b", f"-{n}c"), (f"-{n}a", f"-{n}b|{trace.key}-{n}c")) for n in count())
    pairs = next(
        two for two in splits if all(item_id(trace.key + a) < item_id(trace.key + b) for a, b in two)
    )
    left, right = map(merged, pairs)
    if left.envelopes and _keys(left) == _keys(right):
        # Stock TPF joins keys so, too.
        raise Broken([right.finding("a key of its own", f"{_keys(right)[0]} again", after=[left])], SHOULD)
