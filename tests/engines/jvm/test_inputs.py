"""Steps with validation, rules and stored data, and no sample: the app of the mutation benchmark."""

from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal

import pytest

from benchmarks.java_mutants.steps import STEPS
from pytest_tpf.contract.fields import Field
from pytest_tpf.core.exploration import explored, guided
from pytest_tpf.core.learning import learnt
from pytest_tpf.targets.http.server import LoopbackServer
from pytest_tpf.targets.jvm.instance import Instance
from support.judging import discovered, judge, result_of

PRICING, SHIPPING, CLAIMS = STEPS[:3]


@pytest.fixture(scope="module")
def steps(rules):
    with discovered(".", rules.folder, prepare=PRICING.settings["prepare"]) as deployment:
        yield {step.name: step for step in deployment.endpoints}


def sent(replies, name):
    return {value for reply in replies for value in reply.input.get(Field.parse(name), ())}


def test_each_step_gets_a_valid_input(steps):
    order, parcel, claim = (steps[one.name].item for one in STEPS[:3])
    assert {line["sku"] for line in order["lines"]} <= {"LMP-2040", "MUG-1001", "BOK-3310", "PEN-0007"}
    assert parcel["reference"].startswith("SH")
    # These two are checked by hand, with refusals that name no field.
    assert claim["policyNumber"][:3] in ("HB-", "HP-")
    assert claim["cause"] in ("fire", "theft", "flood", "storm", "accident")


def test_ordinary_inputs_vary_among_the_keys_that_are_served(steps):
    domains = learnt(steps[PRICING.name]).space.domains
    assert domains[Field(["tier"])].keys == ["STANDARD", "SILVER", "GOLD"]
    assert domains[Field(["couponCode"])].keys == ["WELCOME10", "TENOFF", "BULK25"]


def test_a_value_beyond_a_constraint_is_no_ordinary_input(steps):
    space, quantity = learnt(steps[PRICING.name]).space, Field.parse("lines.quantity")
    assert (space.is_ordinary(quantity, 200), space.is_ordinary(quantity, 201)) == (True, False)


def test_both_sides_of_thresholds_are_sent_and_texts_where_they_count(steps):
    served = [one.first for one in explored(steps[SHIPPING.name]) if one.first.outcome == "served"]
    assert {Decimal("31.5"), Decimal("31.51")} <= sent(served, "weightKg")
    parcels = [one.payload for one in served]
    assert {300, 301} <= {one["lengthCm"] + 2 * (one["widthCm"] + one["heightCm"]) for one in parcels}
    assert any(one["country"] == "GB" and one["postcode"].startswith("ZE") for one in parcels)


def test_the_search_stops_at_its_time_and_says_so(steps, monkeypatch):
    step = steps[CLAIMS.name]
    monkeypatch.setattr(step.run, "settings", step.run.settings.model_copy(update={"explore_seconds": 0.001}))
    # The plain input, and at most one batch.
    assert len(guided(step).replies) <= 1 + 16
    assert any("assess-claim was still being explored after 0.001 s" in note for note in step.run.notes)


def test_a_deployed_step_gets_the_inputs_of_its_zip(rules, steps):
    target = steps[PRICING.name].function.target
    settings = {**PRICING.settings, "wire": "rest", "harmless": True}
    with ExitStack() as stack:
        server = LoopbackServer(lambda request: replace(target.send(request, 30), coverage=frozenset()))
        url = stack.enter_context(server).url
        (step,) = stack.enter_context(
            discovered([f"{PRICING.name}={url}", "."], rules.folder, **settings)
        ).endpoints
        assert step.discovered.source == "what its zip accepted in the sandbox"
        replies = guided(step).replies
    assert not any(reply.coverage for reply in replies)
    assert len(replies) <= 120
    assert {"DSK-8800", "GFT-0025"} <= sent(replies, "lines.sku")
    assert {"AT", "DE"} <= sent(replies, "country")


def test_a_rule_that_only_the_new_build_has_stops_the_release(rules, tmp_path):
    source = rules.source_of(SHIPPING.rules)
    changed = source.replace('.equals("UN3481") ? 600', '.equals("UN3481") || kilos == 37 && zone == 2 ? 600')
    assert changed != source
    old, new = (
        f"{SHIPPING.name}={rules.with_source(SHIPPING.rules, text, tmp_path / name)}"
        for name, text in (("old", source), ("new", changed))
    )
    report = judge(new, "release.same_results*", against=old, **SHIPPING.settings)
    result = result_of(report, "release.same_results", SHIPPING.name)
    assert (result.outcome, [finding.field for finding in result.findings]) == ("failed", ["price"])


def test_one_call_that_hangs_among_thousands_is_sent_again_to_a_new_jvm(steps, monkeypatch):
    step, real, hangs = steps[SHIPPING.name], Instance.call, [TimeoutError()]

    def call(*arguments):
        if hangs:
            raise hangs.pop()
        return real(*arguments)

    monkeypatch.setattr(Instance, "call", call)
    reply = step.call(step.accepted)
    assert (reply.served, reply.follows_lost_try, step.function.left_alone) == (True, True, None)
