"""Whole runs against the reference's variations that have dependencies."""

import pytest

from pytest_tpf.plugin.catalogue import catalogue
from support.judging import broken, having, judge, result_of

STEP = "issue-invoice"
OF_DEPENDENCIES = f"dependencies.*<{STEP}>,idempotency.acts_once<{STEP}>,release.*<{STEP}>"


def judged(variation, only=OF_DEPENDENCIES, against=None, depth="standard", **declared):
    against = [f"reference:{against}"] if against else []
    return judge(
        f"reference:{variation}", only, wire="rest", against=against, depth=depth, steps={STEP: declared}
    )


def outcomes(report, *requirements):
    return [result_of(report, name, STEP).outcome for name in requirements]


def test_analytics_a_cache_a_search_a_fallback_and_a_late_write_raise_no_alarm():
    report = judged("billing-with-extras", f"*<{STEP}>", against="billing-with-extras", edge_values=False)
    assert not having(report, "failed", "warned", "error")
    due = {
        name
        for name in catalogue()
        if name.startswith(("dependencies.", "release.same", "idempotency.acts_once"))
    }
    assert due <= {result.requirement for result in having(report, "passed")}
    assert any("did not call dynamodb cache PutItem again" in note for note in report.notes)
    assert any("/v1/audit after its reply" in note for note in report.notes)


def test_a_cache_that_each_release_fills_at_other_times_is_no_change():
    report = judged("billing-with-extras", f"release.same_writes<{STEP}>", "billing-with-extras", "quick")
    assert "dynamodb cache Put" in result_of(report, "release.same_writes", STEP).message


def test_an_outbox_loses_nothing():
    report = judged("billing-with-outbox", f"*.no_lost_writes<{STEP}>", depth="quick")
    assert outcomes(report, "dependencies.no_lost_writes") == ["passed"]


def test_other_batches_are_a_note():
    only = f"release.same_writes<{STEP}>,release.call_count<{STEP}>"
    report = judged("billing-in-fives", only, "billing", "quick", edge_values=True)
    assert outcomes(report, "release.same_writes", "release.call_count") == ["passed", "passed"]
    assert any("SendMessageBatch up to" in note for note in report.notes)


@pytest.mark.parametrize(
    ("fault", "requirement"),
    [("passes-no-key-on", "idempotency.acts_once"), ("reports-500-as-paid", "dependencies.no_lost_writes")],
)
def test_without_side_effects_it_warns_and_names_the_setting(fault, requirement):
    (result,) = broken(judged(fault, f"{requirement}<{STEP}>", depth="quick", side_effects=False))
    assert result.outcome == "warned"
    assert "side_effects = true under [steps.issue-invoice]" in result.findings[0].got


def test_a_check_before_the_charge_does_not_stop_a_retry_that_overlaps_it():
    (result,) = broken(judged("checks-then-charges", f"*.acts_once<{STEP}>"))
    assert result.findings[0].got.startswith("when a retry overlaps the first try")


def test_a_leaked_key_is_in_no_finding():
    report = judge("reference:logs-api-key", f"*.credentials<{STEP}>", wire="rest", depth="quick")
    assert "its log holds the credential" in broken(report)[0].findings[0].got
    assert "sk_test" not in report.model_dump_json()


def test_a_recording_holds_writes_and_failure_handling_and_replay_injects_the_fault(project, capsys):
    def run(name, against=None, only="issue-invoice and (same_writes or failure_handling)", **settings):
        return project.judge_target(
            f"reference:{name}", against, only, wire="rest", depth="quick", **settings
        )

    old = run("billing", only="callable", record=True).folder
    assert run("billing", old).having("passed") == {"release.same_writes", "release.same_failure_handling"}
    new = run("charges-in-hundreds,reports-500-as-paid", old)
    (amount,) = new.results("release.same_writes", STEP)[0]["findings"]
    assert amount["field"] == "provider POST /v1/charges: amount"
    (swallowed,) = new.results("release.same_failure_handling", STEP)[0]["findings"]
    assert "(injected: it fails)" in "".join(swallowed["exchange"]["dependency_calls"])
    for case in (amount["calls"][-1]["id"], swallowed["calls"][-1]["id"]):
        assert project.tool("replay", new.folder, case) == 1, capsys.readouterr().out[-2000:]
        assert project.tool("replay", new.folder, case, "--target=reference:billing") == 0
    assert project.tool("waive", new.folder, "--reason=PAY-1") == 0
    assert not run("charges-in-hundreds,reports-500-as-paid", old).having("failed")
