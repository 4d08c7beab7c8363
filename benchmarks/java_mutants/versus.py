"""Prints the branches that pytest-tpf and Schemathesis leave unreached: python -m benchmarks.java_mutants.versus"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from benchmarks.java_mutants.building import App
from benchmarks.java_mutants.steps import STEPS, Step
from pytest_tpf.calls.function import Function
from pytest_tpf.calls.run import Run
from pytest_tpf.contract.messages import Request, Response
from pytest_tpf.discovery.opening import Opener
from pytest_tpf.discovery.readiness import wait_until_ready
from pytest_tpf.settings import Settings
from pytest_tpf.targets.http.server import LoopbackServer
from pytest_tpf.targets.jvm.line_coverage import line_coverage
from pytest_tpf.targets.spec import TargetSpec
from tests.support.judging import discovered, judge_deployment

_ZIP = "target/function.zip"
_SCHEMATHESIS = Path(sys.executable).with_name("schemathesis")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.java_mutants.versus", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="where to keep the build for the next time")
    options = parser.parse_args()
    print(
        "| Step | Branches | Unreached: pytest-tpf | Calls | Seconds | Unreached: Schemathesis | Calls | Seconds |"
    )
    with tempfile.TemporaryDirectory() as name:
        app = App(options.folder or Path(name))
        for step in STEPS:
            started = time.monotonic()
            with discovered(
                f"{step.name}={_ZIP}", app.folder, seed=options.seed, **step.settings
            ) as deployment:
                judge_deployment(deployment)
                seconds, (endpoint,) = time.monotonic() - started, deployment.endpoints
                branches, ours = _branches(endpoint.function, step)
                row = [step.name, branches, ours, endpoint.function.tries, round(seconds)]
            row += _theirs(app, step, endpoint.path, seconds, options.seed)
            print("|", " | ".join(map(str, row)), "|", flush=True)


def _branches(function: Function, step: Step) -> tuple[int, int]:
    """All those of the step's rules, and the unreached."""
    files = line_coverage([function.target.code]).lines.items()
    (lines,) = (found.values() for file, found in files if Path(file.name).stem == step.rules)
    return sum(one.branches for one in lines), sum(one.branches - one.branches_taken for one in lines)


def _theirs(app: App, step: Step, path: str, seconds: float, seed: int) -> list[int]:
    """The same zip in the same sandbox. Its time begins once the function is up, and it is never cut short."""
    calls = 0
    with ExitStack() as stack, tempfile.TemporaryDirectory() as folder:
        run = stack.enter_context(closing(Run(Settings.model_validate(step.settings))))
        function = Opener(run, app.folder, stack).open_for(step.name, TargetSpec.parse(_ZIP))
        wait_until_ready(function, print)

        def handle(request: Request) -> Response:
            nonlocal calls
            calls += 1
            return function.target.send(replace(request, path=request.path.partition("?")[0]), 30)

        url, started = stack.enter_context(LoopbackServer(handle)).url, time.monotonic()
        command = [
            _SCHEMATHESIS,
            "run",
            f"{url}/q/openapi",
            f"--url={url}",
            f"--include-path={path.rstrip('/')}",
        ]
        # A failure would end its search, and a stateful phase has no links to follow.
        command += ["--continue-on-failure", "--checks=not_a_server_error", "--no-shrink", f"--seed={seed}"]
        command += ["--phases=examples,coverage,fuzzing", f"--max-time={round(seconds)}"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode > 1 or calls < 10:
            raise SystemExit(done.stdout + done.stderr)
        return [_branches(function, step)[1], calls, round(time.monotonic() - started)]


main()
