from decimal import Decimal

import pytest

from pytest_tpf.contract.jsonvalue import dotted, dumps, loads, replaced, show, walk


@pytest.mark.parametrize(
    "text",
    [
        '{"a":[12345678901234567.890,9007199254740993,null,true],"é":"\U0001f600\u2028"}',
        '"\\ud800"',
        "[" * 100 + "1" + "]" * 100,
        "-" + "9" * 1000,
        "9." + "9" * 999,
    ],
    ids=["digits", "surrogate", "deepest", "longest integer", "longest fraction"],
)
def test_nothing_is_lost(text):
    assert dumps(loads(text.encode())) == text.encode()
    assert show(loads(text)) == text


def test_a_fraction_is_a_decimal():
    assert loads("0.1") == Decimal("0.1")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[" * 101 + b"]" * 101, "nested deeper than the limit of 100 levels"),
        (b'{"a":' * 101 + b"1" + b"}" * 101, "nested deeper"),
        (b"[" * 100_000, "nested deeper"),
        (b"9" * 1001, "longer than the limit of 1000 digits"),
        (b"9." + b"9" * 1000, "longer than the limit"),
        (b"1e" + b"9" * 30, "^a number is out of range$"),
        (b"NaN", "Expecting value"),
        (b"{}{}", "Extra data"),
        (b'"\xff"', "utf-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        loads(data)


def test_paths():
    value = {"a": [{"b": "xy"}]}
    assert list(walk(value)) == [(("a",), value["a"]), (("a", 0), {"b": "xy"}), (("a", 0, "b"), "xy")]
    assert dotted(("a", 0, "b")) == "a[0].b"
    assert replaced(value, ("a", 0, "b"), 1) == {"a": [{"b": 1}]}
    assert replaced(value, ("a", 0, "c"), 1) == {"a": [{"b": "xy", "c": 1}]}
    assert replaced(value, (), 1) == 1
    assert value == {"a": [{"b": "xy"}]}
