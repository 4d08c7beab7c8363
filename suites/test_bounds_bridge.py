"""How the bridge calls a step, seen through the probe: where, how often, and for how long."""

from collections.abc import Iterator

from hypothesis import strategies as st

from pytest_tpf.api import MUST, SHOULD, Broken, Shape, Unverified, requirement, shared
from pytest_tpf.calls.probe import Probe, Unanswered
from pytest_tpf.contract import attributes
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.messages import JSON, PROTOBUF
from pytest_tpf.contract.probe import Case, CaseResult, Script
from pytest_tpf.contract.requirements import Phase
from pytest_tpf.protocol.probe_study import Scenario, Study

from . import sources

_REMOTE = {attributes.MODE: "REMOTE"}
_PROTOBUF = {attributes.PROTOCOL: "PROTOBUF_HTTP_V1"}
_SHORT_WAIT_MS, _SHORT_STALL_MS = 50, 1500
# TPF's bridge waits 30 s.
_LONG_STALL_MS = 33_000


def _case(
    probe: Probe,
    shape: Shape,
    script: Script,
    given: dict[str, str] | None = None,
    wait_ms: int | None = None,
) -> Case:
    return Case(
        shape=shape,
        request_id=probe.request_id("1"),
        items=[{"n": n} for n in range(2 if shape.streams_in else 1)],
        attributes=given or {},
        script=script,
        wait_ms=wait_ms,
    )


def _failures(probe: Probe) -> Iterator[tuple[str, list[Case]]]:
    """Each failing case, after one that works."""
    for shape in Shape:
        works = _case(probe, shape, Script())
        yield f"{shape} with a step that fails at its end", [works, _case(probe, shape, Script(fail=True))]
        refused = _case(probe, shape, Script(receiver=503), _REMOTE)
        yield f"{shape} under REMOTE, to a receiver that answers 503", [works, refused]


def _failure(probe: Probe, _: Json) -> Iterator[Scenario]:
    for about, cases in _failures(probe):

        def hidden(_: CaseResult, run: CaseResult, scripted: bool = cases[1].script.fail) -> str | None:
            # A runtime with no remote adapter may run the step itself, and then nothing has failed.
            return "success" if run.error is None and (scripted or run.received) else None

        yield Scenario(about, cases, "a failure", hidden, may_fail=1)


def _no_retry(probe: Probe, _: Json) -> Iterator[Scenario]:
    def repeats(_: CaseResult, run: CaseResult) -> str | None:
        attempts = run.step_runs + len(run.received)
        return f"{attempts} attempts" if attempts > 1 else None

    for about, cases in _failures(probe):
        yield Scenario(about, cases, "one attempt", repeats, may_fail=1)


def _stays_local(run: CaseResult) -> str | None:
    if run.received:
        return "a request to the target URL"
    return None if run.step_runs else "success, though the step never ran"


def _local_default(probe: Probe, _: Json) -> Iterator[Scenario]:
    for shape in Shape:
        for about, given in (("no mode", {}), ("the mode LOCAL", {attributes.MODE: "LOCAL"})):
            case = _case(probe, shape, Script(receiver=200), given)
            yield Scenario(f"{shape} with a target URL and {about}", [case], "a local call", _stays_local)


def _remote_protocol(probe: Probe, _: Json) -> Iterator[Scenario]:
    def encodings(plain: CaseResult, protobuf: CaseResult) -> str | None:
        seen = [", ".join(request.encoding for request in run.received) for run in (plain, protobuf)]
        if not any(seen):
            raise Unverified(
                f"no REMOTE call reached the probe's receiver: {probe.masked(plain.error or 'it ran locally')}"
            )
        return None if seen == [JSON, PROTOBUF] else ", then ".join(one or "no request" for one in seen)

    script = Script(receiver=200)
    for shape in Shape:
        about = f"{shape} with a target URL and PROTOBUF_HTTP_V1, but no mode"
        yield Scenario(about, [_case(probe, shape, script, _PROTOBUF)], "a local call", _stays_local)
    # The protocol is for unary calls.
    cases = [_case(probe, Shape.UNARY_UNARY, script, given) for given in (_REMOTE, _REMOTE | _PROTOBUF)]
    expected = f"{JSON}, then {PROTOBUF} with the envelope in a BytesValue"
    yield Scenario("REMOTE, then REMOTE with PROTOBUF_HTTP_V1", cases, expected, encodings, may_fail=2)


