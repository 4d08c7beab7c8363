"""Retries: a call that comes again under its key is safe, and keys never mix callers up."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.contract import headers
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.shapes import ENVELOPE_WIRES
from pytest_tpf.contract.values import shown
from pytest_tpf.core.diff import diff
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.learning import StepModel
from pytest_tpf.laws.spelling import with_fields_reversed
from pytest_tpf.protocol.known_fault_matchers import cause_lost

_UNDER_K = "an ordinary input with idempotency key k"
# Longer than the columns and cache keys in which a key is often cut short. TPF's own keys grow to this.
_LONG_KEY = 200


def as_retry(call: Call, about: str = "the same call and key", attempt: int = 1) -> Call:
    return replace(call.with_header(headers.RETRY_ATTEMPT, attempt), about=f"{about}, as attempt {attempt}")


def reordered_retry(step: Endpoint, first: Reply) -> Call:
    payload = step.payload_of(with_fields_reversed(step, first.sent_items))
    return as_retry(
        replace(first.call, payload=payload), "the same call and key, with its fields in another order"
    )


def _ordinary(model: StepModel, about: str) -> Call:
    return Call(model.ordinary(), about)


def _anew(model: StepModel, reply: Reply) -> Reply:
    return model.step.call(Call(reply.payload, "that input, under a key of its own"))


def _is_clean_refusal(reply: Reply) -> bool:
    return reply.refused or bool(cause_lost(reply))


def _has_result(reply: Reply) -> bool:
    return reply.outcome == "served" and not all(field.is_length for field in reply.output)


def _made_ids(model: StepModel, reply: Reply) -> list[Field]:
    """The fields that are new each time that the step runs. An echo of a header is not among them."""
    sent = [value for name in headers.DISPATCH_HEADERS if (value := reply.sent_header(name))]
    values = {field: reply.output.get(field, [None])[0] for field in model.behaviour.fresh}
    return [
        field
        for field, value in values.items()
        if isinstance(value, str) and value not in sent and len(value) >= 8
    ]


def _bad_retry(model: StepModel, first: Reply, retry: Reply) -> Iterator[Violation]:
    behaviour = model.behaviour
    if not _has_result(first) or _is_clean_refusal(retry):
        return
    if not _has_result(retry):
        got = (
            None
            if retry.crashed
            else f"{retry.http} with no result, so a caller who missed the first has none"
        )
        yield Violation(retry, "the first answer again, a new result, or 409", got, [first])
        return
    # A store that keeps answers in another form gives back something else. A flag that marks a replay is no change.
    changed = [
        one
        for one in diff(first, retry, behaviour.varying)
        if one in behaviour.copies or one in behaviour.formulas
    ]
    if changed and not diff(
        first, _anew(model, first).with_ids_of(first), behaviour.varying | behaviour.clocks
    ):
        got = f"{shown(retry.output, changed)}, though the stored answer had {shown(first.output, changed)}"
        yield Violation(retry, "the first answer, whole", got, [first])


def _in_turn(model: StepModel) -> Iterator[Violation]:
    step = model.step
    first = model.served(about=_UNDER_K) or step.call(step.accepted)
    yield from _bad_retry(model, first, retry := step.call(as_retry(first.call)))
    ids = _made_ids(model, first)
    if step.is_quick or not ids or not retry.served or set(ids) <= set(diff(first, retry)):
        return
    # It keeps its keys, and so must know a retry in any spelling, and under a key of any length.
    dispatch = step.new_dispatch()
    long = step.call(
        _ordinary(model, "a call under a long key").with_dispatch(
            replace(dispatch, key=dispatch.key.ljust(_LONG_KEY, "-"))
        )
    )
    for one, again in ((first, reordered_retry(step, first)), (long, as_retry(long.call))):
        if one.served and (other := step.call(again)).served and set(ids) <= set(diff(one, other)):
            got = f"{shown(other.output, ids)}: it ran again"
            yield Violation(
                other,
                "the first answer, as a plain retry gets",
                got,
                [one],
                "an idempotency store that hashes the raw request, or truncates keys",
            )


def _wrong_answer(model: StepModel, first: Reply, second: Reply, may_refuse: bool) -> Iterator[Violation]:
    """`second` has another input than `first`. Beside a control, it must not suffer for its key."""
    clocks = model.behaviour.clocks
    is_replay = second.served and not diff(first, second, clocks)
    is_turned_down = not _has_result(second) and not (may_refuse and _is_clean_refusal(second))
    if first.served and not second.follows_lost_try and (is_replay or is_turned_down):
        control = _anew(model, second)
        differs = diff(first, control, model.behaviour.varying | clocks) or (
            _made_ids(model, second) and diff(first, control, clocks)
        )
        if _has_result(control) and (differs or not is_replay):
            expected = "its own result" + ", or a refusal" * may_refuse
            yield Violation(second, expected, "the first call's result" if is_replay else None, [first])


def _with_another_input(model: StepModel) -> Iterator[Violation]:
    """TPF's orchestrator sends one key with every item of a run."""
    if not (first := model.served(about=_UNDER_K)):
        return
    other = model.unlike(first.payload)
    same_ids = model.with_same_ids(first.payload, other)
    for about, payload in {"another input": other, "the same ids with other values": same_ids}.items():
        if payload != first.payload:
            second = model.step.call(first.call.with_payload(payload, f"{about}, under the same key"))
            yield from _wrong_answer(model, first, second, may_refuse=True)


