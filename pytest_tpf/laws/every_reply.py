"""Over the whole log: no reply holds another caller's data or a credential, ids are new, and clocks move."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.contract import headers
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import digest, show
from pytest_tpf.contract.shapes import HTTP_WIRES
from pytest_tpf.contract.values import Moment, values_text
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.learning import ORDINARY, StepModel
from pytest_tpf.generate.domain import Freedom
from pytest_tpf.generate.ids import without_ids
from pytest_tpf.laws.memory import DECLARE_STATELESS
from pytest_tpf.laws.wear import wait_until_worn
from pytest_tpf.protocol.failures import damaged, damages

_LONGEST_SEARCHED = 200_000
# More calls than this share an id only on purpose.
_MOST_INSTANCES = 8
_SHORTEST_RANDOM_ID = 16
_RANDOM_UUID = r"\w{8}-\w{4}-4\w{3}-[89ab]\w{3}-\w{12}"


def _credentials(step: Endpoint) -> Iterator[Violation]:
    secrets = [secret for secret in step.function.target.secrets() if len(secret) >= 8]
    for reply in step.replies:
        cookies = reply.header("set-cookie") or ""
        if any(secret.encode() in reply.response.body and secret not in cookies for secret in secrets):
            yield Violation(reply, "no credential in the reply")


def _marks(step: Endpoint, text: str) -> set[str]:
    """The ids of this run's inputs and calls that a text holds."""
    return step.run.tracers.within(text) | set(re.findall(rf"{re.escape(step.run.id_prefix)}\d{{5}}", text))


def _sent_text(reply: Reply) -> str:
    return f"{reply.request.headers} {show(reply.payload)} {reply.call.dispatch}"


def _foreign_data(model: StepModel) -> Iterator[Violation]:
    step = model.step
    # A call that has no ids of its own, just after one that has.
    for call in step.sample(
        [damaged(step, damages(step)[0]), step.accepted] if step.wire in HTTP_WIRES else [], quick=0
    ):
        if not step.function.left_alone:
            step.call(Call(model.ordinary(), ORDINARY))
            step.call_all(
                [replace(call.without_header(*headers.DISPATCH_HEADERS), about=f"{call.about}, with no ids")]
            )
    replies = step.replies
    steps = [step, *(other for other in step.pipeline_steps if other is not step)]
    doubts: list[Violation] = []
    for reply in replies:
        response = reply.response
        marks = _marks(step, f"{response.headers} {response.body[:_LONGEST_SEARCHED].decode('latin-1')}")
        if len(doubts) < 20 and marks and (foreign := marks - _marks(step, _sent_text(reply))):
            mark = min(foreign)
            everyones = (one for other in steps for one in other.replies)
            owner = next((one for one in everyones if mark in _sent_text(one).lower()), None)
            if owner and (leak := _leak(model, reply, mark, owner)):
                doubts += [leak] * bool(leak.doubt)
                yield from [leak] * (not leak.doubt)
    yield from doubts[:1]


def _leak(model: StepModel, reply: Reply, mark: str, owner: Reply) -> Violation | None:
    step, space, behaviour = model.step, model.space, model.behaviour
    key = reply.sent_header(headers.IDEMPOTENCY_KEY)
    places = [
        field for field, values in reply.output.items() if any(mark in str(one).lower() for one in values)
    ]
    in_common = [
        field
        for field, values in reply.input.items()
        if not set(values).isdisjoint(owner.input.get(field, ()))
    ]
    names_the_call = bool(reply.status and mark in (reply.status.request_id or ""))
    # Calls about one order or one customer may rightly know of each other.
    is_related = not names_the_call and not set(in_common).isdisjoint(space.id_fields)
    if is_related or (key and key == owner.sent_header(headers.IDEMPOTENCY_KEY)):
        return None
    is_passed_on = any(field in behaviour.passed_on or field in behaviour.namesakes for field in places)
    may_be_related = any(
        (domain := space.domains.get(field)) is None
        or domain.freedom is Freedom.FIXED
        or domain.form == "integer"
        for field in in_common
        if not field.is_length
    )
    own = _marks(step, show(reply.payload))
    is_mixed_in = not may_be_related and any(own & _marks(step, str(reply.output[field])) for field in places)
    if step.settings.stateless is False and not (names_the_call or is_passed_on):
        return None
    is_sure = (
        step.settings.stateless
        or not places
        or is_passed_on
        or is_mixed_in
        or mark.startswith(step.run.id_prefix)
    )
    got = f"{mark}{f' in {places[0]}' if places else ''}, which only the first call was sent"
    return Violation(
        reply, "no data from another call", got, [owner], doubt="" if is_sure else DECLARE_STATELESS
    )


