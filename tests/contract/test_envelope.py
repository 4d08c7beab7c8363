import uuid
from decimal import Decimal
from pathlib import Path

import pytest

from pytest_tpf.contract.envelope import REQUIRED_FIELDS, envelope_flaws, resembles_envelope, wrap
from pytest_tpf.contract.jsonvalue import loads
from support.wiring import DISPATCH, envelope

MEASURED = Path(__file__).with_name("envelope-fields.txt").read_text().splitlines()[1:]


@pytest.mark.parametrize("line", MEASURED)
def test_a_field_is_judged_as_the_real_caller_did(line):
    outcome, name, value = line.split(" ", 2)
    flaws = list(envelope_flaws(envelope(**{name: loads(value)})))
    assert [name in flaw for flaw in flaws] == ([] if outcome == "read" else [True])


def test_each_flaw_is_named():
    broken = {"traceId": "t", "payloadModel": "m", "payloadModelVersion": "v", "b": 1, "a": 1}
    assert list(
        envelope_flaws(broken | {"spanId": [], "occurredAt": "now", "meta": 1, "previousItemRef": 1})
    ) == [
        "an envelope with no itemId, idempotencyKey",
        "an envelope with the unknown field a, b, which the caller refuses",
        "a spanId that is not text",
        'occurredAt "now", which is neither epoch seconds nor an ISO-8601 instant',
        "a meta that does not map text to text",
        "previousItemRef 1, which the caller cannot read",
    ]


def test_what_we_send():
    first, second = wrap({"n": 1}, "In", DISPATCH), wrap({"n": 1}, "In", DISPATCH, 1)
    assert list(envelope_flaws(first)) == []
    assert (first["traceId"], first["occurredAt"]) == ("corr-1", Decimal("1798748551.818"))
    assert first["meta"] == {"functionName": "pytest-tpf", "stage": "invoke-step", "requestId": "corr-1"}
    assert uuid.UUID(first["itemId"]) != uuid.UUID(second["itemId"])
    assert first == wrap({"n": 1}, "In", DISPATCH)


def test_a_dto_may_share_two_fields_with_an_envelope():
    assert resembles_envelope(dict.fromkeys(["payload", *REQUIRED_FIELDS[:3]]))
    assert not resembles_envelope(dict.fromkeys(["payload", *REQUIRED_FIELDS[:2]]))
    assert not resembles_envelope(dict.fromkeys(REQUIRED_FIELDS))
    assert not resembles_envelope(["payload"])


def test_an_envelope_with_every_field():
    link = {"previousItemId": "p", "previousPayloadInline": {"n": 0}, "mode": "INLINE"}
    assert (
        list(envelope_flaws(wrap({"n": 1}, "In", DISPATCH) | {"spanId": "s", "previousItemRef": link})) == []
    )
