"""Idempotency policies, which no wire carries, seen through the probe. Only properties of keys are judged."""

from collections.abc import Iterator

from hypothesis import strategies as st

from pytest_tpf.api import MUST, SHOULD, Shape, requirement, shared
from pytest_tpf.calls.probe import Probe
from pytest_tpf.contract import attributes
from pytest_tpf.contract.jsonvalue import Json, show
from pytest_tpf.contract.probe import Case, CaseResult, Script
from pytest_tpf.protocol.probe_study import Flaw, Scenario, Study

from . import sources

_PADDING = st.sampled_from([" ", "", "\t", " \r\n"])
_SCENARIOS = st.fixed_dictionaries(
    {
        "count": st.sampled_from([2, 1, 3, 5, 12]),
        # What separates the parts of a derived key, text outside ASCII, and more than a short column holds.
        "key": st.tuples(
            st.sampled_from(["order-", "k", "k" * 200]),
            st.lists(st.sampled_from(list('a0Z:|,\\/"% é字😀')), max_size=8).map("".join),
        ).map(lambda parts: "".join(parts) + "7"),
        "spelling": st.tuples(_PADDING, st.sampled_from(["lower", "title", "upper"]), _PADDING).map(list),
        "blank": st.sampled_from([" ", "", "\t", "  \n"]),
        "unknown": st.sampled_from(["SOMETIMES", "EXPLICT", "CONTEXT-STABLE", "EXPLICIT,RANDOM", "0"]),
    }
)


def _case(
    probe: Probe,
    shape: Shape,
    drawn: Json,
    policy: str | None = None,
    key: str | None = None,
    request: str = "1",
) -> Case:
    given = {attributes.POLICY: policy, attributes.KEY: key}
    return Case(
        shape=shape,
        request_id=probe.request_id(request),
        # Equal items, so that a key which is made from the content alone shows.
        items=[{"n": 0}] * (drawn["count"] if shape.streams_in else 1),
        attributes={name: value for name, value in given.items() if value is not None},
        script=Script(emit=drawn["count"] if shape is Shape.UNARY_STREAMING else None),
    )


def same_keys(first: CaseResult, second: CaseResult) -> str | None:
    if not (first.inputs and first.outputs):
        return "no envelopes"
    return None if first.keys == second.keys else f"the keys {show(first.keys)}, then {show(second.keys)}"


def own_keys(run: CaseResult) -> str | None:
    for keys in run.keys:
        if not keys or len(set(keys)) < len(keys) or not all(map(str.strip, keys)):
            return f"the keys {show(keys)}"
    return None


def other_keys(first: CaseResult, second: CaseResult) -> str | None:
    common = {key for keys in first.keys for key in keys} & {key for keys in second.keys for key in keys}
    return f"the key {show(min(common))} in both" if common else None


def warns(with_key: CaseResult, without: CaseResult) -> str | None:
    return None if set(without.warnings) - set(with_key.warnings) else "no warning"


def refuses(known: CaseResult, unknown: CaseResult) -> str | None:
    if unknown.error is None:
        return f"success, with the keys {show(unknown.keys)}"
    return "a failure, but only after the step had run" if unknown.step_runs else None


def keeps_lineage(shape: Shape, run: CaseResult) -> Flaw | str | None:
    traces = sorted({envelope.trace_id for envelope in (*run.inputs, *run.outputs)})
    if not (run.inputs and run.outputs):
        return "no envelopes"
    if len(traces) > 1:
        return f"the trace ids {show(traces)}"
    for side in (run.inputs, run.outputs):
        if len({envelope.item_id for envelope in side}) < len(side):
            return f"the item ids {show([envelope.item_id for envelope in side])}"
    inputs = {envelope.item_id for envelope in run.inputs}
    links = [envelope.previous_item_ref for envelope in run.outputs]
    if strangers := [link.previous_item_id for link in links if link and link.previous_item_id not in inputs]:
        return f"a previousItemRef to {strangers[0]}, which is no input"
    if None in links and shape is not Shape.STREAMING_STREAMING:
        # The field may be null, so no caller breaks on this.
        return Flaw("no previousItemRef", level=SHOULD)
    return None


