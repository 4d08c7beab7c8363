"""Kept values: what a step copies or adds up stays whole, for edge values too."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.fields import ITEM_COUNT, LENGTH, Field
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.secrets import is_secret_path
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.contract.values import columns, is_modest, is_number, shown, values_text
from pytest_tpf.core.edge_inputs import empty_inputs, tricky_inputs
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.learning import StepModel
from pytest_tpf.core.minimise import departures, minimise
from pytest_tpf.laws.damage import Damage, damages_between
from pytest_tpf.pipeline.types import DISCRIMINATOR

_KEEPS = "If it must pass through unchanged, declare it under keeps."
_MOST_VALUES, _MOST_LARGE_REPLIES = 8, 12
_SUSPECTS_A_FIELD, _CALLS_TO_MINIMISE = 2, 14


@shared
def plain_successes(step: Endpoint) -> list[Reply]:
    """From the whole log. Long streams, and replays under an old key, show nothing of a single value."""
    empty_inputs(step), tricky_inputs(step)
    replies = (reply for reply in step.replies if reply.outcome == "served" and reply.is_plain)
    short = [one for one in replies if len(one.sent_items) <= _MOST_VALUES]
    large = [one for one in short if one.is_large and len(one.items) <= _MOST_VALUES * 2][
        :_MOST_LARGE_REPLIES
    ]
    for reply in large:
        reply.keep_output()
    return [one for one in short if (one in large or not one.is_large) and any(one.output[ITEM_COUNT])]


def followed_fields(model: StepModel) -> dict[Field, Field]:
    """For an output: the input that it is taken from, or is named after."""
    behaviour = model.behaviour
    pairs = {
        output: source for output, source in behaviour.namesakes.items() if output not in behaviour.varying
    }
    return {
        out: source
        for out, source in (pairs | behaviour.passed_on).items()
        if not (out.is_length or source.is_length)
    }


def _smallest(
    model: StepModel, reply: Reply, shows: Callable[[Reply], object]
) -> tuple[Reply, dict[Field, Json]]:
    """The simplest call that shows the same, and what sets its input apart."""

    def again(payload: Json) -> Reply | None:
        other = model.step.call(Call(fresh := model.space.with_fresh_ids(payload), model.about(fresh)))
        return other if other.served and shows(other) else None

    reply = minimise(reply.payload, model.space.base, again, _CALLS_TO_MINIMISE) or reply
    return reply, {
        model.space.field_at(path): value for path, value, _ in departures(reply.payload, model.space.base)
    }


def _violation(reply: Reply, field: Field, sent: object, got: object, damage: Damage) -> Violation:
    got = f"{values_text([got])}: it was {damage.what}"
    return Violation(
        reply, f"{field} = {values_text([sent])}", got, (), damage.usually, _KEEPS * damage.may_be_meant
    )


def _is_runtimes(model: StepModel, value: object) -> bool:
    """Lambda's own Python runtime reads a fraction as a double."""
    return model.step.wire is WireName.INVOKE and isinstance(value, Decimal) and abs(value) > 10**15


def _damage_in(model: StepModel, output: Field, source: Field, reply: Reply) -> Violation | None:
    before, after = reply.input.get(source, [None]), reply.output.get(output, [])
    if before == after:
        return None
    lost = [value for value in dict.fromkeys(before) if value not in after][:_MOST_VALUES]
    new = [value for value in dict.fromkeys(after[: _MOST_VALUES * 4]) if value not in before][:_MOST_VALUES]
    is_copy = output in model.behaviour.passed_on
    if len(lost) * len(new) > 1 and len(before) != len(after) and not is_copy:
        # Values that are tidied and sorted cannot be paired.
        return None
    pairs = (
        zip(before, after, strict=True)
        if len(before) == len(after)
        else ((one, other) for one in lost for other in new)
    )
    kind = model.step.output_type.as_field().at(output).kind
    for old, changed in (pair for pair in pairs if pair[0] in lost and pair[1] in new):
        for damage in () if _is_runtimes(model, old) else damages_between(old, changed, kind):
            if is_copy or not damage.needs_copy:
                return _violation(reply, output, old, changed, damage)
    return None


def _damaged(model: StepModel) -> Iterator[Violation]:
    """A known kind of damage follows from the value alone. A change that needs another field is a rule."""
    replies = plain_successes(model.step)
    for output, source in followed_fields(model).items():
        damage_in = partial(_damage_in, model, output, source)
        suspects = sorted(filter(None, map(damage_in, replies)), key=lambda one: bool(one.doubt))
        for suspect in suspects[:_SUSPECTS_A_FIELD]:
            reply, causes = _smallest(model, suspect.reply, damage_in)
            if causes.keys() <= {source} and (violation := damage_in(reply)):
                yield violation
                break


def _miscalculated(model: StepModel) -> Iterator[Violation]:
    replies = plain_successes(model.step)
    for output, formula in model.behaviour.formulas.items():
        kind = model.step.output_type.as_field().at(output).kind
        for reply in replies:
            terms, (got, *_) = formula.terms(reply.input), reply.output.get(output, [None])
            # Items that are alike may be counted once by design.
            exact = 0 if is_modest(got) and got == sum(set(terms)) else sum(terms)
            if (
                is_number(got)
                and exact
                and exact != got
                and abs(exact) < 10**19
                and 10**8 % exact.denominator == 0
            ):
                due = int(exact) if exact.denominator == 1 else Decimal(exact.numerator) / exact.denominator
                if not _is_runtimes(model, due) and (damage := next(damages_between(due, got, kind), None)):
                    yield _violation(reply, output, due, got, damage)
                    break


