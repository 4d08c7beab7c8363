"""Sends a call again until its answer says something about the app. One lost call says nothing."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from pytest_tpf.calls.function import Function
from pytest_tpf.calls.log import RecordedCall
from pytest_tpf.calls.outcomes import CannotJudge
from pytest_tpf.contract.messages import Origin, TimedOut, Unreachable, header
from pytest_tpf.wires.base import Wire

# Lambda's throttling arrives as 429, as 500 from a REST API, and as 503 from an HTTP API.
_THROTTLING = (429, 500, 503)
_APPS_OWN = (Origin.APP, Origin.BRIDGE)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.025, 1.0
# The odds that chance alone loses every try of one call.
_ODDS_OF_A_FALSE_FINDING = 1e-7
_FEWEST_TRIES, _MOST_TRIES = 3, 12
# A function loses too many calls to be judged at this share, once it has lost this many.
_MOST_LOST, _LOST_TO_BE_SURE = 0.2, 20
# The shortest timeout that a Lambda function can have, less a margin.
_SHORTEST_FUNCTION_TIMEOUT = 0.9
# How long to wait out failures that are in the app's own words, as an orchestrator's are when a step is throttled.
_PATIENCE_WITH_THE_APP = 3.0


@dataclass
class Repeater:
    """The tries of one call."""

    function: Function
    send: Callable[[], RecordedCall]
    timeout: float
    # Sends a call that is known to work. Without one, a failure counts once it has come often enough.
    control: Callable[[], RecordedCall] | None = None
    # For a 5xx that the app seems to have given, and that may yet be the platform's: what marks its kind.
    suspect: Callable[[RecordedCall], object] = lambda recorded: None
    # False for a step with side effects, which gets a repeat only of a call that is known not to have run.
    is_safe_to_repeat: bool = True
    # Whether the app calls other functions unseen, so that a failure of its own may be a lost call of theirs.
    calls_others: bool = False
    failures: list[RecordedCall] = field(default_factory=list)
    # Whether the last answer came each time, beside a control that worked.
    is_confirmed: bool = False
    _control_seconds: float = 0

    def answer(self) -> RecordedCall:
        """The try that counts. Raises `CannotJudge` where the platform lets too little through."""
        started, strikes = time.monotonic(), Counter[object]()
        while self._is_doubtful(recorded := self.send()):
            self.failures.append(recorded)
            may_repeat = self.is_safe_to_repeat or did_not_run(recorded)
            if recorded.origin is Origin.THROTTLE and not may_repeat:
                self._slow_down_for(recorded)
                raise CannotJudge(
                    f"{self.function.target.label} answered 429, which may be a gateway's or the app's own. The "
                    "call has side effects and may have run, so it was not sent again. Raise the rate limit."
                )
            if not may_repeat or self._is_final_timeout(recorded):
                return self._settle(recorded, confirmed=False)
            self._slow_down_for(recorded)
            control_works = not _must_wait(recorded) and self._control_works(recorded)
            if control_works:
                started = time.monotonic()
                strikes[_kind(recorded)] += 1
            if strikes[_kind(recorded)] >= self._strikes_needed():
                return self._settle(recorded, confirmed=True)
            waited = time.monotonic() - started
            if recorded.origin in _APPS_OWN and waited > min(self.timeout, _PATIENCE_WITH_THE_APP):
                return self._settle(recorded, confirmed=False)
            # A try that timed out has used up the wait by itself, and one control may well be lost.
            if waited > self.timeout * (_FEWEST_TRIES if isinstance(recorded.no_answer, TimedOut) else 1):
                raise self._give_up(_why_nothing_came(recorded, waited))
            if not control_works or recorded.status in _THROTTLING:
                # The control follows each try at once, so a pause here never lets it pass where the try could not.
                self._pause(recorded)
        self.function.run.limits.speed_up()
        self._count_lost(self.failures)
        return recorded

    @property
    def may_have_run_before(self) -> bool:
        return any(failure.was_lost and not did_not_run(failure) for failure in self.failures)

    @property
    def hit_function_timeout(self) -> bool:
        """A function's own timeout reaches a gateway's caller as 502 or 500, after the same long time."""
        slow = [failure.seconds for failure in self.failures if self._is_slow(failure)]
        return len(slow) >= _FEWEST_TRIES and min(slow) > max(3 * self._control_seconds, max(slow) / 2)

    def _is_slow(self, recorded: RecordedCall) -> bool:
        if self.function.target.one_at_a_time:
            # A function on this machine says when it has timed out. Its 502 is slow only because the machine is.
            return False
        return recorded.origin is Origin.PLATFORM and recorded.seconds > _SHORTEST_FUNCTION_TIMEOUT

    def _is_doubtful(self, recorded: RecordedCall) -> bool:
        if recorded.status is None:
            return isinstance(recorded.no_answer, Unreachable | TimedOut)
        if recorded.origin not in _APPS_OWN:
            return _must_wait(recorded) or (recorded.origin is Origin.PLATFORM and recorded.status >= 500)
        kind = self.suspect(recorded) if recorded.status >= 500 or recorded.status == 429 else None
        # An orchestrator words a step's own failure and a lost call to it alike.
        is_ambiguous = self.calls_others and self.function.run.limits.has_met_trouble
        return kind is not None and (is_ambiguous or kind not in self.function.own_failures)

    def _is_final_timeout(self, recorded: RecordedCall) -> bool:
        """A function on this machine may still be running this one. A sandboxed JVM has been replaced."""
        timeout, target = recorded.no_answer, self.function.target
        may_be_running = target.one_at_a_time and not target.confinement
        return isinstance(timeout, TimedOut) and (timeout.by_function or may_be_running)

    def _control_works(self, failure: RecordedCall) -> bool:
        # Most lost calls get through on their second try, which is then all that they cost.
        if self.control is None or (len(self.failures) == 1 and not isinstance(failure.no_answer, TimedOut)):
            return True
        control = self.control()
        if not self._is_doubtful(control):
            self._control_seconds = control.seconds
            return True
        self._slow_down_for(control)
        if control.origin not in _APPS_OWN:
            self._count_lost([control])
        return False

    def _strikes_needed(self) -> int:
        function, last = self.function, self.failures[-1]
        if isinstance(last.no_answer, TimedOut) and not function.has_lost_in_silence:
            return 2
        if self._is_slow(last) and self.hit_function_timeout:
            return _FEWEST_TRIES
        rate = min((function.lost + 1) / (function.tries + 20), 0.5)
        return min(max(math.ceil(math.log(_ODDS_OF_A_FALSE_FINDING, rate)), _FEWEST_TRIES), _MOST_TRIES)

    def _settle(self, recorded: RecordedCall, confirmed: bool) -> RecordedCall:
        self.is_confirmed = confirmed
        if recorded.origin in _APPS_OWN and self.is_safe_to_repeat:
            self.function.own_failures.add(self.suspect(recorded))
        self._count_lost([failure for failure in self.failures if _kind(failure) != _kind(recorded)])
        return recorded

    def _slow_down_for(self, recorded: RecordedCall) -> None:
        if recorded.origin is Origin.THROTTLE or (recorded.status in _THROTTLING and len(self.failures) == 1):
            self.function.run.limits.slow_down(1.6 if _must_wait(recorded) else 1.25, recorded.started_at)
        elif recorded.status in _THROTTLING and recorded not in self.failures:
            self.function.run.limits.slow_down(1.6, recorded.started_at)

    def _pause(self, recorded: RecordedCall) -> None:
        asked = header(recorded.response.headers, "retry-after") if recorded.response else None
        pause = min(_FIRST_PAUSE * 2 ** min(len(self.failures) - 1, 10), _LONGEST_PAUSE)
        seconds = float(asked) if asked and asked.isdecimal() else 0
        self.function.run.limits.stopped.wait(min(max(pause, seconds), self.timeout))

    def _count_lost(self, failures: list[RecordedCall]) -> None:
        function = self.function
        for failure in failures:
            failure.was_lost = function.run.limits.has_met_trouble = True
            if failure.origin is not Origin.THROTTLE:
                function.lost += 1
                function.has_lost_in_silence |= isinstance(failure.no_answer, TimedOut)
                function.lost_unthrottled += (
                    failure.status not in _THROTTLING or function.run.limits.is_too_slow_to_throttle
                )
        if failures and function.lost_unthrottled > max(_LOST_TO_BE_SURE, _MOST_LOST * function.tries):
            raise self._give_up(
                f"lost {function.lost} of {function.tries} calls, which is too many to judge it by. "
                "Look at its log and its gateway's: it may be crashing now and then, or the platform may be at fault."
            )

    def _give_up(self, why: str) -> CannotJudge:
        function = self.function
        function.left_alone = function.left_alone or f"{function.target.label} {why}"
        function.run.limits.resume_full_speed()
        return CannotJudge(function.left_alone)


def _kind(recorded: RecordedCall) -> object:
    """Failures are counted by kind, or a call that is lost among the tries could be taken for the answer."""
    return recorded.status, recorded.origin, type(recorded.no_answer)


def gateways_wording(function: Function, codec: Wire, recorded: RecordedCall) -> object:
    """The kind of a 5xx with no Status, which may be a gateway's in words of its own. None for other answers."""
    response = recorded.response
    if not (response and function.is_url and response.origin is Origin.APP):
        return None
    if response.status not in (500, 502, 503, 504) or codec.read(response).status:
        return None
    return response.status, response.media_type, re.sub(rb"[^a-z]", b"", response.body[:40])


def did_not_run(recorded: RecordedCall) -> bool:
    failure = recorded.no_answer
    return recorded.was_turned_away or (isinstance(failure, Unreachable) and not failure.was_sent)


def _must_wait(recorded: RecordedCall) -> bool:
    return recorded.origin is Origin.THROTTLE or did_not_run(recorded)


def _why_nothing_came(recorded: RecordedCall, seconds: float) -> str:
    if recorded.origin is Origin.THROTTLE:
        return (
            f"was still throttling calls ({recorded.status}) after {seconds:.1f} s, though they were slowed down. "
            "Raise the function's concurrency."
        )
    cause = recorded.response.cause if recorded.response else recorded.no_answer
    return f"answered no call for {seconds:.1f} s, not even one that it had served before: {cause}"
