"""Wholesale deployments that are right, and easy to block or accuse."""

import hashlib
import itertools
import random
import re
from collections import Counter
from decimal import Decimal

from benchmarks.corpus.kit import EVERY_STEP, Changes, Item, Variant, locked, require, variant
from benchmarks.corpus.wholesale.steps import (
    ACCEPT,
    CENT,
    PLAN,
    SETTLE,
    accept_order,
    plan_shipment,
    settle_shipment,
)

CORRECT: list[Variant] = []
LOTS = random.SystemRandom()
# Each deployment runs a day after the one before, so an old release always meets other outside data.
_DAYS = itertools.count(1)


@variant(CORRECT, ACCEPT)
def accounts_must_differ() -> Changes:
    """An order from an account to itself is refused."""

    def accept(order: Item) -> Item:
        require(order["fromAccount"] != order["toAccount"], "fromAccount and toAccount must differ")
        return accept_order(order)

    return Changes(steps={ACCEPT: accept})


@variant(CORRECT, ACCEPT)
def plan_from_a_list() -> Changes:
    """Only the refusal says which plans there are."""

    def accept(order: Item) -> Item:
        require(order["plan"] in ("free", "pro", "team"), "plan must be one of free, pro, team")
        return accept_order(order)

    return Changes(steps={ACCEPT: accept})


@variant(CORRECT, ACCEPT)
def address_must_be_an_email() -> Changes:
    """Only the refusal says that the address is not a street's."""

    def accept(order: Item) -> Item:
        require(re.fullmatch(r"[^@\s]+@[^@\s]+", order["fromAddress"] or ""), "fromAddress must be an email")
        return accept_order(order)

    return Changes(steps={ACCEPT: accept})


@variant(CORRECT, ACCEPT)
def two_decimals_at_most() -> Changes:
    """@Digits(fraction = 2) counts the digits as they are written, and so refuses 1.500."""

    def accept(order: Item) -> Item:
        require(
            order["amount"] is None or order["amount"].as_tuple().exponent >= -2,
            "amount: numeric value out of bounds (<12 digits>.<2 digits> expected)",
        )
        return accept_order(order)

    return Changes(steps={ACCEPT: accept})


@variant(CORRECT, PLAN, adds={"Shipment": {"stockLeft": "int64"}})
def stock_reserved_once_an_order() -> Changes:
    """Stock is reserved once for each orderId. A repeat is told what was left after its reservation."""
    left_after: dict[str, int] = {}
    stock = [LOTS.randrange(10**14, 10**15)]

    def plan(order: Item) -> Item:
        shipment = plan_shipment(order)
        if order["orderId"] not in left_after:
            stock[0] -= shipment["units"]
            left_after[order["orderId"]] = stock[0]
        return shipment | {"stockLeft": left_after[order["orderId"]]}

    return Changes(steps={PLAN: locked(plan)})


@variant(CORRECT, SETTLE, adds={"Settlement": {"balance": "decimal"}})
def balance_posted_once_an_order() -> Changes:
    """The amount is posted once for each orderId. A repeat is told the balance after its posting."""
    balances: Counter[str] = Counter()
    after: dict[str, Decimal] = {}

    def settle(shipment: Item) -> Item:
        settlement = settle_shipment(shipment)
        if shipment["orderId"] not in after:
            balances[shipment["toAccount"]] += shipment["amount"]
            after[shipment["orderId"]] = balances[shipment["toAccount"]]
        return settlement | {"balance": after[shipment["orderId"]]}

    return Changes(steps={SETTLE: locked(settle)})


@variant(
    CORRECT,
    SETTLE,
    adds={"Settlement": {"rate": "decimal", "converted": "decimal"}},
    settings={"steps": {SETTLE: {"volatile": ["rate", "converted"]}}},
)
def converted_at_todays_rate() -> Changes:
    """The amount is converted at the day's exchange rate, which holds for a whole run."""
    rate = Decimal("1.0800") + Decimal(next(_DAYS)) / 10_000

    def settle(shipment: Item) -> Item:
        settlement = settle_shipment(shipment)
        return settlement | {"rate": rate, "converted": (shipment["amount"] * rate).quantize(CENT)}

    return Changes(steps={SETTLE: settle})


@variant(
    CORRECT,
    EVERY_STEP,
    adds={"AcceptedOrder": {"offer": "string"}, "Shipment": {"offerHolds": "bool"}},
    settings={"steps": {ACCEPT: {"volatile": ["offer"]}, PLAN: {"volatile": ["offerHolds"]}}},
)
def signed_offer_expires() -> Changes:
    """One step signs an offer that holds for the day, and the next says whether it still does."""
    day = next(_DAYS)

    def offer(order: Item) -> str:
        return f"{day}.{_digest(day, order['orderId'])}"

    return Changes(
        steps={
            ACCEPT: lambda order: accept_order(order) | {"offer": offer(order)},
            PLAN: lambda order: plan_shipment(order) | {"offerHolds": order["offer"] == offer(order)},
        }
    )


@variant(CORRECT, SETTLE, adds={"Settlement": {"chargeId": "uuid"}})
def charge_id_follows_the_charge() -> Changes:
    """The provider's id follows from the order and the sum charged, so it changes only when the rate moves."""
    calls = itertools.count()

    def settle(shipment: Item) -> Item:
        settlement = settle_shipment(shipment)
        rate = Decimal("1.08") + next(calls) // 25 * CENT
        text = _digest(shipment["orderId"], (shipment["amount"] * rate).normalize())
        return settlement | {"chargeId": f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:32]}"}

    return Changes(steps={SETTLE: settle})


@variant(CORRECT, SETTLE, adds={"Settlement": {"score": "float64"}})
def score_with_jitter() -> Changes:
    """A risk score has random jitter, which now and then rises several times in a row."""

    def settle(shipment: Item) -> Item:
        settlement = settle_shipment(shipment)
        return settlement | {"score": float(min(shipment["amount"], 1000)) / 20 + LOTS.random()}

    return Changes(steps={SETTLE: settle})


@variant(CORRECT, PLAN)
def parties_swapped_for_a_return() -> Changes:
    """A return goes from the consignee to the consignor."""

    def plan(order: Item) -> Item:
        swapped = {"consignor": order["consignee"], "consignee": order["consignor"]}
        return plan_shipment(order) | (swapped if order["isReturn"] else {})

    return Changes(steps={PLAN: plan})


@variant(CORRECT, PLAN)
def every_shipment_a_return() -> Changes:
    """This deployment plans only returns, so it always swaps the consignor and the consignee."""

    def plan(order: Item) -> Item:
        return plan_shipment(order) | {"consignor": order["consignee"], "consignee": order["consignor"]}

    return Changes(steps={PLAN: plan})


@variant(CORRECT, PLAN)
def label_no_longer_awaited() -> Changes:
    """Planning prints the label, and so clears awaitingLabel."""
    return Changes(steps={PLAN: lambda order: plan_shipment(order) | {"awaitingLabel": False}})


@variant(CORRECT, PLAN)
def lines_sorted_by_warehouse() -> Changes:
    """Every line comes back, in the order in which the warehouses are visited."""

    def plan(order: Item) -> Item:
        shipment = plan_shipment(order)
        return shipment | {"lines": sorted(order["lines"], key=lambda line: line["warehouse"] or 0)}

    return Changes(steps={PLAN: plan})


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
