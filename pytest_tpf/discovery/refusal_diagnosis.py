"""When a step accepts no input: picks the most telling answer, and names the likeliest cause."""

from contextlib import suppress
from dataclasses import replace

from pytest_tpf.calls.dependencies import empty_lookup
from pytest_tpf.calls.endpoint import Endpoint, Reply, platform_answered
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.reply import summary
from pytest_tpf.contract.edits import Malform
from pytest_tpf.contract.shapes import PROTOBUF_WIRES, Shape, WireName
from pytest_tpf.pipeline.model import QUEUED_KINDS, Pipeline
from pytest_tpf.report.redaction import clip
from pytest_tpf.sandbox.needs import lacks

_WRONG_WIRE = (406, 415)
_NO_BRIDGE = (
    "Its health route fails too. The function may die at start, or lack the HTTP bridge that its gateway needs: "
    "quarkus-amazon-lambda-http for a Function URL or HTTP API, quarkus-amazon-lambda-rest for a REST API."
)
_BINARY = (
    "On a protobuf wire that is usually a gateway that handles the bytes as text: add application/x-protobuf to "
    "its binary media types (binaryMediaTypes), and set isBase64Encoded"
)


def unreadable_stream(reply: Reply) -> str | None:
    """The known fault of TPF by which a step that takes a stream cannot be called at all."""
    step, body = reply.endpoint, reply.response.body
    if step.wire is WireName.INVOKE and b"instance of `io.smallrye.mutiny.Multi`" in body:
        return "K2"
    is_many_to_many = step.wire is WireName.REST and step.shape is Shape.STREAMING_STREAMING
    return "K3" if is_many_to_many and reply.http == 500 and not body and not reply.from_platform else None


def explain_refusals(answers: list[Reply], to_real_inputs: list[Reply]) -> Endpoint:
    """The endpoint that the step most likely has, with the obstacle that its checks end in."""
    for reply in answers:
        if fault := unreadable_stream(reply):
            found = reply.endpoint.discovered
            found.uncallable = reply.finding("success, or a 4xx with a cause", known=fault)
            found.obstacle = Unverified(f"the step cannot be called at all ({fault})")
            return reply.endpoint
    furthest = max(len(reply.coverage) for reply in answers)
    for reply in (one for one in answers if len(one.coverage) == furthest):
        if lookup := empty_lookup(reply.recorded):
            step = reply.endpoint
            step.discovered.obstacle = CannotJudge(
                f"{step.name} accepted no input: it {step.masked(lacks([lookup]))}. Seed that data with "
                f"`prepare`. If it exists, pin its key or give it in --tpf-input={step.name}=FILE.json.",
                reply.finding("a result"),
            )
            return step
    answers = _without_misread_envelopes(answers)
    reply = max(answers, key=lambda reply: _how_telling(reply, to_real_inputs))
    likeliest = [answer for answer in answers if answer.endpoint is answers[0].endpoint]
    if likeliest[0] in to_real_inputs and _always_crashes(likeliest, had_real_input=True):
        # It speaks the wire of the step before, and only misreads the others.
        reply = likeliest[0]
    step = reply.endpoint
    own = [answer for answer in answers if answer.endpoint is step]
    if _always_crashes(own, reply in to_real_inputs):
        reply = reply if reply.crashed else next((one for one in own if one.crashed), reply)
        is_binary = reply.died and step.wire in PROTOBUF_WIRES
        seen = summary(reply.response) if reply.recorded.response else reply.response.cause
        got = f"{clip(step.masked(seen), 120)}. " + (
            _BINARY if is_binary else "It failed on every input that was tried"
        )
        step.discovered.uncallable = reply.finding("a result, or a refusal", got)
        step.discovered.obstacle = Unverified("the step crashes on every input: see shapes.callable")
    else:
        step.discovered.obstacle = _obstacle(
            reply, own, len({answer.endpoint.wire for answer in answers}) > 1
        )
    return step


def blame_queued_steps(orchestrator: Endpoint, answers: list[Reply], pipeline: Pipeline) -> None:
    """No run gets past a command or await step, so no other cause of a crash is guessed at."""
    queued = [f"the {step.kind} step {step.name}" for step in pipeline.steps if step.kind in QUEUED_KINDS]
    crash = next((reply for reply in answers if reply.crashed), None)
    if not (queued and crash) or orchestrator.discovered.reply:
        return
    finding = crash.finding("a result")
    exchange = finding.exchange and finding.exchange.model_copy(update={"logs": ""})
    orchestrator.discovered.obstacle = CannotJudge(
        f"every run of the orchestrator fails, since TPF cannot run {' or '.join(queued)} on Lambda. "
        "See build.step_kinds.",
        finding.model_copy(update={"exchange": exchange}),
    )


