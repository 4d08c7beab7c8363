"""Learns which input fields show in a step's output, by sending harmless marks through it."""

import uuid
from dataclasses import dataclass

from pytest_tpf.checks.call import Reply
from pytest_tpf.checks.endpoint import Endpoint
from pytest_tpf.checks.subject import shared
from pytest_tpf.contract.jsonvalue import Json, show
from pytest_tpf.pipeline.rules import is_ruled

_MOST_FIELDS = 8
# Fields that are likely to take any value come first.
_MARKABLE_KINDS = ("uuid", "string", "int64", "decimal")


@dataclass(frozen=True)
class Marked:
    """A call in which one field of every item holds a value that no other call has."""

    field: str
    kind: str
    value: Json
    mark: str
    reply: Reply

    def shows_in(self, reply: Reply) -> bool:
        return bool(self.mark) and self.mark in show(list(reply.items))


def with_field(step: Endpoint, field: str, value: Json) -> Json:
    """The accepted payload, with `value` in that field of every item."""
    payload = step.accepted.payload
    return (
        [{**item, field: value} for item in payload] if step.shape.streams_in else {**payload, field: value}
    )


def mark(step: Endpoint, field: str) -> tuple[Json, str]:
    """A new value for a field, as like the accepted one as can be, and the text to look for in a reply."""
    value, kind, fresh = step.item[field], step.input_type.fields[field].kind, uuid.uuid4()
    if kind == "uuid":
        return str(fresh), str(fresh)
    if kind == "string":
        return f"{value}{fresh.hex[:12]}", fresh.hex[:12]
    return value + 1, ""


@shared
def marked_calls(step: Endpoint) -> list[Marked]:
    """One served call for each field that takes a mark."""
    kinds = {
        name: field.kind
        for name, field in step.input_type.fields.items()
        if _is_markable(step, name, field.kind)
    }
    # An orchestrator gets only new UUIDs, since any other change may be refused far down its pipeline.
    allowed = _MARKABLE_KINDS if step.takes_edge_values else ("uuid",)
    shown = show(list(step.accepted_reply.items))
    fields = [name for name in kinds if kinds[name] in allowed and str(step.item[name]) in shown]
    fields.sort(key=lambda name: allowed.index(kinds[name]))
    marks = {name: mark(step, name) for name in step.sample(fields[:_MOST_FIELDS], quick=2)}
    replies = step.call_all(
        step.accepted.with_payload(with_field(step, name, value), f"{name} = {show(value)}")
        for name, (value, _) in marks.items()
    )
    pairs = zip(marks.items(), replies, strict=True)
    return [
        Marked(name, kinds[name], value, text, reply)
        for (name, (value, text)), reply in pairs
        if reply.served
    ]


def _is_markable(step: Endpoint, name: str, kind: str) -> bool:
    value = step.item.get(name)
    suits = isinstance(value, str) == (kind in ("uuid", "string")) and not isinstance(
        value, dict | list | bool
    )
    is_address = isinstance(value, str) and _ends_in_host(value)
    return value is not None and suits and not is_address and not is_ruled((name,), step.settings.fields)


def _ends_in_host(text: str) -> bool:
    # A mark on the end of a host's name would make a name that is not reserved.
    tail = text.rpartition("://")[2].rpartition("@")[2]
    return "." in tail.rstrip(".") and not any(character in tail for character in "/ ")
