"""Waits for a function to start, without running a step."""

import time
from collections.abc import Callable

from pytest_tpf.checks.evidence import masked
from pytest_tpf.checks.line import Line
from pytest_tpf.contract.messages import NoAnswer, Request, Response, TimedOut, Unreachable
from pytest_tpf.errors import SetupError
from pytest_tpf.settings import Settings

_LIVE = Request("GET", "/q/health/live")
_HEALTH = Request("GET", "/q/health")
_TPF_HEALTH_CHECK = b"pipeline-runtime"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
# A proxy answers 502 while its backend starts, but so does a function that throws on a GET, for ever.
_TRIES_AFTER_502 = 6


def wait_until_ready(line: Line, settings: Settings, say: Callable[[str], None]) -> bool:
    """Return whether the function says that it is TPF. One with no health route is ready when it answers."""
    label, deadline = line.target.label, time.monotonic() + settings.ready_timeout
    pause, tries, runs_tpf = _FIRST_PAUSE, 0, False
    while True:
        tries += 1
        trouble: NoAnswer | None = None
        try:
            line.start()
            if line.target.bare_events:
                return False
            patience = min(settings.timeout, settings.ready_timeout)
            response = line.send(_HEALTH if runs_tpf else _LIVE, patience)
            if not runs_tpf and _TPF_HEALTH_CHECK in response.body:
                # TPF is live at once, but an orchestrator stalls on a step whose /q/health is not yet 200.
                runs_tpf = True
                continue
            if not _is_starting(response, tries):
                return runs_tpf
        except (Unreachable, TimedOut) as error:
            trouble = error
        except NoAnswer:
            return runs_tpf
        if time.monotonic() + pause > deadline:
            if trouble is None:
                # It answers, so its steps can say what is wrong better than its health can.
                return runs_tpf
            raise SetupError(
                f"{label} did not answer within {settings.ready_timeout:g} s: {masked(line, str(trouble))}. "
                "Check the address and that the function is running, or raise ready_timeout."
            )
        if tries == _TRIES_AFTER_502:
            say(f"waiting up to {settings.ready_timeout:g} s for {label}")
        time.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)


def _is_starting(response: Response, tries: int) -> bool:
    return response.status == 503 or (response.status == 502 and tries < _TRIES_AFTER_502)
