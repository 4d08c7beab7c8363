"""What a gateway does to protobuf bytes is named, and nothing else is blamed on it."""

import base64
import json

import pytest

from pytest_tpf.contract.messages import PROTOBUF
from pytest_tpf.wires.base import Reading
from support.wiring import envelope, field, reply, status_bytes, wire

LONG = "x" * 200


def as_text(body):
    return body.decode(errors="replace").encode()


GATEWAYS = pytest.mark.parametrize(
    ("gateway", "name"),
    [
        (base64.b64encode, "base64 text"),
        (lambda body: b'"%s"\r\n' % base64.b64encode(body), "base64 text"),
        (as_text, "handled as UTF-8 text"),
    ],
)
PROTOBUF_WIRES = pytest.mark.parametrize("on", ["envelope-protobuf", "operator"])


@GATEWAYS
@pytest.mark.parametrize(
    ("on", "body"),
    [
        ("envelope-protobuf", field(1, json.dumps(envelope(payload={"text": LONG})).encode())),
        ("operator", field(1, LONG.encode())),
        # n = 200. As text it still parses, to another number.
        ("operator", b"\x10\xc8\x01"),
    ],
)
def test_a_damaged_success(on, body, gateway, name):
    assert wire(on).read(reply(body, PROTOBUF)).items
    reading = wire(on).read(reply(gateway(body), PROTOBUF))
    assert (reading.succeeded, reading.items, reading.in_form) == (True, (), True)
    assert name in reading.flaws[0]


@GATEWAYS
@PROTOBUF_WIRES
def test_a_damaged_status(on, gateway, name):
    reading = wire(on).read(reply(gateway(status_bytes(13, LONG, ErrorInfo="r")), PROTOBUF, 500))
    assert (reading.succeeded, reading.status) == (False, None)
    assert name in reading.flaws[0]


@PROTOBUF_WIRES
@pytest.mark.parametrize(
    "body",
    [
        b"Unauthorized",
        b"NotFound",
        b"boom",
        b"C Ao=",
        "bad \ufffd".encode(),
        b"\x08\x03\xff\xef\xbf\xbd",
        b"\x08\x03\x12\x7f",
    ],
)
def test_other_bodies_are_not_blamed_on_a_gateway(on, body):
    assert wire(on).read(reply(body, PROTOBUF, 401)) == Reading(False)


@PROTOBUF_WIRES
@pytest.mark.parametrize("body", [b"Unauthorized", b"CgJb XQ==", b"\x0a\x7f", b"\xff\xef\xbf\xbd"])
def test_nor_are_they_in_a_success(on, body):
    assert wire(on).read(reply(body, PROTOBUF)).flaws[0].startswith("a body that is not a ")


def test_base64_of_a_message_with_other_fields():
    assert (
        "base64 text"
        in wire("operator")
        .read(reply(base64.b64encode(b"\x5d\x01\x02\x03\x04" + b"\x0a\x02ab"), PROTOBUF))
        .flaws[0]
    )
