"""Every requirement can fail, and none does on the clean reference."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from pytest_tpf.contract.known_faults import KNOWN_FAULTS
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.fixtures.reference import FAULTS
from pytest_tpf.fixtures.reference.faults import VARIATIONS
from pytest_tpf.plugin.catalogue import catalogue
from support.judging import ask, broken, discovered, first_broken, having, judge, result_of

# The faults that lie between calls. Each must fail the verdict, but for one that stock TPF has too, and one that
# only a declaration can settle.
OF_THE_LAWS = {
    name
    for name, fault in FAULTS.items()
    if fault.departures
    and fault.departures[-1 if fault.sandbox_settings else 0][1].__module__.rpartition(".")[2]
    in ("dependencies", "links", "retries", "state", "streams", "transport", "values")
}
MAY_WARN = {"merges-unescaped", "clock-stands-still"}
MAY_WARN |= {
    "sends-one-by-one",
    "retries-without-end",
    "no-client-timeout",
    "relays-401",
    "key-stuck-after-failure",
}
NEED_STANDARD_DEPTH = {"no-client-timeout", "relays-401"}
# They need a step with side effects, and credentials.
NEED_MORE = {"idempotency.acts_once", "access.credentials"}


def test_every_requirement_has_a_fault():
    assert {fault.breaks for fault in FAULTS.values()} == set(catalogue())


@pytest.mark.sweep
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_requirement_catches_its_fault_on_each_wire(fault):
    for wire in fault.wires:
        old = "reference:billing" if fault.sandbox_settings else "reference"
        against = [old] if fault.breaks.startswith("release.") else []
        # Each call to such a step makes four more.
        depth = "quick" if fault.sandbox_settings and fault.name not in NEED_STANDARD_DEPTH else "standard"
        with discovered(f"reference:{fault.name}", wire=wire, against=against, depth=depth) as deployment:
            result = first_broken(fault.breaks, deployment)
        assert result, f"not caught on {wire}"
        assert result.findings
        if fault.name in OF_THE_LAWS:
            assert result.outcome == ("warned" if fault.name in MAY_WARN else "failed")
        if fault.known:
            assert {finding.known_fault for finding in result.findings} == {fault.known}


@pytest.mark.sweep
@pytest.mark.parametrize("depth", ["quick", "standard"])
def test_the_clean_reference_passes_on_every_wire(depth, monkeypatch):
    monkeypatch.setattr("pytest_tpf.discovery.reference._FIRST_RUN_STEPS", dict.fromkeys(WireName))
    report = judge("reference", depth=depth)
    assert report.verdict == "pass"
    assert not having(report, "failed", "warned", "error")
    assert {step.wire for step in report.steps} == {
        "rest",
        "invoke",
        "envelope-json",
        "envelope-protobuf",
        "operator",
        "operator-envelope",
    }
    if depth == "standard":
        assert not having(report, "unverified")
        # Other tests show that these pass, given something to compare with, or a dependency.
        others = {name for name in catalogue() if name.startswith(("release.", "examples.", "dependencies."))}
        assert {result.requirement for result in having(report, "passed")} == set(
            catalogue()
        ) - others - NEED_MORE


# tests/sandbox judges those with dependencies.
@pytest.mark.parametrize("variation", [name for name, one in VARIATIONS.items() if not one.sandbox_settings])
def test_a_correct_variation_raises_no_alarm(variation):
    report = judge(f"reference:{variation}", wire="rest")
    assert report.verdict == "pass"
    assert not having(report, "failed", "warned", "error")


def test_stock_tpf_is_blamed_for_each_of_its_faults_and_the_team_for_none():
    report = judge("reference:stock")
    assert report.verdict == "fail"
    assert not having(report, "error")
    levels = {(f.known_fault, result.level) for result in broken(report) for f in result.findings}
    assert {fault for fault, _ in levels} == set(KNOWN_FAULTS) - {"K15"}
    assert {fault for fault, level in levels if level == "MUST"} == {"K1", "K2", "K3", "K4"}


@pytest.mark.parametrize(
    ("fault", "wire", "outcome"),
    [
        ("ignores-malformed-numbers", "rest", "warned"),
        ("ignores-malformed-numbers", "envelope-json", "warned"),
        ("ignores-malformed-numbers", "envelope-protobuf", "failed"),
        ("ignores-malformed-numbers", "operator", "failed"),
        ("undeclared-output-field", "operator-envelope", "warned"),
        ("emits-128-undeclared", "rest", "failed"),
        ("emits-first-200", "rest", "failed"),
        ("no-previous-item", "envelope-json", "warned"),
        ("wrong-previous-item", "envelope-json", "failed"),
    ],
)
def test_the_level_depends_on_the_wire_and_the_evidence(fault, wire, outcome):
    report = judge(f"reference:{fault}", f"{FAULTS[fault].breaks}<*", wire=wire)
    assert {result.outcome for result in broken(report)} == {outcome}


def test_a_failure_shrinks_to_the_two_fields_that_cause_it():
    report = judge("reference:crash-on-two-fields", "shapes.edge_values<issue-invoice*", wire="rest")
    (result,) = broken(report)
    changes = result.findings[0].sent.removeprefix("the valid input, but ").split(", ")
    assert len(changes) == 2
    assert "customerNumber = -1" in changes
    assert any("note" in change for change in changes)


def test_a_doubt_names_its_declaration_and_fails_once_that_is_made():
    def result(**declared):
        only, steps = "state.fresh_values<issue-invoice>", {"issue-invoice": declared}
        return result_of(
            judge("reference:clock-stands-still", only, wire="rest", steps=steps), "state.fresh_values"
        )

    assert "declare stateless = true" in result().findings[0].got
    assert (result(stateless=True).outcome, result(stateless=False).outcome) == ("failed", "passed")


@pytest.mark.parametrize(("timeout", "variables"), [(30, ["QUARKUS_REST_CLIENT_READ_TIMEOUT"]), (10, [])])
def test_a_default_read_timeout_is_shortened_only_if_it_would_end_the_wait_in_time(
    monkeypatch, timeout, variables
):
    given = []
    monkeypatch.setattr(
        "pytest_tpf.suites.test_orchestration.another_instance",
        lambda step, own: given.extend(own) or nullcontext(step),
    )
    with discovered("reference", wire="rest", timeout=timeout) as deployment:
        step = deployment.orchestrator
        step.witness, step.timeout = replace(step.witness, has_default_read_timeout=True), timeout
        assert ask("orchestration.stalled_step", step).outcome == "passed"
    assert given == variables
