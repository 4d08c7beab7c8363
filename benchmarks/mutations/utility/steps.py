"""An electricity supplier's rules. A unit is a kilowatt hour."""

import datetime
import decimal
import uuid
from collections.abc import Iterator
from decimal import Decimal

from benchmarks.corpus.kit import Instant, Item, Pipeline, require
from benchmarks.mutations.plumbing import require_fields

CENT = Decimal("0.01")
FIRST_BLOCK = 350
STANDING_CHARGE = Decimal("0.53")
SMALLEST_DEBIT = Decimal("7.50")


def charge_readings(readings: list[Item]) -> Iterator[Item]:
    for reading in readings:
        require_fields(reading, "exported")
        require(0 < reading["days"] <= 366, "A reading covers at most a year")
        units = reading["dayUnits"] + reading["nightUnits"]
        require(units >= 0, "The meter cannot run backwards")
        charge = min(units, FIRST_BLOCK) * Decimal("0.245") + max(units - FIRST_BLOCK, 0) * Decimal("0.291")
        if reading["tariff"] == "ECONOMY" and reading["nightUnits"] > reading["dayUnits"]:
            charge *= Decimal("0.88")
        if reading["tariff"] != "SOCIAL":
            charge += reading["days"] * STANDING_CHARGE
        elif reading["readOn"].month <= 3 or reading["readOn"].month >= 11:
            charge -= 15
        if not reading["estimated"]:
            charge -= min(reading["exported"] or 0, 1200) * Decimal("0.15")
        yield reading | {
            "usageId": uuid.uuid4(),
            "region": reading["postcode"].strip().upper().partition(" ")[0][:4],
            "units": units,
            "charge": charge.quantize(CENT, decimal.ROUND_HALF_EVEN),
        }


def make_statement(usages: list[Item]) -> Item:
    require(usages, "A statement needs a reading")
    for usage in usages:
        require_fields(usage, "usageId")
    units = sum(usage["units"] for usage in usages)
    net = sum(usage["charge"] for usage in usages)
    # Heavy users are taxed as businesses.
    vat = Decimal("0.20") if units > 4397 else Decimal("0.05")
    loyalty = 30 if len(usages) >= 12 and net > 500 else 0
    return {
        "account": usages[0]["account"],
        "region": usages[-1]["region"],
        "periodEnd": max(usage["readOn"] for usage in usages),
        "readings": len(usages),
        "units": units,
        "amount": ((net - loyalty) * (1 + vat)).quantize(CENT, decimal.ROUND_HALF_UP),
        "arrears": sum(usage["charge"] for usage in usages if usage["days"] > 92),
        "audit": len(usages) > 2 and all(usage["estimated"] for usage in usages),
        "madeAt": Instant.now(),
    }


def plan_payment(statement: Item) -> Item:
    require_fields(statement, "madeAt")
    owed = statement["amount"]
    require(owed < 25_000, "Large accounts are billed by hand")
    if statement["arrears"] >= 100 and not statement["audit"]:
        owed += min(statement["arrears"] * Decimal("0.02"), 40)
    instalments = 6 if owed > 600 else 3 if owed > 175 else 1
    due = statement["periodEnd"] + datetime.timedelta(days=14)
    if due.weekday() >= 5:
        due += datetime.timedelta(days=2)
    return {
        "mandateId": uuid.uuid4(),
        "reference": statement["account"].upper()[:16].rjust(8, "0"),
        "instalments": instalments,
        "dueOn": due,
        "amount": (owed / instalments).quantize(CENT, decimal.ROUND_UP),
        "channel": "CARRY_OVER" if owed < SMALLEST_DEBIT else "DIRECT_DEBIT",
    }


PIPELINE = Pipeline(
    __file__,
    {"charge-readings": charge_readings, "make-statement": make_statement, "plan-payment": plan_payment},
    # In Java it is an enum, whose values are in the OpenAPI document.
    {
        "steps": {
            "charge-readings": {
                "side_effects": False,
                "fields": {"tariff": {"one_of": ["STANDARD", "ECONOMY", "SOCIAL"]}},
            }
        }
    },
)
