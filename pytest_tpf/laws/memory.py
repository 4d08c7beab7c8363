"""No memory: a result follows its own input, and not the calls before it or beside it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import Unverified
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.values import shown
from pytest_tpf.core.confirm import Difference, confirm
from pytest_tpf.core.diff import STATUS, diff, result_text
from pytest_tpf.core.edge_inputs import empty_inputs, optional_fields
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.learning import ORDINARY, StepModel, learnt
from pytest_tpf.core.team_cases import failing_inputs
from pytest_tpf.protocol.failures import damaged, damages

DECLARE_STATELESS = "If that is meant, declare stateless = false. If it never is, declare stateless = true."

_MOST_TWINS, _MOST_OVERLAPPING = 24, 6
_SHORTEST_ID = 8


def _anothers_values(model: StepModel) -> Iterator[Violation]:
    """An output that has the name of an id in the input holds an earlier call's, or always the same."""
    samples = [reply for reply in model.samples if reply.items]
    pairs = {
        out: source for out, source in model.behaviour.namesakes.items() if source in model.space.id_fields
    }
    is_constant = all(not diff(samples[0], reply, model.behaviour.clocks) for reply in samples[1:])
    for output, source in pairs.items():
        senders = {
            value: one
            for one in model.step.replies
            if not one.is_large
            for value in one.input.get(source, ())
        }
        strangers = [
            (reply, senders.get(values[0], samples[0]))
            for reply in samples
            if (values := reply.output.get(output)) and set(values).isdisjoint(reply.input.get(source, ()))
            if len(str(values[0])) >= _SHORTEST_ID
            and (values[0] in senders or (is_constant and model.behaviour.namesakes.keys() - {output}))
        ]
        if strangers[1:]:
            reply, earlier = strangers[1]
            got = f"{shown(reply.output, [output])}, as for the first"
            yield Violation(reply, shown(reply.input, [source]), got, [earlier])


def _varies_though_declared(model: StepModel) -> Iterator[Violation]:
    """New ids and clock times are no state."""
    step, behaviour = model.step, model.behaviour
    first = model.samples[0]
    ids = {field for field in behaviour.fresh if isinstance(first.output.get(field, [0])[0], str)}
    for _ in range(3 * bool(behaviour.varying - ids)):
        again = step.call(Call(first.payload, "the same input again"))
        if fields := diff(first, again.with_ids_of(first), ids | behaviour.clocks):
            yield Violation.of(Difference([first], [again], fields), "as stateless = true declares")


def _near_twins(model: StepModel) -> Iterator[Violation]:
    """After a call, the same ids with one other value. A cache whose key leaves that field out gives the same."""
    step, space, behaviour = model.step, model.space, model.behaviour
    if not (base := model.served()):
        return
    other = model.unlike(base.payload)

    def twin_of(payload: Json, fields: list[Field]) -> Call:
        for field in fields:
            longer = len(field.get(payload)[0] or ()) + 1 if field.is_length else 0
            payload = space.resized(payload, field, longer) if longer else field.copy(other, payload)
        return Call(payload, f"the same input, except for {', '.join(map(str, fields))}")

    fields = [one.field for one in space.varying if any(one.field.get(base.payload))][
        : step.by_depth(0, _MOST_TWINS, None)
    ]
    replies = step.call_all(twin_of(base.payload, [field]) for field in fields)
    twins = {
        field: one
        for field, one in zip(fields, replies, strict=True)
        if one.served and one.input != base.input
    }
    moved = {field: diff(base, twin, behaviour.varying | behaviour.clocks) for field, twin in twins.items()}
    key = [field for field in twins if moved[field]]
    # The first write may rightly win for an id.
    by_id = set(key) <= set(space.id_fields)
    if by_id and not key[1:] and not step.settings.stateless:
        return
    # A key of every plain field is no id, but the whole input less its lists.
    by_id = by_id and any(not field[1:] and field not in key for field in twins)
    only_copied = [
        field
        for field in key
        if set(moved[field]) <= behaviour.copies.keys() and field not in space.id_fields
    ]
    for group in filter(None, [*([field] for field in twins if not moved[field]), only_copied]):
        usually = f"a cache whose key leaves out {group[0] if not group[1:] else 'part of the input'}"
        doubt = DECLARE_STATELESS if by_id else ""
        if group[0] in space.id_fields:
            twin, firsts = twins[group[0]], set(base.input.get(group[0], ()))
            copies = (output for output, source in behaviour.copies.items() if source == group[0])
            # A rule may leave the copy out of both results.
            if stale := [output for output in copies if firsts.intersection(twin.output.get(output, ()))]:
                got = f"{shown(twin.output, stale)}, as for the first"
                yield Violation(twin, shown(twin.input, group), got, [base], usually, doubt)
            continue

        def after_twin(group: list[Field] = group) -> list[Reply]:
            first = model.anew(base.payload, ORDINARY)
            return [first, step.call(twin_of(first.payload, group))]

        payload = twin_of(base.payload, group).payload
        alone = partial(_alone, model, payload, "the second input, with ids of its own")
        seen = (alone(), after_twin() if group[1:] else [base, twins[group[0]]])
        if seen[1][-1].served and (found := confirm(alone, after_twin, behaviour.unstable, seen)):
            yield Violation.of(found, "as when it comes alone", usually, doubt)


def _alone(model: StepModel, payload: Json, about: str) -> list[Reply]:
    return [model.anew(payload, about)]