def _made_values(model: StepModel) -> dict[Field, list[tuple[Reply, object]]]:
    """The first value of each output that the step does not pass on, from each call that had a key of its own."""
    found = defaultdict(list)
    by_key = {reply.call.dispatch: reply for reply in reversed(model.step.replies) if not reply.call.edits}
    for reply in sorted(by_key.values(), key=lambda reply: reply.at):
        for field, values in reply.output.items() if reply.served and not reply.is_large else ():
            if field not in model.behaviour.passed_on and field not in model.behaviour.namesakes:
                found[field].append((reply, values[0]))
    sent = {
        value
        for reply in model.step.replies
        if not reply.is_large
        for values in reply.input.values()
        for value in values
    }
    return {field: seen for field, seen in found.items() if sent.isdisjoint(value for _, value in seen)}


def _repeated_ids(model: StepModel) -> Iterator[Violation]:
    """New values keep coming for one and the same input, and yet one that was given out comes back later."""
    for field, seen in _made_values(model).items():
        if not all(
            isinstance(value, str) and len(value) >= _SHORTEST_RANDOM_ID and " " not in value
            for _, value in seen
        ):
            continue
        holders, by_input = defaultdict(list), defaultdict(set)
        for reply, value in seen:
            holders[value].append(reply)
            by_input[digest(reply.payload)].add(value)
        is_fresh = field in model.behaviour.varying or max(map(len, by_input.values())) > 2
        if not is_fresh or max(map(len, holders.values())) > _MOST_INSTANCES:
            continue
        for value, (first, *others) in holders.items():
            again = others[-1] if others else first
            # A batch's id is given to calls in a row, and one that follows from an id or the content repeats with that.
            between = (one for one, other in seen if other != value and first.at + first.seconds < one.at)
            is_later = any(one.at + one.seconds < again.at for one in between)
            if is_later and (field in model.behaviour.fresh or _are_unrelated(model, first, again)):
                got = f"{values_text([value])} again"
                is_random = field in model.behaviour.fresh or re.fullmatch(_RANDOM_UUID, str(value))
                yield Violation(
                    again, f"its own {field}", got, [first], doubt="" if is_random else DECLARE_STATELESS
                )


def _are_unrelated(model: StepModel, one: Reply, other: Reply) -> bool:
    ids = model.space.id_fields
    has_own_ids = all(set(one.input.get(field, ())).isdisjoint(other.input.get(field, ())) for field in ids)
    return bool(ids) and has_own_ids and without_ids(show(one.payload)) != without_ids(show(other.payload))


def _stopped_clocks(model: StepModel) -> Iterator[Violation]:
    step = model.step
    wait_until_worn(step)
    if not step.is_quick and not step.function.left_alone:
        step.call(Call(model.ordinary(), ORDINARY))
    for field, ((first, value), *later) in _made_values(model).items():
        # A time to the minute may rightly stand still.
        if (
            isinstance(value, Moment)
            and value.seconds % 60
            and later[2:]
            and all(one == value for _, one in later)
        ):
            last = later[-1][0]
            span = last.at - first.at - first.seconds
            if (
                span > (0.2 if value.seconds % 1 else 1.5)
                and abs(float(value.seconds) - first.at) < 30 * 86_400
            ):
                got = f"{value} again, {span:.1f} s later"
                yield Violation(last, f"a later {field}", got, [first], doubt=DECLARE_STATELESS)


NO_CREDENTIALS = Law[Endpoint](
    _credentials, premise=lambda step: step.function.target.has_credentials, is_quick=True
)
NO_FOREIGN_DATA = Law(_foreign_data, "state that outlives a call", is_quick=True)
FRESH_VALUES = (
    Law(_stopped_clocks, "a time that is read once, into a field", declaration="stateless", is_quick=True),
    Law(_repeated_ids, "a shared random seed, or an id from the clock", is_quick=True),
)
