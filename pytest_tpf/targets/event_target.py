"""What every function that is sent events has in common, wherever it runs."""

from abc import abstractmethod
from dataclasses import replace

from pytest_tpf.contract.function_errors import function_error
from pytest_tpf.contract.jsonvalue import dumps, loads
from pytest_tpf.contract.messages import JSON, MAX_RESULT_BYTES, Origin, Request, Response, Unreachable
from pytest_tpf.errors import SetupError
from pytest_tpf.settings import EventForm
from pytest_tpf.targets.base import HEALTH_REQUEST, SERVE_PORT, Target, TargetOptions
from pytest_tpf.targets.gateway_events import HttpForm, http_event, is_proxy_result, read_result
from pytest_tpf.targets.http.address import escaped
from pytest_tpf.targets.http.curl import curl_line, word
from pytest_tpf.targets.http.origins import error_type

MAX_EVENT_BYTES = 6_291_456
JSON_HEADERS = (("Content-Type", JSON),)


class NoSuchFunction(SetupError):
    """The Invoke API answered 404."""


class AccessDenied(SetupError):
    """The Invoke API answered 403, as it also does for some seconds after a permission is granted."""


def returned(payload: bytes) -> Response:
    if len(payload) > MAX_RESULT_BYTES:
        cause = f"the result is larger than the {MAX_RESULT_BYTES:,} bytes that Lambda returns"
        return Response(502, origin=Origin.PLATFORM, cause=cause)
    return Response(200, JSON_HEADERS, payload)


def threw(document: bytes, error: str) -> Response:
    return Response(200, JSON_HEADERS, document, Origin.FUNCTION_ERROR, f"the function threw {error[:1000]}")


def serve_line(request: Request, serve: str, prefix: str = "") -> str:
    """The curl line for a function that has no URL until `pytest-tpf serve` gives it one."""
    url = word(f"http://127.0.0.1:{SERVE_PORT}{escaped(prefix + request.path)}")
    return f"{curl_line(request, url)} # after: pytest-tpf serve {word(serve)}"


class InvokedTarget(Target):
    def __init__(self, label: str, options: TargetOptions) -> None:
        self.label = label
        self._options = options
        self._form = options.events
        self.bare_events = self._form == "bare"
        self._probes = 0

    @abstractmethod
    def invoke(self, event: bytes, timeout: float) -> Response:
        """One invocation: `returned`, `threw`, or the platform's answer. Raises `NoAnswer`."""

    def start(self) -> int:
        if self._form is None:
            self._form = self._detect_form()
            self.bare_events = self._form == "bare"
        calls, self._probes = self._probes, 0
        return calls

    def send(self, request: Request, timeout: float, *, anonymous: bool = False) -> Response:
        form = self._form or "v2"
        event = self._event(request)
        # Refused here, since the emulator would cut it short and the function would seem to refuse it.
        if len(event) > MAX_EVENT_BYTES:
            cause = f"Lambda takes an event of at most {MAX_EVENT_BYTES:,} bytes; lower max_request_bytes"
            return Response(413, origin=Origin.PLATFORM, cause=cause)
        answer = self.invoke(event, timeout)
        if form == "bare":
            return answer
        if answer.origin is Origin.APP:
            result = read_result(answer.body, form)
            return replace(
                result,
                result_bytes=len(answer.body),
                billed_ms=answer.billed_ms,
                dependency_calls=answer.dependency_calls,
                log=answer.log,
                coverage=answer.coverage,
            )
        return replace(answer, status=502) if answer.origin is Origin.FUNCTION_ERROR else answer

    def _event(self, request: Request) -> bytes:
        form = self._form or "v2"
        return request.body if form == "bare" else http_event(request, form)

    def _detect_form(self) -> EventForm:
        """The form that gets the best answer. A handler for one form may well answer the other with a 404."""
        ranks: dict[HttpForm, tuple[bool, int]] = {}
        for form in ("v2", "v1"):
            answer = self._probe(dumps({**self._options.pins, **loads(http_event(HEALTH_REQUEST, form))}))
            if answer.origin is Origin.APP and is_proxy_result(answer.body):
                result = read_result(answer.body, form)
                if result.status < 300:
                    return form
                # 400 is how a handler that validates its event refuses the wrong form.
                ranks[form] = (
                    result.origin is Origin.BRIDGE,
                    (result.status == 400) + (result.status >= 500),
                )
        return min(ranks, key=ranks.__getitem__) if ranks else "bare"

    def _probe(self, event: bytes) -> Response:
        answer = self.invoke(event, self._options.timeout)
        self._probes += 1
        if answer.billed_ms is not None:
            self.billed_at_start = (*self.billed_at_start, answer.billed_ms)
        if answer.origin is Origin.THROTTLE or _is_stray_fault(answer):
            raise Unreachable(answer.cause)
        if answer.origin is Origin.PLATFORM:
            failure = {403: AccessDenied, 404: NoSuchFunction}.get(answer.status, SetupError)
            raise failure(f"cannot invoke {self.label}: {answer.cause}")
        return answer


def _is_stray_fault(answer: Response) -> bool:
    """Whether waiting may mend it. A 502 that names an error is a runtime or a setting that is broken."""
    if answer.origin is not Origin.PLATFORM:
        return False
    if answer.status == 502:
        return not (error_type(answer.headers) or function_error(answer.body))
    return answer.status in (409, 500, 503)