def _without_misread_envelopes(answers: list[Reply]) -> list[Reply]:
    """An operator reads a protobuf envelope as its own message, and then complains of its first field."""
    as_operator = next((reply for reply in answers if reply.endpoint.wire is WireName.OPERATOR), None)
    enveloped = [reply for reply in answers if reply.endpoint.wire is WireName.ENVELOPE_PROTOBUF]
    if not (as_operator and enveloped) or as_operator.http in _WRONG_WIRE:
        return answers
    first_field = next(iter(as_operator.endpoint.input_type.fields), "")
    is_misread = all(first_field in _words(reply) for reply in enveloped)
    if is_misread and not _answers_anything_so(as_operator):
        return [reply for reply in answers if reply not in enveloped]
    return answers


def _words(reply: Reply) -> str:
    return reply.status.message if reply.status else reply.response.body[:2000].decode(errors="replace")


def _how_telling(reply: Reply, to_real_inputs: list[Reply]) -> tuple[int, ...]:
    """Only the wire that a step speaks gets far into its code, or has a field named. Of equals, the likeliest wins."""
    text = _words(reply)
    names_a_field = reply.refused and any(
        name in text for name in reply.endpoint.input_type.fields if name[2:]
    )
    is_readable = reply.http not in _WRONG_WIRE and not reply.succeeded
    is_the_apps = reply.died or not reply.from_platform
    return len(reply.coverage), names_a_field, is_readable, is_the_apps, reply in to_real_inputs


def _always_crashes(answers: list[Reply], had_real_input: bool) -> bool:
    step = answers[0].endpoint
    if not (step.function.answers_health or step.function.target.bare_events) or step.is_orchestrator:
        return False
    if step.wire is WireName.INVOKE or any(reply.from_bridge for reply in answers):
        # A refusal looks the same there, so only an input that is known to be valid tells.
        return had_real_input and not any(reply.succeeded or reply.http // 100 == 4 for reply in answers)
    is_well_typed = step.input_type.described or had_real_input
    crashes = sum(reply.crashed and (reply.died or not reply.from_platform) for reply in answers)
    # The last guess is nearly empty, and a step may refuse that before it reaches what it crashes on.
    if had_real_input and answers[0].crashed and not answers[0].from_platform:
        return True
    return is_well_typed and crashes >= len(answers) - (len(answers) > 2 and answers[-1].refused)


def _obstacle(reply: Reply, answers: list[Reply], tried_several_wires: bool) -> CannotJudge:
    step = reply.endpoint
    is_healthy = step.function.answers_health or step.function.target.bare_events
    if all(answer.crashed for answer in answers) and not is_healthy:
        return CannotJudge(f"{step.name} fails on every request. {_NO_BRIDGE}", reply.finding("a result"))
    if reply.from_platform and not reply.died:
        return platform_answered(reply)
    if step.is_orchestrator and all(answer.crashed for answer in answers):
        obstacles = (one.discovered.obstacle for one in step.pipeline_steps)
        if blocked := next((one for one in obstacles if isinstance(one, CannotJudge)), None):
            return CannotJudge(f"every run of the orchestrator fails, since {blocked}", blocked.finding)
        advice = "Read its log: it may not reach a step, or a step may refuse the previous step's output."
        if any(one.shape is Shape.STREAMING_STREAMING for one in step.pipeline_steps):
            advice = (
                "TPF's orchestrator cannot call a many-to-many step: see `pytest-tpf explain K3`. " + advice
            )
    elif all(answer.crashed for answer in answers):
        advice = (
            "Each got a 5xx, so it may crash on any input: read its log. If that "
            f"blames the input, supply a valid one with --tpf-input={step.name}=FILE.json."
        )
    elif reply.refused and _answers_anything_so(reply):
        advice = (
            "It gives the same answer to a request that it cannot read, so the input may not be the cause. Check "
            f"the URL's stage or base path, and any credentials. If those are right, supply a valid input with "
            f"--tpf-input={step.name}=FILE.json."
        )
    else:
        wire = ", and name its wire with --tpf-wire" if tried_several_wires else ""
        advice = f"Supply a valid one with --tpf-input={step.name}=FILE.json{wire}."
        if step.is_orchestrator and step.first_step and step.first_step.discovered.reply:
            advice = f"Its first step accepts one, so fix any failure of pipeline.links first. {advice}"
    damage = next((flaw for answer in answers if not answer.succeeded for flaw in answer.flaws), None)
    return CannotJudge(
        f"{step.name} accepted no input that was tried. {advice}"
        + (f" Its refusal came as {damage}." if damage else ""),
        reply.finding("a result"),
    )


def _answers_anything_so(reply: Reply) -> bool:
    damage = reply.endpoint.damages(reply.call.payload)[0]
    with suppress(CannotJudge):
        other = reply.endpoint.attempt(
            replace(reply.call, dispatch=None).with_edit(Malform(damage.name), damage.about)
        )
        return (other.http, other.response.body) == (reply.http, reply.response.body)
    return False
