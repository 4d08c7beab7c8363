"""A step that prices an order, and releases of it. Nothing here follows the calendar."""

from decimal import Decimal

from benchmarks.corpus.kit import require
from support.projects import one_step

ORDER = "orderId:string name:string quantity:int32"
QUOTE = "orderId:string name:string price:decimal"
UNIT_PRICE = Decimal("4.90")


def quote(order):
    require((order["name"] or "").strip(), "name must not be blank")
    require(1 <= (order["quantity"] or 0) <= 1000, "quantity must be from 1 to 1000")
    return order | {"price": order["quantity"] * UNIT_PRICE}


def quoting(fields=lambda quote: {}, takes="", gives=""):
    """`fields` gives what to add to a quote, or change in it. `takes` and `gives` declare more fields."""
    return one_step(lambda order: quote(order) | fields(quote(order)), f"{ORDER} {takes}", f"{QUOTE} {gives}")


PLAIN = quoting()
HUNDREDFOLD = quoting(lambda quote: {"price": quote["price"] * 100})
# In these two the new price is no multiple of the old, nor the old plus a constant.
BULK_DISCOUNT = quoting(lambda quote: {"price": quote["price"] - max(0, quote["quantity"] - 9)})
EVERY_PRICE_WRONG = quoting(lambda quote: {"price": Decimal(quote["quantity"] % 7 + 1)})
