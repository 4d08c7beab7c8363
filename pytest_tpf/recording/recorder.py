"""Chooses what a run's recording holds."""

import secrets
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, replace
from typing import TypeAlias

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.masking import with_placeholders
from pytest_tpf.calls.observation import Observation
from pytest_tpf.calls.outcomes import CannotJudge, NotApplicable, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.edits import Edit, SetHeader
from pytest_tpf.contract.headers import FAIL_ON_CUE
from pytest_tpf.contract.jsonvalue import dumps
from pytest_tpf.contract.shapes import is_reference
from pytest_tpf.core.behaviour import Behaviour, Sample
from pytest_tpf.core.exploration import accepted_sample, explored, send_again
from pytest_tpf.core.learning import learnt
from pytest_tpf.core.writes import has_dependencies, late_places, with_twins_for_writes
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.laws.dependencies import handling
from pytest_tpf.pool import Pool
from pytest_tpf.recording.answers import answer_of, conduct_of
from pytest_tpf.recording.model import (
    Answer,
    Recording,
    StoredCall,
    StoredSample,
    StoredSamples,
    StoredStep,
    StoredTrial,
)
from pytest_tpf.recording.stored import MAX_RECORDING_BYTES
from pytest_tpf.recording.types import TypeTable
from pytest_tpf.report.model import Report
from pytest_tpf.report.redaction import Redactor

# For each step: its answers to the inputs that reach its logic, or why there are none.
Explorations: TypeAlias = dict[Endpoint, list[Sample] | Exception]


def explore_for_recording(deployment: Deployment) -> Explorations:
    """A whole run has made nearly all these calls already."""
    with closing(Pool(len(deployment.endpoints))) as pool:
        found = dict(zip(deployment.endpoints, pool.map(_samples_to_keep, deployment.endpoints), strict=True))
    deployment.notes += [
        step.masked(
            f"{step.label} was not recorded, so no release can be compared with this one there: {why}"
        )
        for step, why in found.items()
        if isinstance(why, CannotJudge) and step.discovered.reply
    ]
    return found


def _samples_to_keep(step: Endpoint) -> list[Sample] | Exception:
    try:
        samples = with_twins_for_writes(step, explored(step))
        # Once more, as late as can be, for what changes slowly.
        send_again(step, [] if step.effects else samples[:2])
        if has_dependencies(step) and not step.effects:
            send_again(step, samples[1:3], learnt(step).space.with_fresh_ids)
            _stored_trials(step)
    except (CannotJudge, Unverified) as why:
        return why
    return samples


def recording_of(
    deployment: Deployment | None, report: Report, explorations: Explorations | None = None
) -> Recording:
    if deployment is None:
        return Recording()
    run, types, salt = deployment.run, TypeTable(), secrets.token_hex(16)
    cited = {call.id for result in report.results for finding in result.findings for call in finding.calls}
    calls = [
        _stored_call(reply, types, salt)
        for id in sorted(cited)
        if isinstance(reply := run.cited.get(id), Reply)
    ]
    # The rest is for the calls behind the findings.
    room = MAX_RECORDING_BYTES * 3 // 4 // max(len(explorations or ()), 3)
    steps = [_stored_samples(step, found, types, salt, room) for step, found in (explorations or {}).items()]
    return Recording(
        id_prefix=run.id_prefix,
        salt=salt,
        calls=tuple(calls),
        behaviours=tuple(steps),
        types=types.finished(),
    )


def _stored_samples(
    step: Endpoint, samples: list[Sample] | Exception, types: TypeTable, salt: str, room: int
) -> StoredSamples:
    stored = _stored_step(step, types)
    if isinstance(samples, Exception):
        # That a step accepts no call is the release's own fault, which another run would not mend.
        was_cut_short = isinstance(samples, CannotJudge) and step.discovered.reply is not None
        return StoredSamples(step=stored, gap=step.masked(str(samples)), was_cut_short=was_cut_short)
    observations = tuple(_fitting(samples, salt, room))
    step.shelve()
    return StoredSamples(
        step=stored,
        observations=observations,
        trials=_stored_trials(step),
        late_places=tuple(sorted(late_places(step))),
    )


def _stored_trials(step: Endpoint) -> tuple[StoredTrial, ...]:
    with suppress(CannotJudge, NotApplicable, Unverified):
        return tuple(
            StoredTrial(
                name=name,
                payload=with_placeholders(trial.usual[0])[0],
                symptoms=tuple(symptom.text for symptom in trial.symptoms),
            )
            for name, trial in handling(step).items()
        )
    return ()


def _fitting(samples: list[Sample], salt: str, room: int) -> Iterator[StoredSample]:
    """Large replies leave room for fewer inputs. Those that show what is non-deterministic come first."""

    def answers(seen: list[Observation]) -> tuple[Answer, ...]:
        return tuple(answer_of(reply, salt, one) for one in seen if isinstance(reply := one.original, Reply))

    for sample in sorted(samples, key=lambda sample: not (sample.repeats or sample.twins)):
        assert isinstance(sample.first, Reply)
        stored = StoredSample(
            payload=with_placeholders(sample.first)[0],
            answers=answers([sample.first, *sample.repeats]),
            twins=answers(sample.twins),
            is_real_output=sample.is_real_output,
        )
        parts = (
            [one.items, one.activity and one.activity.writes] for one in (*stored.answers, *stored.twins)
        )
        size = len(dumps([stored.payload, *parts]))
        if size <= room:
            room -= size
            yield stored


def _stored_step(step: Endpoint, types: TypeTable) -> StoredStep:
    return StoredStep(
        name=step.name,
        label=step.label,
        shape=step.shape,
        wire=step.wire,
        path=step.path,
        target=step.function.target.label,
        input=types.position_of(step.input_type),
        output=types.position_of(step.output_type),
        unique_fields=tuple(step.unique_fields),
    )


def _stored_call(reply: Reply, types: TypeTable, salt: str) -> StoredCall:
    step, call = reply.endpoint, reply.call
    redactor, is_ours = Redactor(step.secrets()), is_reference(step.function.target.label)
    return StoredCall(
        id=reply.recorded.case.id,
        step=_stored_step(step, types),
        call=replace(call, payload=with_placeholders(reply)[0], about=step.masked(call.about), edits=()),
        needs_witness=call.sets_header(FAIL_ON_CUE) or (bool(step.witness) and (call.staged or not is_ours)),
        edits=tuple((type(edit).__name__, asdict(_masked(edit, redactor))) for edit in call.edits),
        seconds=reply.seconds,
        answer=answer_of(reply, salt, with_framing=True),
        noise=_varying_in_log(step),
        conduct=conduct_of(reply) if reply.dependency_calls else None,
    )


def _masked(edit: Edit, redactor: Redactor) -> Edit:
    if not isinstance(edit, SetHeader):
        return edit
    headers = redactor.headers(tuple((edit.name, value) for value in edit.values))
    return replace(edit, values=tuple(value for _, value in headers))


@shared
def _varying_in_log(step: Endpoint) -> tuple[str, ...]:
    return (
        tuple(field.dotted for field in Behaviour([accepted_sample(step)]).varying)
        if step.discovered.reply
        else ()
    )
