"""A logged call, as the step's own caller would read it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.log import RecordedCall
from pytest_tpf.calls.observation import Ending, Observation
from pytest_tpf.contract.code import Thrown
from pytest_tpf.contract.function_errors import function_error
from pytest_tpf.contract.jsonvalue import Json, show
from pytest_tpf.contract.messages import PROTOBUF, Origin, Request, Response, header
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.contract.status import Status, status_from_protobuf
from pytest_tpf.pipeline.model import Step
from pytest_tpf.targets.code import Code
from pytest_tpf.wires.base import Reading, Wire
from pytest_tpf.wires.envelope import sent_envelopes

# More of a body than this is never shown, so it need not be searched for secrets.
READ_LIMIT = 64_000


@dataclass(eq=False, repr=False)
class RawReply(Observation):
    """The app's answer to a call. The platform's becomes one only where the function dies on that input."""

    codec: Wire = field(repr=False)
    # With its dispatch filled in, so that sending it again is a replay.
    call: Call
    recorded: RecordedCall
    # Whether the platform answered it with a 5xx every time, while a control worked.
    died: bool = False
    # Whether that took so long each time that the function's own timeout must have ended it.
    hung: bool = False
    # Whether a try before this one was lost, and may have run.
    follows_lost_try: bool = False

    def __post_init__(self) -> None:
        self.payload, self.at, self.seconds = (
            self.call.payload,
            self.recorded.started_at,
            self.recorded.seconds,
        )

    @property
    def step(self) -> Step:  # type: ignore[override]
        return self.codec.step

    @property
    def outcome(self) -> Ending:  # type: ignore[override]
        if self.succeeded:
            return "served" if self.served and (self.is_null_result or not self.flaws) else "unreadable"
        return "refused" if self.refused else "hidden" if self.from_bridge else "crashed"

    @property
    def text(self) -> str:
        return "" if self.outcome == "served" else self.summary

    @property
    def is_large(self) -> bool:
        return self.recorded.has_large_reply

    @property
    def is_plain(self) -> bool:
        """Whether nothing but its input was special: it is no retry, and no header or byte of it was changed."""
        dispatch = self.call.dispatch
        is_own_key = dispatch is not None and dispatch.key == f"{dispatch.correlation_id}-key"
        return is_own_key and not (self.call.edits or self.call.staged or self.call.anonymous)

    @property
    def summary(self) -> str:
        """In one line, not yet masked or clipped."""
        if self.recorded.no_answer:
            return str(self.recorded.no_answer)
        if self.items and self.response.media_type == PROTOBUF:
            return f"{self.http} {' '.join(map(show, self.items[:20]))}"[:READ_LIMIT]
        return summary(self.response)

    @property
    def wording(self) -> str:
        """What a failure says of its cause."""
        return self.status.message if self.status else body_text(self.response)[:2000]

    @property
    def log(self) -> str:
        """What the function printed during this call, not yet masked. Empty where that cannot be seen."""
        return self.recorded.log

    @property
    def coverage(self) -> frozenset[int]:
        """Opaque ids of the probes that this call hit in the team's own classes. Empty where unknown."""
        return self.recorded.coverage

    @property
    def relayed(self) -> list[tuple[Code | None, RecordedCall]]:
        """The calls that an orchestrator made to its steps meanwhile, each with that step's code."""
        return []

    @property
    def exception(self) -> Thrown | None:
        """Why it failed, where the JVM logged that. An orchestrator's own exception only says that a step failed."""
        last = [] if self.served else [call.exception for _, call in self.relayed[-1:]]
        return next(filter(None, last), self.recorded.exception)

    @property
    def request(self) -> Request:
        return self.recorded.request

    @property
    def response(self) -> Response:
        # A connection that breaks on one input every time is a function that dies, as behind a gateway.
        return self.recorded.response or Response(502, (), b"", Origin.PLATFORM, str(self.recorded.no_answer))

    @cached_property
    def _kept_reading(self) -> Reading:
        reading = self.codec.read(self.response)
        return replace(reading, items=(), envelopes=()) if self.recorded.has_large_reply else reading

    @property
    def reading(self) -> Reading:
        """A large reply is read again each time, so that its items need not stay in memory."""
        return self.codec.read(self.response) if self.recorded.has_large_reply else self._kept_reading

    @property
    def http(self) -> int:
        return self.recorded.status or self.response.status

    @property
    def succeeded(self) -> bool:
        """Whether a caller would take it for a success, whatever it holds."""
        return self._kept_reading.succeeded

    @property
    def served(self) -> bool:
        """Whether it is a success with no failure hidden in it."""
        return self.succeeded and not self.hidden_failure

    @property
    def hidden_failure(self) -> str | None:
        return self._kept_reading.hidden_failure

    @property
    def flaws(self) -> tuple[str, ...]:
        """Why TPF's caller could not read it."""
        return self._kept_reading.flaws

    @property
    def refused(self) -> bool:
        """Whether the app turned the call down: with a 4xx, or on `invoke` with a function error."""
        if self.codec.name is WireName.INVOKE:
            return not self.succeeded and not self.died
        return 400 <= self.http < 500

    @property
    def crashed(self) -> bool:
        return not self.succeeded and not self.refused

    @property
    def from_bridge(self) -> bool:
        return self.recorded.origin is Origin.BRIDGE

    @property
    def from_platform(self) -> bool:
        return self.recorded.origin in (Origin.PLATFORM, None)

    @property
    def threw(self) -> bool:
        """Whether the handler raised an exception, and gave no result."""
        return self.recorded.origin is Origin.FUNCTION_ERROR

    @property
    def is_null_result(self) -> bool:
        """TPF answers 204 when a step gives null."""
        return self.http == 204 and self.codec.name is WireName.REST

    @property
    def items(self) -> tuple[Json, ...]:
        """The payloads of a success; one for unary output."""
        return self.reading.items

    @property
    def envelopes(self) -> tuple[Json, ...]:
        return self.reading.envelopes

    @property
    def sent_envelopes(self) -> list[Json]:
        """The envelopes that the call's items went out in, on the wires that have them."""
        dispatch = self.call.dispatch
        return sent_envelopes(self.sent_items, self.step.input, dispatch) if dispatch else []

    @property
    def status(self) -> Status | None:
        """The `google.rpc.Status` of a failure, if it carries one."""
        return self._kept_reading.status

    def header(self, name: str) -> str | None:
        return header(self.response.headers, name.lower())

    def sent_header(self, name: str) -> str | None:
        return header(self.request.headers, name.lower())


def summary(response: Response) -> str:
    """A response in one line, not yet masked or clipped."""
    if failure := function_error(response.body):
        return f"a function error, {failure}"
    if response.origin is Origin.BRIDGE:
        return "500 from the Lambda bridge: the step failed, and TPF hid why"
    body = body_text(response) if response.body else "with no body"
    return " ".join(filter(None, (str(response.status), response.media_type, " ".join(body.split()))))


def body_text(message: Request | Response) -> str:
    is_protobuf = isinstance(message, Response) and message.media_type == PROTOBUF
    status = status_from_protobuf(message.body) if is_protobuf else None
    return str(status)[:READ_LIMIT] if status else message.body[:READ_LIMIT].decode(errors="backslashreplace")
