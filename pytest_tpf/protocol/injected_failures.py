"""A failure that is final, made to happen where no input is known to draw one."""

from dataclasses import replace

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.contract.dependencies import Fault, FaultKind, Site
from pytest_tpf.contract.headers import FAIL_ON_CUE
from pytest_tpf.contract.messages import PROTOBUF

_FINAL = 412
# More than any retries of one run should come to.
_TIMES = 30


def final_failure(step: Endpoint) -> tuple[Reply, Reply] | None:
    """Its answer to a caller that asks for a Status, and to one that does not. None if it cannot be made to fail."""
    if step.is_orchestrator and step.witness and step.witness.steps:
        fault = Fault(FaultKind.ERROR, Site(step.witness.steps[0]), _TIMES, status=_FINAL)
        call = step.accepted.with_fault(fault, f"a run in which the first step answers {_FINAL}")
    elif step.function.target.can_fail_on_cue(step.name):
        call = _failed_by_host(step)
    else:
        return None
    plain = (step.accepted_reply.sent_header("accept") or "").removesuffix(f", {PROTOBUF}")
    unasked = replace(call.with_header("accept", plain), about=f"{call.about}, asking for no Status")
    pair = step.attempt(call), step.attempt(unasked)
    return (
        None if any(reply.succeeded or reply.from_platform or reply.from_bridge for reply in pair) else pair
    )


def swallowed_failure(step: Endpoint) -> Reply | None:
    """The empty success that a many-to-many step gives when its input stream fails, if it gives one."""
    if not (step.shape.streams_in and step.shape.streams_out) or step.settings.one_per_item is False:
        return None
    if not step.function.target.can_fail_on_cue(step.name) or not step.accepted_reply.items:
        return None
    reply = step.attempt(_failed_by_host(step))
    return reply if reply.served and not reply.items else None


def _failed_by_host(step: Endpoint) -> Call:
    call = step.accepted.with_header(FAIL_ON_CUE, step.name)
    return replace(call, staged=True, about="a call with an injected NonRetryableException")
