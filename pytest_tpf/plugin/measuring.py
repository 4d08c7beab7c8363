"""Latency, sizes and billed time, from the log of calls."""

import math
import statistics
from collections.abc import Iterable

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.run import Run
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.release.baseline import LiveBaseline, RecordedBaseline, baseline_if_any
from pytest_tpf.report.model import BilledTime, Latency, Measures


def measures_of(endpoint: Endpoint, replies: list[Reply]) -> Measures:
    cold_start = endpoint.function.target.cold_start_ms
    # We may have held these up ourselves.
    replies = [reply for reply in replies if not reply.call.staged]
    if not replies:
        return Measures(cold_start_ms=cold_start)
    seconds = sorted(reply.recorded.seconds for reply in replies)
    # Refusals are quick, and a run draws many.
    usual = sorted(reply.recorded.seconds for reply in replies if reply.succeeded) or seconds
    return Measures(
        latency=Latency(
            calls=len(seconds),
            median_ms=_ms(statistics.median(usual)),
            p95_ms=_ms(usual[math.ceil(0.95 * len(usual)) - 1]),
            max_ms=_ms(seconds[-1]),
        ),
        cold_start_ms=cold_start and round(cold_start, 1),
        largest_reply_bytes=max(reply.recorded.result_bytes for reply in replies),
    )


def billed_time(run: Run, endpoints: Iterable[Endpoint]) -> BilledTime:
    targets = {endpoint.function.target for endpoint in endpoints}
    stated = [ms for target in targets for ms in target.billed_at_start]
    estimated = []
    for recorded in run.log:
        if recorded.billed_ms is not None:
            stated.append(recorded.billed_ms)
        elif not recorded.was_turned_away:
            # Lambda rounds each call up to the millisecond.
            estimated.append(math.ceil(recorded.seconds * 1000))
    calls = run.limits.calls
    # The log also holds the calls that the witness passed on, which `calls` does not count.
    stated_calls = min(len(stated), max(calls - len(estimated), 0))
    return BilledTime(ms=sum(stated) + sum(estimated), calls=calls, stated_calls=stated_calls)


def old_measures_of(endpoint: Endpoint, deployment: Deployment) -> tuple[Measures | None, Measures | None]:
    """The old release's; and, if that is live, the new one's on the same inputs."""
    old, on_same_inputs = _old_measures(endpoint, deployment)
    if old and endpoint.function.target.confinement:
        # How long a zip takes to start here depends on how many others start with it.
        old = old.model_copy(update={"cold_start_ms": None})
    return old, on_same_inputs


def _old_measures(endpoint: Endpoint, deployment: Deployment) -> tuple[Measures | None, Measures | None]:
    old = baseline_if_any(endpoint)
    if isinstance(old, RecordedBaseline):
        return _recorded(old, deployment), None
    # Only the new orchestrator's calls take the way through the witness, which is slower.
    if not isinstance(old, LiveBaseline) or (endpoint.is_orchestrator and endpoint.witness):
        return None, None
    theirs, ours = _by_input(old.endpoint), _by_input(endpoint)
    shared = theirs.keys() & ours.keys()
    return measures_of(old.endpoint, [theirs[key] for key in shared]), measures_of(
        endpoint, [ours[key] for key in shared]
    )


def _by_input(endpoint: Endpoint) -> dict[int, Reply]:
    return {hash(repr(reply.call.payload)): reply for reply in endpoint.replies if reply.succeeded}


def _recorded(old: RecordedBaseline, deployment: Deployment) -> Measures | None:
    was = old.stored.step
    records = (step for report in deployment.old_reports for step in report.steps)
    record = next((step for step in records if (step.name, step.wire) == (was.name, was.wire)), None)
    return Measures.model_validate(record.model_dump()) if record else None


def old_billed_time(deployment: Deployment) -> BilledTime | None:
    if live := deployment.run.of_old_release:
        olds = map(baseline_if_any, deployment.endpoints)
        return billed_time(live, (old.endpoint for old in olds if isinstance(old, LiveBaseline)))
    if not (shards := [report.billed for report in deployment.old_reports if report.billed]):
        return None
    return BilledTime(**{name: sum(getattr(one, name) for one in shards) for name in BilledTime.model_fields})


def _ms(seconds: float) -> float:
    return round(seconds * 1000, 1)
