"""The report, recording and settings in stored-0.2.0 are that version's own, and keep working.

They are of `release()`, compared with `release(discount=0)` after `pytest-tpf waive`. So `release()` must not change.
"""

import shutil
import tomllib
import uuid
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest

from benchmarks.corpus.kit import require
from support.projects import Release, Run, Step

STORED = Path(__file__).with_name("stored-0.2.0")
SETTINGS = tomllib.loads((STORED / "pytest-tpf.toml").read_text())
TYPES = {
    "Order": "orderId:string name:string boxes:int32 quantity:int32",
    "Box": "orderId:string name:string position:int32 quantity:int32",
    "Quote": "quoteId:uuid orderId:string name:string price:decimal",
}


def ignoring_deadlines(request, app):
    others = tuple(pair for pair in request.headers if pair[0].lower() != "x-tpf-deadline-epoch-ms")
    return app(replace(request, headers=others))


def release(discount=1, first_position=1, change=lambda quote: {}):
    def check(item):
        require(item["name"], "name is required")
        require(1 <= (item["quantity"] or 0) <= 1000, "quantity must be from 1 to 1000")

    def pack(order):
        check(order)
        require(1 <= (order["boxes"] or 0) <= 5, "boxes must be from 1 to 5")
        return [order | {"position": first_position + at} for at in range(order["boxes"])]

    def price(box):
        check(box)
        total = box["quantity"] * Decimal("4.90") - discount * max(0, box["quantity"] - 9)
        quote = box | {"quoteId": uuid.uuid4(), "price": total}
        return quote | change(quote)

    steps = (
        Step("pack", pack, "Order", "Box", "ONE_TO_MANY"),
        Step("quote", price, "Box", "Quote", wrapper=ignoring_deadlines),
    )
    return Release(TYPES, steps)


@pytest.fixture
def team(project):
    shutil.copy(STORED / "pipeline.yaml", project.folder)
    return project


def test_the_report_passes_the_gate(team):
    assert Run(STORED).report["tool_version"] == "0.2.0"
    assert team.tool("gate", STORED, "--max-age=99999d") == 0


def test_the_unchanged_release_passes_with_its_waivers(team):
    assert any({"field", "change"} <= waiver.keys() for waiver in SETTINGS["waivers"])
    run = team.judge_target(team.serve(release()), STORED, **SETTINGS)
    assert [run.outcome(step=step) for step in ("pack", "quote")] == ["passed", "passed"]
    assert run.outcome("deadlines.expired") == "waived"
    assert team.tool("gate", run.folder, f"--baseline={STORED}") == 0


@pytest.mark.parametrize(
    ("changed", "step", "field"),
    [
        (release(first_position=0), "pack", "position"),
        (release(change=lambda quote: {"name": None}), "quote", "name"),
        (release(change=lambda quote: {"price": quote["price"] * 100}), "quote", "price"),
        # The stored waiver is for a "different" price, of the release before.
        (release(change=lambda quote: {"price": quote["quantity"] % 7 + 1}), "quote", "price"),
    ],
    ids=["in a stream", "a lost field", "100 times the price", "every price"],
)
def test_a_changed_release_fails(team, changed, step, field):
    run = team.judge_target(team.serve(changed), STORED, "same_results", **SETTINGS)
    assert run.changed_fields(step) == {field}


def test_every_requirement_id_still_exists(team, capsys):
    ids = (STORED / "requirement-ids.txt").read_text().split()
    assert {check["requirement"] for check in Run(STORED).report["plan"]} <= set(ids)
    assert team.tool("list") == 0
    assert set(ids) <= set(capsys.readouterr().out.split())
