"""Changes that are easy to take for noise, or to overlook, fail the comparison. The unchanged release passes."""

import datetime
import gzip
import hashlib
import random
import time
import uuid
from dataclasses import replace

import pytest

from benchmarks.corpus.kit import Instant, require
from pytest_tpf.calls.observation import Snapshot
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.shapes import Shape
from pytest_tpf.core.clock import follows_clock
from pytest_tpf.pipeline.model import Step as PipelineStep
from pytest_tpf.pipeline.types import PayloadType
from support.projects import Release, Step, one_step
from support.quotes import HUNDREDFOLD, ORDER, PLAIN, QUOTE, UNIT_PRICE, quote, quoting

pytestmark = pytest.mark.sweep

both_ways = pytest.mark.parametrize("how", ["live", "recorded"])
NOW = int(time.time())
HOUR, DAY = 3600, 86400


def sometimes_free(share):
    lots = random.Random(0)
    return quoting(lambda quote: {"price": 0} if lots.random() < share else {})


@both_ways
@pytest.mark.parametrize("share", [0.05, 0.15, 0.5])
def test_a_price_that_is_sometimes_zero_fails(project, share, how):
    assert project.compare(sometimes_free(share), project.baseline(PLAIN, how)).changed_fields() == {"price"}


@pytest.mark.parametrize("share", [0.05, 0.15, 0.5])
def test_a_price_that_was_sometimes_zero_is_not_noise_from_then_on(project, share):
    second = project.judge(sometimes_free(share), project.baseline(PLAIN, "recorded"))
    assert project.tool("gate", project.judge(HUNDREDFOLD, second.folder).folder) != 0


def top_token(pick):
    """The most frequent word. `pick` breaks a tie."""

    def fields(quote):
        words = [*quote["name"].lower().split(), "order", "quote"]
        most = max(map(words.count, words))
        return pick(word for word in words if words.count(word) == most)

    return fields


def invoice(factor):
    year = datetime.date.today().year
    return lambda quote: f"Invoice {year}: pay EUR {quote['quantity'] * 490 * factor}"


def constant(value):
    return lambda quote: value


def expiring(seconds):
    return lambda quote: Instant.now().plus(seconds)


def due(days):
    return lambda quote: Instant.now().plus(days * DAY).utc.date()


# The field, its old value and its new one.
LOOKALIKES = {
    "masked word": ("topToken:string", top_token(min), top_token(max)),
    "masked key": ("apiKey:string", constant("first-partner-key"), constant("other-partner-key")),
    "text with this year": ("text:string", invoice(1), invoice(100)),
    "constant uuid": (
        "tenant:uuid",
        constant("3f2b8c1e-5d4a-4e6f-9a7b-0c1d2e3f4a5b"),
        constant("9c0d7a52-11be-4c38-8f60-d54e2b7a9e13"),
    ),
    "number near the epoch's seconds": ("account:int64", constant(NOW), constant(NOW + 17)),
    "number near the epoch's millis": ("account:int64", constant(NOW * 1000), constant(NOW * 1000 + 17)),
    "expiry": ("expiresAt:timestamp", expiring(HOUR), expiring(365 * DAY)),
    "due date": ("dueOn:date", due(30), due(-300)),
}


def giving(declared, value):
    return quoting(lambda quote: {declared.partition(":")[0]: value(quote)}, gives=declared)


@both_ways
@pytest.mark.parametrize(("declared", "old", "new"), LOOKALIKES.values(), ids=LOOKALIKES)
def test_a_value_that_looks_like_noise_or_a_secret_is_compared(project, declared, old, new, how):
    baseline = project.baseline(giving(declared, old), how)
    assert project.compare(giving(declared, old), baseline).outcome() == "passed"
    assert project.compare(giving(declared, new), baseline).changed_fields() == {declared.partition(":")[0]}


def test_a_time_that_each_release_stored_for_the_valid_input_is_no_change(project):
    def release(age):
        times = {}

        def stored(quote):
            # The first order came in some time ago.
            return {"storedAt": times.setdefault(repr(quote), Instant.now().plus(-age * (not times)))}

        return quoting(stored, gives="storedAt:timestamp")

    assert project.compare(release(HOUR), project.serve(release(0))).outcome() == "passed"


