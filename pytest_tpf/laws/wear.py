"""A step keeps working, whatever the calls before have left behind."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.outcomes import CannotJudge
from pytest_tpf.contract import headers
from pytest_tpf.contract.shapes import HTTP_WIRES
from pytest_tpf.core.edge_inputs import edge_replies
from pytest_tpf.core.law import Law, Violation

# A deadline or a token that is made once has run out by then.
_SECONDS_TO_WEAR_OUT = 2.5
_SHORT_DEADLINE = 0.4
# By default, that many failures among 20 calls open a MicroProfile circuit breaker.
_REFUSALS_IN_A_ROW = 10


def wait_until_worn(step: Endpoint) -> None:
    """Lets a step grow old enough to show what it made once, at its start."""
    if not step.is_quick:
        step.run.limits.stopped.wait(_SECONDS_TO_WEAR_OUT - (time.time() - step.accepted_reply.at))


def _at_the_end(step: Endpoint) -> Iterator[Violation]:
    wait_until_worn(step)
    reply = step.call(replace(step.accepted, about="the same input, at the end of the run"))
    if reply.refused and not reply.threw and not step.call(step.accepted).served:
        # A refusal may be a quota or a stock that the run has used up.
        raise CannotJudge(f"{step.name} now fails on a call that succeeded earlier", reply.finding("success"))
    if not reply.served:
        yield Violation(reply, "success, as at the start", after=[step.accepted_reply])


def _after_deadline(step: Endpoint, seconds: float) -> Iterator[Violation]:
    first = step.call(
        step.accepted.with_header(headers.DEADLINE, step.epoch_ms(seconds), note=f"in {seconds:g} s")
    )
    step.run.limits.stopped.wait(max(seconds, 0))
    if (second := step.call(step.accepted.without_header(headers.DEADLINE))).http == 504:
        yield Violation(second, "success, since this call has no deadline", "504", [first])


def _after_refusals(step: Endpoint) -> Iterator[Violation]:
    refusals = (reply for reply in edge_replies(step) if reply.http == 400 and not reply.from_platform)
    if refusal := min(refusals, key=lambda reply: len(reply.call.edge_fields), default=None):
        call = Call(refusal.payload, f"{refusal.call.about}, {_REFUSALS_IN_A_ROW} times")
        refused = step.call_all([call] * _REFUSALS_IN_A_ROW)
        if step.call(step.accepted).crashed and (reply := step.call(step.accepted)).crashed:
            yield Violation(reply, "success, since this call is valid", str(reply.http), refused[:1])


def _has_headers(step: Endpoint) -> bool:
    return step.wire in HTTP_WIRES


_STUCK_DEADLINE = "a deadline in a ThreadLocal that is not cleared"
LAWS = (
    Law[Endpoint](_at_the_end, retries=1, is_quick=True),
    Law(partial(_after_deadline, seconds=-360), _STUCK_DEADLINE, _has_headers, retries=1),
    Law(
        partial(_after_deadline, seconds=_SHORT_DEADLINE),
        _STUCK_DEADLINE,
        lambda step: _has_headers(step) and step.can_overlap,
        retries=1,
    ),
    Law(
        _after_refusals,
        "a circuit breaker that counts 4xx errors as failures: set its skipOn",
        lambda step: _has_headers(step) and not step.is_orchestrator,
    ),
)
