"""Sends the examples and failing inputs of the settings."""

from collections.abc import Iterable

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.effects import sending_team_cases
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.core.edge_inputs import call_with
from pytest_tpf.generate.rules import constrained
from pytest_tpf.settings import pinned


@shared
def declared_failures(step: Endpoint) -> tuple[list[Reply], CannotJudge | None]:
    """The replies to the inputs that the settings say make the step fail, and why any of them was not sent."""
    items = (constrained(step.item, pinned(values)) for values in step.sample(step.settings.failing_inputs))
    return sent_in_turn(
        step, (call_with(step.with_item(item).payload, step.accepted.payload) for item in items)
    )


def failing_inputs(step: Endpoint) -> list[Reply]:
    replies, unsent = declared_failures(step)
    if unsent:
        raise unsent
    return replies


def sent_in_turn(step: Endpoint, calls: Iterable[Call]) -> tuple[list[Reply], CannotJudge | None]:
    """The replies that arrived, and why the rest did not. A case that was not sent is no pass."""
    replies: list[Reply] = []
    try:
        with sending_team_cases():
            for call in calls:
                replies += step.call_all([call])
    except Unverified as why:
        if not step.effects:
            raise
        advice = "Keep fewer examples and failing_inputs, or run them against a --tpf-harmless target."
        return replies, CannotJudge(f"not every case of the settings was sent: {why}. {advice}")
    except CannotJudge as why:
        return replies, why
    return replies, None
