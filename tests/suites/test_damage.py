"""Damage is told from a business rule by the exact value that came back."""

import base64
from decimal import Decimal

import pytest

from pytest_tpf.contract.values import meaning
from pytest_tpf.laws.damage import damages_between

BYTES = base64.b64encode(b"a\xff\0b").decode()


def damages(kind, sent, got):
    return [damage.what for damage in damages_between(meaning(sent, kind), meaning(got, kind), kind)]


@pytest.mark.parametrize(
    ("kind", "sent", "got", "what"),
    [
        ("int64", 2**53 + 1, 2**53, "rounded through a double"),
        ("decimal", Decimal("0.3"), Decimal("0.30000000000000004"), "rounded through a double"),
        ("decimal", Decimal("19.99"), Decimal("19.989999771118164"), "narrowed to a float"),
        ("float64", Decimal("987654321.12"), Decimal("987654340"), "narrowed to a float"),
        ("int64", 2**31 + 5, -(2**31) + 5, "wrapped around"),
        ("int64", 2**40, 2**31 - 1, "clamped to an int's limit"),
        ("decimal", Decimal("19.99"), Decimal("19.98"), "rounded down by a cent"),
        ("timestamp", "2021-03-14T15:09:26Z", "2021-03-14T03:09:26Z", "shifted by hours"),
        ("timestamp", "1962-08-09T00:07:41Z", "1962-08-10T00:07:41Z", "moved to the next day"),
        ("date", "2024-12-30", "2025-12-30", "moved by a year"),
        ("date", "2021-03-04", "2021-04-03", "given another month or minute"),
        ("date", "1961-03-14", "2061-03-14", "moved by a century"),
        ("string", "Zo\u00eb M\u00fcller", "Zo\u00c3\u00ab M\u00c3\u00bcller", "garbled"),
        ("string", "Zo\u00eb", "Zo?", "garbled"),
        ("string", "title", "T\u0130TLE", "cased as in Turkish"),
        ("string", "ab" * 5000, "ab" * 4096, "truncated at the end of a buffer"),
        ("string", "Smith, John", "Smith", "split at a separator"),
        ("string", "a+b", "a b", "escaped or unescaped once too often"),
        ("string", "00123", "123", "read as a number"),
        ("bytes", BYTES, base64.b64encode("a\ufffd\0b".encode()).decode(), "mangled"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_damage_is_named(kind, sent, got, what):
    assert what in damages(kind, sent, got)


@pytest.mark.parametrize(
    ("kind", "sent", "got"),
    [
        ("decimal", Decimal("19.994"), Decimal("19.99")),
        ("decimal", Decimal("19.99"), Decimal(20)),
        ("decimal", Decimal("641.81"), Decimal("641.80")),
        ("float64", Decimal("52.5200066"), Decimal("52.52")),
        ("float64", Decimal("1234567.89"), Decimal("1234567.9")),
        ("int64", 2**40, 1_000_000),
        ("int32", -5, 0),
        ("timestamp", "2021-03-14T15:09:26.5Z", "2021-03-14T15:09:26Z"),
        ("timestamp", "2021-03-14T15:00:00Z", "2021-03-14T12:00:00Z"),
        ("string", "  Zo\u00eb ", "Zo\u00eb"),
        ("string", "Zo\u00eb M\u00fcller", "ZOE MULLER"),
        ("string", "", "a\0"),
        ("string", "word " * 100, "word " * 20),
        ("string", "a" * 255 + " \n", "a" * 255),
        ("string", "a" * 4096 + " ", "a" * 4096),
        ("string", "4111111111111111", "************1111"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_rule_is_no_damage(kind, sent, got):
    assert not damages(kind, sent, got)