def _at_once(model: StepModel) -> Iterator[Violation]:
    first = model.step.prepared(_ordinary(model, _UNDER_K))
    replies = model.step.call_together(
        [first, *(as_retry(first, "the same call and key, concurrently", n) for n in (1, 2))]
    )
    if any(reply.follows_lost_try for reply in replies):
        return
    if served := next(filter(_has_result, replies), None):
        for reply in (one for one in replies if one is not served):
            yield from _bad_retry(model, served, reply)
    elif _has_result(_anew(model, replies[0])):
        yield Violation(replies[-1], "one of them to succeed", after=replies[:-1])


def _after_deadline(model: StepModel) -> Iterator[Violation]:
    step = model.step
    call = step.prepared(_ordinary(model, ""))
    late = step.call(
        call.with_header(headers.DEADLINE, step.epoch_ms(-360), note="passed, with idempotency key k")
    )
    retry = step.call(as_retry(call, "the same key, with a deadline in the future"))
    if not (late.served or _has_result(retry) or retry.follows_lost_try) and _has_result(_anew(model, retry)):
        yield Violation(retry, "success, since the first try did nothing", after=[late])


def _after_step_before(model: StepModel) -> Iterator[Violation]:
    step, dispatch = model.step, model.step.new_dispatch()
    place = step.pipeline_steps.index(step) if step in step.pipeline_steps else 0
    if not place or (before := step.pipeline_steps[place - 1]).discovered.reply is None or before.effects:
        return
    first = before.call(
        replace(before.accepted, about="a valid call with idempotency key k", dispatch=dispatch)
    )
    second = step.call(
        replace(step.accepted, about="the same key, as an orchestrator sends it", dispatch=dispatch)
    )
    is_replay = second.served and second.response.body == first.response.body
    if (is_replay or not _has_result(second)) and not second.follows_lost_try:
        control = _anew(model, second)
        if _has_result(control) and (not is_replay or diff(second, control, model.behaviour.unstable)):
            yield Violation(second, "its own result. Each step must store its keys separately", after=[first])


def _with_like_keys(model: StepModel) -> Iterator[Violation]:
    """One key, then those that a careless store takes for it."""
    step, common = model.step, model.step.new_dispatch()
    endings = {
        "a key that ends in Aa": ":Order|x:Aa",
        "that key with BB for Aa, which has the same Java hash code": ":Order|x:BB",
        "that key with aa for Aa": ":Order|x:aa",
        "that key with its : and | swapped": "|Order:x|Aa",
    }
    for start in (common.key.ljust(_LONG_KEY, "-"), common.key):
        first, *others = (
            _ordinary(model, f"an input of its own, under {about}").with_dispatch(
                replace(common, key=start + ending)
            )
            for about, ending in step.sample(list(endings.items()), quick=2)
        )
        if (reply := step.call(first)).served:
            for second in step.call_all(others):
                yield from _wrong_answer(model, reply, second, may_refuse=False)
            return


def _with_no_key(model: StepModel) -> Iterator[Violation]:
    calls = (_ordinary(model, "").without_header(headers.IDEMPOTENCY_KEY) for _ in range(2))
    first, second = (
        model.step.call(replace(call, about="an input of its own, with no key")) for call in calls
    )
    yield from _wrong_answer(model, first, second, may_refuse=False)


_law = partial(Law[StepModel], retries=1)
RETRY = (
    _law(_in_turn, is_quick=True),
    _law(_with_another_input, premise=lambda model: model.samples),
    _law(_after_deadline),
    _law(_after_step_before),
    _law(_at_once, premise=lambda model: model.step.can_overlap, retries=2),
)
ISOLATION = (
    _law(_with_like_keys, is_quick=True),
    _law(_with_no_key, premise=lambda model: model.step.wire not in ENVELOPE_WIRES),
)
