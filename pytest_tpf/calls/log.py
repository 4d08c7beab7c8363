"""The one record of what was sent and answered. Every call of a run, whoever makes it, ends up here."""

import functools
import pickle
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from pytest_tpf.calls.bodies import LARGE_BODY_BYTES, BodyStore, StoredBody
from pytest_tpf.calls.call import Call
from pytest_tpf.contract.code import Thrown
from pytest_tpf.contract.dependencies import DependencyCall
from pytest_tpf.contract.messages import Headers, NoAnswer, Origin, Request, Response

_purpose = ContextVar("purpose", default="discovery")
# Every refusal may print a stack trace.
_LONGEST_LOG_IN_MEMORY = 200


@contextmanager
def calling_for(purpose: str) -> Iterator[None]:
    """Names the calls that this thread makes meanwhile: after a requirement, or the function that shares them."""
    token = _purpose.set(purpose)
    try:
        yield
    finally:
        _purpose.reset(token)


@dataclass(frozen=True, slots=True)
class Case:
    """A call as the log names it. Each try of a call that was lost has the same case."""

    # As in `split-order/headers.blank/3`: the same in every run with the same settings and seed.
    id: str
    # The step, with its wire where a run has it on several. Empty for a call that runs no step.
    label: str = ""
    # The input and the edits. None for a request that no check of a step has made.
    call: Call | None = None


@dataclass(slots=True)
class RecordedCall:
    case: Case
    # Seconds since the epoch, and how long it took.
    started_at: float
    seconds: float
    # Why there is no response, if there is none.
    no_answer: NoAnswer | None
    request_bytes: int
    # On disk, it is pickled.
    _request: Request | StoredBody
    _response: Response | None
    _response_body: bytes | StoredBody
    _log: bytes | StoredBody = b""
    # Set when another try shows that this answer said nothing about the app.
    was_lost: bool = False

    @property
    def request(self) -> Request:
        kept = self._request
        request: Request = kept if isinstance(kept, Request) else pickle.loads(bytes(kept))
        return request

    def move_request_to(self, store: BodyStore) -> None:
        if isinstance(request := self._request, Request):
            self._request = store.write(pickle.dumps(request))

    @property
    def response(self) -> Response | None:
        body, response = self._response_body, self._response
        return response if isinstance(body, bytes) or not response else replace(response, body=bytes(body))

    @property
    def status(self) -> int | None:
        return self._response.status if self._response else None

    @property
    def origin(self) -> Origin | None:
        return self._response.origin if self._response else None

    @property
    def dependency_calls(self) -> tuple[DependencyCall, ...]:
        """Empty also where they cannot be seen."""
        answer = self._response or self.no_answer
        return (answer.dependency_calls if answer else None) or ()

    @property
    def log(self) -> str:
        """What the function printed during this call. It is not masked, and is read from disk each time."""
        return bytes(self._log).decode()

    @property
    def coverage(self) -> frozenset[int]:
        return self._response.coverage if self._response else frozenset()

    @property
    def exception(self) -> Thrown | None:
        return self._response.exception if self._response else None

    @property
    def was_turned_away(self) -> bool:
        """Whether the platform throttled it, so that it ran nothing and cost nothing."""
        response = self._response
        return response is not None and response.origin is Origin.THROTTLE and not response.may_be_apps

    @property
    def response_bytes(self) -> int:
        return len(self._response_body)

    @property
    def result_bytes(self) -> int:
        """What counts against Lambda's limit: with the gateway's framing, where we saw that."""
        return (self._response and self._response.result_bytes) or self.response_bytes

    @property
    def billed_ms(self) -> int | None:
        return self._response.billed_ms if self._response else None

    @property
    def has_large_reply(self) -> bool:
        return isinstance(self._response_body, StoredBody)


def _in_memory(body: bytes | StoredBody) -> bytes:
    return body if isinstance(body, bytes) else b""


def _shared(headers: Headers) -> Headers:
    """Most headers are the same in every call, and the log keeps them all."""
    return tuple(map(_first_seen, headers))


@functools.lru_cache(maxsize=256)
def _first_seen(header: tuple[str, str]) -> tuple[str, str]:
    return header


class CallLog:
    def __init__(self) -> None:
        self._calls: dict[str, list[RecordedCall]] = defaultdict(list)
        self._numbers: Counter[str] = Counter()
        self._bodies = BodyStore()
        self._lock = threading.Lock()

    def new_case(self, label: str, call: Call | None = None) -> Case:
        prefix = f"{label or 'function'}/{_purpose.get()}"
        with self._lock:
            self._numbers[prefix] += 1
            return Case(f"{prefix}/{self._numbers[prefix]}", label, call)

    def add(
        self, case: Case, request: Request, answer: Response | NoAnswer, started_at: float, seconds: float
    ) -> RecordedCall:
        response, no_answer = (answer, None) if isinstance(answer, Response) else (None, answer)
        got = self._bodies.keep(response.body if response else b"")
        log = self._bodies.keep(answer.log.encode(errors="replace"), _LONGEST_LOG_IN_MEMORY)
        request, size = replace(request, headers=_shared(request.headers)), len(request.body)
        if response:
            response = replace(response, headers=_shared(response.headers), body=_in_memory(got), log="")
        elif no_answer:
            no_answer.log = ""
        recorded = RecordedCall(case, started_at, seconds, no_answer, size, request, response, got, log)
        if size > LARGE_BODY_BYTES:
            recorded.move_request_to(self._bodies)
        with self._lock:
            self._calls[case.label].append(recorded)
        return recorded

    def of(self, label: str) -> list[RecordedCall]:
        """The calls to one step, in the order in which they ended."""
        with self._lock:
            return list(self._calls[label])

    def shelve(self, label: str) -> None:
        """Moves the requests to one step to disk."""
        for recorded in self.of(label):
            recorded.move_request_to(self._bodies)

    def __iter__(self) -> Iterator[RecordedCall]:
        with self._lock:
            return iter([recorded for calls in self._calls.values() for recorded in calls])

    def close(self) -> None:
        self._bodies.close()
