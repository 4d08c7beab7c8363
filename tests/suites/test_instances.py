"""Steps that come close to breaking `instances`, on either side of the line."""

import itertools
import uuid
from dataclasses import replace

import pytest

from pytest_tpf.fixtures.reference import FAULTS, steps
from pytest_tpf.fixtures.reference.seams import memory
from pytest_tpf.laws.instances import _first_calls
from support.judging import judge, result_of

SHARED_SEQUENCE = itertools.count(1)


def calls_so_far():
    return next(memory().notes.setdefault("calls", itertools.count()))


def outcomes(monkeypatch, fields, **settings):
    """Of a last step that also gives these `fields()`."""

    def run(proceed, call, items):
        return [{**item, **fields()} if "invoiceId" in item else item for item in proceed(call, items)]

    monkeypatch.setitem(FAULTS, "odd", replace(FAULTS["ids-from-a-counter"], departures=[(steps.run, run)]))
    monkeypatch.setattr("pytest_tpf.laws.instances._SECONDS_TO_SETTLE", 0.001)
    report = judge("reference:odd", "instances.*<issue-invoice>", **settings)
    return [
        result_of(report, f"instances.{name}", "issue-invoice").outcome for name in ("first_call", "own_ids")
    ]


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param(lambda: {"note": "from the cache" if calls_so_far() else "computed"}, id="a cache"),
        pytest.param(lambda: {"labels": {"batchId": f"B{calls_so_far() // 2}"}}, id="a rolling batch id"),
        pytest.param(
            lambda: {"labels": {"bookingId": f"B{next(SHARED_SEQUENCE)}"}}, id="a database's sequence"
        ),
    ],
)
def test_correct_steps_pass(monkeypatch, fields):
    assert outcomes(monkeypatch, fields) == ["passed", "passed"]


def test_a_running_number_may_be_no_id(monkeypatch):
    assert outcomes(monkeypatch, lambda: {"parcelCount": calls_so_far()}) == ["passed", "warned"]


def test_an_id_that_is_derived_from_the_input_is_not_new(monkeypatch):
    assert outcomes(monkeypatch, lambda: {"invoiceId": str(uuid.UUID(int=7))}) == ["passed", "not_applicable"]


def test_a_counted_text_id_fails(monkeypatch):
    assert outcomes(monkeypatch, lambda: {"labels": {"bookingId": f"B{calls_so_far()}"}}) == [
        "passed",
        "failed",
    ]


def test_a_result_that_depends_on_how_soon_the_call_comes_warns(monkeypatch):
    # An idle instance is told by the wait itself, so that nothing here is timed.
    idled = []

    def fields():
        is_loaded = calls_so_far() > 0 or bool(idled and idled.pop())
        return {"note": "with tariffs" if is_loaded else "without"}

    def first_calls(step, count, idle_seconds=0):
        idled.extend([True] * bool(idle_seconds))
        return _first_calls(step, count, idle_seconds)

    monkeypatch.setattr("pytest_tpf.laws.instances._first_calls", first_calls)
    assert outcomes(monkeypatch, fields)[0] == "warned"


def test_a_step_with_side_effects_is_spared(monkeypatch):
    assert outcomes(monkeypatch, dict, steps={"issue-invoice": {"side_effects": True}}) == ["unverified"] * 2
