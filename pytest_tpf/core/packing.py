"""Many changes in one call. Only a call that the step does not take is split, so one refusal hides nothing."""

from collections.abc import Callable
from typing import TypeVar

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply

Change = TypeVar("Change")

# A refused group this small goes on one by one, which costs less than halving it twice.
_FEW = 3


def is_taken(reply: Reply) -> bool:
    """Whether the step worked on all of the input. A result with nothing in it shows nothing of the other changes."""
    step, usual = reply.endpoint, reply.endpoint.accepted_reply
    fewest = min(len(usual.items), len(reply.sent_items) if step.shape.streams_in else 1)
    return reply.served and len(reply.items) >= fewest and (len(reply.output) > 1 or len(usual.output) == 1)


def sent_packed(
    step: Endpoint, groups: list[list[Change]], call_for: Callable[[list[Change]], Call], most_calls: int
) -> list[tuple[list[Change], Reply]]:
    """Each group that was sent, whole or as a part of another, with its reply."""
    made: list[tuple[list[Change], Reply]] = []
    while groups := [group for group in groups if group][: max(most_calls - len(made), 0)]:
        replies = step.call_each(call_for(group).if_deliverable() for group in groups)
        made += [(group, reply) for group, reply in zip(groups, replies, strict=True) if reply]
        most_calls -= replies.count(None)
        refused = (
            group for group, reply in zip(groups, replies, strict=True) if not (reply and is_taken(reply))
        )
        groups = [part for group in refused if group[1:] for part in _split(group)]
    return made


def _split(group: list[Change]) -> list[list[Change]]:
    half = len(group) // 2
    return [[change] for change in group] if len(group) <= _FEW else [group[:half], group[half:]]
