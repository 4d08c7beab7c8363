"""The one way to a function: each try is counted, capped, timed and logged here."""

import threading
import time
from contextlib import nullcontext
from functools import partial

from pytest_tpf.calls.log import Case, RecordedCall
from pytest_tpf.calls.masking import credentials_in
from pytest_tpf.calls.outcomes import CannotJudge
from pytest_tpf.calls.run import Run
from pytest_tpf.contract.dependencies import FaultKind, Protocol
from pytest_tpf.contract.messages import NoAnswer, Origin, Request, Response
from pytest_tpf.contract.shapes import ORCHESTRATOR
from pytest_tpf.sandbox.recorder import Recorder, injecting
from pytest_tpf.targets.base import Target


class Function:
    def __init__(self, target: Target, run: Run, is_url: bool = False) -> None:
        self.target = target
        self.run = run
        # Whether calls go out as they are, and not as events.
        self.is_url = is_url
        # Whether its health check says that it is TPF. Known once it is ready.
        self.runs_tpf = False
        # Whether the app itself answers a health request, which can then serve as a control.
        self.answers_health = False
        # Why it is sent nothing more, if it is not.
        self.left_alone: str | None = None
        # Its tries; those that were lost; and those of the lost that throttling cannot explain.
        self.tries = self.lost = self.lost_unthrottled = 0
        # Whether a call that timed out has been served on its next try.
        self.has_lost_in_silence = False
        # Failures that looked as if they might be the platform's, and proved to be the app's.
        self.own_failures: set[object] = set()
        self._started = False
        self._turn = threading.Lock()

    def start(self) -> None:
        if not self._started:
            self.run.limits.check_running()
            self.run.limits.spend(self.target.start())
            self._started = True

    def send(self, case: Case, request: Request, timeout: float, has_slot: bool = False) -> RecordedCall:
        """Make exactly one try. Raises `CannotJudge` if none may be made."""
        limits = self.run.limits
        # Wait for the function first, so that a queue for it holds no slot that another function could use.
        with self._turn if self.target.one_at_a_time else nullcontext(), limits.slot(has_slot):
            self._check_in_use()
            limits.spend()
            recorded = self._send(case, request, timeout, is_in_batch=has_slot)
        if recorded.origin is Origin.THROTTLE:
            limits.count_throttled(refund=recorded.was_turned_away)
        return recorded

    def relay(self, case: Case, request: Request, timeout: float) -> RecordedCall:
        """Pass on a call that an orchestrator made. It needs no slot, since the orchestrator's call holds one."""
        self.run.limits.check_running()
        self._check_in_use()
        return self._send(case, request, timeout)

    def _check_in_use(self) -> None:
        if self.left_alone:
            raise CannotJudge(self.left_alone)

    def _send(self, case: Case, request: Request, timeout: float, is_in_batch: bool = False) -> RecordedCall:
        answer: Response | NoAnswer
        send = partial(self.target.send, request, timeout, anonymous=bool(case.call and case.call.anonymous))
        recorder, fault = self._recorder_for(case), case.call.fault if case.call else None
        is_together = is_in_batch or (fault is not None and fault.kind is FaultKind.SLOW)
        group = case.label if is_together else None
        with injecting(fault), recorder.during_call(group) if recorder else nullcontext():
            started_at, started = time.time(), time.perf_counter()
            try:
                answer = recorder.credited(send) if recorder else send()
            except NoAnswer as no_answer:
                # Its traceback would keep the request's body in memory.
                answer = no_answer.with_traceback(None)
        self.tries += 1
        calls = (call for call in answer.dependency_calls or () if call.protocol is Protocol.HTTP)
        sent = {(case.label, text, call.dependency) for call in calls for text in credentials_in(call)}
        # What a call brought is not the step's own.
        self.run.credentials.update(
            one for one in sent if one[1].encode(errors="replace") not in request.body
        )
        return self.run.log.add(case, request, answer, started_at, time.perf_counter() - started)

    def _recorder_for(self, case: Case) -> Recorder | None:
        """A sandboxed function has its own besides. An orchestrator's steps are credited themselves."""
        if self.run.step_calls and case.label.removesuffix("@old") == ORCHESTRATOR:
            return self.run.step_calls
        return None if self.target.confinement or not case.label else self.run.listening
