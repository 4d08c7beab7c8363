"""Passes an input through the steps as the orchestrator would, one direct call at a time."""

from dataclasses import dataclass, field

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.pipeline.links import as_input_of

# A pipeline that fans out further than this is not followed.
_MOST_CALLS_TO_A_STEP = 16


@dataclass
class ChainRun:
    # What the last step gave, or has come as far as the run did.
    items: list[Json]
    replies: list[Reply] = field(default_factory=list)
    # Whether every step served every item that it was given.
    is_whole: bool = True
    # The steps whose pins or ranges had to change a real output of the step before.
    overruled: list[Endpoint] = field(default_factory=list)


def run_chain(steps: list[Endpoint], items: list[Json], call_last: bool = True) -> ChainRun:
    """Without `call_last`, it stops once it knows what the last step would be sent."""
    run = ChainRun(items)
    flowing = [(steps[0].input_type, item) for item in items]
    for step in steps:
        taken = [as_input_of(step.codec.step, type, item) for type, item in flowing]
        inputs = [item for item in taken if item is not None]
        payloads = ([inputs] if inputs else []) if step.shape.streams_in else inputs
        if any(step.ruled(payload) != payload for payload in payloads):
            run.overruled.append(step)
        if step is steps[-1] and not call_last:
            run.items = inputs
            return run
        if step.discovered.reply is None or len(payloads) > _MOST_CALLS_TO_A_STEP:
            run.is_whole = False
            return run
        about = "the input" if step is steps[0] else "what the step before gave"
        replies = step.call_all(Call(payload, f"{about}, to {step.name}") for payload in payloads)
        run.replies += replies
        if not all(reply.served and not reply.flaws for reply in replies):
            run.is_whole = False
            return run
        # An item that is for another branch passes this step by.
        flowing = [pair for pair, item in zip(flowing, taken, strict=True) if item is None]
        flowing += [(step.output_type, item) for reply in replies for item in reply.items]
        run.items = [item for _, item in flowing]
    return run
