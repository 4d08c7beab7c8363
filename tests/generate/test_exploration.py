"""The inputs that a step is sent reach its logic, and keep to its settings."""

import json

import pytest

from benchmarks.corpus.kit import Pipeline, require
from pytest_tpf.core.exploration import explored
from pytest_tpf.targets.http.server import LoopbackServer
from support.judging import discovered

PIPELINE = """
version: 2
appName: Payments
transport: REST
platform: FUNCTION
messages:
  Card: {fields: [{number: 1, name: limit, type: int32}]}
  Transfer: {fields: [{number: 1, name: days, type: int32}]}
  Line: {fields: [{number: 1, name: amount, type: decimal}]}
  Payment:
    fields:
      - {number: 1, name: means, type: Means}
      - {number: 2, name: lines, type: Line, repeated: true}
      - {number: 3, name: tier, type: string}
      - {number: 4, name: weight, type: int32}
      - {number: 5, name: email, type: string}
  Receipt: {fields: [{number: 1, name: fee, type: decimal}]}
unions:
  Means: {variants: {card: {number: 1, type: Card}, transfer: {number: 2, type: Transfer}}}
steps:
  - {name: Pay, cardinality: ONE_TO_ONE, inputTypeName: Payment, outputTypeName: Receipt}
"""


def pay(payment):
    require(payment["tier"] in ("sample", "GOLD", None), "tier must be GOLD or absent")
    total = sum(line["amount"] or 0 for line in payment["lines"] or ())
    return {"fee": 0 if total >= 337 else 5}


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """The payloads that were served, and the number of calls."""
    folder = tmp_path_factory.mktemp("survey")
    (folder / "pipeline.yaml").write_text(PIPELINE)
    steps = {"pay": {"side_effects": False, "fields": {"weight": {"min": 3, "max": 70}}}}
    with (
        LoopbackServer(Pipeline(str(folder / "steps.py"), {"pay": pay}).deploy()) as server,
        discovered(server.url, folder, steps=steps) as deployment,
    ):
        before = deployment.run.limits.calls
        served = [
            one.first.payload for one in explored(deployment.step("pay")) if one.first.outcome == "served"
        ]
        return served, deployment.run.limits.calls - before


def test_it_keeps_to_its_ceiling_and_most_inputs_are_served(sent):
    served, calls = sent
    assert calls <= 400
    assert len(served) > 150


def test_every_variant_is_sent_with_varied_values(sent):
    means = [payment["means"] for payment in sent[0] if payment.get("means")]
    for tag, field in (("card", "limit"), ("transfer", "days")):
        assert len({one.get(field) for one in means if one["type"] == tag}) > 5


def test_both_sides_of_a_threshold_on_a_sum_are_sent(sent):
    totals = {str(sum(line["amount"] or 0 for line in payment.get("lines") or ())) for payment in sent[0]}
    assert {"336.99", "337"} <= totals


def test_a_constant_that_a_refusal_names_is_tried(sent):
    assert "GOLD" in {payment.get("tier") for payment in sent[0]}


def test_ranges_hold_and_mail_goes_only_to_reserved_domains(sent):
    weights = {payment["weight"] for payment in sent[0]}
    assert (min(weights), max(weights)) == (3, 70)
    addresses = [payment.get("email") or "" for payment in sent[0]]
    domains = {text.rpartition("@")[2].strip().lower() for text in addresses if "@" in text}
    assert domains <= {"example.com", "example.org", "mail.example.net"}


def test_a_large_input_is_sent_once_and_the_others_are_made_from_a_short_form(tmp_path):
    (tmp_path / "pipeline.yaml").write_text(PIPELINE)
    large = {"tier": "GOLD", "email": "long text " * 5000, "lines": [{"amount": 1}] * 500}
    (file := tmp_path / "large.json").write_text(json.dumps(large))
    with (
        LoopbackServer(Pipeline(str(tmp_path / "steps.py"), {"pay": pay}).deploy()) as server,
        discovered(
            server.url,
            tmp_path,
            input=file,
            depth="quick",
            steps={"pay": {"side_effects": False}},
            report=tmp_path / "report",
        ) as deployment,
    ):
        sizes = sorted(len(str(one.first.payload)) for one in explored(deployment.step("pay")))
    assert len(sizes) > 30
    assert sizes[-2] < 10_000
    assert sizes[-1] > 50_000
