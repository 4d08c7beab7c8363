"""Protobuf bodies, and what gateways do to them."""

import base64
import re

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from pytest_tpf.contract.messages import Response
from pytest_tpf.contract.status import status_from_protobuf
from pytest_tpf.wires.base import Reading

BASE64_DAMAGE = (
    "base64 text where protobuf bytes are due: set isBase64Encoded in the function's result, and on a "
    "REST API add application/x-protobuf to binaryMediaTypes"
)
TEXT_DAMAGE = (
    "protobuf bytes that were damaged by being handled as UTF-8 text: return them as base64 with "
    "isBase64Encoded, and on a REST API add application/x-protobuf to binaryMediaTypes"
)
REPLACEMENT_CHARACTER = "\ufffd".encode()
# The same three bytes, read as the start of a varint.
_REPLACED_LOW_BITS, _LOW_BITS = 0xF5FEF, 2**21
_START_OF_STATUS = re.compile(rb"\x08[\x01-\x10]")


def gateway_damage(body: bytes) -> str | None:
    """Name the damage, if a body that does not parse was handled as text on its way."""
    # Many a plain word is base64 too, but not of a message.
    if top_fields(_from_base64(body)):
        return BASE64_DAMAGE
    return TEXT_DAMAGE if _went_through_text(body) else None


def has_replaced_number(body: bytes) -> bool:
    """Text handling turns a number from 128 up into another, and leaves a message that still parses."""
    return any(
        isinstance(value, int) and value % _LOW_BITS == _REPLACED_LOW_BITS for _, value in top_fields(body)
    )


def top_fields(body: bytes) -> list[tuple[int, object]]:
    """The number and raw value of each field of a message of any type. Empty if it is no message."""
    try:
        fields = UnknownFieldSet(Empty.FromString(body))
    except DecodeError:
        return []
    return [(fields[index].field_number, fields[index].data) for index in range(len(fields))]


def read_failure(response: Response) -> Reading:
    body = response.body
    if status := status_from_protobuf(body):
        return Reading(False, status=status)
    if status_from_protobuf(_from_base64(body)):
        return Reading(False, flaws=(BASE64_DAMAGE,))
    if _START_OF_STATUS.match(body) and _went_through_text(body):
        return Reading(False, flaws=(TEXT_DAMAGE,))
    return Reading(False)


def _from_base64(body: bytes) -> bytes:
    try:
        # A function that returns the text with no proxy result around it has it sent as a JSON string.
        return base64.b64decode(body.strip(b'"\r\n'), validate=True)
    except ValueError:
        return b""


def _went_through_text(body: bytes) -> bool:
    return REPLACEMENT_CHARACTER in body and body.decode(errors="replace").encode() == body
