"""Whole runs: what is collected, what is printed, the report and the exit code."""

import itertools
import re
import signal
import subprocess
import threading
import time

import pytest

from pytest_tpf.contract.headers import RETRY_ATTEMPT
from pytest_tpf.contract.messages import header
from support.running import REFERENCE, SMALL, environment, pytest_command, run, run_pytest, run_tool
from support.serving import PIPELINE, ROUTES, reference_app, serving

FAULTY = ("--tpf-target=reference:ignores-deadline", *SMALL)
REPORT = "--tpf-report=out"


def test_the_first_run_needs_nothing_and_leaves_nothing(tmp_path):
    done = run(tmp_path, pytest_command("--tpf-target=reference"))
    assert done.exit_code == 0
    assert re.search(r"TPF verdict: PASS \(\d+ passed\)", done.output)
    assert done.output.index("\nat most ") < done.output.index("....")
    assert not list(tmp_path.iterdir())


def test_a_fault_that_steps_share_is_said_once_with_commands_that_repeat_it(run_here, folder):
    with serving(reference_app("ignores-deadline")) as server:
        done = run_here(f"--tpf-target={server.url}", "--tpf-depth=quick", REPORT)
        (block,) = re.findall(r"FAILED deadlines.expired \[(.*)\]  MUST\n((?:  .*\n)+)", done.output)
        replayed = run_tool(folder, *re.search(r"reproduce +pytest-tpf (replay .*)", block[1])[1].split())
        curl = done.results("failed")[0]["findings"][0]["exchange"]["again"]
        again = run(folder, ["bash", "-c", curl])
    assert "It still happens" in replayed.output
    assert curl.startswith("curl ")
    assert done.exit_code == 1
    assert done.report["verdict"] == "fail"
    assert block[0] == "split-order, route-parcels, build-manifest, issue-invoice, orchestrator"
    assert again.output.startswith("HTTP/1.1 200")
    assert "Traceback" not in done.output
    assert "= FAILURES =" not in done.output


def test_warnings_pass_unless_strict(run_here):
    arguments = ("--tpf-target=reference:no-status-details", *SMALL, REPORT)
    lenient = run_here(*arguments)
    assert (lenient.exit_code, lenient.report["verdict"]) == (0, "pass")
    assert lenient.results("warned")
    strict = run_here(*arguments, "--tpf-strict")
    assert (strict.exit_code, strict.report["verdict"]) == (1, "fail")


def test_a_waiver_holds_until_it_expires(run_here, write):
    def waived_until(day):
        waiver = f'[[waivers]]\nrequirement = "deadlines.*"\nreason = "next sprint"\nexpires = {day}\n'
        write("pytest-tpf.toml", waiver)
        return run_here(*FAULTY, REPORT)

    held = waived_until("2999-01-01")
    assert (held.exit_code, held.report["verdict"]) == (0, "pass")
    assert held.results("waived")
    expired = waived_until("2020-01-01")
    assert (expired.exit_code, expired.report["verdict"]) == (1, "fail")
    assert "expired" in expired.output


def test_filtered_runs_are_incomplete_and_add_up_at_the_gate(run_here, tool_here):
    for name, words in (("out", "deadlines"), ("rest", "not deadlines")):
        done = run_here(*REFERENCE, f"--tpf-report={name}", "-k", words)
        assert done.exit_code == 0
    assert done.report["verdict"] == "incomplete"
    assert tool_here("gate", "out", "--target=reference").exit_code == 1
    assert tool_here("gate", "out", "rest", "--target=reference").exit_code == 0


def test_a_filter_that_matches_nothing_is_not_green(run_here):
    assert run_here(*REFERENCE, "-k", "no_such_check").exit_code != 0


@pytest.mark.parametrize("option", ["--tpf-dry-run", "--collect-only"])
def test_a_dry_run_shows_the_plan_and_runs_no_step(run_here, option):
    with serving(reference_app()) as server:
        done = run_here(f"--tpf-target={server.url}", option, REPORT)
    assert done.exit_code == 0
    assert [request.path for request in server.seen] == ["/q/openapi"]
    assert server.url + ROUTES["issue-invoice"].rstrip("/") in done.output
    assert re.search(r"issue-invoice: \d+ shapes, .*\d+ headers", done.output)
    assert done.report["verdict"] == "incomplete"


def test_a_dry_run_leaves_the_report_that_the_settings_name(run_here, write):
    write("pytest-tpf.toml", 'report = "out"')
    run_here(*REFERENCE)
    done = run_here(*REFERENCE, "--tpf-dry-run")
    assert done.report["verdict"] == "pass"
    assert 'The first input for issue-invoice: {"orderId"' in done.output


