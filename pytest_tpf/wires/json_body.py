"""JSON bodies, as the `rest`, `invoke` and envelope wires share them."""

from collections.abc import Collection

from pytest_tpf.contract.envelope import resembles_envelope
from pytest_tpf.contract.jsonvalue import Json, dumps, loads, show
from pytest_tpf.contract.status import status_from_json
from pytest_tpf.pipeline.model import Step
from pytest_tpf.pipeline.types import PayloadType
from pytest_tpf.wires.base import Damage, Reading, edit_body, set_body

_ERROR_MARKERS = {"error", "errors", "errorMessage", "errorType", "exception"}
_ERROR_FIELDS = _ERROR_MARKERS | {"message", "code", "status", "statusCode", "details", "stackTrace"}
_NOT_TEXT_OR_NUMBER = {"pytest-tpf": ["wrong type"]}
_STRUCTURED_KINDS = {"list", "map", "message", "unknown"}


class Unreadable(Exception):
    """A body that a caller cannot read. The message completes the words "it got"."""


def parse(body: bytes | str) -> Json:
    if not body.strip():
        raise Unreadable("an empty body, which a caller reads as no result")
    try:
        return loads(body)
    except ValueError as error:
        raise Unreadable(f"a body that is not UTF-8 JSON ({error})") from None


def parse_or_none(body: bytes) -> Json:
    try:
        return loads(body)
    except ValueError:
        return None


def as_items(value: Json, streams: bool) -> list[Json]:
    """The items of a body that is an array for streaming output, and one value otherwise."""
    if streams and not isinstance(value, list):
        raise Unreadable("one value where an array is due")
    if not streams and isinstance(value, list):
        raise Unreadable("an array where one object is due")
    return list(value) if streams else [value]


def error_document(value: Json, step: Step) -> str | None:
    """The text of `value` if it tells of a failure, and is nothing that the step is declared to give."""
    if not isinstance(value, dict) or value.keys() & step.output.fields.keys():
        return None
    marked = value.keys() <= _ERROR_FIELDS and any(value.get(name) for name in _ERROR_MARKERS)
    return show(value) if marked or (step.output.described and status_from_json(value)) else None


def is_object(type: PayloadType) -> bool:
    """Whether its JSON form is known to be an object."""
    return bool(type.fields) and not type.custom_json


def read_dtos(items: list[Json], step: Step) -> Reading:
    """A success whose items are bare DTOs."""
    if failure := next(filter(None, (error_document(item, step) for item in items)), None):
        return Reading(True, hidden_failure=failure)
    if is_object(step.output) and any(not isinstance(item, dict) for item in items):
        return Reading(True, flaws=(f"an item that is not a {step.output.name} object",))
    if None in items:
        return Reading(True, flaws=("null where an item is due",))
    enveloped = any(map(resembles_envelope, items)) and "payload" not in step.output.fields
    return Reading(True, tuple(items), in_form=not enveloped)


def syntax_damages() -> list[Damage]:
    return [
        Damage("JSON that is cut short", edit_body(lambda body: body.rstrip()[:-1])),
        Damage("text that is not JSON", set_body(b"not JSON")),
    ]


def cardinality_damage(streams_in: bool) -> Damage:
    if streams_in:
        # A reader may take this for a stream of one, and lose nothing.
        return Damage(
            "one object for a stream", edit_body(lambda body: dumps(loads(body)[0])), unreadable=False
        )
    return Damage("an array of two for one object", edit_body(lambda body: b"[%s,%s]" % (body, body)))


def mistyped_items(item: Json, step: Step, keep: Collection[str]) -> list[tuple[str, Json]]:
    """`item` with one field that does not fit its type, in the two ways that Jackson tells apart."""
    if not isinstance(item, dict):
        return []
    kinds = {name: field.kind for name, field in step.input.fields.items() if name not in keep}
    scalar = next((name for name, kind in kinds.items() if kind not in _STRUCTURED_KINDS), None)
    int32 = next((name for name, kind in kinds.items() if kind == "int32" and not step.input.guessed), None)
    cases = []
    if scalar:
        cases.append(
            (f"an object in the {kinds[scalar]} field {scalar}", {**item, scalar: _NOT_TEXT_OR_NUMBER})
        )
    if int32:
        # Below the range, so that a lenient step does not take it for a count of two billion.
        cases.append((f"{-(2**31) - 1} in the int32 field {int32}", {**item, int32: -(2**31) - 1}))
    return cases
