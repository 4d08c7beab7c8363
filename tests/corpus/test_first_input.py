"""With no sample, a valid first input is found from what the step's refusals say."""

import datetime
import re
from decimal import Decimal

import pytest

from benchmarks.corpus.kit import require
from support.projects import one_step


def matches(pattern):
    return lambda text: re.fullmatch(pattern, text)


def among(*values):
    return lambda value: value in values


def between(least, most):
    return lambda number: Decimal(least) <= number <= Decimal(most)


is_email = matches(r"[^@\s]+@[^@\s]+\.\w+")


def on(name, holds, message):
    """A rule for one field, which must be there."""
    return lambda order: order[name] is not None and holds(order[name]), message


def across(first, second, holds, message):
    return lambda o: None not in (o[first], o[second]) and holds(o[first], o[second]), message


def each_line(name, holds, message):
    rule, _ = on(name, holds, message)
    return lambda order: all(line and rule(line) for line in order["lines"] or ()), message


# The input's fields, whether a refusal lists every broken rule as Hibernate Validator does, and the rules.
PIPELINES = {
    "sign-up": (
        "email:string plan:string seats:int32",
        False,
        on("email", is_email, "email is not valid"),
        on("plan", among("free", "pro", "team"), "plan must be one of free, pro, team"),
        on("seats", between(1, 500), "seats must be between 1 and 500"),
    ),
    "mail": (
        "fromAddress:string toAddress:string subject:string",
        False,
        on("fromAddress", is_email, "fromAddress must be an email"),
        on("toAddress", is_email, "toAddress must be an email"),
        on("subject", str.strip, "subject is required"),
    ),
    "transfer": (
        "fromAccount:string toAccount:string amount:decimal",
        False,
        on("fromAccount", str.strip, "fromAccount is required"),
        across("fromAccount", "toAccount", str.__ne__, "fromAccount and toAccount must differ"),
        on("amount", lambda amount: amount > 0, "amount must be positive"),
    ),
    "wholesale": (
        "article:string quantity:int32",
        True,
        on("article", matches(r"[A-Z]{3}-\d{4}"), r'article: must match "[A-Z]{3}-\d{4}"'),
        on("quantity", lambda quantity: quantity >= 5, "quantity: must be greater than or equal to 5"),
    ),
    "support ticket": (
        "title:string priority:string",
        False,
        on(
            "priority",
            among("P1", "P2", "P3"),
            'Cannot deserialize value of type `org.example.Priority` from String "{priority}": '
            "not one of the values accepted for Enum class: [P1, P2, P3]\n at [Source: REDACTED; line: 1, column: 30]"
            ' (through reference chain: org.example.OrderDto["priority"])',
        ),
        on("title", str.strip, "title must not be blank"),
    ),
    "hotel": (
        "guest:string arrival:date departure:date adults:int32",
        False,
        on("arrival", lambda day: day > datetime.date.today(), "arrival must be in the future"),
        across("arrival", "departure", datetime.date.__lt__, "departure must be after arrival"),
        on("adults", between(1, 4), "adults must be at least 1 and at most 4"),
    ),
    "loan": (
        "applicant:string principal:decimal months:int32 consent:bool",
        True,
        on(
            "principal",
            between(2500, "1e9"),
            "process.arg0.principal: must be greater than or equal to 2500.00",
        ),
        on("months", between(12, "1e9"), "process.arg0.months: must be greater than or equal to 12"),
        on("months", between("-1e9", 84), "process.arg0.months: must be less than or equal to 84"),
        on("consent", bool, "process.arg0.consent: must be true"),
    ),
    "review": (
        "contact:string body:string stars:int32",
        True,
        on("contact", is_email, "contact: must be a well-formed email address"),
        on("body", lambda text: 50 <= len(text) <= 2000, "body: size must be between 50 and 2000"),
        on("stars", between(1, 5), "stars: must be between 1 and 5"),
    ),
    "basket": (
        "customer:string lines:Line[]",
        True,
        on("lines", bool, "lines: must not be empty"),
        each_line("code", matches(r"\d{13}"), r'lines[0].code: must match "\d{13}"'),
        each_line(
            "quantity", lambda count: count >= 10, "lines[0].quantity: must be greater than or equal to 10"
        ),
    ),
    "shipment": (
        "service:string origin:string destination:string callback:string",
        False,
        on("service", among("GROUND", "AIR"), "Unknown service '{service}'. Expected one of: [GROUND, AIR]"),
        on("origin", lambda text: len(text) == 3, "origin must be exactly 3 characters"),
        on("destination", lambda text: len(text) == 3, "destination must be exactly 3 characters"),
        across("origin", "destination", str.__ne__, "origin and destination must be different"),
        on("callback", matches("https://.+"), "callback must start with https://"),
    ),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_valid_input_is_found(project, name):
    fields, lists_all, *rules = PIPELINES[name]

    def validate(order):
        broken = [message for holds, message in rules if not holds(order)]
        message = ", ".join(broken if lists_all else broken[:1])
        require(not broken, re.sub(r"\{([a-z]+)\}", lambda name: str(order[name[1]]), message))
        return order

    release = one_step(validate, fields, fields, Line="code:string quantity:int32")
    assert project.judge(release, only="callable").outcome("shapes.callable") == "passed"
