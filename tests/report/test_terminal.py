import re
import shlex
import shutil
import subprocess

import pytest

from pytest_tpf.report.junit import render_junit
from pytest_tpf.report.markdown import render_markdown
from pytest_tpf.report.model import CallSummary
from pytest_tpf.report.page import render_page
from pytest_tpf.report.terminal import problem_lines, summary_lines
from pytest_tpf.report.text import inert, inert_command
from support.reports import finding, hostile_report, report, result, step


def shown(run, brief=False):
    return "\n".join(text for text, _ in summary_lines(run, brief))


def known(fault, outcome="warned", requirement="errors.malformed", step="price"):
    return result(outcome, requirement, step, findings=[finding(fault=fault)])


def test_a_failure():
    failed = result("failed", findings=[finding(), finding("an empty body")])
    assert [text for text, _ in problem_lines(failed)] == [
        "FAILED errors.malformed [price]  MUST",
        "  A request that cannot be read is refused with 400.",
        "  sent       the body {",
        "  expected   400",
        "  got        500 text/plain",
        "  also       an empty body",
        "  fault      in your app or its setup: it matches no known TPF fault",
        "  fix        Answer 400 when the body does not parse.",
        "  logs       | first log line",
        "             | last log line",
        "  reproduce  curl -X POST http://127.0.0.1:8765/api/v1/order --data-raw '{'",
    ]


def test_a_shared_finding_is_said_once_and_apart_from_the_teams_own():
    stock = [finding(fault="K5")]
    text = shown(
        report(
            result("warned", findings=stock),
            result("warned", step="ship", findings=[*stock, finding("a list")]),
            result("warned", "errors.null", findings=stock),
        )
    )
    assert text.count("WARNED errors.malformed [price, ship]") == 1
    assert text.count("WARNED errors.malformed [ship]") == 1
    assert text.count("workaround Run `pytest-tpf harden`") == 1
    assert text.count("  fix ") == 1


def test_a_failure_whose_cause_tpf_hid_is_blamed_on_nobody():
    text = shown(report(result("warned", findings=[finding(fault="K10")])))
    assert "not known (K10): A step failed inside its output stream, and TPF hid why" in text
    assert "TPF's own" not in text
    assert shown(report(known("K10")), brief=True).splitlines()[:-2] == [
        "Some calls to price failed, and TPF hid why (K10). `pytest-tpf harden` makes it say why."
    ]


def test_what_needs_no_action_takes_a_line_each():
    run = report(
        *(known(fault, step=name) for fault in ("K13", "K5") for name in ("price", "ship")),
        known("K6", requirement="headers.repeated"),
        result("unverified", "bounds.output", message="Set max_items."),
        result("unverified", "bounds.bridge", "probe", message="Add the probe."),
        result(requirement="shapes.callable"),
    )
    assert shown(run, brief=True).splitlines()[:-1] == [
        "Known TPF faults, not yours: `pytest-tpf harden` removes K5, K6; K13 has a workaround.",
        "Unverified: all of probe, and 1 other check (bounds).",
    ]
    assert all(text in shown(run) for text in ("Set max_items.", "retry-limit=1", "curl"))


@pytest.mark.parametrize(("outcome", "strict"), [("failed", False), ("warned", True)])
def test_a_known_fault_that_fails_the_run_is_said_once_with_its_workaround(outcome, strict):
    run = report(*(known("K6", outcome, f"headers.{name}") for name in "ab"), strict=strict)
    heading, fault, workaround, *_ = shown(run, brief=True).splitlines()
    assert heading == f"{outcome.upper()} headers.a, headers.b [price]"
    assert ("(K6)" in fault, "pytest-tpf harden" in workaround) == (True, True)
    assert shown(run, brief=True).count("K6") == 1


@pytest.mark.parametrize("outcome", ["failed", "warned", "error"])
def test_the_teams_own_faults_are_never_left_out(outcome):
    own = result(outcome, findings=[finding(fault="K5"), finding("a list")], message="No valid input.")
    assert "  reproduce  curl" in shown(report(own), brief=True)


def test_a_strict_run_says_what_to_add():
    assert "Set max_items." in shown(
        report(result("unverified", message="Set max_items."), strict=True), True
    )


def test_a_waiver_is_said_once():
    run = report(*(result("waived", f"errors.r{n}", f"s{n}", waiver="PAY-12") for n in range(14)))
    assert shown(run).count("WAIVED") == shown(run, brief=True).count("PAY-12") == 1


