"""What passes between a wire and a target."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

from pytest_tpf.contract.code import Thrown
from pytest_tpf.contract.dependencies import DependencyCall

Headers: TypeAlias = tuple[tuple[str, str], ...]

JSON = "application/json"
NDJSON = "application/x-ndjson"
SSE = "text/event-stream"
PROTOBUF = "application/x-protobuf"
# The largest result that Lambda returns in one piece.
MAX_RESULT_BYTES = 6_291_556
# Takes the place of Content-Encoding once a target has decompressed the body.
DECOMPRESSED = "x-decompressed-from"
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def header(headers: Headers, name: str) -> str | None:
    """The first value of a header, whatever its letter case."""
    return next((value for key, value in headers if key.lower() == name), None)


@dataclass(frozen=True, slots=True)
class Request:
    """`path` is added to the target's own; "" is the target's URL exactly. A bare event is `body` alone."""

    method: str
    path: str
    headers: Headers = ()
    body: bytes = b""


class Origin(StrEnum):
    """Who gave an answer. Only the app's answers can show that a call was refused as it should be."""

    APP = "app"
    # The Quarkus Lambda bridge's own 500, which hides a failure in the app (K10).
    BRIDGE = "bridge"
    # The function ran and threw. On the `invoke` wire this is how a call is refused.
    FUNCTION_ERROR = "function error"
    # A gateway or Lambda answered instead: no permission, no route, too large, a dead runtime.
    # With a 5xx the function may have run, or been throttled: such an answer seldom says which.
    PLATFORM = "platform"
    # The call was refused for now. Unless `Response.may_be_apps`, it is known not to have run.
    THROTTLE = "throttle"


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Headers = ()
    body: bytes = b""
    origin: Origin = Origin.APP
    # For an answer that is not the app's: the cause and what to do about it, in one sentence.
    cause: str = ""
    # For a function that was invoked: the size of its whole result, and the time that Lambda says it bills.
    result_bytes: int | None = field(default=None, compare=False)
    billed_ms: int | None = field(default=None, compare=False)
    # What the function did meanwhile, in order. None where that cannot be seen.
    dependency_calls: tuple[DependencyCall, ...] | None = field(default=None, compare=False)
    # What it printed meanwhile, and JaCoCo's probes that it hit in the team's own classes. Empty where unknown.
    log: str = field(default="", compare=False)
    coverage: frozenset[int] = field(default=frozenset(), compare=False)
    # Why it failed, where that log shows it.
    exception: Thrown | None = field(default=None, compare=False)
    # For throttling that nothing shows to be the platform's: the app may have run, and answered 429 itself.
    may_be_apps: bool = field(default=False, compare=False)

    @property
    def media_type(self) -> str:
        return (header(self.headers, "content-type") or "").partition(";")[0].strip().lower()


class NoAnswer(Exception):
    """A call ended with no response that can be judged. The message says why."""

    dependency_calls: tuple[DependencyCall, ...] | None = None
    log = ""


class Unreachable(NoAnswer):
    """The connection was refused, or broke. Trying again later may help."""

    def __init__(self, message: str = "", *, was_sent: bool = True) -> None:
        super().__init__(message)
        # False only where the request is known not to have left.
        self.was_sent = was_sent


class TimedOut(NoAnswer):
    """The call outlasted our timeout, or the platform's."""

    def __init__(self, message: str = "", *, by_function: bool = False) -> None:
        super().__init__(message)
        # Whether the answer says that the function's own timeout ended it.
        self.by_function = by_function


class ReplyTooLarge(NoAnswer):
    """The reply outgrew anything that Lambda can return."""
