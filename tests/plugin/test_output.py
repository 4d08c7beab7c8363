"""What pytest and the plugin print together: one screen, and each cause once."""

import re

from support.running import SMALL
from support.serving import PIPELINE, answer, reference_app, serving

FAULTY = ("--tpf-target=reference:ignores-deadline", "--tpf-wire=rest", "--tpf-depth=quick", "-k", "expired")


def marks(done):
    return "".join(re.findall(r"(?m)^(?:\S+\.py )?([-.?EFwx]*) *\[ *\d+%\]$", done.output))


def test_a_first_run_on_stock_tpf_fits_on_a_screen(run_here, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    lines = run_here("--tpf-target=reference:stock", "--tpf-depth=quick").output.strip().splitlines()
    assert len(lines) <= 40
    assert sum(line.startswith("Known TPF faults, not yours: `pytest-tpf harden`") for line in lines) == 1
    assert sum(line.startswith("Unverified: ") for line in lines) == 1
    assert [sum(f"({fault})" in line for line in lines) for fault in ("K1", "K2", "K3", "K4")] == [1] * 4


def test_verbose_gives_the_rest(run_here):
    arguments = ("--tpf-target=reference:K6", "--tpf-wire=rest", "-k", "headers.malformed_numbers")
    brief, whole = run_here(*arguments).output, run_here(*arguments, "-v").output
    assert "`pytest-tpf harden` removes K6" in brief
    assert ("curl" in brief, "curl" in whole) == (False, True)
    assert whole.count("test_malformed_numbers[") > 1


def test_a_refused_input_is_one_error(run_here):
    app = reference_app()
    refusal = answer(400, b'{"message": "no such customer"}')
    with serving(lambda request: refusal if request.method == "POST" else app(request)) as server:
        target = f"--tpf-target=issue-invoice={server.url}"
        done = run_here(target, f"--tpf-pipeline={PIPELINE}", "--tpf-depth=quick", "-k", "issue-invoice")
    assert done.exit_code == 1
    assert (marks(done).count("E"), done.output.count("ERROR"), done.output.count("accepted no")) == (1, 1, 1)
    assert "short test summary" not in done.output


def test_beside_a_teams_tests_pytest_lists_a_shared_failure_once_and_counts_them_all(run_here, write):
    write("test_own.py", "def test_expired(tpf_step):\n    assert not tpf_step\n")
    done = run_here("test_own.py", *FAULTY)
    listed = re.findall(r"(?m)^FAILED (\S+)::", done.output)
    assert listed == ["pytest_tpf/suites/test_deadlines.py", *["test_own.py"] * 5]
    assert "= 10 failed" in done.output


def test_a_remark_after_the_progress_marks_has_a_line_of_its_own(run_here, write):
    write("pytest-tpf.toml", "record = true")
    done = run_here("--tpf-target=reference", *SMALL, "-k", "deadlines", "--tpf-report=out")
    assert "[100%]\nrecording each step" in done.output


def test_pytests_summary_can_be_asked_for(run_here):
    assert "FAILED pytest_tpf/suites/test_deadlines.py::" in run_here(*FAULTY, "-rf").output


def test_it_runs_without_a_terminal(run_here):
    assert run_here("--tpf-target=reference", *SMALL, "-k", "deadlines", "-p", "no:terminal").exit_code == 0
