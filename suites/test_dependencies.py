"""A step keeps its promises when its dependencies fail, hang, lose a reply or answer in pages."""

from functools import partial

from pytest_tpf.api import MUST, SHOULD, Endpoint, NotApplicable, Only, Unverified, requirement
from pytest_tpf.contract.dependencies import FaultKind
from pytest_tpf.contract.requirements import Phase
from pytest_tpf.core.law import Law, hold
from pytest_tpf.core.writes import is_watched
from pytest_tpf.laws import dependencies as laws
from pytest_tpf.laws.trials import ahead, failures, needs_dependencies
from pytest_tpf.pool import side_by_side
from pytest_tpf.release.baseline import live_old_step
from pytest_tpf.report.text import counted

from . import sources

_WATCHED = Only(is_watched, "steps in the sandbox, or with a dependency at a listen address")
_SPLITTING = (FaultKind.PAGES, FaultKind.PARTIAL)
# A fault may open a circuit breaker, so these wait for all other calls.
_requirement = partial(requirement, source=sources.DEPENDENCIES, only=_WATCHED, phase=Phase.LAST)


def _held(step: Endpoint, law: Law[Endpoint], *kinds: FaultKind) -> str:
    needs_dependencies(step)
    # A live old release gets its faults meanwhile, so that their hangs overlap.
    side_by_side([partial(ahead, laws.handling, one) for one in (step, live_old_step(step)) if one])
    tried = [one for one in failures(step) if one.fault and one.fault.kind in (kinds or FaultKind)]
    hold(step, law)
    return f"it passed with {counted(len(tried), 'injected fault')}" if tried else ""


@_requirement("dependencies.no_lost_writes", MUST)
def test_no_lost_writes(step: Endpoint) -> str:
    """If a dependency fails and the call still succeeds, none of the call's writes is lost.

    Why: TPF retries only a failure. The charge, row or message is lost, and the caller believes that it was made.

    Fix: Let the failure reach the caller, and send a batch's failed items again. If the write may be lost, name it
    under the step's best_effort.
    """
    return _held(step, laws.NO_LOST_WRITES)


@_requirement("dependencies.retry_acts_once", MUST)
def test_retry_acts_once(step: Endpoint) -> str:
    """The retry of a call that failed halfway does not repeat its side effects.

    Why: The retry starts from the top, so what the first try had done is done again.

    Fix: Pass the same idempotency key on with each try, or make the write an upsert.
    """
    return _held(step, laws.ONCE_AFTER_FAILURE)


@_requirement("dependencies.timeout", SHOULD)
def test_timeout(step: Endpoint) -> str:
    """A step times out when a dependency hangs.

    Why: Lambda otherwise kills the function, with no error to log or map, and bills the wait.

    Fix: Set a timeout of a few seconds on each client: read-timeout, api-call-timeout or socketTimeout.
    """
    if not (seen := _held(step, laws.TIMEOUT, FaultKind.HANG)):
        raise Unverified("no hang was injected. It takes seconds, so --tpf-depth=quick skips it.")
    return seen


@_requirement("dependencies.own_errors", SHOULD)
def test_own_errors(step: Endpoint) -> str:
    """A dependency's failure is reported as a 5xx, and not with that dependency's 401 or its error text.

    Why: TPF does not retry a 4xx, a 401 sends the caller to check its own login, and the text may hold internals.

    Fix: Catch the client's exception, log it, and throw one of your own that maps to UNAVAILABLE.
    """
    return _held(step, laws.OWN_ERRORS)


@_requirement("dependencies.recovery", SHOULD)
def test_recovery(step: Endpoint) -> str:
    """When a failed dependency recovers, new calls and the retry of the failed call succeed.

    Why: One failure otherwise takes the item, or the whole instance, with it.

    Fix: Release claimed keys, locks and connections in a finally block, and cache no failure.
    """
    return _held(step, laws.RECOVERY)


@_requirement("dependencies.pagination", MUST)
def test_pagination(step: Endpoint) -> str:
    """The result is the same when a dependency returns its data in smaller pages.

    Why: AWS may end a page anywhere, so a step that reads only the first is right until its table grows.

    Fix: Use the SDK's paginator, and ask again for UnprocessedKeys.
    """
    _held(step, laws.ALL_PAGES)
    split = [
        one for one in failures(step) if one.hit and not one.hit.is_write and one.hit.injected in _SPLITTING
    ]
    if not split:
        raise NotApplicable("it reads nothing that has several items and can come in pages")
    return f"{counted(len({one.hit.site for one in split if one.hit}), 'read')} gave the same result in parts"


@_requirement("dependencies.credentials", MUST)
def test_credentials(step: Endpoint) -> str:
    """A credential that a step sends to a dependency is in neither its log nor its reply.

    Why: Whoever can read CloudWatch, or call the step, then holds the key.

    Fix: Log no request headers or configuration, and rotate the key if this has been deployed.
    """
    needs_dependencies(step)
    if not (sent := step.run.sent_credentials(step.label)):
        raise NotApplicable("it sent no credential to a dependency")
    hold(step, laws.NO_LEAKED_CREDENTIALS)
    return f"what it sends to {', '.join(dict.fromkeys(sent.values()))} stayed out of its log and its replies"
