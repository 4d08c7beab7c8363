"""Failures say what went wrong, in the form that callers read, and no more."""

from pytest_tpf.api import (
    MUST,
    SHOULD,
    Broken,
    Endpoint,
    Only,
    Unverified,
    WireName,
    expect,
    requirement,
)
from pytest_tpf.contract.requirements import Phase
from pytest_tpf.contract.shapes import HTTP_WIRES, PROTOBUF_WIRES
from pytest_tpf.core.edge_inputs import edge_replies
from pytest_tpf.core.law import hold
from pytest_tpf.core.team_cases import failing_inputs
from pytest_tpf.laws import memory
from pytest_tpf.protocol import known_fault_matchers as known
from pytest_tpf.protocol.bad_headers import expect_same_again
from pytest_tpf.protocol.failures import (
    ALIKE_EVEN_IN_STOCK_TPF,
    malformed,
    malformed_in,
    without_status,
)
from pytest_tpf.protocol.injected_failures import final_failure

from . import sources


@requirement(
    "errors.client_errors",
    SHOULD,
    source=sources.PROTOBUF_OVER_HTTP,
    wires=HTTP_WIRES,
    must_on=PROTOBUF_WIRES,
)
def test_client_errors(step: Endpoint) -> None:
    """A request that breaks the contract gets a 4xx, and not a 5xx.

    Why: Callers retry a 5xx, and this request can never succeed. On the protobuf wires the guide also has a body
    that is wrongly framed refused, in the same way each time, even if its meaning can be guessed.

    Fix: Catch errors of decoding and validation apart from the step's own, and answer 400 INVALID_ARGUMENT.
    """
    expect(malformed(step), known=known.bad_request_as_500).not_to_crash()
    if step.wire in PROTOBUF_WIRES:
        misframed = malformed_in(step, lambda damage: damage.in_framing)
        expect(misframed).to_be_refused()
        expect_same_again(step, step.sample(misframed))


@requirement("errors.same_status", SHOULD, source=sources.ERROR_MAPPING, wires={WireName.REST})
def test_same_status(step: Endpoint) -> str:
    """A failure has the same HTTP status whether or not the caller asks for a google.rpc.Status body.

    Why: TPF's own orchestrator asks for none. If it gets 500 for a non-retryable failure, it retries it.

    Fix: Choose the HTTP status from the failure first, and the form of the body afterwards.
    """
    pairs = without_status(step)
    is_shown = not {first.http for first, _ in pairs} <= ALIKE_EVEN_IN_STOCK_TPF
    if not {412, 503} & {first.http for first, _ in pairs} and (on_cue := final_failure(step)):
        pairs, is_shown = [*pairs, on_cue], True
    changed = [(first, plain) for first, plain in pairs if plain.http != first.http]
    if changed:
        step.confirm_working()
        raise Broken(
            [
                plain.finding(f"{first.http}, as with a Status", known=known.flattened_to_500(plain))
                for first, plain in changed
            ]
        )
    statuses = sorted({first.http for first, _ in pairs})
    if not is_shown:
        raise Unverified(
            "no input caused a non-retryable (412) or temporary (503) failure, which is where this breaks (K11). "
            "Name one under failing_inputs in the settings."
        )
    return f"compared for {', '.join(map(str, statuses))}"


@requirement(
    "errors.step_refusal",
    SHOULD,
    source=sources.HTTP,
    wires={WireName.REST},
    only=Only(lambda step: step.is_orchestrator, "the orchestrator"),
)
def test_step_refusal(step: Endpoint) -> None:
    """An input that the first step refuses with a 4xx gets a 4xx from the orchestrator.

    Why: The orchestrator's caller retries a 5xx, and with it the whole pipeline.

    Fix: Pass a step's 4xx on, in an exception mapper of the orchestrator.
    """
    step.needs_accepted_call()
    first = step.first_step
    if first is None or first.discovered.reply is None:
        raise Unverified(
            "the first step was not called. Give it a target, to learn an input that it refuses."
        )
    # Only a plain 400 is safe to send: a 5xx from a step starts a retry storm (K13).
    refused = [reply for reply in [*failing_inputs(first), *edge_replies(first)] if reply.http == 400]
    refused = [
        reply for reply in refused if reply.status and step.ruled(reply.call.payload) == reply.call.payload
    ]
    if not refused:
        raise Unverified(f"{first.name} answered no input with 400. Name one under its failing_inputs.")
    refusal = min(refused, key=lambda reply: (len(reply.call.edge_fields), reply.recorded.request_bytes))
    call = step.accepted.with_payload(
        refusal.call.payload, f"{refusal.call.about}, which {first.name} refuses"
    )
    expect(step.call(call), known=known.refusal_as_500).to_be_refused()


@requirement("errors.recovers", MUST, source=sources.SHAPES, phase=Phase.LAST)
def test_recovers(step: Endpoint) -> None:
    """A failed call does not change the result of the next call.

    Why: Lambda reuses the process, so state that one failure leaves behind breaks other callers' items.

    Fix: Keep nothing of a call in static or thread-local state, or clear it in a finally block.
    """
    step.confirm_working()
    hold(step, memory.RECOVERS)
