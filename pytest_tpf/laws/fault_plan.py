"""Which faults a step gets, at which of its calls to dependencies, and with which input."""

from collections import defaultdict
from collections.abc import Iterator

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.dependencies import DependencyCall, Fault, FaultKind, Protocol, Site
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.core.behaviour import Behaviour
from pytest_tpf.core.exploration import explored
from pytest_tpf.core.writes import late_places
from pytest_tpf.report.text import some_of

_MOST_SITES, _LONGEST_HANG = 16, 12
# More than a client's own retries; and more than most loops try a batch's failed items.
_EVERY_TRY, _STUBBORN = 12, 4
_INJECTABLE = (Protocol.AWS, Protocol.HTTP, Protocol.POSTGRES)


def patience(step: Endpoint) -> float:
    """Short of its timeout, so that the function lives on."""
    return min(step.timeout * 0.8, step.by_depth(_LONGEST_HANG, _LONGEST_HANG, step.timeout))


def calls_at(reply: Reply, site: Site) -> list[DependencyCall]:
    return [call for call in reply.dependency_calls if call.site == site]


@shared
def reaching(step: Endpoint) -> dict[Site, list[Reply]]:
    """For each site, the successes that called it, the most ordinary first. Each has ids of its own, if any has."""
    samples = explored(step)
    behaviour, found = Behaviour(samples), defaultdict(list)
    served = [one.first for one in samples[1:] + samples[:1] if one.first.outcome == "served"]
    for reply in sorted(served, key=behaviour.may_share_an_id):
        assert isinstance(reply, Reply)
        calls = (call for call in reply.dependency_calls if call.protocol in _INJECTABLE and not call.missing)
        for site in dict.fromkeys(call.site for call in calls):
            found[site].append(reply)
    sites = [site for site in found if not str(site).startswith(tuple(late_places(step)))]
    if left_out := some_of(map(str, sites[_MOST_SITES:]), 6):
        step.run.notes.append(
            step.masked(
                f"{step.label} makes too many calls to test them all: no fault was injected at {left_out}."
            )
        )
    return {site: found[site] for site in sites[:_MOST_SITES]}


def faults(step: Endpoint) -> Iterator[tuple[Json, Fault]]:
    denied: set[str] = set()
    for site, replies in reaching(step).items():
        payload, call = replies[0].payload, calls_at(replies[0], site)[0]
        yield payload, Fault(FaultKind.ERROR, site, _EVERY_TRY)
        if not step.is_quick:
            yield payload, Fault(FaultKind.THROTTLE, site)
        if site.dependency not in denied and not step.is_quick:
            denied.add(site.dependency)
            yield payload, Fault(FaultKind.DENIED, site, _EVERY_TRY)
        if call.is_write and call.protocol is Protocol.HTTP and not step.is_quick:
            yield payload, Fault(FaultKind.REJECTED, site, _EVERY_TRY)
        if call.is_write:
            yield payload, Fault(FaultKind.LOST, site)
        several = [one for one in replies if call.is_write and calls_at(one, site)[1:]]
        if fewest := min(several, key=lambda one: len(one.dependency_calls), default=None):
            yield fewest.payload, Fault(FaultKind.ERROR, site, _EVERY_TRY, after=1)
        if call.batch_size:
            batch = next((one for one in replies if calls_at(one, site)[0].batch_size > 1), replies[0])
            yield from (
                (batch.payload, Fault(FaultKind.PARTIAL, site, times))
                for times in step.sample((1, _STUBBORN))
            )


def hangs(step: Endpoint) -> list[tuple[Json, Fault]]:
    """One for each dependency, since a timeout is set on its client."""
    sites = {site.dependency: (site, some[0]) for site, some in reversed(reaching(step).items())}
    found = [
        (reply.payload, Fault(FaultKind.HANG, site, seconds=patience(step))) for site, reply in sites.values()
    ]
    return [] if step.is_quick else found[::-1]
