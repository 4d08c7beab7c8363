"""What holds a run's calls back: the cap, the number in flight, and the platform's throttling."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

from pytest_tpf.calls.outcomes import CannotJudge

# Lambda allows every function at least ten calls a second, so no longer gap can help.
_SHORTEST_GAP, _LONGEST_GAP = 0.004, 0.11
# A function that is still throttled with this gap between calls may be limited in concurrency, and not in rate.
_GAP_FOR_ONE_AT_A_TIME = 0.03


class CallLimits:
    def __init__(self, concurrency: int, max_calls: int | None = None) -> None:
        self.max_calls = max_calls
        self.calls = 0
        self.throttled = 0
        # Whether the platform has lost or throttled any call.
        self.has_met_trouble = False
        self.stopped = threading.Event()
        self._in_flight = threading.Semaphore(concurrency)
        self._lock = threading.Lock()
        self._gathering = threading.Lock()
        self._one_at_a_time = threading.Lock()
        # Seconds between the starts of two calls. It widens under throttling, and narrows with each answer.
        self._gap = 0.0
        self._next_start = self._slowed_at = 0.0

    def spend(self, calls: int = 1) -> None:
        with self._lock:
            if self.max_calls is not None and self.calls + calls > self.max_calls:
                raise CannotJudge(f"the cap of {self.max_calls} calls was reached. Raise max_calls.")
            self.calls += calls

    def count_throttled(self, refund: bool) -> None:
        with self._lock:
            self.calls -= refund
            self.throttled += 1

    def check_running(self) -> None:
        if self.stopped.is_set():
            raise CannotJudge("the run was stopped")

    @contextmanager
    def slots(self, count: int) -> Iterator[None]:
        """Room for calls that must start together."""
        with ExitStack() as held:
            with self._gathering if count else nullcontext():
                for _ in range(count):
                    held.enter_context(self._in_flight)
            yield

    @contextmanager
    def slot(self, is_held: bool = False) -> Iterator[None]:
        alone = self._one_at_a_time if self._gap > _GAP_FOR_ONE_AT_A_TIME else nullcontext()
        with self.slots(0 if is_held else 1), alone:
            if self._gap:
                with self._lock:
                    start = max(self._next_start, time.monotonic())
                    self._next_start = start + self._gap
                self.stopped.wait(start - time.monotonic())
            self.check_running()
            yield

    @property
    def is_too_slow_to_throttle(self) -> bool:
        return self._gap >= _LONGEST_GAP * 0.9

    def slow_down(self, factor: float, sent_at: float) -> None:
        """Calls that were sent before the last slowing say nothing about the new pace."""
        with self._lock:
            if sent_at >= self._slowed_at:
                self._gap = min(max(self._gap * factor, _SHORTEST_GAP), _LONGEST_GAP)
                self._slowed_at = time.time()

    def speed_up(self) -> None:
        with self._lock:
            gap = self._gap * 0.98
            self._gap = gap if gap > _SHORTEST_GAP * 0.8 else 0.0

    def resume_full_speed(self) -> None:
        self._gap = 0.0
