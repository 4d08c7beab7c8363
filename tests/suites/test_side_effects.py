"""A step that acts on the world is called seldom, and must not act twice."""

import sys
import uuid

import pytest

from benchmarks.corpus.freight.steps import PIPELINE, quote_price, split_order
from benchmarks.corpus.kit import EVERY_STEP, Changes, Code, Failure, Variant, locked
from benchmarks.corpus.stores import refusing_repeats, replaying
from pytest_tpf.targets.http.server import LoopbackServer
from support.judging import broken, having, judge, result_of

ACTS_ONCE = "idempotency.acts_once"


def judged(folder, changes, only="*", runs=1, **settings):
    (folder / "pipeline.yaml").write_text(PIPELINE.definition())
    with LoopbackServer(PIPELINE.deploy(Variant("", "", EVERY_STEP, lambda: changes))) as server:
        return [judge(server.url, only, folder, **settings) for _ in range(runs)]


def charging(ledger, store=None, shows_id=True):
    ledger.write_text("")

    def charge(manifest):
        quote = quote_price(manifest)
        with ledger.open("a") as file:
            file.write("x")
        return quote if shows_id else quote | {"quoteId": uuid.UUID(int=1)}

    return Changes({"quote-price": locked(charge)}, wrappers={"quote-price": store()} if store else {})


def counting(ledger):
    command = [sys.executable, "-S", "-c", f"import os; print(os.path.getsize({str(ledger)!r}))"]
    return {"quote-price": {"count_effects": command}}


@pytest.mark.parametrize(("store", "outcome"), [(None, "failed"), (replaying, "unverified")])
def test_a_whole_run_makes_it_act_at_most_15_times(tmp_path, store, outcome):
    ledger = tmp_path / "ledger"
    (report,) = judged(tmp_path, charging(ledger, store), steps={"quote-price": {"side_effects": True}})
    assert 3 <= len(ledger.read_text()) <= 15
    assert result_of(report, ACTS_ONCE, "quote-price").outcome == outcome
    assert {result.requirement for result in broken(report)} <= {ACTS_ONCE}
    assert not having(report, "error")


def test_an_effect_that_no_reply_shows_is_unverified_and_names_the_setting(tmp_path):
    changes = charging(tmp_path / "ledger", shows_id=False)
    (report,) = judged(tmp_path, changes, f"{ACTS_ONCE}<*", steps={"quote-price": {"side_effects": True}})
    assert result_of(report, ACTS_ONCE, "quote-price").outcome == "unverified"
    assert "count_effects" in result_of(report, ACTS_ONCE, "quote-price").message


@pytest.mark.parametrize(("store", "outcome"), [(None, "failed"), (refusing_repeats, "passed")])
def test_effects_are_counted_exactly(tmp_path, monkeypatch, store, outcome):
    monkeypatch.setattr("pytest_tpf.laws.effects._SECONDS_FOR_AN_EFFECT_TO_SHOW", 0)
    ledger = tmp_path / "ledger"
    changes = charging(ledger, store, shows_id=False)
    (report,) = judged(tmp_path, changes, f"{ACTS_ONCE}<*", steps=counting(ledger))
    assert result_of(report, ACTS_ONCE, "quote-price").outcome == outcome


@pytest.mark.parametrize(
    ("command", "cause"),
    [(["no-such-program"], "could not run"), ([sys.executable, "-c", "print('many')"], "one whole number")],
)
def test_a_counter_that_does_not_count_is_no_pass(tmp_path, command, cause):
    steps = {"quote-price": {"count_effects": command}}
    (report,) = judged(tmp_path, charging(tmp_path / "ledger"), f"{ACTS_ONCE}<*", steps=steps)
    assert result_of(report, ACTS_ONCE, "quote-price").outcome == "error"
    assert cause in result_of(report, ACTS_ONCE, "quote-price").message


@pytest.mark.parametrize("fields", [{}, {"orderId": {"unique": "order-{}"}}])
def test_a_step_that_takes_each_id_once_passes_a_second_run(tmp_path, fields):
    placed = set()

    def place(order):
        parcels = split_order(order)
        if order["orderId"] in placed:
            raise Failure("This order has been placed", Code.ALREADY_EXISTS)
        placed.add(order["orderId"])
        return parcels

    changes, steps = Changes({"split-order": locked(place)}), {"split-order": {"fields": fields}}
    for report in judged(tmp_path, changes, runs=2, depth="quick", steps=steps):
        assert report.verdict == "pass"
        assert not broken(report)
