"""The plain claims pipeline. `kind` is a Java enum, which pipeline.yaml can only call a string."""

import uuid
from decimal import Decimal

from benchmarks.corpus.kit import Instant, Item, Pipeline, require

# What the holder bears, by kind of claim.
EXCESS = {"MOTOR": Decimal(25), "HOME": Decimal(10), "TRAVEL": Decimal(0)}
REVIEW_ABOVE = Decimal(1000)
DAY = 86400


def register_claim(claim: Item) -> Item:
    _check_claim(claim)
    require(claim["lines"], "A claim needs a line")
    for line in claim["lines"]:
        require(line and (line["quantity"] or 0) > 0, "Each line needs a positive quantity")
        require(line["amount"] is not None and line["amount"] >= 0, "Each line needs an amount of 0 or more")
    return claim | {
        "reference": f"CL-{claim['claimId'][:8].upper()}",
        "total": sum(line["quantity"] * line["amount"] for line in claim["lines"]),
        "registeredAt": Instant.now(),
    }


def assess_claim(claim: Item) -> Item:
    _check_claim(claim)
    require(claim["total"] is not None and claim["total"] >= 0, "total must be 0 or more")
    total, excess = claim["total"], EXCESS[claim["kind"]]
    if total <= excess:
        return claim | {"type": "declined", "reason": "BELOW_EXCESS"}
    if total > REVIEW_ABOVE:
        return claim | {"type": "referred", "riskScore": round(float(1 - REVIEW_ABOVE / total), 3)}
    return claim | {"type": "approved", "amount": total - excess, "excess": excess}


def pay_claim(claim: Item) -> Item:
    _check_holder(claim)
    require((claim["amount"] or 0) > 0, "amount must be positive")
    require(claim["currency"], "currency is required")
    value_date = Instant.now().plus(2 * DAY).utc.date()
    return claim | {"paymentId": uuid.uuid4(), "payee": claim["holder"]["name"], "valueDate": value_date}


def write_letter(claim: Item) -> Item:
    _check_holder(claim)
    require(claim["reason"], "reason is required")
    body = f"Dear {claim['holder']['name']},\n\nWe cannot meet your claim ({claim['reason']})."
    return claim | {"email": claim["holder"]["email"], "body": body}


def queue_review(claim: Item) -> Item:
    _check_holder(claim)
    urgent = (claim["riskScore"] or 0) > 0.5
    return claim | {"queue": "SENIOR" if urgent else "GENERAL", "dueIn": Decimal(DAY if urgent else 5 * DAY)}


def close_claim(outcome: Item) -> Item:
    require(outcome["claimId"], "claimId is required")
    status = {"payment": "PAID", "letter": "DECLINED", "review": "IN_REVIEW"}[outcome["type"]]
    return outcome | {
        "status": status,
        "paid": outcome.get("amount") or Decimal(0),
        "closedAt": Instant.now(),
    }


def _check_holder(claim: Item) -> None:
    require(claim["claimId"], "claimId is required")
    require(claim["holder"] and claim["holder"]["name"], "holder.name is required")


def _check_claim(claim: Item) -> None:
    _check_holder(claim)
    require(claim["kind"] in EXCESS, f"kind must be one of: {', '.join(EXCESS)}")
    require(claim["currency"], "currency is required")


PIPELINE = Pipeline(
    __file__,
    {
        "register-claim": register_claim,
        "assess-claim": assess_claim,
        "pay-claim": pay_claim,
        "write-letter": write_letter,
        "queue-review": queue_review,
        "close-claim": close_claim,
    },
    {
        "steps": {
            step: {"fields": {"kind": {"one_of": list(EXCESS)}}}
            for step in ("register-claim", "assess-claim")
        }
        | {"pay-claim": {"side_effects": False}}
    },
)
