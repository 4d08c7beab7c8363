import pytest

from pytest_tpf.report.model import Outcome
from pytest_tpf.report.verdict import explanation, gaps, nothing_broke, tally
from support.reports import report, result

OTHER = result(step="ship")


@pytest.mark.parametrize(
    ("outcome", "lax", "strict"),
    [
        ("passed", "pass", "pass"),
        ("failed", "fail", "fail"),
        ("warned", "pass", "fail"),
        ("waived", "pass", "pass"),
        ("not_applicable", "pass", "pass"),
        ("unverified", "pass", "fail"),
        ("error", "incomplete", "incomplete"),
    ],
)
def test_what_each_outcome_does_to_a_pass(outcome, lax, strict):
    assert report(OTHER, result(outcome)).verdict == lax
    assert report(OTHER, result(outcome), strict=True).verdict == strict
    assert nothing_broke(report(result(outcome), missing=[OTHER])) == (lax == "pass")
    assert nothing_broke(report(result(outcome), missing=[OTHER], strict=True)) == (strict == "pass")


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (report(), "No check passed."),
        (report(result("unverified"), result("waived", step="ship")), "No check passed."),
        (report(result(), missing=[OTHER]), "The run was filtered: 1 of 2 checks ran."),
        (report(result(), missing=[result(wire="invoke")]), "The run was filtered: 1 of 2 checks ran."),
        (
            report(result(), result("not_applicable", step="a"), missing=[OTHER]),
            "The run was filtered: 1 of 2 checks ran.",
        ),
        (report(result(), stopped="interrupted"), "The run stopped: interrupted"),
    ],
)
def test_running_less_is_no_pass(run, cause):
    assert run.verdict == "incomplete"
    assert gaps(run) == [cause]


def test_fail_outranks_incomplete():
    run = report(result("failed"), result("error", step="pack"), missing=[OTHER], stopped="interrupted")
    assert run.verdict == "fail"


def test_a_stopped_run_broke():
    assert not nothing_broke(report(result(), stopped="interrupted"))


def test_every_cause_is_given():
    run = report(result("error"), missing=[OTHER], stopped="interrupted")
    assert gaps(run) == ["The run stopped: interrupted", "1 of 2 checks ran.", "1 check could not be judged."]
    assert gaps(report(result())) == []


@pytest.mark.parametrize("outcome", ["warned", "unverified"])
def test_strictness_is_explained_only_where_it_decides(outcome):
    filtered = "The run was filtered: 1 of 2 checks ran."
    strict = "The run is strict, so warnings and unverified requirements fail it."
    assert explanation(report(result(outcome), missing=[OTHER], strict=True)) == [strict, filtered]
    assert explanation(report(result(outcome), missing=[OTHER])) == [filtered]
    assert explanation(report(result(), strict=True)) == []


def test_the_tally_puts_the_worst_first():
    results = [result(outcome) for outcome in (*Outcome, "passed")]
    assert tally(results) == "1 failed, 1 not judged, 1 warned, 1 waived, 2 passed, 1 unverified"
    assert tally([result("not_applicable")]) == "no results"


def test_a_pass_needs_the_whole_plan_and_one_requirement_that_held():
    assert report(result(), missing=[OTHER]).verdict == "incomplete"
    assert report(result("unverified")).verdict == "incomplete"
