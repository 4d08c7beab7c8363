"""A result follows its own input, and not the calls before it or beside it."""

from contextlib import suppress

from pytest_tpf.api import (
    MUST,
    Endpoint,
    Only,
    Unverified,
    requirement,
)
from pytest_tpf.contract.requirements import Phase
from pytest_tpf.core.law import hold
from pytest_tpf.core.learning import learnt
from pytest_tpf.laws import (
    every_reply,
    memory,
    wear,
)

from . import sources


@requirement(
    "state.no_memory",
    MUST,
    source=sources.NO_MEMORY,
    phase=Phase.LAST,
    only=Only(
        lambda step: step.settings.stateless is not False, "steps that are not declared stateless = false"
    ),
)
def test_no_memory(step: Endpoint) -> str:
    """A call's result depends on its own input, and not on an earlier or concurrent call.

    Why: Lambda reuses the process, so what one call leaves behind gives the next caller a wrong result, as a success.

    Fix: Keep nothing of a call in a field of the bean, a static or a ThreadLocal, and key a cache on the whole input.
    """
    model = learnt(step)
    model.needs_varied_inputs()
    hold(model, *memory.LAWS)
    return f"{len(model.space.varying)} fields were varied"


@requirement("state.keeps_working", MUST, source=sources.NO_MEMORY, phase=Phase.LAST)
def test_keeps_working(step: Endpoint) -> None:
    """A call that succeeded at the start of the run still succeeds at its end, and after expired or invalid calls.

    Why: Lambda reuses the process for hours. One that leaks resources fails every caller until it is replaced.

    Fix: Give each call its own deadline and token, and give back connections and permits in a finally block.
    """
    step.needs_accepted_call()
    if step.function.left_alone and any(reply.call.staged for reply in step.unanswered):
        raise Unverified("skipped: it may still be retrying after an injected failure")
    hold(step, *wear.LAWS)


@requirement("state.fresh_values", MUST, source=sources.EVERY_REPLY, phase=Phase.LAST)
def test_fresh_values(step: Endpoint) -> str:
    """Generated ids are new on each call, and timestamps follow the clock.

    Why: Two records with one id overwrite each other, and a time that was read once is wrong for hours.

    Fix: Make ids and read the clock in each call. After SnapStart, seed a random generator anew.
    """
    hold(learnt(step), *every_reply.FRESH_VALUES)
    return f"{sum(reply.served for reply in step.replies)} results were compared"


@requirement("state.no_leaks", MUST, source=sources.EVERY_REPLY, phase=Phase.LAST)
def test_no_leaks(step: Endpoint) -> str:
    """No reply holds another caller's data or ids, or the credentials of the call.

    Why: One customer's data reaches another, or a log that others read.

    Fix: Keep nothing of a call in a field of the bean, a static or a ThreadLocal, and echo no header.
    """
    step.needs_accepted_call()
    hold(step, every_reply.NO_CREDENTIALS)
    with suppress(Unverified):
        hold(learnt(step), every_reply.NO_FOREIGN_DATA)
    return f"{len(step.replies)} replies were searched"
