"""Links: each step takes what the one before really gives, and the orchestrator gives what its steps do."""

from collections.abc import Iterator
from contextlib import suppress

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.dependencies import own_calls
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.observation import Observation, Snapshot
from pytest_tpf.calls.outcomes import Unverified
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.contract.values import is_number, shown
from pytest_tpf.core.confirm import confirm
from pytest_tpf.core.diff import result_text
from pytest_tpf.core.exploration import Link, everyday_replies, links
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.learning import learnt
from pytest_tpf.core.minimise import departures, minimise
from pytest_tpf.core.step_chain import ChainRun, run_chain
from pytest_tpf.pipeline.links import feeds
from pytest_tpf.protocol.known_fault_matchers import cause_lost
from pytest_tpf.sandbox.needs import lacks

_CALLS_TO_BLAME = 16


def takes_no_link(step: Endpoint) -> bool:
    return not step.discovered.follows_step_before and not any(link.reply.served for link in links(step))


def _broken_links(step: Endpoint) -> Iterator[Violation]:
    unserved = sorted(
        (link for link in links(step) if not link.reply.served), key=lambda link: not link.reply.crashed
    )
    blamed: set[Field | None] = set()
    for link in unserved[:3]:
        source, reply = link.source, link.reply
        expected, is_crash = (
            f"success for the output of {source.endpoint.name}",
            reply.crashed and not cause_lost(reply),
        )
        may_be_crash = is_crash or step.wire is WireName.INVOKE
        if step.effects:
            yield from [Violation(reply, expected, after=[source])] * is_crash
        # A value on which a rule of the step before turns may well be past a limit of this one.
        elif (may_be_crash or source in everyday_replies(source.endpoint)) and not step.call(
            Call(reply.payload)
        ).served:
            step.confirm_working()
            field = _field_to_blame(step, reply)
            if field not in blamed and _is_fault(step, link, field, is_crash):
                blamed.add(field)
                cause = f", for its {shown(reply.input, [field])}" if field else ""
                yield Violation(reply, expected, f"{reply.text[:160]}{cause}", [source], _missing_data(reply))


def _missing_data(reply: Reply) -> str:
    """The likelier cause, where the step failed right after a dependency lacked what it asked for."""
    missed = [call for call in own_calls(reply.recorded)[-1:] if call.missing or call.found_nothing]
    return f"missing test data or a missing stub: it {reply.endpoint.masked(lacks(missed))}" if missed else ""


def _field_to_blame(step: Endpoint, reply: Reply) -> Field | None:
    """The one field that keeps the accepted input from being served."""
    usual = step.accepted.payload

    def unserved(payload: Json) -> Reply | None:
        other = step.call(Call(payload, "that output, with some values from the valid input"))
        return other if (other.http, other.outcome) == (reply.http, reply.outcome) else None

    smallest = minimise(reply.payload, usual, unserved, _CALLS_TO_BLAME, ids_too=True) or reply
    fields = {Field.at(path) for path, _, _ in departures(smallest.payload, usual, ids_too=True)}
    return fields.pop() if len(fields) == 1 else None


def _is_fault(step: Endpoint, link: Link, field: Field | None, is_crash: bool) -> bool:
    """A step may refuse a value that we made up and the one before passed on, but not one that was made there."""
    before, takes_none = link.source.endpoint, takes_no_link(step)
    if field is None:
        return is_crash or takes_none
    values = link.reply.input.get(field, [])
    given = {value for some in link.source.input.values() for value in some if not is_number(value)}
    is_made = not (values and set(values) <= given | set(link.source.input.get(field, ())))
    with suppress(Unverified):
        is_made = is_made and field not in learnt(before).behaviour.passed_on
    if not is_made:
        chain = before.pipeline_steps[: before.pipeline_steps.index(before) + 1]
        is_teams = link.source is before.accepted_reply and not any(
            one.discovered.is_generated for one in chain
        )
        return (is_crash and (takes_none or not all(isinstance(one, str) for one in values))) or (
            takes_none and is_teams
        )
    # A limit on a total is a business rule. No step is meant to refuse the zero that the one before starts from.
    return is_crash or takes_none or not (values and all(is_number(value) and value > 0 for value in values))


def step_by_step(orchestrator: Endpoint, items: list[Json]) -> ChainRun:
    steps = orchestrator.pipeline_steps
    if not orchestrator.reaches_only_judged_steps or not all(step.discovered.reply for step in steps):
        raise Unverified(
            "not all of its steps could be called, so their results cannot be compared with its own"
        )
    if not all(
        any(feeds(one.step, step.step) for one in steps[:place]) for place, step in enumerate(steps) if place
    ):
        raise Unverified("the declared types do not show which step takes which output")
    return run_chain(steps, items)


def _unfinished(step: Endpoint) -> Iterator[Violation]:
    for reply in [reply for reply in step.replies if not reply.served and not reply.call.edits][:1]:
        with suppress(Unverified):
            run = step_by_step(step, reply.sent_items)
            if run.is_whole and run.items and not step.attempt(Call(reply.payload)).served:
                yield Violation(
                    reply, "a result, as its steps give for this input when they are called one by one"
                )


def _unlike_its_steps(step: Endpoint) -> Iterator[Violation]:
    payloads = [step.accepted_reply.payload]
    if (first := step.first_step) and first.discovered.reply:
        others = [reply for reply in everyday_replies(first)[1:] if reply.items]
        # The one that fans out furthest, and some with tricky values.
        chosen = sorted(others, key=lambda reply: (bool(reply.call.edge_fields), -len(reply.items)))[:1]
        chosen += [reply for reply in others if reply.call.edge_fields][: step.by_depth(0, 1, 4)]
        payloads += [
            step.ruled(step.payload_of(reply.sent_items)) for reply in chosen[: step.by_depth(0, None, None)]
        ]
    compared = False
    for payload in payloads:
        runs: list[ChainRun] = []

        def by_steps(payload: Json = payload, runs: list[ChainRun] = runs) -> list[Observation]:
            runs.append(step_by_step(step, step.items_of(payload)))
            return [
                Snapshot(step.step, payload, "served" if runs[-1].is_whole else "refused", runs[-1].items)
            ]

        def whole(payload: Json = payload) -> list[Observation]:
            return [step.call(Call(payload, "the same input, to the orchestrator"))]

        due = by_steps()
        if runs[0].is_whole and not runs[0].overruled and (runs[0].items or payload is payloads[0]):
            compared, noise = True, learnt(step.pipeline_steps[-1]).behaviour.unstable
            got = [step.accepted_reply] if payload is payloads[0] else whole()
            if (found := confirm(by_steps, whole, noise, (due, got))) and isinstance(got[0], Reply):
                expected = f"{result_text(due[0], found.fields)}, as from the steps one by one"
                yield Violation(
                    got[0],
                    expected,
                    result_text(got[0], found.fields),
                    [runs[0].replies[0], runs[0].replies[-1]],
                )
    if not compared:
        raise Unverified("no input got through all the steps. Give one with --tpf-input")


TAKES_REAL_OUTPUTS = Law[Endpoint](_broken_links, is_quick=True, most_findings=3)
END_TO_END = (
    Law[Endpoint](_unfinished, premise=lambda step: step.discovered.reply is None, is_quick=True),
    Law[Endpoint](_unlike_its_steps, premise=lambda step: step.discovered.reply, is_quick=True),
)