@pytest.mark.parametrize(("unit", "is_same"), [(1, True), (1000, False)])
def test_a_time_in_another_unit_does_not_follow_the_clock(unit, is_same):
    step = PipelineStep("quote", Shape.UNARY_UNARY, PayloadType.unknown("a"), PayloadType.unknown("b"))
    old, new = (
        Snapshot(step, {}, "served", [{"ttl": at * size}], at=at) for at, size in ((NOW, 1), (NOW + 60, unit))
    )
    assert follows_clock(old, new, Field(["ttl"]), [Field(["ttl"])]) is is_same


def test_a_secret_that_is_compared_is_still_not_written(project):
    declared, old, new = LOOKALIKES["masked key"]
    baseline = project.baseline(giving(declared, old), "recorded")
    run = project.compare(giving(declared, new), baseline, record=True)
    for file in (*baseline.iterdir(), *run.folder.iterdir()):
        written = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert b"partner-key" not in written, file
    assert run.changed_fields() == {"apiKey"}


def instalments(wrong_from):
    def split(order):
        quote(order)
        return [{"position": at, "price": 0 if at >= wrong_from else 5} for at in range(order["quantity"])]

    return one_step(split, ORDER, "position:int32 price:decimal", "ONE_TO_MANY")


@both_ways
def test_an_item_after_the_300th_is_compared(project, how):
    baseline = project.baseline(instalments(wrong_from=1000), how)
    assert project.compare(instalments(wrong_from=1000), baseline).outcome() == "passed"
    assert project.compare(instalments(wrong_from=300), baseline).outcome() == "failed"


def document(ending):
    """400 kB, and another for each order."""
    return giving("document:string", lambda quote: _digest(quote) * 6250 + ending)


def _digest(value):
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def test_large_replies_are_recorded_and_compared_to_their_end(project):
    baseline = project.baseline(document("paid"), "recorded")
    assert project.compare(document("paid"), baseline).outcome() == "passed"
    assert project.compare(document("void"), baseline).changed_fields() == {"document"}


def express(surcharge):
    return quoting(lambda q: {"price": q["price"] + (surcharge if q["express"] else 0)}, takes="express:bool")


def delivery(fields, surcharge=0):
    def price(order):
        wrapped = (order["delivery"] or {}).get("giftWrap")
        return order | {"price": quote(order)["price"] + (surcharge if wrapped else 0)}

    return one_step(price, f"{ORDER} delivery:Delivery", QUOTE, Delivery=f"city:string {fields}")


def plans(**surcharges):
    def price(quote):
        require(quote["plan"] in surcharges, "unknown plan")
        return {"price": quote["price"] + surcharges[quote["plan"]]}

    release = quoting(price, takes="plan:string")
    return release.with_settings("quote", fields={"plan": {"one_of": list(surcharges)}})


@both_ways
@pytest.mark.parametrize(
    ("first", "second", "third"),
    [
        (PLAIN, express(0), express(900)),
        (delivery(""), delivery("giftWrap:bool"), delivery("giftWrap:bool", 900)),
        (plans(free=0, pro=5), plans(free=0, pro=5, team=9), plans(free=0, pro=5, team=900)),
    ],
    ids=["field", "nested field", "one_of value"],
)
def test_what_the_second_release_added_is_compared_in_the_third(project, first, second, third, how):
    baseline = project.compare(second, project.baseline(first, how), record=True)
    assert baseline.outcome() == "passed"
    assert project.compare(second, baseline.folder).outcome() == "passed"
    assert project.compare(third, baseline.folder).changed_fields() == {"price"}


def two_steps(name="charge", gives="Receipt", factor=1):
    steps = (
        Step("quote", quote, "Order", "Quote"),
        Step(name, lambda quote: quote | {"charged": (quote["price"] or 0) * factor}, "Quote", gives),
    )
    return Release({"Order": ORDER, "Quote": QUOTE, gives: "orderId:string charged:decimal"}, steps)


@both_ways
def test_a_step_with_side_effects_needs_examples_for_a_whole_comparison(project, how):
    old, new = (two_steps(factor=factor).with_settings("charge", side_effects=True) for factor in (1, 100))
    baseline = project.baseline(old, how)
    example = {"input": {"orderId": "A-1", "name": "Ada", "price": 49}, "expect": {"charged": 49}}
    with_example = old.with_settings("charge", side_effects=True, examples=[example])
    assert project.judge(with_example, baseline, record=False).verdict == "pass"
    # A recording holds a call or two of it. A deployed old release is not called.
    assert project.judge(new, baseline, record=False).verdict == ("incomplete" if how == "live" else "fail")