def test_a_dry_run_left_in_the_settings_is_not_green(run_here, write):
    write("pytest-tpf.toml", 'target = "reference"\ndry_run = true\n')
    assert run_here().exit_code != 0


def test_only_the_suites_run_whatever_lies_in_a_java_repository(run_here, folder):
    for name in ("conftest.py", "tests/conftest.py", "scripts/test_deploy.py"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("import a_module_that_is_not_installed\n")
    (folder / "config").mkdir()
    (folder / "config" / "pipeline.yaml").write_bytes(PIPELINE.read_bytes())
    with serving(reference_app()) as server:
        done = run_here(f"--tpf-target={server.url}", "--tpf-depth=quick")
    assert done.exit_code == 0
    assert "config/pipeline.yaml" in done.output
    assert "/q/openapi" not in [request.path for request in server.seen]


def test_the_reference_runs_in_a_repository_with_settings_of_its_own(run_here, tool_here, write):
    write("pipeline.yaml", "appName: Search")
    write("pytest-tpf.toml", "[steps.crawl-source]\nmax_items = 5")
    assert run_here(*REFERENCE, REPORT).exit_code == 0
    assert "says nothing of yours" in tool_here("gate", "out").output


def test_the_command_lines_targets_replace_those_in_the_settings(run_here, write):
    with serving(reference_app()) as production, serving(reference_app()) as staging:
        settings = '[tool.pytest-tpf]\ndepth = "quick"\n'
        settings += f'[tool.pytest-tpf.steps.split-order]\ntarget = "{production.url}"'
        write("pyproject.toml", settings)
        done = run_here(f"--tpf-target={staging.url}", REPORT)
    assert (done.report["verdict"], done.report["depth"]) == ("pass", "quick")
    assert not production.seen


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_never_leaves_an_earlier_pass(run_here, tool_here, folder, stop):
    assert run_here(*REFERENCE, REPORT).report["verdict"] == "pass"
    app, reached, released = reference_app(), threading.Event(), threading.Event()

    def stalling(request):
        if header(request.headers, RETRY_ATTEMPT) not in (None, "0"):
            reached.set()
            released.wait()
        return app(request)

    with serving(stalling) as server:
        command = pytest_command(f"--tpf-target={server.url}{ROUTES['issue-invoice']}", REPORT)
        with subprocess.Popen(command, cwd=folder, env=environment(), stdout=subprocess.DEVNULL) as process:
            assert reached.wait(120)
            process.send_signal(stop)
            assert process.wait(120) != 0
        released.set()
    gate = tool_here("gate", "out")
    assert gate.exit_code != 0
    if stop is signal.SIGKILL:
        assert {path.name for path in (folder / "out").iterdir()} == {
            "previous-report.json",
            "recording.json.gz",
        }
    else:
        assert gate.report["verdict"] == "incomplete"
        assert gate.report["stopped"] == "it was interrupted"


def test_a_mistyped_option_never_leaves_an_earlier_pass(run_here, folder):
    run_here(*REFERENCE, REPORT)
    assert run_here(*REFERENCE, REPORT, "--tpf-strikt").exit_code != 0
    assert not (folder / "out" / "report.json").exists()


def test_without_a_target_none_of_the_engine_is_imported(tmp_path):
    (tmp_path / "test_light.py").write_text(
        "import sys\n"
        "def test_light():\n"
        "    assert {n for n in sys.modules if n.startswith('pytest_tpf')} == {'pytest_tpf', 'pytest_tpf.plugin'}\n"
        "def test_skipped(tpf_step):\n"
        "    assert False\n"
    )
    done = run_pytest(tmp_path)
    assert "1 passed, 1 skipped" in done.output
    assert "TPF" not in done.output


def test_no_call_starts_after_ctrl_c(run_here, write):
    write("pytest-tpf.toml", "concurrency = 4")
    app, calls = reference_app(), itertools.count(1)

    def interrupting(request):
        if (number := next(calls)) == 50:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        if number >= 50:
            handled.wait(60)
        return app(request)

    class Watching:
        def pytest_keyboard_interrupt(self):
            handled.set()
            # Time in which a run that went on would make many calls.
            time.sleep(0.2)

    handled = threading.Event()
    with serving(interrupting) as server:
        done = run_here(f"--tpf-target={server.url}", REPORT, plugins=[Watching()])
    assert done.report["stopped"] == "it was interrupted"
    assert 50 <= len(server.seen) < 50 + 4
