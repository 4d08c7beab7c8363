"""Bugs that replies alone show are caught with no old release. The same step without its bug passes."""

import uuid
from decimal import Decimal

import pytest
import simplejson

from benchmarks.corpus.kit import check_headers, header, items_of, locked, require
from support.projects import one_step

pytestmark = pytest.mark.sweep

LINE = "sku:string quantity:int32"
STATE = {"state.no_memory", "state.no_leaks"}
RETRY = {"idempotency.retry", "idempotency.acts_once"}


def gap_between_tiers(bug):
    def price(order):
        require(0 < (order["rate"] or 0) <= 100_000, "rate must be from 1 to 100000")
        tiers = {"low": range(1, 1001), "high": range(5000 if bug else 1001, 100_001)}
        (tier,) = (name for name, rates in tiers.items() if order["rate"] in rates)
        return order | {"tier": tier}

    return one_step(price, "orderId:string rate:int32", "orderId:string rate:int32 tier:string")


def null_in_a_nested_object(bug):
    def label(order):
        address = order["address"]
        require(address and address["city"], "address.city is required")
        flat = address["flat"] if bug else address["flat"] or ""
        return order | {"label": f"{flat.strip()} {address['city']}"}

    fields = "orderId:string address:Address"
    return one_step(label, fields, f"{fields} label:string", Address="street:string flat:string city:string")


def copying(fields, change):
    return one_step(lambda items: [item | change(item) for item in items], fields, fields, "MANY_TO_MANY")


def lost_under_a_flag(bug):
    fields = "sku:string channel:string viaPartner:bool quantity:int32"
    return copying(fields, lambda item: {"channel": None} if bug and item["viaPartner"] else {})


def lost_after_a_null(bug):
    lost = {"colour": None, "quantity": None}
    fields = "sku:string note:string colour:string quantity:int32"
    return copying(fields, lambda item: lost if bug and item["note"] is None else {})


def left_from_the_last_caller(name):
    def release(bug):
        bean = {}

        def copy(order):
            require(order["orderId"], "orderId is required")
            if order[name] is not None or not bug:
                bean[name] = order[name]
            return order | {name: bean.get(name)}

        fields = f"orderId:string {name}:string quantity:int32"
        return one_step(locked(copy), fields, fields)

    return release


def list_left_out_of_a_cache_key(bug):
    cache = {}

    def total(order):
        require(order["lines"] and all(order["lines"]), "lines must not be empty")
        key = ascii((order["orderId"], order["customer"], None if bug else order["lines"]))
        price = sum(Decimal("4.90") * (line["quantity"] or 0) for line in order["lines"])
        return cache.setdefault(key, order | {"price": price})

    fields = "orderId:string customer:string"
    return one_step(total, f"{fields} lines:Line[]", f"{fields} price:decimal", Line=LINE)


def keeping_keys(body_of=lambda request: simplejson.dumps(items_of(request), sort_keys=True), longest=10_000):
    answers = {}

    def store(request, app):
        check_headers(request)
        key = header(request, "x-tpf-idempotency-key")
        if not key or len(key) > longest:
            return app(request)
        slot = key, header(request, "content-type"), body_of(request)
        response = answers.get(slot) or app(request)
        return answers.setdefault(slot, response) if response.status == 200 else response

    fields = "orderId:string customer:string quantity:int32"
    return one_step(
        lambda order: order | {"chargeId": uuid.uuid4()},
        fields,
        f"{fields} chargeId:uuid",
        wrapper=locked(store),
    )


def retry_known_by_its_bytes(bug):
    return keeping_keys(body_of=lambda request: request.body) if bug else keeping_keys()


def long_keys_not_stored(bug):
    """TPF's own keys hold two UUIDs and a type's name."""
    return keeping_keys(longest=64) if bug else keeping_keys()


# How to build it, and the requirements of which one must fail.
BUGS = {
    "a rate of 1,200": (gap_between_tiers, {"shapes.ordinary_inputs"}),
    "null in a nested object": (null_in_a_nested_object, {"shapes.ordinary_inputs"}),
    "fields lost after a null": (lost_after_a_null, {"shapes.values_intact"}),
    "the last caller's firstName": (left_from_the_last_caller("firstName"), STATE),
    "the last caller's lastName": (left_from_the_last_caller("lastName"), STATE),
    "the last caller's f2": (left_from_the_last_caller("f2"), STATE),
    "list left out of a cache key": (list_left_out_of_a_cache_key, STATE),
    "retry with its fields in another order": (retry_known_by_its_bytes, RETRY),
    "retry with a long key": (long_keys_not_stored, RETRY),
}


@pytest.mark.parametrize(("build", "requirements"), BUGS.values(), ids=BUGS)
def test_the_bug_fails(project, build, requirements):
    run = project.judge(build(bug=True))
    assert run.having("failed") & requirements
    assert run.verdict == "fail"


def test_a_copied_field_that_is_lost_under_a_flag_warns_at_least(project):
    run = project.judge(lost_under_a_flag(bug=True))
    assert run.outcome("shapes.values_intact") in ("warned", "failed")


@pytest.mark.parametrize(
    "build", [*(build for build, _ in BUGS.values()), lost_under_a_flag], ids=[*BUGS, "lost under a flag"]
)
def test_the_step_without_its_bug_passes(project, build):
    run = project.judge(build(bug=False))
    assert (run.verdict, run.having("warned")) == ("pass", set())
