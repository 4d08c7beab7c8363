"""Same meaning: a call that is spelt in another way gets the same answer."""

import datetime
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.contract.edits import Edit, Respell, SetHeader
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.shapes import ALL_WIRES, HTTP_WIRES, PROTOBUF_WIRES, WireName
from pytest_tpf.core.confirm import confirm
from pytest_tpf.core.diff import STATUS, diff
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.core.learning import ORDINARY, StepModel
from pytest_tpf.pipeline.types import FieldType

JSON_WIRES = ALL_WIRES - {WireName.OPERATOR}
_EXTRA = "pytestTpfExtra"
# A gateway compresses only replies above some size.
_LONG_TEXT = " Zo\u00eb's long/note" * 100
_EAST = datetime.timezone(datetime.timedelta(hours=5, minutes=30))


@dataclass(frozen=True)
class Spelling:
    about: str
    # What kind of mistake usually makes it matter.
    usually: str
    wires: frozenset[WireName] = JSON_WIRES
    edit: Edit | None = None
    # Respells one value of a declared type.
    change: Callable[[Json, FieldType], Json] | None = None
    # Whether a result may rightly quote the value as it was spelt.
    may_show: bool = False
    # Whether validation may rightly go by the spelling, as @Digits does.
    may_be_refused: bool = False


def _reordered(value: Json, found: FieldType) -> Json:
    return dict(reversed(value.items())) if found.kind == "message" and isinstance(value, dict) else value


def _with_nulls(value: Json, found: FieldType) -> Json:
    if found.kind != "message" or not isinstance(value, dict) or found.message.custom_json:
        return value
    has_nulls = None in value.values()
    return (
        {n: v for n, v in value.items() if v is not None}
        if has_nulls
        else dict.fromkeys(found.message.fields) | value
    )


def _other_scale(value: Json, found: FieldType) -> Json:
    """10.50 is 10.5, and 10.53 is 10.530."""
    if found.kind not in ("decimal", "float64") or not isinstance(value, Decimal):
        return value
    return value.normalize() if str(value).endswith("0") else value * Decimal("1.0")


def _in_another_zone(value: Json, found: FieldType) -> Json:
    if found.kind != "timestamp" or not isinstance(value, str) or not re.fullmatch(r"[\d:T-]+Z", value):
        return value
    return datetime.datetime.fromisoformat(value).astimezone(_EAST).isoformat(timespec="milliseconds")


def _in_capitals(value: Json, found: FieldType) -> Json:
    return value.upper() if found.kind == "uuid" and isinstance(value, str) else value


_SPELLINGS = (
    Spelling("its fields in another order", "a parser that depends on field order", change=_reordered),
    Spelling(
        "null for an absent field, or the other way round",
        "a default that applies to only one of the two",
        change=_with_nulls,
    ),
    Spelling(
        "white space between its tokens",
        "a parser that expects the JSON on one line",
        edit=Respell("indented"),
    ),
    Spelling("\\u escapes in its texts", "JSON that is parsed with a regex", edit=Respell("escaped")),
    Spelling(
        "decimals with another scale",
        "BigDecimal.equals() for compareTo()",
        change=_other_scale,
        may_show=True,
        may_be_refused=True,
    ),
    Spelling("its instants at +05:30", "an offset that is dropped", change=_in_another_zone, may_show=True),
    Spelling("its UUIDs in capitals", "UUIDs that are compared as text", change=_in_capitals, may_show=True),
    Spelling(
        "Accept-Encoding: gzip",
        "a compressed reply that the bridge or gateway handles as text",
        HTTP_WIRES,
        SetHeader("accept-encoding", ("gzip",)),
    ),
)


def with_fields_reversed(step: Endpoint, items: list[Json]) -> list[Json]:
    return [step.input_type.as_field().mapped(item, _reordered) for item in items]


def _spelt(step: Endpoint, base: Reply, spellings: list[Spelling]) -> list[Reply]:
    items = base.sent_items
    for change in filter(None, (spelling.change for spelling in spellings)):
        items = [step.input_type.as_field().mapped(item, change) for item in items]
    about = f"the same input, with {' and '.join(one.about for one in spellings)}" if spellings else ORDINARY
    return [
        step.call(
            Call(step.payload_of(items), about, edits=tuple(filter(None, (one.edit for one in spellings))))
        )
    ]


