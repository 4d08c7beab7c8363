"""A Quarkus function with DynamoDB, SQS, S3, an https REST client and JDBC, in the sandbox."""

import re
import select
import shutil
import socket
import sys
import textwrap
import time
import tomllib
from contextlib import ExitStack
from dataclasses import replace

import pytest

from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.contract.dependencies import Missing
from pytest_tpf.contract.messages import JSON, Response
from pytest_tpf.errors import SetupError
from pytest_tpf.release.baseline import baseline_of
from pytest_tpf.report.page import render_page
from pytest_tpf.report.terminal import summary_lines
from pytest_tpf.sandbox import postgres
from pytest_tpf.sandbox.http_services import Unserved
from pytest_tpf.targets.http.server import LoopbackServer
from support.calls import post
from support.judging import discovered, having, judge, judge_deployment, result_of
from support.sandboxes import outline

# Those of checkout/src/main/resources/application.properties.
BUILT_IN_PORTS = (24566, 25432, 28443)
STUB = {"address": "localhost:28443", "replies": [{"request": "POST /v1/charges", "body": {"id": "ch_1"}}]}
STEPS = {"price-order": {"fields": {"sku": {"pin": "A-1"}}}, "charge-payment": {"side_effects": True}}
SETTINGS = {"prepare": [sys.executable, "seed.py"], "dependencies": {"payments": STUB}, "steps": STEPS}


@pytest.fixture(autouse=True, scope="module")
def built_in_addresses_get_no_connection():
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", port))) for port in BUILT_IN_PORTS
        ]
        yield
        assert not select.select(listeners, [], [], 0)[0]


@pytest.fixture(scope="module")
def deployment(checkout):
    with discovered(".", checkout, **SETTINGS) as found:
        yield found


def test_each_call_carries_its_reads_and_writes(deployment):
    calls = {step.name: step.call(step.accepted).recorded.dependency_calls for step in deployment.endpoints}
    assert {name: outline(made) for name, made in calls.items()} == {
        "price-order": [("dynamodb products", "GetItem", "read")],
        "charge-payment": [("payments", "POST /v1/charges", "write")],
        "record-order": [("postgres orders", "INSERT", "write"), ("sqs receipts", "SendMessage", "write")],
    }
    assert calls["charge-payment"][0].parameters["body"]["amount"] == 250
    row, message = (call.parameters for call in calls["record-order"])
    assert (row["charge_id"], row["cents"], message["MessageBody"]) == ("ch_1", 250, {"cents": 250})


def test_s3_serves_the_java_sdk(deployment):
    target = deployment.endpoints[0].function.target
    response = target.send(replace(post(a="é"), path="/archive"), 60)
    assert response.body == post(a="é").body
    assert outline(response.dependency_calls) == [
        ("s3 receipts", "PutObject", "write"),
        ("s3 receipts", "GetObject", "read"),
    ]
    assert response.dependency_calls[0].parameters == {
        "Bucket": "receipts",
        "Key": "a/b.json",
        "Body": {"a": "é"},
    }


def test_a_finding_shows_the_calls_without_their_credentials(deployment):
    findings = [step.accepted_reply.finding("anything") for step in deployment.endpoints[1:]]
    charge, row, _ = (line for finding in findings for line in finding.exchange.dependency_calls)
    assert re.fullmatch(r'payments POST /v1/charges \{.*"amount":250.*\} -> 200', charge)
    assert row.startswith('postgres orders INSERT {"id":1,"charge_id":"ch_1","cents":250,"api_key":"***"')
    assert "built-in-" not in repr(findings)


def test_a_step_with_side_effects_gets_the_full_run_and_the_page_shows_its_dependencies(deployment):
    report = judge_deployment(deployment, "shapes.*<charge-payment>,state.no_memory<charge-payment>")
    assert not having(report, "unverified", "error")
    (payments,) = report.steps[1].dependencies
    assert (payments.name, payments.writes > 30, payments.is_real, report.needs) == (
        "payments",
        True,
        False,
        None,
    )
    assert "writes <code>postgres orders</code>" in render_page(report)


def test_java_clients_meet_injected_faults_and_a_step_with_no_key_acts_twice(deployment):
    report = judge_deployment(deployment, "*.acts_once<*,dependencies.*<record-order>")
    charge, record = (
        result_of(report, "idempotency.acts_once", name) for name in ("charge-payment", "record-order")
    )
    assert (charge.outcome, record.outcome) == ("failed", "warned")
    assert "acts twice on payments POST /v1/charges" in charge.findings[0].got
    assert len(record.findings) == 2
    assert result_of(report, "dependencies.no_lost_writes", "record-order").outcome == "passed"
    assert (
        "postgres orders INSERT hangs"
        in result_of(report, "dependencies.timeout", "record-order").findings[0].got
    )


