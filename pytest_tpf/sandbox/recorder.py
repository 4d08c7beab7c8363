"""Credits a function's dependency calls to the call that it is serving, and says which of them its fault hits."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from pytest_tpf.contract.dependencies import DependencyCall, Fault, Site
from pytest_tpf.contract.messages import NoAnswer, Response

# A poller that runs between calls must not fill the memory.
_MOST_LATE = 100
_fault = ContextVar[Fault | None]("fault", default=None)


@contextmanager
def injecting(fault: Fault | None) -> Iterator[None]:
    """For the call that this thread makes meanwhile, whichever recorder it is credited by."""
    token = _fault.set(fault)
    try:
        yield
    finally:
        _fault.reset(token)


@dataclass
class _Injection:
    fault: Fault | None = None
    calls_at_site: int = 0
    is_over: threading.Event = field(default_factory=threading.Event)


class Recorder:
    def __init__(self) -> None:
        self._running: list[DependencyCall] | None = None
        self._late: list[DependencyCall] = []
        self._group: object = None
        self._members = 0
        self._injection = _Injection()
        self._changed = threading.Condition()

    @contextmanager
    def during_call(self, group: object = None) -> Iterator[list[DependencyCall]]:
        """Waits for any other call to end, since nothing in a dependency call says whose it is.

        Calls of one `group` are meant to overlap, and share the list.
        """
        with self._changed:
            self._changed.wait_for(lambda: not self._members or (group and group is self._group))
            if self._running is None:
                self._running, self._late, self._group = self._late, [], group
            self._members += 1
            calls = self._running
        try:
            yield calls
        finally:
            with self._changed:
                self._members -= 1
                if not self._members:
                    self._injection.is_over.set()
                    self._running, self._injection = None, _Injection()
                    self._changed.notify_all()

    def credited(self, send: Callable[[], Response]) -> Response:
        """Make a call, inside `during_call`. Its response or its `NoAnswer` takes what has been recorded."""
        self._injection.fault = _fault.get()
        try:
            response = send()
        except NoAnswer as no_answer:
            no_answer.dependency_calls = (*(no_answer.dependency_calls or ()), *self._taken())
            raise
        return replace(response, dependency_calls=(*(response.dependency_calls or ()), *self._taken()))

    def fault_at(self, site: Site) -> Fault | None:
        """Ask once for each call to a dependency."""
        with self._changed:
            injection, fault = self._injection, self._injection.fault
            if fault is None or fault.site != site:
                return None
            injection.calls_at_site += 1
            return fault if 0 < injection.calls_at_site - fault.after <= fault.times else None

    def wait(self, seconds: float) -> None:
        """Or until the function has answered."""
        self._injection.is_over.wait(seconds)

    def record(self, call: DependencyCall) -> None:
        self.begin()(call)

    def record_once(self, call: DependencyCall) -> None:
        """Once for each call of the function."""
        running = self._running
        if replace(call, is_late=running is None) not in (self._late if running is None else running):
            self.record(call)

    def begin(self) -> Callable[[DependencyCall], None]:
        """For a call that takes time: one that outlasts the reply is late, whichever call is running by then."""
        began_in = self._running

        def record(call: DependencyCall) -> None:
            with self._changed:
                if self._running is None:
                    self._late = [*self._late, replace(call, is_late=True)][-_MOST_LATE:]
                else:
                    self._running.append(call if self._running is began_in else replace(call, is_late=True))

        return record

    def _taken(self) -> tuple[DependencyCall, ...]:
        with self._changed:
            assert self._running is not None
            calls = tuple(self._running)
            self._running.clear()
            return calls