def test_steps_that_refuse_alike_share_a_block_and_others_do_not():
    def refusing(name, got):
        return result("error", step=name, message=f"Give {name}=FILE.", findings=[finding(got=got)])

    text = shown(report(refusing("a", "403"), refusing("b", "403"), refusing("c", "400 no such sku")))
    assert "[a, b]\n  Give STEP=FILE." in text
    assert "[c]\n  Give c=FILE." in text


def test_each_likely_cause_is_shown_with_its_step():
    def failing(name, cause):
        return result("failed", step=name, findings=[finding(got=f"7. That is usually {cause} in {name}.")])

    text = shown(report(failing("ab", "a cache"), failing("cd", "a cache"), failing("ef", "a clock")))
    assert re.findall(r"  (?:on|cause) +(.*)", text) == [
        "ab",
        "That is usually a cache in ab.",
        "ef",
        "That is usually a clock in ef.",
    ]


@pytest.mark.parametrize("fault", [None, "K1"])
@pytest.mark.parametrize("calls", [0, 2, 30])
@pytest.mark.parametrize("render", [shown, render_markdown, render_page, render_junit])
def test_the_likely_cause_is_never_cut_off(render, calls, fault):
    cause = "That is usually " + "a result that is kept in a field, " * 12 + "or a cache."
    made = [CallSummary(id=f"c{n}", step="price", sent="s" * 300, got="g" * 300) for n in range(calls)]
    long = finding(fault=fault, got=f"{'x' * 5000}. {cause}", calls=made)
    assert cause in " ".join(render(report(result("failed", findings=[long]))).split())


def test_a_target_cannot_lengthen_a_row_with_those_words():
    assert (
        len(shown(report(result("failed", findings=[finding(got="That is usually " + "x" * 5000)])))) < 1500
    )


def test_failures_come_last_and_then_the_verdict():
    run = report(
        result("failed"), result("warned", step="a"), result("unverified", step="b"), result(step="c")
    )
    assert shown(run).index("WARNED") < shown(run).index("FAILED")
    assert summary_lines(run)[-1] == ("TPF verdict: FAIL (1 failed, 1 warned, 1 passed, 1 unverified)", "red")


def test_wires_are_named_when_there_are_several():
    assert "[price@invoke]" in shown(report(result(), result("failed", wire="invoke")))


def test_one_cause_of_many_errors_is_said_once():
    text = shown(report(*(result("error", f"shapes.r{n}", message="No valid input.") for n in range(25))))
    assert text.count("No valid input.") == 1
    assert "ERROR shapes.r0, shapes.r1 and 23 more [price]" in text


def test_an_error_shows_the_call_behind_it():
    text = shown(report(result("error", message="The gateway refused.", findings=[finding(got="403")])))
    assert "  got        403" in text
    assert "  reproduce  curl" in text


def test_it_says_what_was_not_done():
    idle = step("approve", latency=None, not_called="an await step has no endpoint")
    text = shown(report(result(), missing=[result(step="ship")], steps=[idle], notes=["A waiver expired."]))
    assert text.splitlines() == [
        "Not called: approve: an await step has no endpoint",
        "Note: A waiver expired.",
        "The run was filtered: 1 of 2 checks ran.",
        "TPF verdict: INCOMPLETE (1 passed)",
    ]


def test_a_long_curl_line_is_whole():
    exchange = finding().exchange.model_copy(update={"again": f"curl -d '{'x ' * 5000}'"})
    assert exchange.again in shown(report(result("warned", findings=[finding(exchange=exchange)])))


@pytest.mark.parametrize("brief", [False, True])
def test_hostile_text_stays_text(brief):
    lines = [text for text, _ in summary_lines(hostile_report(), brief)]
    assert any("\\x1b[2J" in line for line in lines)
    for line in lines:
        assert line.isprintable()
        assert not line.lstrip().startswith("::")
        assert "##[" not in line


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    "body", ["a\nb\n", "it's \x1b[2J\u202e\u00a0é", "###[error] ##vso[x]", "$HOME `id` \\"]
)
def test_a_command_made_safe_to_print_does_the_same(body):
    command = inert_command(f'printf %s \\\n {shlex.quote(body)} "##[\t"')
    assert inert(command) == command
    assert subprocess.run(["bash", "-c", command], capture_output=True).stdout.decode() == body + "##[\t"
