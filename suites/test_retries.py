"""A call that comes again under its key is safe, and keys never mix callers up."""

from pytest_tpf.api import (
    MUST,
    Endpoint,
    NotApplicable,
    Only,
    Unverified,
    requirement,
)
from pytest_tpf.contract.requirements import Phase
from pytest_tpf.contract.shapes import HTTP_WIRES
from pytest_tpf.core.diff import diff
from pytest_tpf.core.law import hold
from pytest_tpf.core.learning import learnt
from pytest_tpf.core.writes import is_watched
from pytest_tpf.laws import (
    effects,
    retries,
)
from pytest_tpf.laws.trials import needs_dependencies

from . import sources


@requirement(
    "idempotency.retry",
    MUST,
    source=sources.RETRIES,
    wires=HTTP_WIRES,
    only=Only(lambda step: not step.settings.acts, "steps with no side effects"),
)
def test_retry(step: Endpoint) -> None:
    """A retry with the same idempotency key gets a complete result or a 409, and never another call's result.

    Why: TPF retries with the same key, and sends one key to every step and with every item of a run. An idempotency
    store that keeps a key locked, is shared between steps or ignores the input then loses items.

    Fix: Store an answer under the step's name, the key and a hash of the input. Release the key when a call fails.
    """
    hold(learnt(step), *retries.RETRY)


@requirement("idempotency.isolation", MUST, source=sources.ID_OWNERSHIP, wires=HTTP_WIRES)
def test_isolation(step: Endpoint) -> None:
    """Calls with different idempotency keys, or with none, are never treated as duplicates of each other.

    Why: One customer's data reaches another, and the second one's item is never processed.

    Fix: Key any cache of results on the whole idempotency key, and use none for a call that has no key.
    """
    model = learnt(step)
    behaviour, first = model.behaviour, step.accepted_reply
    if not behaviour.fresh - behaviour.clocks and not any(
        diff(first, one, behaviour.varying | behaviour.clocks) for one in model.samples
    ):
        raise Unverified(
            "its result is the same for every input, so two callers' results cannot be told apart"
        )
    hold(model, *retries.ISOLATION)


@requirement(
    "idempotency.acts_once",
    MUST,
    source=sources.RETRIES,
    wires=HTTP_WIRES,
    phase=Phase.LAST,
    only=Only(
        lambda step: step.settings.acts or is_watched(step),
        "steps with side_effects, or in the sandbox",
    ),
)
def test_acts_once(step: Endpoint) -> str:
    """A retry with the same idempotency key does not repeat a side effect, even if it overlaps the first try.

    Why: TPF retries, and does not deduplicate. A customer is charged, mailed or sent goods twice.

    Fix: Pass an idempotency key on, or make the write an upsert. Else claim the key with one atomic write before
    acting, keep the answer under it, and give that to a retry. If a repeat does no harm, name that write under the
    step's best_effort.
    """
    if not step.settings.acts:
        needs_dependencies(step)
    hold(step, *effects.ACTS_ONCE)
    if effects.is_counted(step):
        return "count_effects did not rise on a retry"
    if effects.are_writes_seen(step):
        return "its retries wrote nothing new"
    if not step.settings.acts:
        raise NotApplicable("it made no write that a retry could repeat")
    advice = (
        "It wrote to no dependency for a new call. If it takes each id once, give that field a unique rule."
        if step.run.settings.is_confined(step.name)
        else f"Run its build in the sandbox, or count them with count_effects under [steps.{step.name}]."
    )
    raise Unverified(f"no reply showed a second effect, but its effects cannot be seen. {advice}")
