import pytest

from pytest_tpf.contract.jsonvalue import loads, show
from pytest_tpf.pipeline.types import FieldType, PayloadType
from pytest_tpf.wires.java_times import _known_time, with_java_times
from support.wiring import DISPATCH, wire

# What `new ObjectMapper().findAndRegisterModules()` wrote, with the Jackson of TPF 26.4.4.
WRITTEN = """\
timestamp 2026-01-02T03:04:05Z 1767323045.000000000
timestamp 0001-01-01T00:00:00Z -62135596800.000000000
timestamp 9999-12-31T23:59:59.999999999Z 253402300799.999999999
timestamp 2024-02-29T23:30:00+14:00 1709199000.000000000
timestamp 1970-01-01T00:00:00Z 0.0
timestamp 1969-12-31T23:59:59.999Z -0.001000000
timestamp 1969-12-31T23:59:58.5Z -1.500000000
timestamp 2023-12-31T23:59:59-09:30 1704101399.000000000
timestamp 1970-01-01T00:00:00.000000001Z 1E-9
datetime 0001-01-01T00:00:00 [1,1,1,0,0]
datetime 9999-12-31T23:59:59.999999999 [9999,12,31,23,59,59,999999999]
datetime 1970-01-01T00:00 [1970,1,1,0,0]
datetime 2026-01-02T03:04:05 [2026,1,2,3,4,5]
datetime 2026-01-02T03:04:00.5 [2026,1,2,3,4,0,500000000]
date 0001-01-01 [1,1,1]
date 2026-01-09 [2026,1,9]
duration PT-1S -1.000000000
duration PT0S 0.0
duration PT0.000000001S 1E-9
duration P36500D 3153600000.000000000
duration PT1H30M15.5S 5415.500000000
duration -PT1.5S -1.500000000
duration PT-0.5S -0.500000000
duration P1DT-1M 86340.000000000
"""
DAY = FieldType("date")
DATED = PayloadType("Dated", {"day": DAY, "n": FieldType("int32")})


@pytest.fixture(autouse=True)
def _forget_earlier_times():
    _known_time.cache_clear()


def written(value, found):
    return show(with_java_times({"at": value}, PayloadType("Timed", {"at": found}))["at"])


@pytest.mark.parametrize(("kind", "text", "expected"), list(map(str.split, WRITTEN.splitlines())))
def test_as_jackson_writes_it(kind, text, expected):
    assert written(text, FieldType(kind)) == expected


@pytest.mark.parametrize("kind", ["timestamp", "datetime", "date", "duration", "list", "map"])
@pytest.mark.parametrize("value", [None, "", "soon", "P", "2026-02-30", 5, True])
def test_what_is_no_time_stays(kind, value):
    assert written(value, FieldType(kind, DAY)) == show(value)


def test_text_stays_where_no_such_time_is_declared():
    assert written("2026-01-02T03:04:05", FieldType("timestamp")) == '"2026-01-02T03:04:05"'
    assert written(["2026-01-09"], FieldType("list", FieldType("string"))) == '["2026-01-09"]'
    for doubt in ("guessed", "custom_json"):
        item = {"day": "2026-01-09"}
        assert with_java_times(item, PayloadType("Dated", DATED.fields, **{doubt: True})) == item


def test_times_inside_other_values():
    message = FieldType("message", reference="Dated", catalog={"Dated": DATED})
    value = {"k": [{"day": "2026-01-09", "other": "2026-01-09"}, {}, None]}
    assert (
        written(value, FieldType("map", FieldType("list", message)))
        == '{"k":[{"day":[2026,1,9],"other":"2026-01-09"},{},null]}'
    )


def test_only_the_envelope_wires_write_them_so():
    item = {"day": "2026-01-09", "n": 1}
    assert loads(wire("rest", input=DATED).request(item, DISPATCH).body) == item
    on = wire("envelope-json", input=DATED)
    request = on.request(item, DISPATCH)
    (damage,) = [damage for damage in on.damages(item) if "int32" in damage.about]
    for sent in (request, damage.change(request)):
        assert loads(sent.body)["payload"]["day"] == [2026, 1, 9]
