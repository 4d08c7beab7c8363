"""A call to make, and the reply to it."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from pytest_tpf.contract.headers import Dispatch
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.messages import Origin, Request, Response, header
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.contract.status import Status
from pytest_tpf.report.model import Finding
from pytest_tpf.wires.base import Change, Reading, set_header
from pytest_tpf.wires.envelope import sent_envelopes

if TYPE_CHECKING:
    from pytest_tpf.checks.endpoint import Endpoint

_LONGEST_SHOWN_VALUE = 80


@dataclass(frozen=True, slots=True)
class Call:
    """One call, on whatever wire. Each `with` method gives a changed copy."""

    # An object, or a list of them for streaming input.
    payload: Json
    # What is special about it, for the "sent" line of a finding.
    about: str = "a valid call"
    # None gives the call fresh ids and a fresh key.
    dispatch: Dispatch | None = None
    changes: tuple[Change, ...] = ()
    # Whether to drop the call, and not give up, if a gateway refuses it or the wire cannot carry it.
    optional: bool = False

    def with_payload(self, payload: Json, about: str = "a changed input") -> "Call":
        return replace(self, payload=payload, about=about)

    def with_header(self, name: str, *values: str | int, note: str = "") -> "Call":
        """Send a header once for each value."""
        texts = [str(value) for value in values]
        about = " and ".join(f"{name}: {_shown(text)}" for text in texts) + (f" ({note})" if note else "")
        return self.with_change(set_header(name, *texts), about)

    def without_header(self, *names: str) -> "Call":
        return replace(self, about=f"no {', '.join(names)}", changes=(*self.changes, *map(set_header, names)))

    def with_change(self, change: Change, about: str) -> "Call":
        """Edit the request after the wire has made it."""
        return replace(self, about=about, changes=(*self.changes, change))

    def with_dispatch(self, dispatch: Dispatch) -> "Call":
        return replace(self, dispatch=dispatch)

    def if_deliverable(self) -> "Call":
        return replace(self, optional=True)


def _shown(value: str) -> str:
    return f"{len(value):,} characters" if len(value) > _LONGEST_SHOWN_VALUE else value or "(blank)"


@dataclass(frozen=True, slots=True)
class Reply:
    """The app's answer to a call. The platform's answers never become one."""

    endpoint: "Endpoint" = field(repr=False, compare=False)
    # With its dispatch filled in, so that sending it again is a replay.
    call: Call
    request: Request
    response: Response
    reading: Reading

    def __repr__(self) -> str:
        finding = self.finding("")
        return f"<Reply to {finding.sent}: {finding.got}>"

    @property
    def http(self) -> int:
        return self.response.status

    @property
    def succeeded(self) -> bool:
        """Whether a caller would take it for a success, whatever it holds."""
        return self.reading.succeeded

    @property
    def served(self) -> bool:
        """Whether it is a success with no failure hidden in it."""
        return self.succeeded and not self.reading.hidden_failure

    @property
    def refused(self) -> bool:
        """Whether the app turned the call down: with a 4xx, or on `invoke` with a function error."""
        if self.endpoint.wire is WireName.INVOKE:
            return not self.succeeded
        return 400 <= self.http < 500

    @property
    def crashed(self) -> bool:
        return not self.succeeded and not self.refused

    @property
    def from_bridge(self) -> bool:
        return self.response.origin is Origin.BRIDGE

    @property
    def threw(self) -> bool:
        """Whether the handler raised an exception, and gave no result."""
        return self.response.origin is Origin.FUNCTION_ERROR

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
        items = self.endpoint.items_of(self.call.payload)
        dispatch = self.call.dispatch
        return sent_envelopes(items, self.endpoint.input_type, dispatch) if dispatch else []

    @property
    def status(self) -> Status | None:
        """The `google.rpc.Status` of a failure, if it carries one."""
        return self.reading.status

    def header(self, name: str) -> str | None:
        return header(self.response.headers, name.lower())

    def sent_header(self, name: str) -> str | None:
        return header(self.request.headers, name.lower())

    def finding(self, expected: str, got: str | None = None, known: str | None = None) -> Finding:
        """Evidence that this reply is wrong. `known` names a known fault of TPF that it matches."""
        return self.endpoint.finding(self.call.about, expected, got, self.request, self.response, known)
