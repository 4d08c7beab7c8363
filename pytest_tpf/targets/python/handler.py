"""A Python handler, called in this process as Lambda's Python runtime would call it."""

import asyncio
import json
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar

import simplejson

from pytest_tpf.contract.function_errors import function_error
from pytest_tpf.contract.jsonvalue import dumps
from pytest_tpf.contract.messages import Request, Response, TimedOut
from pytest_tpf.targets.base import TargetOptions
from pytest_tpf.targets.event_target import InvokedTarget, returned, serve_line, threw
from pytest_tpf.targets.function_log import Log, printing_to
from pytest_tpf.targets.gateway_events import ACCOUNT
from pytest_tpf.targets.timed_thread import StillRunning, TimedThread

Handler: TypeAlias = Callable[[Any, Any], Any]
T = TypeVar("T")

_TRACEBACK = "Traceback (most recent call last):\n"
# Like the runtime's encoder, this takes a Decimal and bytes.
_encoder = simplejson.JSONEncoder(ensure_ascii=False, allow_nan=True, namedtuple_as_object=False)


@dataclass
class LambdaContext:
    _deadline: float
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    function_name: str = "function"
    function_version: str = "$LATEST"
    invoked_function_arn: str = f"arn:aws:lambda:us-east-1:{ACCOUNT}:function:function"
    memory_limit_in_mb: str = "1024"
    log_group_name: str = "/aws/lambda/function"
    log_stream_name: str = "[$LATEST]pytest-tpf"
    identity: Any = field(
        default_factory=partial(SimpleNamespace, cognito_identity_id=None, cognito_identity_pool_id=None)
    )
    client_context: None = None
    tenant_id: None = None

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self._deadline - time.monotonic()) * 1000))

    def log(self, message: object) -> None:
        print(message, end="")


class HandlerTarget(InvokedTarget):
    """A handler that is already imported. Lambda never runs two calls at once in one process, nor does this."""

    one_at_a_time = True
    has_call_logs = True

    def __init__(
        self,
        function: Handler,
        label: str,
        options: TargetOptions,
        serve: str,
        prefix: str = "",
        anew: Callable[[], Handler] | None = None,
    ) -> None:
        """`anew` gives the same handler with none of this one's memory."""
        super().__init__(label, options)
        self.has_fresh_instances = anew is not None
        self._anew = anew
        self._function = function
        self._serve = serve
        self._prefix = prefix
        self._turn = threading.Lock()
        self._idle: list[TimedThread] = []
        self._log = Log()

    def invoke(self, event: bytes, timeout: float) -> Response:
        with self._turn if self.one_at_a_time else nullcontext():
            context, log = LambdaContext(time.monotonic() + timeout), Log(self._log)
            try:
                response = self._run(partial(self._call, event, context, log), timeout, log)
            except StillRunning:
                timed_out = TimedOut(f"the handler did not return within {timeout:g} s")
                timed_out.log = log.text
                raise timed_out from None
        return replace(response, log=log.text)

    def fresh_instance(self, environment: Mapping[str, str] | None = None) -> "HandlerTarget":
        assert self._anew
        return HandlerTarget(
            self._anew(), self.label, replace(self._options, events=self._form), self._serve, self._prefix
        )

    def reproduce(self, request: Request, *, anonymous: bool = False) -> str:
        return serve_line(request, self._serve, self._prefix)

    def logs(self) -> str:
        return self._log.text

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for worker in idle:
            worker.submit(_close_event_loop)
            worker.close()

    def _run(self, work: Callable[[], T], timeout: float, log: Log | None = None) -> T:
        """Reuses threads, so that what a handler binds to its thread, such as an event loop, lasts."""
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = TimedThread()
            worker.submit(_open_event_loop)

        def captured() -> T:
            with printing_to(log or self._log):
                return work()

        try:
            result = worker.run(captured, timeout)
        except BaseException:
            worker.submit(_close_event_loop)
            worker.close()
            raise
        self._idle.append(worker)
        return result

    def _call(self, payload: bytes, context: LambdaContext, log: Log) -> Response:
        try:
            event = json.loads(payload or b"{}")
        except (ValueError, RecursionError) as error:
            return _failure("Runtime.UnmarshalError", f"Unable to unmarshal input: {error}", context)
        try:
            result = self._function(event, context)
        except BaseException as error:
            # As in the runtime, plain tuples. Carets would need ast.parse, which Python 3.11 breaks on threads.
            stack = traceback.extract_tb(error.__traceback__)[1:]
            frames = traceback.format_list([(at.filename, at.lineno or 0, at.name, at.line) for at in stack])
            log.add("".join([_TRACEBACK, *frames, *traceback.format_exception_only(error)]))
            return _failure(type(error).__name__, str(error), context, frames)
        try:
            body = _encoder.encode(result)
        except (TypeError, ValueError, RecursionError) as error:
            return _failure("Runtime.MarshalError", f"Unable to marshal response: {error}", context)
        return returned(body.encode(errors="backslashreplace"))


def _failure(kind: str, message: str, context: LambdaContext, frames: list[str] | None = None) -> Response:
    document = dumps(
        {
            "errorMessage": message,
            "errorType": kind,
            "requestId": context.aws_request_id,
            "stackTrace": frames or [],
        }
    )
    return threw(document, function_error(document) or kind)


# On Lambda a handler runs on the main thread, where asyncio.get_event_loop() gives a loop. Mangum needs that.
_thread = threading.local()


def _open_event_loop() -> None:
    _thread.loop = asyncio.new_event_loop()
    asyncio.set_event_loop(_thread.loop)


def _close_event_loop() -> None:
    _thread.loop.close()
