"""Protobuf bodies, and what gateways do to them."""

import base64
import binascii

from pytest_tpf.contract.messages import Response
from pytest_tpf.contract.status import status_from_protobuf
from pytest_tpf.wires.base import Reading

_REPLACEMENT_CHARACTER = "\ufffd".encode()
_SHORTEST_TELLING_BASE64 = 8


def gateway_damage(body: bytes) -> str | None:
    """Name the damage, if a body that does not parse was handled as text on its way."""
    if len(body) >= _SHORTEST_TELLING_BASE64 and _is_base64(body):
        return (
            "base64 text where protobuf bytes are due: set isBase64Encoded in the function's result, and on a "
            "REST API add application/x-protobuf to binaryMediaTypes"
        )
    if _REPLACEMENT_CHARACTER in body:
        return (
            "protobuf bytes that were damaged by being handled as UTF-8 text: return them as base64 with "
            "isBase64Encoded, and on a REST API add application/x-protobuf to binaryMediaTypes"
        )
    return None


def _is_base64(body: bytes) -> bool:
    try:
        base64.b64decode(body.strip(b'"'), validate=True)
    except binascii.Error:
        return False
    return True


def read_failure(response: Response) -> Reading:
    status = status_from_protobuf(response.body)
    damage = None if status else gateway_damage(response.body)
    return Reading(False, status=status, flaws=(damage,) if damage else ())