def _outwaited(case: Case, run: CaseResult) -> str | None:
    if run.error is not None and run.elapsed_ms < case.script.sleep_ms:
        return None
    return f"{'success' if run.error is None else 'a failure'} after {run.elapsed_ms:,} ms"


def _given_wait(probe: Probe, _: Json) -> Iterator[Scenario]:
    for shape in Shape:
        in_time = _case(probe, shape, Script(sleep_ms=1), wait_ms=10_000)
        late = _case(probe, shape, Script(sleep_ms=_SHORT_STALL_MS), wait_ms=_SHORT_WAIT_MS)
        yield Scenario(
            f"{shape} with a wait of {_SHORT_WAIT_MS} ms, and a step that takes {_SHORT_STALL_MS:,} ms",
            [in_time, late],
            "a failure before the step ends",
            lambda _, run, late=late: _outwaited(late, run),
            may_fail=1,
        )


@shared
def _study(probe: Probe) -> Study:
    return Study(probe, [_failure, _no_retry, _local_default, _remote_protocol], st.none(), 1)


@requirement("bounds.bridge_failure", MUST, source=sources.SHAPES, of="probe")
def test_bridge_failure(probe: Probe) -> str:
    """A step that fails, locally or remotely, fails the invocation, even after it has given items.

    Why: A part of a result that is reported as success is never retried, and the rest is lost.

    Fix: Let the step's failure reach the handler's caller.
    """
    return _study(probe).confirm(_failure)


@requirement("bounds.no_bridge_retry", SHOULD, source=sources.SHAPES, of="probe")
def test_no_bridge_retry(probe: Probe) -> str:
    """The bridge itself tries a step once.

    Why: Its retries would multiply with the pipeline's and with Lambda's, outside any retry budget.

    Fix: Take retries out of the adapters. Set them with pipeline.defaults.retry-limit.
    """
    return _study(probe).confirm(_no_retry)


@requirement("bounds.local_default", MUST, source=sources.TRANSPORT, of="probe")
def test_local_default(probe: Probe) -> str:
    """Unless the mode is REMOTE the step runs locally, even where a target URL is set.

    Why: Target attributes are only metadata. Acting on them sends items to a function that nobody chose.

    Fix: Route on tpf.function.invocation.mode alone, and read its absence as LOCAL.
    """
    return _study(probe).confirm(_local_default)


@requirement("bounds.remote_protocol", MUST, source=sources.PROTOBUF_OVER_HTTP, of="probe")
def test_remote_protocol(probe: Probe) -> str:
    """PROTOBUF_HTTP_V1 takes effect under REMOTE and only there, and REMOTE without it sends JSON.

    Why: A receiver cannot read the other encoding, and a local step must not turn remote over an encoding.

    Fix: Choose the route by the mode first. Read tpf.transport.protocol only in the remote adapter.
    """
    return _study(probe).confirm(_remote_protocol)


@requirement("bounds.bridge_wait", MUST, source=sources.BOUNDED_WAITS, of="probe", phase=Phase.LATE)
def test_bridge_wait(probe: Probe) -> str:
    """The bridge times out on a step that takes too long.

    Why: A bridge with no timeout holds the function until Lambda kills it, and the caller gets no cause.

    Fix: Put a time limit on the bridge's wait for every shape, 30 s at most by default.
    """
    Study(probe, [_given_wait], st.none(), 1).confirm(_given_wait)
    seen = f"it kept to a given wait of {_SHORT_WAIT_MS} ms"
    if not probe.by_depth(False, False, True):
        return f"{seen}. Its default wait, of up to 30 s, is tried only with --tpf-depth=deep."
    stalled = _case(probe, Shape.UNARY_UNARY, Script(sleep_ms=_LONG_STALL_MS))
    try:
        run = probe.try_slow_case(stalled)
    except Unanswered as why:
        raise Unverified(
            f"{seen}, but the call that tries its default wait was cut short ({why}). "
            "Reach the probe by lambda:// or a Function URL, with a function timeout of 40 s or more."
        ) from None
    if got := _outwaited(stalled, run):
        sent = f"a step that takes {_LONG_STALL_MS // 1000} s, with the default wait"
        raise Broken([probe.finding([stalled], sent, "a failure within 30 s", got, None)])
    return f"{seen}, and by default gave up after {run.elapsed_ms / 1000:.0f} s"
