"""The probe's protocol (docs/probe.md): cases go in, and what the bridge did with each comes out."""

import base64
from collections.abc import Iterable
from typing import Literal, TypeAlias

from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import BytesValue
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from pytest_tpf.contract.jsonvalue import Json, dotted, dumps, loads, show
from pytest_tpf.contract.messages import JSON, PROTOBUF
from pytest_tpf.contract.shapes import Shape

VERSION = 1
ROUTE = "/tpf-probe"
# What one call may hold.
MAX_CASES = 250
MAX_ITEMS = 2000

Stage: TypeAlias = Literal["source", "collector", "sink"]
Overflow: TypeAlias = Literal["FAIL", "DROP", "BUFFER"]


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)


class Batching(_Message):
    """Binds one stage. The others then have room for everything."""

    stage: Stage
    max_items: int
    overflow: Overflow


class Script(_Message):
    """What the step does. By default it passes its input on, or counts it if it is many-to-one."""

    emit: int | None = None
    fail: bool = False
    sleep_ms: int = 0
    # The HTTP status with which the probe's own receiver answers. Without one there is no receiver.
    receiver: int | None = None


class Case(_Message):
    shape: Shape
    request_id: str
    items: list[Json]
    attributes: dict[str, str] = {}
    batching: Batching | None = None
    script: Script = Field(default_factory=Script)
    wait_ms: int | None = None
    # A replay is never sent in the same call as the cases that are not. The probe is not told.
    replay: bool = Field(default=False, exclude=True)

    @property
    def size(self) -> int:
        return len(self.items) + (self.script.emit or 0)

    def document(self) -> Json:
        return self.model_dump(by_alias=True, exclude_defaults=True)


class Link(_Message):
    previous_item_id: str


class Envelope(_Message):
    trace_id: str
    item_id: str
    idempotency_key: str
    previous_item_ref: Link | None = None
    payload: Json = None


class Delivery(_Message):
    """A request that the probe's receiver got."""

    content_type: str
    # In base64.
    body: str

    @property
    def encoding(self) -> str:
        """Its media type, if the body is what that type promises."""
        media_type = self.content_type.partition(";")[0].strip().lower()
        try:
            body = base64.b64decode(self.body)
            loads(BytesValue.FromString(body).value if media_type == PROTOBUF else body)
        except (ValueError, DecodeError):
            return f"an unreadable body, sent as {media_type or 'no media type'}"
        return (
            media_type if media_type in (JSON, PROTOBUF) else f"JSON, sent as {media_type or 'no media type'}"
        )


class CaseResult(_Message):
    """What the bridge did with one case."""

    inputs: list[Envelope]
    outputs: list[Envelope]
    step_saw: list[Json]
    step_runs: int
    returned: list[Json]
    error: str | None
    warnings: list[str]
    received: list[Delivery]
    elapsed_ms: int

    @property
    def keys(self) -> list[list[str]]:
        """The inputs' keys, and the outputs'."""
        return [[envelope.idempotency_key for envelope in side] for side in (self.inputs, self.outputs)]


class NotAnAnswer(Exception):
    """The reply is not a probe's."""


class Mismatch(Exception):
    """The reply is a probe's, but of no use. The message completes the words "the probe"."""


def request_body(cases: Iterable[Case]) -> bytes:
    return dumps({"tpfProbe": VERSION, "cases": [case.document() for case in cases]})


def read_runs(body: bytes, count: int) -> list[CaseResult]:
    try:
        reply = loads(body)
    except ValueError:
        raise NotAnAnswer from None
    # An echo of the request has the version too.
    if (
        not isinstance(reply, dict)
        or "tpfProbe" not in reply
        or reply.keys().isdisjoint({"results", "refused"})
    ):
        raise NotAnAnswer
    if reply["tpfProbe"] != VERSION:
        raise Mismatch(f"speaks version {show(reply['tpfProbe'])} of the protocol, and not {VERSION}")
    if "refused" in reply:
        raise Mismatch(f"refused a call: {reply['refused']}")
    if not isinstance(reply["results"], list) or len(reply["results"]) != count:
        raise Mismatch("did not give one result for each case")
    try:
        return [CaseResult.model_validate(result) for result in reply["results"]]
    except ValidationError as error:
        first = error.errors()[0]
        raise Mismatch(
            f"gave a result that cannot be read, at {dotted(first['loc'])}: {first['msg']}"
        ) from None
