"""What only a new process can show. Lambda starts one whenever it likes, and runs many at once."""

from pytest_tpf.api import (
    MUST,
    Endpoint,
    Only,
    requirement,
)
from pytest_tpf.core.law import hold
from pytest_tpf.laws import (
    instances,
)

from . import sources


@requirement(
    "instances.first_call",
    MUST,
    source=sources.LAMBDA_INSTANCES,
    only=Only(lambda step: step.function.target.has_fresh_instances, "a function.zip that the run starts"),
)
def test_first_call(step: Endpoint) -> None:
    """The first call after a cold start gets the same answer as a later one.

    Why: Lambda sends a real call the moment an instance has started, and no health request before it.
    What fails then fails at every deployment and every burst of traffic.

    Fix: Load what the step needs before the app has started, or have the first call wait for it.
    Keep nothing in memory that an earlier call must have put there.
    """
    hold(step, instances.FIRST_CALL)


@requirement(
    "instances.own_ids",
    MUST,
    source=sources.LAMBDA_INSTANCES,
    only=Only(
        lambda step: step.function.target.has_fresh_instances and not step.is_orchestrator,
        "a step whose function.zip the run starts",
    ),
)
def test_own_ids(step: Endpoint) -> None:
    """Two Lambda instances do not generate the same ids.

    Why: A counter or a seeded generator starts again in each instance. Two items then get one id,
    and whatever stores them keeps only one.

    Fix: Use UUID.randomUUID(), derive the id from the input, or take it from a database.
    """
    hold(step, instances.OWN_IDS)
