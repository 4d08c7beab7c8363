"""What an orchestrator sends on to its steps, as the witness sees it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pytest_tpf.api import (
    MUST,
    SHOULD,
    Broken,
    Call,
    CannotJudge,
    Endpoint,
    NotApplicable,
    Reply,
    Unverified,
    WireName,
    headers,
    requirement,
    shared,
)
from pytest_tpf.calls.dependencies import Witnessed
from pytest_tpf.calls.instances import another_instance
from pytest_tpf.contract.dependencies import DependencyCall, Fault, FaultKind, Protocol, Site
from pytest_tpf.contract.messages import TimedOut, header
from pytest_tpf.contract.requirements import Phase

from . import sources

_REST = {WireName.REST}
# The witness gives in after this many failures, so that even a retry storm ends.
_MOST_FAILURES = 30
# TPF's REST client waits 30 s for a step, as Quarkus does by default. The default timeout of 30 s gives it 45.
_PATIENCE, _DEFAULT_READ_TIMEOUT = 1.5, 30
_LEAST_READ_TIMEOUT = 2
_MOST_TRIES, _FIRST_PAUSE = 6, 0.02


@dataclass(frozen=True)
class PipelineRun:
    """One run of the pipeline, and the calls that it made."""

    reply: Reply
    calls: list[DependencyCall]
    failed_step: str | None
    # Whether a plain run calls the failed step once.
    has_one_item: bool = False

    @property
    def at_failed_step(self) -> list[DependencyCall]:
        return [seen for seen in self.calls if seen.dependency == self.failed_step]

    @property
    def tries(self) -> list[DependencyCall]:
        """The calls that carried the item which was failed first. Other items of a stream are not retries."""
        if self.has_one_item:
            # A retry may run the steps before it again (K13), and then has a new body.
            return self.at_failed_step
        return [seen for seen in self.at_failed_step if seen.parameters == self.at_failed_step[0].parameters]

    def broken(self, expected: str, got: str, known: str | None = None) -> Broken:
        return Broken([self.reply.finding(expected, got, known)])


def _witness(step: Endpoint) -> Witnessed:
    step.needs_accepted_call()
    if step.witness is None:
        raise Unverified(
            "what it sends to its steps cannot be seen. Judge its function.zip or image, or set listen under "
            "[witness] and point its step URLs there."
        )
    return step.witness


@shared
def plain_run(step: Endpoint) -> PipelineRun:
    reply, calls = _watched(step, step.accepted)
    if not reply.served:
        step.confirm_working()
    if not calls:
        raise Unverified(
            f"it called no step through the witness proxy. Point its step URLs at {_witness(step).url}/STEP."
        )
    return PipelineRun(reply, calls, None)


def _faulted_run(
    step: Endpoint,
    status: int,
    times: int,
    about: str,
    call: Call | None = None,
    stall: float = 0,
    instance: Endpoint | None = None,
) -> PipelineRun:
    """A run in which the second step fails, so that one has succeeded before it."""
    names = [seen.dependency for seen in plain_run(step).calls]
    second = list(dict.fromkeys(names))[:2][-1]
    # The stall outlasts our patience, or the witness giving in would look like the orchestrator giving up.
    fault = Fault(
        FaultKind.HANG if stall else FaultKind.ERROR, Site(second), times, seconds=stall * 2, status=status
    )
    call = (call or step.accepted).with_fault(fault, f"a run in which {second} {about}")
    return PipelineRun(*_watched(instance or step, call, stall or None), second, names.count(second) == 1)


def _watched(step: Endpoint, call: Call, timeout: float | None = None) -> tuple[Reply, list[DependencyCall]]:
    """One whole run. If the platform loses it, the fault starts afresh with the next."""
    _witness(step)
    lost: list[Reply] = []
    while True:
        try:
            reply = step.attempt(replace(call, staged=True), timeout)
        except CannotJudge:
            if len(lost) == _MOST_TRIES or not step.unanswered or step.function.left_alone:
                raise
            reply = step.unanswered[-1]
        calls = [seen for seen in reply.dependency_calls if seen.protocol is Protocol.STEP]
        # A gateway may word its failure as an app would. No step is called then.
        if not (step.may_be_lost(reply) or (reply.http in (500, 502, 503) and not (calls or reply.status))):
            for earlier in lost:
                earlier.recorded.was_lost = True
            return reply, calls
        if len(lost) == _MOST_TRIES:
            return reply, calls
        step.run.limits.stopped.wait(_FIRST_PAUSE * 2 ** len(lost))
        lost.append(reply)


def _timed_out(step: Endpoint) -> bool:
    return any(isinstance(reply.recorded.no_answer, TimedOut) for reply in step.unanswered)


def _failing_run(step: Endpoint, status: int, times: int, about: str) -> PipelineRun:
    plain_run(step)
    try:
        run = _faulted_run(step, status, times, about)
    except CannotJudge:
        if not _timed_out(step):
            raise
        raise Unverified(
            f"its retries outlast the timeout of {step.timeout:g} s. Lower pipeline.defaults.retry-limit and "
            f"retry-wait-ms for the test, or raise timeout under [steps.{step.name}]."
        ) from None
    if not run.at_failed_step:
        raise Unverified("a run did not reach the step that was to fail. A circuit breaker may have opened.")
    return run


@shared
def one_failure(step: Endpoint) -> PipelineRun:
    return _failing_run(step, 503, 1, "answers 503 once")


@shared
def lasting_failure(step: Endpoint) -> PipelineRun:
    return _failing_run(step, 503, _MOST_FAILURES, "keeps answering 503")


@shared
def refusal(step: Endpoint) -> PipelineRun:
    return _failing_run(step, 400, _MOST_FAILURES, "answers 400")


def _needs_distinct_items(step: Endpoint, run: PipelineRun) -> None:
    bodies = [
        seen.parameters
        for seen in plain_run(step).calls
        if seen.dependency == run.at_failed_step[0].dependency
    ]
    if len(set(bodies)) < len(bodies):
        raise Unverified(
            "it sends its second step items that are alike, so a retry cannot be told from the next one"
        )


def _retried(step: Endpoint) -> PipelineRun:
    run = one_failure(step)
    _needs_distinct_items(step, run)
    if len(run.tries) < 2:
        raise Unverified("it does not retry a 503, so there was no retry to look at")
    return run


@requirement(
    "orchestration.headers_forwarded", MUST, source=sources.PROTOBUF_OVER_HTTP, of="orchestrator", wires=_REST
)
def test_headers_forwarded(step: Endpoint) -> str:
    """The dispatch headers reach every step unchanged.

    Why: A step that is not sent the deadline cannot keep it, and one with another correlation id cannot be traced.

    Fix: Copy the x-tpf-* headers of the incoming call to each outgoing one, also across threads.
    """
    run = plain_run(step)
    # The other three describe one dispatch or one item, and an orchestrator may rightly set its own.
    kept = (headers.CORRELATION_ID, headers.EXECUTION_ID, headers.DEADLINE)

    def arrived(name: str, seen: DependencyCall) -> bool:
        sent = run.reply.sent_header(name)
        return not sent or (
            header(seen.headers, name) == sent if name in kept else bool(header(seen.headers, name))
        )

    wrong = {
        (seen.dependency, name): header(seen.headers, name)
        for seen in run.calls
        for name in (*kept, headers.IDEMPOTENCY_KEY)
        if not arrived(name, seen)
    }
    if wrong:
        raise Broken(
            [
                run.reply.finding(f"{name}: {run.reply.sent_header(name)} at {at}", value or "no such header")
                for (at, name), value in wrong.items()
            ]
        )
    return f"they reached {', '.join(dict.fromkeys(seen.dependency for seen in run.calls))}"


@requirement(
    "orchestration.retry_key",
    MUST,
    source=sources.IDEMPOTENCY_POLICY,
    of="orchestrator",
    wires=_REST,
    phase=Phase.LATE,
)
def test_retry_key(step: Endpoint) -> None:
    """A retry has the same idempotency key as the first try.

    Why: A step knows a retry only by its key. With a new one it repeats its side effects.

    Fix: Choose the key before the retry loop.
    """
    run = _retried(step)
    first, second = (header(seen.headers, headers.IDEMPOTENCY_KEY) for seen in run.tries[:2])
    if first != second or not first:
        raise run.broken("the same key twice", f"{first or 'no key'}, then {second or 'no key'}")


@requirement(
    "orchestration.retry_attempt",
    SHOULD,
    source=sources.PROTOBUF_OVER_HTTP,
    of="orchestrator",
    wires=_REST,
    phase=Phase.LATE,
)
def test_retry_attempt(step: Endpoint) -> None:
    """x-tpf-retry-attempt rises on a retry.

    Why: Steps and operators cannot otherwise tell a retry from a first try.

    Fix: Set the header anew for each try.
    """
    run = _retried(step)
    first, second = (header(seen.headers, headers.RETRY_ATTEMPT) or "none" for seen in run.tries[:2])
    if not (first.isdecimal() and second.isdecimal() and int(second) > int(first)):
        raise run.broken("a higher attempt", f"{first}, then {second}", "K12" if first == second else None)


@requirement(
    "orchestration.no_retry_after_refusal",
    SHOULD,
    source=sources.ERROR_MAPPING,
    of="orchestrator",
    wires=_REST,
    phase=Phase.LATE,
)
def test_no_retry_after_refusal(step: Endpoint) -> None:
    """A call that a step refuses with a 4xx is not tried again.

    Why: It cannot succeed, and each try costs time and money.

    Fix: Retry only a 5xx, a 429 or a broken connection.
    """
    run = refusal(step)
    _needs_distinct_items(step, run)
    if len(run.tries) > 1:
        raise run.broken("1 call", f"{len(run.tries)} calls")


@requirement(
    "orchestration.retry_limit",
    SHOULD,
    source=sources.BOUNDED_WAITS,
    of="orchestrator",
    wires=_REST,
    phase=Phase.LATE,
)
def test_retry_limit(step: Endpoint) -> str:
    """A failing step is tried no more often than the retry limit allows.

    Why: Unplanned retries multiply the load on a step that is already in trouble, and outlast the Lambda timeout.

    Fix: Retry at one level only, within pipeline.defaults.retry-limit.
    """
    limit = _witness(step).retry_limit
    if limit is None:
        raise Unverified("its retry limit is not known. Give it as retry_limit under [witness].")
    if limit + 1 >= _MOST_FAILURES:
        raise Unverified(f"a retry limit of {limit} is too high to test with injected failures")
    run = lasting_failure(step)
    # An earlier step that runs again gives this one a new body, so count by what a plain run sends it.
    items = sum(seen.dependency == run.at_failed_step[0].dependency for seen in plain_run(step).calls)
    calls, allowed = len(run.at_failed_step), items * (limit + 1)
    if calls > allowed:
        raise run.broken(f"at most {allowed} calls", f"{calls} calls", "K13" if _reruns(step, run) else None)
    return f"{calls} calls, with a limit of {limit} retries"


def _reruns(step: Endpoint, run: PipelineRun) -> tuple[str, int] | None:
    """The first step, and how often it ran, if that is more often than in a plain run."""
    first = plain_run(step).calls[0].dependency
    usual, now = (sum(seen.dependency == first for seen in one.calls) for one in (plain_run(step), run))
    return (first, now) if now > usual and run.failed_step != first else None


@requirement(
    "orchestration.no_rerun", SHOULD, source=sources.SHAPES, of="orchestrator", wires=_REST, phase=Phase.LATE
)
def test_no_rerun(step: Endpoint) -> None:
    """A step that has succeeded is not run again when a later one fails.

    Why: Its side effects are repeated.

    Fix: Retry the failed call alone, and not the chain that leads to it.
    """
    if len({seen.dependency for seen in plain_run(step).calls}) < 2:
        raise NotApplicable("it calls one step only")
    run = lasting_failure(step)
    if rerun := _reruns(step, run):
        raise run.broken(f"{rerun[0]} to run once", f"{rerun[1]} runs of it", "K13")


@requirement(
    "orchestration.failure_reported",
    MUST,
    source=sources.SHAPES,
    of="orchestrator",
    wires=_REST,
    phase=Phase.LATE,
)
def test_failure_reported(step: Endpoint) -> None:
    """A run in which a step keeps failing on an item is not reported as a success.

    Why: The item is lost, and the caller believes that it was processed.

    Fix: Let the last failure reach the caller. If the step recovers into a reject sink by design, waive this.
    """
    for faulted_run in (one_failure, refusal, lasting_failure):
        run = faulted_run(step)
        done, due = (_served_at(run.at_failed_step[0].dependency, one) for one in (run, plain_run(step)))
        if run.reply.served and done < due:
            raise run.broken(
                "a failure", f"{run.reply.http}, though the step processed only {done} of {due} items"
            )


def _served_at(step: str, run: PipelineRun) -> int:
    return sum(seen.dependency == step and 200 <= (seen.status or 0) < 300 for seen in run.calls)


@contextmanager
def _quick_to_time_out(step: Endpoint, patience: float, seconds: float) -> Iterator[Endpoint]:
    """Where the default read timeout would end the wait in time, a shorter one shows as well that it applies."""
    if step.effects or not (
        _witness(step).has_default_read_timeout and seconds < _DEFAULT_READ_TIMEOUT < patience
    ):
        yield step
        return
    with another_instance(step, {"QUARKUS_REST_CLIENT_READ_TIMEOUT": str(int(seconds * 1000))}) as instance:
        # A cold start would use up the deadline.
        _watched(instance, step.accepted)
        yield instance


@requirement(
    "orchestration.stalled_step",
    SHOULD,
    source=sources.BOUNDED_WAITS,
    of="orchestrator",
    wires=_REST,
    phase=Phase.LATE,
)
def test_stalled_step(step: Endpoint) -> None:
    """The orchestrator times out when a step hangs past the deadline.

    Why: The orchestrator otherwise waits, and is billed, until Lambda kills it.

    Fix: Give each REST client a read timeout, or stop waiting at the deadline.
    """
    plain_run(step)
    if step.is_quick:
        raise Unverified("it can take half a minute, so --tpf-depth=quick skips it")
    if _timed_out(step):
        raise Unverified("skipped: an earlier call timed out, and may still be running")
    patience = step.timeout * _PATIENCE
    # Time enough to reach the stalled step.
    lead = max(0.25, 3 * plain_run(step).reply.recorded.seconds)
    with _quick_to_time_out(step, patience, max(lead, _LEAST_READ_TIMEOUT)) as instance:
        call = step.accepted.with_header(headers.DEADLINE, step.epoch_ms(min(lead, patience / 3)))
        try:
            run = _faulted_run(step, 504, 1, "stalls", call, patience, instance)
        except CannotJudge as why:
            if why.finding is None or not _timed_out(instance):
                raise
            raise Broken([why.finding]) from None
    if not run.at_failed_step:
        raise Unverified("the deadline passed before the run reached the stalled step")
