"""The reference is judged in two processes, and the report must not show it."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.running import environment, pytest_command, run_pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the second process")

FAULTY = ("--tpf-target=reference:ignores-deadline,K1,no-status-details", "--tpf-depth=quick")
OPTIONS = ("--tpf-report=out", "-p", "watcher")
# Notes the process that runs each check. The second one ends, or waits, at the check that CUE names.
WATCHER = """
import os, time
from pytest_tpf.checks.plan import Task

first, run = os.getpid(), Task.run

def watched(task):
    if os.getpid() != first and task.key.startswith(os.environ.get("CUE", "none")):
        if "WAIT" not in os.environ:
            os._exit(9)
        os.rename("ran", "waiting")
        while not os.path.exists("go"):
            time.sleep(0.01)
    if not task.exemption:
        with open("ran", "a") as ran:
            print(os.getpid(), task.key, file=ran)
    return run(task)

Task.run = watched
"""


def watched_run(folder, settings="", before="", **variables):
    folder.mkdir(exist_ok=True)
    (folder / "watcher.py").write_text(before + WATCHER)
    (folder / "pytest-tpf.toml").write_text(settings)
    done = run_pytest(folder, *FAULTY, *OPTIONS, **variables)
    processes, keys = zip(*map(str.split, (folder / "ran").read_text().splitlines()), strict=True)
    assert len(set(keys)) == len(keys), "a check ran twice"
    return done, set(processes)


def judgement(done):
    results = [
        (r["requirement"], r["step"], r["wire"], r["outcome"], [f["known_fault"] for f in r["findings"]])
        for r in done.report["results"]
    ]
    return done.exit_code, done.report["verdict"], results


def timed_calls(done):
    return [step["latency"]["calls"] for step in done.report["steps"]]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    done, processes = watched_run(tmp_path_factory.mktemp("alone"), "concurrency = 1")
    assert len(processes) == 1
    assert done.report["verdict"] == "fail"
    return done


def test_two_processes_give_the_report_of_one(tmp_path, alone):
    done, processes = watched_run(tmp_path)
    assert len(processes) == 2
    assert judgement(done) == judgement(alone)
    assert timed_calls(done) == timed_calls(alone)
    # The second process finds its own accepted calls.
    assert alone.report["calls"] < done.report["calls"] < alone.report["calls"] + 60
    assert "Warning" not in done.output


def test_what_a_dead_second_process_left_is_still_judged(tmp_path, alone):
    done, processes = watched_run(tmp_path, CUE="deadlines")
    assert len(processes) == 2
    assert judgement(done) == judgement(alone)


def test_a_cap_on_calls_holds(tmp_path):
    done, _ = watched_run(tmp_path, "max_calls = 100")
    assert done.report["calls"] == 100


def test_the_second_process_counts_towards_the_stated_ceiling(tmp_path):
    low = "from pytest_tpf.checks import discovery\ndiscovery._CALLS_FOR_EACH_ENDPOINT['quick'] = 25\n"
    done, processes = watched_run(tmp_path, before=low)
    assert len(processes) == 2
    assert done.report["calls"] <= int(re.search(r"ceiling: (\d+)", done.output)[1])
    assert any("the cap of" in result["message"] for result in done.results("error"))


def test_where_it_cannot_fork_one_process_does_it_all(tmp_path, alone):
    refusing = "import os\ndef fork(): raise BlockingIOError\nos.fork = fork\n"
    done, processes = watched_run(tmp_path, before=refusing)
    assert len(processes) == 1
    assert judgement(done) == judgement(alone)


def test_a_witness_on_a_named_port_is_opened_once(tmp_path, alone):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    done, processes = watched_run(tmp_path, f'[witness]\nlisten = "127.0.0.1:{port}"')
    assert len(processes) == 1
    assert judgement(done) == judgement(alone)


def is_running(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(holds):
    give_up = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < give_up
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("send", "stop"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL)]
)
def test_a_stopped_run_leaves_no_process(tmp_path, send, stop):
    (tmp_path / "watcher.py").write_text(WATCHER)
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        pytest_command(*FAULTY, *OPTIONS),
        cwd=tmp_path,
        env=environment(CUE="deadlines", WAIT="1", TMPDIR=str(scratch)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        wait_until((tmp_path / "waiting").exists)
        send(process.pid, stop)
        assert process.wait(120) != 0
        (tmp_path / "go").touch()
        (second,) = set((tmp_path / "waiting").read_text().split()[::2]) - {str(process.pid)}
        wait_until(lambda: not is_running(second))
        assert b"Traceback" not in process.stdout.read()
    if stop is not signal.SIGKILL:
        assert not list(scratch.iterdir())
