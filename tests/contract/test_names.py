import time
from dataclasses import replace

import pytest

from pytest_tpf.contract.headers import epoch_ms
from pytest_tpf.contract.messages import Response, header
from pytest_tpf.contract.requirements import Level, Requirement
from pytest_tpf.contract.shapes import (
    ALL_WIRES,
    PROTOBUF_WIRES,
    Shape,
    WireName,
    is_reference,
    name_key,
    slug,
    split_named,
)
from support.wiring import DISPATCH


@pytest.mark.parametrize(
    "name", ["Parse HTTP Reply2 Café", "parseHTTPReply2Café", " parse__http-reply2.café "]
)
def test_spellings_of_a_step(name):
    assert (slug(name), name_key(name)) == ("parse-http-reply2-café", "parsehttpreply2café")


@pytest.mark.parametrize(
    ("option", "parts"),
    [
        ("Crawl Source=http://a/?b=c", ("crawl-source", "http://a/?b=c")),
        ("http://a/?b=c", (None, "http://a/?b=c")),
        ("-=a\nb", ("-", "a\nb")),
    ],
)
def test_a_named_option(option, parts):
    assert split_named(option) == parts


@pytest.mark.parametrize("shape", Shape)
def test_a_shape_is_its_two_sides(shape):
    assert Shape.of(shape.streams_in, shape.streams_out) is shape
    assert shape.streams_in == (shape in (Shape.STREAMING_UNARY, Shape.STREAMING_STREAMING))


def test_a_should_is_a_must_on_some_wires():
    plain = Requirement("errors.status", Level.SHOULD, "", "", "", "", "step", ALL_WIRES)
    raised = replace(plain, must_on=PROTOBUF_WIRES)
    assert (plain.suite, plain.levels) == ("errors", "SHOULD")
    assert raised.levels == "SHOULD; MUST on envelope-protobuf, operator"
    assert [raised.level_on(wire) for wire in (WireName.OPERATOR, WireName.REST, None)] == [
        "MUST",
        "SHOULD",
        "SHOULD",
    ]


def test_dispatch_headers():
    assert dict(DISPATCH.headers()) == {
        "x-tpf-correlation-id": "corr-1",
        "x-tpf-execution-id": "exec-1",
        "x-tpf-idempotency-key": "key-1",
        "x-tpf-retry-attempt": "0",
        "x-tpf-dispatch-ts-epoch-ms": "1798748551818",
        "x-tpf-deadline-epoch-ms": "1799353351818",
        "x-tpf-parent-item-id": "exec-1-parent",
    }


def test_times_are_in_milliseconds(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 100.5)
    assert (epoch_ms(), epoch_ms(-60)) == (100_500, 40_500)


def test_the_first_header_counts():
    headers = (("Content-Type", "Text/Plain ; a=b; c=d"), ("content-type", "other"))
    assert (Response(200, headers).media_type, header(headers, "accept")) == ("text/plain", None)


def test_which_targets_are_the_reference():
    assert all(map(is_reference, ["reference", "reference:K1", "reference:a:b"]))
    assert not any(map(is_reference, ["", "references", "app:reference"]))