def _base(model: StepModel) -> Reply:
    """An input with something of each kind to respell, and a reply that is long enough to be compressed."""
    step = model.step
    plain = next((reply for reply in model.samples if reply.items), step.accepted_reply)
    prose = [domain.field for domain in model.space.varying if domain.is_prose]
    if not prose or not model.samples or step.is_quick:
        return plain
    field = min(prose, key=lambda field: field not in model.behaviour.copies.values())
    payload = field.map(model.ordinary(), lambda text: f"{text}{_LONG_TEXT}")
    longer = step.call_all([Call(payload, ORDINARY).if_deliverable()])
    return (
        longer[0] if longer and longer[0].served and longer[0].items and _has_room(step, longer[0]) else plain
    )


def _has_room(step: Endpoint, reply: Reply) -> bool:
    """Escapes make a request several times as long."""
    return reply.recorded.request_bytes * 6 <= step.max_request_bytes


def _spellings_for(step: Endpoint, base: Reply) -> list[Spelling]:
    # Without declared types, what looks like a UUID, a time or a decimal may be a String.
    is_typed = not (step.input_type.guessed or step.output_type.guessed) and step.output_type.described
    charset = SetHeader("content-type", (f"{base.sent_header('content-type')}; charset=UTF-8",))
    with_charset = Spelling(
        "a charset in its Content-Type", "a media type compared as text", HTTP_WIRES - PROTOBUF_WIRES, charset
    )
    return [
        one
        for one in (*_SPELLINGS, with_charset)
        if step.wire in one.wires and (is_typed or not one.may_show)
        if _has_room(step, base) or not isinstance(one.edit, Respell)
    ]


def _may_follow(model: StepModel, base: Reply, may_show: bool) -> set[Field]:
    """A hash of the request changes with its bytes, and a text may quote a number or a time as it was written."""
    texts = {field: values for field, values in base.output.items() if isinstance(values[0], str)}
    return (
        model.behaviour.varying
        | model.behaviour.clocks
        | {
            field
            for field, values in texts.items()
            if field not in model.behaviour.copies
            and (may_show or all(re.fullmatch(r"\S*[\w+/=-]{8}", str(text)) for text in values))
        }
    )


def _other_answers(model: StepModel) -> Iterator[Violation]:
    step, base = model.step, _base(model)
    spellings = _spellings_for(step, base)
    # Values and bytes go apart, since a reader that is confused by the one may never meet the other.
    groups = [[one for one in spellings if one.change], [one for one in spellings if one.edit]]
    for group in filter(None, step.by_depth([spellings], groups, groups)):
        if diff(base, _spelt(step, base, group)[0].with_ids_of(base), _may_follow(model, base, False)):
            for one in group:
                respelt = partial(_spelt, step, base, [one])
                (reply,) = seen = respelt()
                # A caller that asks for gzip can read it, though TPF's remote callers never ask.
                is_compressed = reply.outcome == "unreadable" and reply.call.sets_header("accept-encoding")
                ignoring = _may_follow(model, base, one.may_show)
                ignoring |= {STATUS} if is_compressed or (reply.refused and one.may_be_refused) else set()
                if found := confirm(partial(_spelt, step, base, []), respelt, ignoring, ([base], seen)):
                    yield Violation.of(found, "as for the first", one.usually)


SAME_MEANING = Law(_other_answers, is_quick=True, most_findings=3)


def with_unknown_fields(step: Endpoint) -> Json:
    """The accepted input, with one more field in each object."""

    def with_extra(value: Json, found: FieldType) -> Json:
        is_object = found.kind == "message" and isinstance(value, dict)
        return {**value, _EXTRA: {"a": [1]}} if is_object and not found.message.custom_json else value

    items = step.accepted_reply.sent_items
    # Without declared types, an inner object may be a map.
    if not step.input_type.guessed:
        items = [step.input_type.as_field().mapped(item, with_extra) for item in items]
    return step.payload_of({**item, _EXTRA: "x"} for item in items)
