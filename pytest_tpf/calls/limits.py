"""What holds a run's calls back: the cap, the number in flight, the platform's throttling, and reservations."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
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


class Reservations:
    """Lets one check have steps to itself. They are held by the check's own thread, and never by a pool's."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        # For each step and thread, the batches of calls that are under way.
        self._batches: dict[str, Counter[int]] = defaultdict(Counter)
        self._holders: dict[str, int] = {}

    @contextmanager
    def calling(self, labels: Collection[str]) -> Iterator[None]:
        me = threading.get_ident()
        with self._changed:
            # A control call inside a batch goes ahead, since whoever reserves the step waits for that batch.
            new = [label for label in labels if not self._batches[label][me]]
            self._changed.wait_for(lambda: self._are_free(new))
            for label in labels:
                self._batches[label][me] += 1
        try:
            yield
        finally:
            with self._changed:
                for label in labels:
                    self._batches[label][me] -= 1
                self._changed.notify_all()

    @contextmanager
    def reserved(self, labels: Collection[str]) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._are_free(labels))
            taken = [label for label in labels if label not in self._holders]
            self._holders.update(dict.fromkeys(taken, threading.get_ident()))
            self._changed.wait_for(lambda: not any(self._batches[label].total() for label in taken))
        try:
            yield
        finally:
            with self._changed:
                for label in taken:
                    del self._holders[label]
                self._changed.notify_all()

    def _are_free(self, labels: Collection[str]) -> bool:
        me = threading.get_ident()
        return all(self._holders.get(label, me) == me for label in labels)
