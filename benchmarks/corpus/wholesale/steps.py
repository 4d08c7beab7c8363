"""The plain wholesale pipeline. `amount` moves from one account to the other when the shipment is settled."""

from decimal import Decimal

from benchmarks.corpus.kit import Item, Pipeline, require

ACCEPT = "accept-order"
PLAN = "plan-shipment"
SETTLE = "settle-shipment"

CENT = Decimal("0.01")
FEE = Decimal("0.015")


def accept_order(order: Item) -> Item:
    _check_amount(order)
    _check_lines(order)
    return order


def plan_shipment(order: Item) -> Item:
    _check_amount(order)
    _check_lines(order)
    return order | {"units": sum(line["quantity"] for line in order["lines"])}


def settle_shipment(shipment: Item) -> Item:
    _check_amount(shipment)
    return shipment | {"fee": (shipment["amount"] * FEE).quantize(CENT)}


def _check_amount(item: Item) -> None:
    require(item["orderId"], "orderId is required")
    require((item["amount"] or 0) > 0, "amount must be positive")


def _check_lines(order: Item) -> None:
    require(order["lines"], "lines must not be empty")
    for line in order["lines"]:
        require(line and (line["quantity"] or 0) > 0, "Each line needs a positive quantity")


PIPELINE = Pipeline(__file__, {ACCEPT: accept_order, PLAN: plan_shipment, SETTLE: settle_shipment})