def _after_another_call(model: StepModel) -> Iterator[Violation]:
    """One call, after each of two others. It leaves out what it can, since a gap is where old values show."""
    step, behaviour = model.step, model.behaviour
    if not (one := model.served()):
        return
    sparse = full = model.ordinary()
    for field in optional_fields(step):
        is_leaf = field in model.space.domains and field not in model.space.id_fields[:1]
        sparse = field.set(sparse, None) if is_leaf else sparse

    def after(other: Json, payload: Json) -> list[Reply]:
        return [step.call(Call(other, ORDINARY)), model.anew(payload, "one more input, the same each time")]

    for payload in (sparse, full):
        control, case = (partial(after, other, payload) for other in (one.payload, model.unlike(one.payload)))
        seen = control(), case()
        if found := confirm(control, case, behaviour.unstable, seen):
            yield Violation.of(found, "as in call 2", doubt=_doubt_about(model, found.fields))
        if any(side[-1].served for side in seen):
            return


def _doubt_about(model: StepModel, fields: list[Field]) -> str:
    """A field of the step's own may be meant to tell of other calls. One that it passes on is not."""
    own = {STATUS, *model.behaviour.passed_on, *model.behaviour.namesakes, *model.behaviour.formulas}
    return DECLARE_STATELESS if own.isdisjoint(fields) else ""


def _failures(step: Endpoint) -> list[Call]:
    """A malformed call, and inputs that the step starts work on: one for each way to fail, after any good items."""
    others = not step.is_quick and [
        *(case.reply for case in empty_inputs(step)),
        *failing_inputs(step),
    ]
    failed = sorted(
        (reply for reply in others or () if not reply.served), key=lambda one: -len(one.call.edge_fields)
    )
    late = list({reply.http: reply for reply in failed}.values())[:3]
    turned = (
        Call(one.payload[::-1] if step.shape.streams_in else one.payload, one.call.about) for one in late
    )
    return [damaged(step, damages(step)[0]), *turned]


def _after_failures(step: Endpoint) -> Iterator[Violation]:
    """The accepted call after a failure in the same execution, against the same after a success."""

    def after(call: Call) -> list[Reply]:
        first = step.new_dispatch()
        second = replace(step.new_dispatch(), execution_id=first.execution_id)
        return [*step.call_all([call.with_dispatch(first)]), step.call(step.accepted.with_dispatch(second))]

    for failure in _failures(step):
        case = after(failure)
        if not case[1:]:
            raise Unverified("a gateway stopped the malformed request before it reached the app")
        if not case[-1].served:
            yield Violation(case[-1], "success", after=case[:-1])
        elif not failure.malformation:
            model, first, control = learnt(step), step.accepted_reply, partial(after, step.accepted)
            ignoring = model.behaviour.unstable
            if diff(first, case[-1].with_ids_of(first), ignoring) and (
                found := confirm(control, partial(after, failure), ignoring, (control(), case))
            ):
                usually = "a buffer that only a success clears"
                yield Violation.of(found, "as after a success", usually, _doubt_about(model, found.fields))


def _among_overlapping(model: StepModel) -> Iterator[Violation]:
    """A race shows only now and then: often among overlapping calls, and never for the same calls alone."""
    step, behaviour = model.step, model.behaviour
    samples = model.samples[: min(_MOST_OVERLAPPING, step.run.settings.concurrency)]
    # A field with few values may be a draw of lots.
    few = {field for field in samples[0].output if len({str(one.output.get(field)) for one in samples}) <= 2}
    ignoring = few | behaviour.fresh | behaviour.clocks

    def wrong(send: Callable[[list[Call]], list[Reply]], right: list[Reply]) -> list[Difference[Reply]]:
        pairs = zip(
            right,
            send([Call(one.payload, "an ordinary input, concurrently with others") for one in right]),
            strict=True,
        )
        found = (
            Difference([one], [other], diff(one, other.with_ids_of(one), ignoring)) for one, other in pairs
        )
        return [one for one in found if one.fields and not one.case[0].refused]

    def in_turn(calls: list[Call]) -> list[Reply]:
        return list(map(step.call, calls))

    if not wrong(step.call_together, samples):
        return
    alone = in_turn([Call(one.payload, ORDINARY) for one in samples])
    # From another start each time, or a rota would keep in step.
    if not any(wrong(in_turn, alone[start:] + alone[:start]) for start in (1, 0, 2, 2, 1)):
        seen = [one for _ in range(5) for one in wrong(step.call_together, alone)]
        if len(seen) >= 4:
            expected = f"{result_text(seen[0].control[0], seen[0].fields)}, as when it is alone"
            yield Violation(
                seen[0].case[0], expected, result_text(seen[0].case[0], seen[0].fields), seen[0].control
            )


def _takes_odd_inputs(model: StepModel) -> bool:
    return model.step.takes_edge_values


RECOVERS = Law[Endpoint](_after_failures, retries=1, is_quick=True)
_law = partial(Law[StepModel], declaration="stateless")
LAWS = (
    _law(_anothers_values, "a result that is kept in a field of the bean", is_quick=True),
    _law(_varies_though_declared, premise=lambda model: model.step.settings.stateless, is_quick=True),
    _law(_near_twins, premise=_takes_odd_inputs, retries=1),
    _law(_after_another_call, "an object that is reused from call to call", _takes_odd_inputs),
    _law(
        _among_overlapping,
        "an object that threads share, such as a SimpleDateFormat",
        lambda model: _takes_odd_inputs(model) and model.step.can_overlap and model.samples[2:],
    ),
)
