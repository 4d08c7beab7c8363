"""No item of a stream or a list is lost, doubled or mixed up, however long that is."""

from pytest_tpf.api import (
    MUST,
    Endpoint,
    NotApplicable,
    Only,
    requirement,
)
from pytest_tpf.core.law import hold
from pytest_tpf.laws import (
    long_input,
    long_output,
    parts,
)

from . import sources


@requirement(
    "bounds.parts",
    MUST,
    source=sources.WHOLE_AND_PARTS,
    only=Only(lambda step: step.takes_edge_values or not step.is_orchestrator, "each step"),
)
def test_parts(step: Endpoint) -> str:
    """Each item of a stream or list is processed once, with the result that it gets when sent alone. A failure among
    them is reported.

    Why: Batches, pages and swallowed failures drop or repeat items, and the call is still a success.

    Fix: Flush the last batch, do not restart a stream that has emitted, and let a failure end the call. If the step
    drops or merges items by design, declare one_per_item = false.
    """
    step.needs_edge_values()
    if not (found := parts.parts_of(step)):
        raise NotApplicable("its input has no stream or list whose length can vary")
    for one in found:
        hold(one, *parts.LAWS)
    return (
        f"it was sent up to {max(one.count(reply) for one in found for reply in one.replies)} different items"
    )


@requirement(
    "bounds.input",
    MUST,
    source=sources.SHAPES,
    only=Only(lambda step: step.shape.streams_in, "steps that take a stream"),
)
def test_input(step: Endpoint) -> str:
    """Every item of a long input stream is read, or the call fails. It is never silently truncated.

    Why: The items past the cut are lost, and the run is reported as a success.

    Fix: Read the whole stream, or refuse one that is too long. If the step keeps only its first N items by design,
    declare max_items = N for it in the settings.
    """
    step.needs_edge_values()
    return long_input.judge(step)


@requirement(
    "bounds.output",
    MUST,
    source=sources.SHAPES,
    only=Only(lambda step: step.shape.streams_out, "steps that give a stream"),
)
def test_output(step: Endpoint) -> str:
    """A long output stream arrives whole, or the call fails. It is never silently truncated.

    Why: The items past the cut are lost, and the run is reported as a success.

    Fix: Return every item, or fail above a limit. If the step gives at most N items by design, declare
    max_items = N for it in the settings.
    """
    step.needs_edge_values()
    return long_output.judge(step)