@both_ways
def test_a_step_that_was_renamed_with_its_output_type_does_not_slip_through(project, how):
    renamed = two_steps("take-payment", "Payment", factor=100)
    run = project.judge(renamed, project.baseline(two_steps(), how), record=False)
    assert run.verdict == "incomplete" or run.changed_fields("take-payment") == {"charged"}


def lenient(name_is_valid, least):
    def price(order):
        require(name_is_valid(order["name"]), "name must not be blank")
        require(order["quantity"] is not None, "quantity must be from 1 to 1000")
        require(least <= order["quantity"] <= 1000, "quantity must be from 1 to 1000")
        return order | {"price": order["quantity"] * UNIT_PRICE}

    return one_step(price, ORDER, QUOTE)


LOST_VALIDATION = {
    "quantity of 0": lenient(lambda name: (name or "").strip(), least=0),
    "empty name": lenient(lambda name: name is not None, least=1),
    "name of spaces": lenient(bool, least=1),
}


@both_ways
@pytest.mark.parametrize("release", LOST_VALIDATION.values(), ids=LOST_VALIDATION)
def test_lost_validation_fails(project, release, how):
    assert project.compare(release, project.baseline(PLAIN, how)).outcome() == "failed"


def name_or_company(order):
    return quote(order | {"name": order["name"] if (order["name"] or "").strip() else order["company"]})


@both_ways
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PLAIN, one_step(name_or_company, f"{ORDER} company:string", QUOTE)),
        (plans(free=0, pro=5), plans(free=0, pro=5, team=9)),
    ],
    ids=["field", "one_of value"],
)
def test_an_input_that_a_new_declaration_makes_valid_passes(project, old, new, how):
    assert project.compare(new, project.baseline(old, how)).outcome() == "passed"


def test_marking_side_effects_does_not_fail_an_orchestrator_behind_the_witness(project):
    settings = {"wire": "rest", "depth": "quick", "only": "same_results"}
    baseline = project.judge_target("reference", **settings | {"only": "callable"}, record=True).folder
    assert project.judge_target("reference", baseline, **settings).outcome(step="orchestrator") == "passed"
    run = project.judge_target(
        "reference", baseline, steps={"issue-invoice": {"side_effects": True}}, **settings
    )
    assert run.outcome(step="orchestrator") != "failed"
    assert not run.having("failed")


def test_marking_side_effects_does_not_fail_a_deployed_orchestrator(project):
    release = replace(two_steps(), has_orchestrator=True)
    baseline = project.baseline(release.with_settings("charge", side_effects=False), "recorded")
    run = project.compare(release.with_settings("charge", side_effects=True), baseline)
    assert run.outcome() == "passed"
    assert not run.having("failed")


def converted(rate, factor=1):
    release = quoting(lambda quote: {"rate": rate, "price": quote["price"] * factor}, gives="rate:decimal")
    return release.with_settings("quote", volatile=["rate"])


@both_ways
def test_a_volatile_field_may_change_its_value_and_nothing_else_may(project, how):
    baseline = project.baseline(converted(1.08), how)
    assert project.compare(converted(1.11), baseline).outcome() == "passed"
    assert project.compare(converted(1.11, factor=100), baseline).changed_fields() == {"price"}
    assert project.compare(converted(None), baseline).changed_fields() == {"rate"}


def naming_the_nameless(salt):
    """Makes up an id for an order that has none, and signs whichever it has."""

    def sign(quote):
        order_id = quote["orderId"] or str(uuid.uuid4())
        return {"orderId": order_id, "signature": _digest((order_id, salt))}

    return quoting(sign, gives="signature:string")


@both_ways
def test_a_value_that_is_made_up_only_for_a_missing_input_is_compared_for_all_others(project, how):
    baseline = project.baseline(naming_the_nameless("a"), how)
    assert project.compare(naming_the_nameless("a"), baseline).outcome() == "passed"
    assert project.compare(naming_the_nameless("b"), baseline).changed_fields() == {"signature"}
