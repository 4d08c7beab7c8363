"""Sends the examples and failing inputs of the settings."""

from collections.abc import Iterable

from pytest_tpf.api import Call, CannotJudge, Endpoint, Reply, Unverified
from pytest_tpf.calls.effects import sending_team_cases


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