def test_a_first_run_says_what_to_paste_and_blames_no_step(checkout):
    report = judge(".", "shapes.callable*", checkout)
    outcomes = {step.name: result_of(report, "shapes.callable", step.name).outcome for step in report.steps}
    assert outcomes == {"price-order": "error", "charge-payment": "error", "record-order": "passed"}
    said = "\n".join(line.text for line in summary_lines(report, brief=True))
    assert "price-order used the dynamodb table products, which does not exist" in said
    assert "charge-payment sent POST /v1/charges to localhost:28443, which has no stub for it" in said
    assert "--tpf-input" not in said
    settings, script = said.partition("In pytest-tpf.toml:")[2].split("In seed.sh:")
    assert "create-table --table-name products" in script
    pasted = tomllib.loads(textwrap.dedent(settings))
    with discovered(".", checkout, **{**pasted, "prepare": [*SETTINGS["prepare"], "--empty"]}) as again:
        assert again.step("charge-payment").accepted_reply.served
        assert "found nothing in dynamodb products" in str(again.step("price-order").discovered.obstacle)


def test_a_step_that_can_reach_something_real_is_as_a_deployed_one(checkout):
    seen = []
    with LoopbackServer(
        lambda request: seen.append(request) or Response(200, (("content-type", JSON),), b"{}")
    ) as mock:
        settings = {
            **SETTINGS,
            "dependencies": {"payments": {"address": STUB["address"], "forward": mock.url}},
        }
        with pytest.raises(SetupError, match=r"(?s)charge-payment moves money.*it can reach payments"):
            judge(".", "*", checkout, **{**settings, "steps": {}})
        assert not seen
        report = judge(".", "shapes.*<charge-payment>", checkout, **settings)
    assert 0 < len(seen) <= 15
    assert "has side effects" in result_of(report, "shapes.edge_values").message


def test_beside_a_deployment_a_step_that_writes_has_side_effects(checkout, deployment):
    target = deployment.endpoints[0].function.target
    with (
        LoopbackServer(lambda request: target.send(request, 60)) as stage,
        discovered([stage.url, "."], checkout, **SETTINGS) as deployed,
    ):
        assert [bool(step.effects) for step in deployed.endpoints] == [False, True, True]
        assert any("record-order wrote to postgres orders, sqs receipts" in note for note in deployed.notes)


def test_an_older_build_runs_in_a_sandbox_of_its_own(checkout, tmp_path):
    old = shutil.copytree(checkout, tmp_path / "old")
    with discovered(".", checkout, against=str(old), depth="quick", **SETTINGS) as both:
        step = both.step("record-order")
        assert [
            one.accepted_reply.recorded.dependency_calls[0].parameters["id"]
            for one in (step, baseline_of(step).endpoint)
        ] == [1, 1]
        report = judge_deployment(both, "release.same_results*")
    assert [
        (result.step, result.outcome)
        for result in report.results
        if result.suite == "release" and result.outcome != "not_applicable"
    ] == [(name, "passed") for name in ("price-order", "charge-payment", "record-order")]


def with_signer(cents, **charge_payment):
    """The step starts a process for each charge of that amount or more."""
    environment = {"CHECKOUT_SIGNED_FROM": str(cents)}
    return {**SETTINGS, "steps": {**STEPS, "charge-payment": {"environment": environment, **charge_payment}}}


def test_a_step_that_starts_a_process_is_rationed_from_then_on(checkout):
    with discovered(".", checkout, **with_signer(1, side_effects=True)) as found:
        step = found.step("charge-payment")
        assert step.accepted_reply.served
        with pytest.raises(Unverified, match="has had all its calls"):
            [step.call(step.accepted) for _ in range(15)]
        assert sum(reply.served for reply in step.replies) == 13


@pytest.mark.parametrize("declared", [{}, {"side_effects": True}])
def test_a_step_that_gets_the_full_run_is_refused_a_process(checkout, declared):
    with discovered(".", checkout, **with_signer(1000, **declared)) as found:
        step = found.step("charge-payment")
        assert not step.effects
        with pytest.raises(CannotJudge, match="starts true, which the sandbox cannot confine"):
            step.call({"sku": "A-1", "cents": 1000})


def test_a_function_that_cannot_start_without_a_dependency_says_which(checkout, monkeypatch):
    def not_installed():
        raise Unserved(Missing.SERVICE, "there is none")

    monkeypatch.setattr("pytest_tpf.sandbox.postgres._installed", not_installed)
    with pytest.raises(SetupError, match="As it started, it could not use postgres: there is none"):
        judge(".", "*", checkout)


def test_a_function_that_gives_up_on_a_slow_postgres_is_started_again(checkout, monkeypatch):
    installed = postgres._installed
    # Longer than Quarkus's pool waits for a connection, twice over.
    monkeypatch.setattr(postgres, "_installed", lambda: time.sleep(12) or installed())
    with discovered(".", checkout, **SETTINGS) as found:
        assert found.step("record-order").accepted_reply.served