def _is_lost(model: StepModel, output: Field, source: Field, reply: Reply) -> bool:
    """Whether a value was sent and is not in a result that has a place for it."""
    sent, got = reply.input, reply.output
    # On protobuf a default value is no value, and a step may well tidy a blank text away.
    values = [
        one
        for one in sent.get(source, ())
        if str(one).strip() and (one or model.step.wire is not WireName.OPERATOR)
    ]
    variant = model.step.output_type.variants.get(str(got.get(Field([DISCRIMINATOR]), [None])[0]))
    lists = (Field(output[:end]) / LENGTH for end in range(len(output) + 1))
    if any(got.get(one) == [0] for one in lists) or (variant and variant.child(output[0]).kind == "unknown"):
        return False
    is_one_for_one = (
        model.behaviour.is_itemwise and got[ITEM_COUNT] == sent[ITEM_COUNT] and not output[1:] and not variant
    )
    due = len(values) if is_one_for_one and output / LENGTH not in got else min(len(values), 1)
    if len(got.get(output, ())) >= due:
        return False
    if model.behaviour.is_itemwise and len(reply.items) >= len(reply.sent_items):
        return True
    # It may be taken from an item that has none, while the others are merged or left out.
    rows = (columns([item], model.step.input_type.as_field()) for item in reply.sent_items)
    return not any(set(values).isdisjoint(row.get(source, ())) for row in rows)


def _is_single(model: StepModel, output: Field) -> bool:
    """Whether a result has one value there, which no filter can have taken out of a list."""
    return not output[1:] and model.step.output_type.as_field().child(output.name).kind != "list"


def _lost(model: StepModel) -> Iterator[Violation]:
    """A field that it was seen to copy is null under some condition."""
    replies, behaviour = plain_successes(model.step), model.behaviour
    pairs = {
        output: source
        for output, source in followed_fields(model).items()
        if output in behaviour.copies or output not in behaviour.passed_on or _is_single(model, output)
        if output.name == source.name != "(keys)"
        and sum({*one.output.get(output, [None])} == {*one.input.get(source, ())} for one in replies) >= 3
    }
    told: set[Field] = set()
    for output, source in pairs.items():
        is_lost = partial(_is_lost, model, output, source)
        if output not in told and (suspect := next(filter(is_lost, replies), None)):
            reply, causes = _smallest(model, suspect, is_lost)
            told |= (gone := {field for field in pairs if _is_lost(model, field, pairs[field], reply)})
            is_default = causes.keys() <= {source} and not any(reply.input[source])
            takes_others_along = set(map(str, causes.values())) == {"None"} and len(gone) > 1
            usually = (
                "a writer that skips default values"
                if is_default
                else "a mapper that stops early, or a branch that forgets it"
            )
            doubt = "" if is_default or takes_others_along else _KEEPS
            yield Violation(
                reply, shown(reply.input, [source]), shown(reply.output, sorted(gone)), (), usually, doubt
            )


def _not_as_declared(model: StepModel) -> Iterator[Violation]:
    declared = list(map(Field.parse, model.step.settings.keeps))
    for reply in plain_successes(model.step):
        for field, sent in reply.input.items():
            if field.is_within(declared) and not field.is_length:
                got = reply.output.get(field, [])
                if _is_lost(model, field, field, reply) or not set(got) <= set(sent):
                    yield Violation(
                        reply, f"{shown(reply.input, [field])}, as keeps declares", values_text(got)
                    )


def _swapped(model: StepModel) -> Iterator[Violation]:
    """A return or a refund may swap two fields by design."""
    for output, source in model.behaviour.passed_on.items():
        own, reply = model.behaviour.namesakes.get(output), model.samples[0]
        if own and own != source and not source.is_length and own in reply.input:
            got = f"{values_text(reply.output.get(output))}, which is {source}"
            yield Violation(reply, f"{output} = {values_text(reply.input[own])}", got, doubt=_KEEPS)


def _never_set(model: StepModel) -> Iterator[Violation]:
    """Null, false, 0 or an empty list whatever was sent: what Java gives a field that nothing sets."""
    step = model.step
    replies = [reply for reply in (step.accepted_reply, *model.samples) if reply.items]
    for name in step.output_type.fields:
        is_declared = name in step.settings.keeps
        holding = [reply for reply in replies if any(item.get(name) for item in reply.sent_items)]
        got = [item.get(name) for reply in replies for item in reply.items]
        if len(holding) > (0 if is_declared else 2) and not any(got) and not is_secret_path((name,)):
            expected = f"{name} = {values_text([item.get(name) for item in holding[0].sent_items])}"
            always = f"{values_text(got[:1])}, in all of {len(holding)} calls"
            yield Violation(holding[0], expected, always, doubt="" if is_declared else _KEEPS)


_law = partial(Law[StepModel], is_quick=True, most_findings=6)
LAWS = (
    _law(_not_as_declared, premise=lambda model: model.step.settings.keeps, most_findings=1),
    _law(_damaged),
    _law(_miscalculated),
    _law(_lost),
    _law(_swapped, "a bug in the mapper", lambda model: model.samples),
)
ARRIVES = _law(
    _never_set,
    "a field that the mapper lacks, or that has no setter",
    lambda model: (
        not (model.step.is_orchestrator or model.step.output_type.variants or model.step.output_type.guessed)
    ),
)