def _context_stable(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    for shape in Shape:
        plain, about = _case(probe, shape, drawn), f"{shape} with no policy"
        replay = plain.model_copy(update={"replay": True})
        yield Scenario(f"{about}, twice", [plain, replay], "the same keys", same_keys)
        yield Scenario(about, [plain], "a key of its own for each item", own_keys)
        other = _case(probe, shape, drawn, request="2")
        yield Scenario(f"{about}, under two request ids", [plain, other], "other keys", other_keys)
        named = _case(probe, shape, drawn, "CONTEXT_STABLE", drawn["key"])
        yield Scenario(f"{about}, then CONTEXT_STABLE with a key", [plain, named], "the same keys", same_keys)


def _explicit_key(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    key = drawn["key"]
    for shape in Shape:
        keyed, about = (
            _case(probe, shape, drawn, "EXPLICIT", key),
            f"{shape} with the EXPLICIT key {show(key)}",
        )
        retry = _case(probe, shape, drawn, "EXPLICIT", key, "2").model_copy(update={"replay": True})
        yield Scenario(f"{about}, under two request ids", [keyed, retry], "the same keys", same_keys)
        yield Scenario(about, [keyed], "a key of its own for each item", own_keys)
        for change, other in (("a 0 added", f"{key}0"), ("its letter case changed", key.swapcase())):
            cases = [keyed, _case(probe, shape, drawn, "EXPLICIT", other)]
            yield Scenario(f"{about}, then with {change}", cases, "other keys", other_keys)


def _keyless(probe: Probe, drawn: Json) -> Iterator[tuple[str, Case]]:
    for shape in Shape:
        yield f"{shape}, EXPLICIT with no key", _case(probe, shape, drawn, "EXPLICIT")
        blank = drawn["blank"]
        yield f"{shape}, EXPLICIT with the key {show(blank)}", _case(probe, shape, drawn, "EXPLICIT", blank)


def _fallback(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    for about, case in _keyless(probe, drawn):
        cases = [_case(probe, case.shape, drawn), case]
        yield Scenario(f"{about}, after no policy", cases, "the same keys", same_keys)


def _fallback_warning(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    for about, case in _keyless(probe, drawn):
        cases = [_case(probe, case.shape, drawn, "EXPLICIT", drawn["key"]), case]
        yield Scenario(about, cases, "a warning that a call with a key does not get", warns)


def _random_alias(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    for shape in Shape:
        cases = [_case(probe, shape, drawn), _case(probe, shape, drawn, "RANDOM", drawn["key"])]
        yield Scenario(f"{shape} with no policy, then RANDOM", cases, "the same keys", same_keys)


def _spelling(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    before, letters, after = drawn["spelling"]
    spelt = {name: before + getattr(name, letters)() + after for name in ("EXPLICIT", "CONTEXT_STABLE")}
    for shape in Shape:
        for name, written in [*spelt.items(), ("CONTEXT_STABLE", drawn["blank"])]:
            cases = [_case(probe, shape, drawn, policy, drawn["key"]) for policy in (name, written)]
            yield Scenario(f"{shape} with {name}, then {show(written)}", cases, "the same keys", same_keys)


def _unknown_policy(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    for shape in Shape:
        cases = [_case(probe, shape, drawn), _case(probe, shape, drawn, drawn["unknown"])]
        about = f"{shape} with the policy {show(drawn['unknown'])}"
        yield Scenario(about, cases, "a failure before the step runs", refuses, may_fail=1)


def _business_ids(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    # Some fields have the names of an envelope's own.
    ids = {"orderId": f" {drawn['key']} ", "itemId": "007", "idempotencyKey": "mine", "traceId": None}
    for shape in Shape:
        for policy in ("CONTEXT_STABLE", "EXPLICIT"):
            case = _case(probe, shape, drawn, policy, drawn["key"])
            items = [{"id": 2**53 + 1 + place, **ids} for place in range(len(case.items))]
            yield _untouched(case.model_copy(update={"items": items, "script": Script()}), policy)


def _untouched(case: Case, policy: str) -> Scenario:
    def changed(run: CaseResult) -> str | None:
        if run.step_saw != case.items:
            return f"a step that was given {show(run.step_saw)}"
        passes_on = case.shape is not Shape.STREAMING_UNARY
        return f"the result {show(run.returned)}" if passes_on and run.returned != case.items else None

    return Scenario(f"{case.shape} under {policy}, with ids in its items", [case], show(case.items), changed)


def _lineage(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    for shape in Shape:
        for policy in ("CONTEXT_STABLE", "EXPLICIT"):
            yield Scenario(
                f"{shape} under {policy}",
                [_case(probe, shape, drawn, policy, drawn["key"])],
                "one trace id, an id for each item, and links to the inputs",
                lambda run, shape=shape: keeps_lineage(shape, run),
            )


@shared
def _study(probe: Probe) -> Study:
    plans = [_context_stable, _explicit_key, _fallback, _fallback_warning, _random_alias]
    plans += [_spelling, _unknown_policy, _business_ids, _lineage]
    return Study(probe, plans, _SCENARIOS, probe.by_depth(2, 5, 25))


@requirement("idempotency.context_stable", MUST, source=sources.IDEMPOTENCY_POLICY, of="probe")
def test_context_stable(probe: Probe) -> str:
    """By default keys are CONTEXT_STABLE: the same on a replay, and distinct between items and requests.

    Why: Whatever deduplicates downstream takes a new key for a new item, and drops an item whose key it knows.

    Fix: Derive each key from the request id and the item's position: never from a clock, a random number or the
    content.
    """
    return _study(probe).confirm(_context_stable)


@requirement("idempotency.explicit_key", MUST, source=sources.IDEMPOTENCY_POLICY, of="probe")
def test_explicit_key(probe: Probe) -> str:
    """Under EXPLICIT, keys follow the caller's key and not the request id, and each item has its own.

    Why: A retry has a new request id, so only the caller's key marks it. Two callers' keys must not merge.

    Fix: Derive each key from the whole of tpf.idempotency.key and the item's position, and from nothing else.
    """
    return _study(probe).confirm(_explicit_key)


@requirement("idempotency.explicit_fallback", MUST, source=sources.IDEMPOTENCY_POLICY, of="probe")
def test_explicit_fallback(probe: Probe) -> str:
    """EXPLICIT with a missing or blank key gives the keys of CONTEXT_STABLE.

    Why: Otherwise such calls fail, or all share one key and are dropped as duplicates of each other.

    Fix: Trim tpf.idempotency.key. If nothing is left, derive keys as CONTEXT_STABLE does.
    """
    return _study(probe).confirm(_fallback)


@requirement("idempotency.fallback_warning", SHOULD, source=sources.IDEMPOTENCY_POLICY, of="probe")
def test_fallback_warning(probe: Probe) -> str:
    """EXPLICIT with a missing or blank key logs a warning.

    Why: The call succeeds, so the warning is the only sign that its retries will not be recognised.

    Fix: Log one where the key is found missing. In a TPF app, let org.pipelineframework log at WARN.
    """
    return _study(probe).confirm(_fallback_warning)


@requirement("idempotency.random_alias", MUST, source=sources.IDEMPOTENCY_POLICY, of="probe")
def test_random_alias(probe: Probe) -> str:
    """RANDOM is another name for CONTEXT_STABLE.

    Why: Older handlers still say RANDOM. If it is refused they break, and if it is random no replay is known.

    Fix: Read RANDOM as CONTEXT_STABLE.
    """
    return _study(probe).confirm(_random_alias)


@requirement("idempotency.policy_spelling", SHOULD, source=sources.BRIDGE, of="probe")
def test_policy_spelling(probe: Probe) -> str:
    """A policy's name is read in any letter case and with space around it, and a blank one is the default.

    Why: TPF reads it so, and a value that comes from a file or a variable is often not exact.

    Fix: Trim tpf.idempotency.policy and put it in upper case before comparing it.
    """
    return _study(probe).confirm(_spelling)


@requirement("idempotency.unknown_policy", SHOULD, source=sources.BRIDGE, of="probe")
def test_unknown_policy(probe: Probe) -> str:
    """An unknown policy is refused before the step runs.

    Why: A misspelt EXPLICIT that silently falls back leaves the caller's keys unused.

    Fix: Fail on any name but CONTEXT_STABLE, RANDOM and EXPLICIT.
    """
    return _study(probe).confirm(_unknown_policy)


@requirement("idempotency.business_ids", MUST, source=sources.ID_OWNERSHIP, of="probe")
def test_business_ids(probe: Probe) -> str:
    """The bridge leaves the ids in a payload as they are, under every policy.

    Why: Business ids belong to the application, whose own uniqueness rules rest on them.

    Fix: Keep transport ids in the envelope, and pass the payload on untouched.
    """
    return _study(probe).confirm(_business_ids)


@requirement("idempotency.bridge_lineage", MUST, source=sources.TRANSPORT, of="probe")
def test_bridge_lineage(probe: Probe) -> str:
    """Through the bridge an item keeps its trace id, has an id of its own, and points back at its input.

    Why: An item that has lost its trace, or names the wrong parent, cannot be followed or replayed.

    Fix: Copy traceId, and set previousItemRef.previousItemId to an input's itemId. Many-to-many needs no link.
    """
    return _study(probe).confirm(_lineage)
