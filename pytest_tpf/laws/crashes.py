"""A well-typed input is served or refused. A crash fails on an ordinary one, and warns on any other."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.shapes import DEFAULT_MAX_ITEMS
from pytest_tpf.core.edge_inputs import call_with, edge_replies, empty_inputs, optional_fields
from pytest_tpf.core.exploration import explored
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.learning import StepModel, learnt
from pytest_tpf.core.minimise import departures, minimise
from pytest_tpf.core.team_cases import declared_failures
from pytest_tpf.protocol.known_fault_matchers import cause_lost

_EXPECTED = "success or 4xx"
_MOST_CAUSES, _MOST_MINIMISED, _CALLS_TO_MINIMISE = 12, 3, 24


def generated_crashes(step: Endpoint) -> list[Reply]:
    """From the whole log, the least changed first. A stream past TPF's own limit may fail by design."""
    crashes = (reply for reply in step.replies if reply.crashed and reply.is_plain and reply.call.optional)
    declared = declared_failures(step)[0]
    return sorted(
        (reply for reply in crashes if len(reply.sent_items) <= DEFAULT_MAX_ITEMS and reply not in declared),
        key=lambda reply: (len(reply.call.edge_fields) or 99, reply.recorded.request_bytes),
    )


def is_ordinary(model: StepModel, reply: Reply) -> bool:
    odd = model.odd_values(reply.payload)
    return bool(reply.sent_items) and all(
        value is None and _is_optional(model.step, field) for field, value in odd
    )


def _is_optional(step: Endpoint, field: Field) -> bool:
    """It is declared so; or the step checks for the fields that it needs, and this one is seen to be left out."""
    if step.input_type.as_field().at(field).optional or field.parent in optional_fields(step):
        return True
    if not any(case.reply.refused for case in empty_inputs(step) if case.changes[0][1] is None):
        return False
    place = step.pipeline_steps.index(step) if step in step.pipeline_steps else 0
    for neighbour in step.pipeline_steps[max(place - 1, 0) : place + 2]:
        with suppress(Unverified, CannotJudge):
            if field in optional_fields(neighbour):
                return True
    return bool(field.parent)


def causes_of(model: StepModel, crashes: list[Reply]) -> list[Reply]:
    """The step's own crashes that come again, each cause once, and each with the smallest input that shows it."""
    step, space, base = model.step, model.space, model.space.base

    def changes_in(reply: Reply) -> set[tuple[Field, bool]]:
        found = ((space.field_at(path), value) for path, value, _ in departures(reply.payload, base))
        return {(field, space.is_ordinary(field, value)) for field, value in found}

    def crash_on(like: Reply, payload: Json) -> Reply | None:
        replies = step.call_all([call_with(space.with_fresh_ids(payload), base)])
        own = (reply for reply in replies if reply.crashed and not cause_lost(reply))
        return next((reply for reply in own if _thrown(reply) == _thrown(like)), None)

    causes: list[Reply] = []
    minimised = 0
    for reply in _each_exception_first([one for one in crashes if not cause_lost(one)]):
        changes, alike = changes_in(reply), [one for one in causes if _thrown(one) == _thrown(reply)]
        if len(causes) >= _MOST_CAUSES or any(changes_in(cause) <= changes for cause in alike):
            continue
        if len(changes) <= 1 and len(reply.sent_items) <= 2:
            causes.append(reply)
        elif (minimised := minimised + 1) <= _MOST_MINIMISED:
            # The crash was seen already. If the step can take no more calls, only its smallest form is lost.
            with suppress(CannotJudge):
                reply = minimise(reply.payload, base, partial(crash_on, reply), _CALLS_TO_MINIMISE) or reply
            causes.append(reply)
        elif not alike:
            causes.append(reply)
    return causes


def _thrown(reply: Reply) -> object:
    return (thrown := reply.exception) and thrown.signature


def _each_exception_first(crashes: list[Reply]) -> list[Reply]:
    """So that a common exception cannot crowd out a rare one."""
    firsts = set({_thrown(reply): reply for reply in reversed(crashes)}.values())
    return sorted(crashes, key=lambda reply: reply not in firsts)


@shared
def _causes(step: Endpoint) -> list[Reply]:
    """Those on ordinary inputs first, so that no other cause can stand for them."""
    explored(step), edge_replies(step)
    model = learnt(step)
    return causes_of(model, sorted(generated_crashes(step), key=lambda reply: not is_ordinary(model, reply)))


def _on_ordinary_inputs(model: StepModel) -> Iterator[Violation]:
    for reply in _causes(model.step):
        if is_ordinary(model, reply) and model.anew(reply.payload).crashed:
            model.step.confirm_working()
            yield Violation(_described(model, reply), _EXPECTED)


def _on_odd_inputs(model: StepModel) -> Iterator[Violation]:
    yield from (
        Violation(_described(model, one), _EXPECTED)
        for one in _causes(model.step)
        if not is_ordinary(model, one)
    )
    # Refusals whose cause is lost all look the same, so the one with the least changed stands for the rest.
    lost = {(cause_lost(one), _is_refusal(one)): one for one in reversed(generated_crashes(model.step))}
    yield from (Violation(reply, _EXPECTED, known=known) for (known, _), reply in lost.items() if known)


def _is_refusal(reply: Reply) -> bool:
    return bool((thrown := reply.exception) and thrown.is_refusal)


def _described(model: StepModel, reply: Reply) -> Reply:
    return replace(reply, call=replace(reply.call, about=model.about(reply.payload)))


def _hidden_on_ordinary_inputs(model: StepModel) -> Iterator[Violation]:
    """It may be a refusal, but nothing shows that the step did not crash."""
    for reply in generated_crashes(model.step):
        if (known := cause_lost(reply)) and not (_is_refusal(reply) or model.odd_values(reply.payload)):
            doubt = "If the step refuses that input, give the field a range in the settings."
            yield Violation(_described(model, reply), _EXPECTED, doubt=doubt, known=known)


NO_CRASH_ON_ORDINARY_INPUTS = (
    Law(_on_ordinary_inputs, is_quick=True, most_findings=_MOST_CAUSES),
    Law(_hidden_on_ordinary_inputs, is_quick=True),
)
NO_CRASH_ON_ODD_INPUTS = Law(_on_odd_inputs, is_quick=True, most_findings=_MOST_CAUSES)
