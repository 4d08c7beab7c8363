"""Each step takes what the one before really gives, and the whole pipeline finishes an item."""

from contextlib import suppress

from pytest_tpf.api import (
    MUST,
    Broken,
    CannotJudge,
    Endpoint,
    NotApplicable,
    Only,
    Reply,
    Unverified,
    requirement,
)
from pytest_tpf.contract.fields import ITEM_COUNT
from pytest_tpf.core.exploration import everyday_replies, links
from pytest_tpf.core.law import hold
from pytest_tpf.core.learning import learnt
from pytest_tpf.core.real_outputs import producers_of
from pytest_tpf.laws import (
    kept_values,
)
from pytest_tpf.laws.links import END_TO_END, TAKES_REAL_OUTPUTS, takes_no_link

from . import sources


def _has_value(reply: Reply) -> bool:
    declared = reply.step.output.fields
    return any(
        field != ITEM_COUNT and (not declared or not field or field[0] in declared) for field in reply.output
    )


@requirement("pipeline.results", MUST, source=sources.LINKS)
def test_results(step: Endpoint) -> str:
    """A valid input gives a result: at least one item, with a value in it.

    Why: No items, {} and an item whose every field is null are successes to TPF, and the data is gone.

    Fix: Check that the step emits what it makes, that its mapper maps, and that its DTO has getters. If only some
    inputs give a result, supply one with --tpf-input.
    """
    replies, type = everyday_replies(step), step.output_type
    first = replies[0]
    if first.flaws:
        raise Unverified("its replies cannot be read, as shapes.reply shows")
    gives_nothing = type.described and not type.fields and any(reply.items for reply in replies)
    if not gives_nothing and not any(map(_has_value, replies)):
        got = "an item with no declared value" if first.items else "no items"
        raise Broken([first.finding("an item with a value in it", f"{got}, in all of {len(replies)} calls")])
    with suppress(Unverified):
        hold(learnt(step), kept_values.ARRIVES)
    return f"{sum(map(_has_value, replies))} of {len(replies)} ordinary inputs gave one"


@requirement(
    "pipeline.links",
    MUST,
    source=sources.LINKS,
    only=Only(lambda step: not step.is_orchestrator, "each step"),
)
def test_links(step: Endpoint) -> str:
    """The step accepts every kind of output that the previous step really returns, on every branch.

    Why: Each step works alone, and the pipeline stops between them: for every item, or silently for one kind.

    Fix: If the finding or the log names a missing table, row or service, provide it. Otherwise make the two steps agree
    on the field's format, its range, and when it is null.
    """
    step.needs_accepted_call()
    if not any(before.discovered.reply for before in producers_of(step)):
        raise NotApplicable("no previous step returned its input type")
    if step.effects and step.discovered.follows_step_before:
        return "it accepted a real output of the previous step"
    if not (found := links(step)):
        raise Unverified("the previous step returned no item for it. Supply an input that takes this branch.")
    hold(step, TAKES_REAL_OUTPUTS)
    if takes_no_link(step):
        raise CannotJudge(
            f"{step.name} accepted no output of the previous step, whose inputs were generated. Supply "
            "the pipeline's input with --tpf-input=FILE.json.",
            found[0].reply.finding("success", after=[found[0].source]),
        )
    return f"it accepted {sum(link.reply.served for link in found)} of {len(found)} real outputs"


@requirement("pipeline.end_to_end", MUST, source=sources.LINKS, of="orchestrator")
def test_end_to_end(step: Endpoint) -> None:
    """A run of the orchestrator finishes, with the result that its steps give when they are called one by one.

    Why: An orchestrator that was built with other types, URLs or order loses data between steps that each work.

    Fix: Build the orchestrator and the steps from one commit, and check its step URLs and their order.
    """
    hold(step, *END_TO_END)
    step.needs_accepted_call()
