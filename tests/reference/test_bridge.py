import pytest

from pytest_tpf.fixtures.reference import Reference, bridge
from support.shared import needs_shared, recorded

LINES = recorded("bridge.jsonl")


def numbered(count):
    return [{"n": n} for n in range(count)]


def count_items(items):
    return [{"count": len(items)}]


def timeless(envelopes):
    return [{**envelope, "occurredAt": None} for envelope in envelopes]


def run_shape(line):
    streams_in, streams_out = (half == "STREAMING" for half in line["shape"].split("_"))
    context = bridge.Context(line["requestId"], "fn", attributes=line["attributes"])
    inputs = bridge.source(context, "In", numbered(2 if streams_in else 1), streams_in)
    delegate = {"UNARY_STREAMING": lambda _: numbered(2), "STREAMING_UNARY": count_items}.get(
        line["shape"], list
    )
    return (
        inputs,
        list(bridge.invoke(context, "Out", delegate, inputs, streams_in, streams_out)),
        context.warnings,
    )


def kept(stage, overflow, max_items, sent):
    context = bridge.Context("req-1", batching=bridge.Batching(max_items, overflow))
    envelopes = bridge.source(
        bridge.Context("req-1", batching=bridge.Batching(1000)), "In", numbered(sent), True
    )
    if stage == "source":
        count = len(bridge.source(context, "In", numbered(sent), True))
    elif stage == "sink":
        count = len(bridge.sink(context, envelopes))
    else:
        (output,) = bridge.invoke(context, "Out", count_items, envelopes, True, False)
        count = output["payload"]["count"]
    return count, context.warnings


@needs_shared
@pytest.mark.parametrize("line", [line for line in LINES if line["kind"] == "keys"])
def test_keys_ids_lineage_and_warnings_are_as_recorded(line):
    if "error" in line:
        with pytest.raises(bridge.UnknownPolicy) as raised:
            run_shape(line)
        assert line["error"] == f"IllegalArgumentException: {raised.value}"
        return
    inputs, outputs, warnings = run_shape(line)
    assert timeless(inputs) == timeless(line["inputs"])
    assert timeless(outputs) == timeless(line["outputs"])
    assert warnings == line["warnings"]


@needs_shared
@pytest.mark.parametrize("line", [line for line in LINES if line["kind"] == "bounds"])
def test_under_k1_the_kept_counts_are_as_recorded(line):
    case = line["stage"], line["overflow"], line["maxItems"], line["sent"]
    with Reference("K1").departures("invoke").active():
        if "error" in line:
            with pytest.raises(bridge.Overflow):
                kept(*case)
        else:
            assert kept(*case) == (line["kept"], line["warnings"])


@pytest.mark.parametrize("stage", ["source", "collector", "sink"])
def test_a_clean_buffer_keeps_every_item(stage):
    assert kept(stage, "BUFFER", 4, 50) == (50, [])
