"""The `rest` wire: TPF's generated REST resources."""

from dataclasses import replace

import httpx
from httpx_sse import EventSource

from pytest_tpf.contract.headers import Dispatch
from pytest_tpf.contract.jsonvalue import Json, dumps
from pytest_tpf.contract.messages import JSON, NDJSON, PROTOBUF, SSE, Request, Response
from pytest_tpf.contract.shapes import Shape, WireName
from pytest_tpf.wires.base import Damage, Reading, Wire, is_success, set_body, set_header
from pytest_tpf.wires.json_body import (
    Unreadable,
    as_items,
    cardinality_damage,
    error_document,
    mistyped_items,
    parse,
    parse_or_none,
    read_dtos,
    syntax_damages,
)
from pytest_tpf.wires.protobuf_body import read_failure

_REPLY_TYPES = {Shape.UNARY_STREAMING: SSE, Shape.STREAMING_STREAMING: NDJSON}


class RestWire(Wire):
    name = WireName.REST

    @property
    def reply_type(self) -> str:
        return _REPLY_TYPES.get(self.step.shape, JSON)

    @property
    def _sends_lines(self) -> bool:
        return self.step.shape is Shape.STREAMING_STREAMING

    def request(self, payload: Json, dispatch: Dispatch) -> Request:
        # TPF answers 500 unless Accept names the success type. Naming protobuf too asks for errors as Status.
        headers = (
            ("content-type", NDJSON if self._sends_lines else JSON),
            ("accept", f"{self.reply_type}, {PROTOBUF}"),
        )
        return Request("POST", self.path, headers + dispatch.headers(), self._body(payload))

    def _body(self, payload: Json) -> bytes:
        return b"".join(dumps(item) + b"\n" for item in payload) if self._sends_lines else dumps(payload)

    def read(self, response: Response) -> Reading:
        if not is_success(response):
            return read_failure(response) if response.media_type == PROTOBUF else Reading(False)
        if response.media_type == PROTOBUF and (status := read_failure(response).status):
            return Reading(True, hidden_failure=str(status))
        try:
            return read_dtos(self._items(response), self.step)
        except Unreadable as flaw:
            if failure := error_document(parse_or_none(response.body), self.step):
                return Reading(True, hidden_failure=failure)
            return Reading(True, flaws=(str(flaw),), in_form=response.media_type != PROTOBUF)

    def _items(self, response: Response) -> list[Json]:
        if not response.body:
            return [] if self.step.shape.streams_out else [parse(response.body)]
        if response.media_type != self.reply_type:
            raise Unreadable(f"{response.media_type or 'no Content-Type'} where {self.reply_type} is due")
        if self.reply_type == JSON:
            return as_items(parse(response.body), streams=False)
        parts = _event_data(response.body) if self.reply_type == SSE else response.body.split(b"\n")
        return [item for part in parts if part.strip() for item in as_items(parse(part), streams=False)]

    def damages(self, payload: Json) -> list[Damage]:
        streams_in = self.step.shape.streams_in
        damages = syntax_damages()
        for about, item in mistyped_items(payload[0] if streams_in else payload, self.step):
            damages.append(
                Damage(about, set_body(self._body([item] if streams_in else item)), unreadable=False)
            )
        if not self._sends_lines:
            damages.insert(1, cardinality_damage(streams_in))
        nulls = (
            {"null for the body": b"null"}
            if self._sends_lines
            else {"no body": b"", "null for the body": b"null"}
        )
        if streams_in and not self._sends_lines:
            nulls["null for an item"] = b"[null]"
        return [
            *damages,
            *(
                Damage(about, set_body(body), unreadable=False, reads_as_null=True)
                for about, body in nulls.items()
            ),
            Damage("Content-Type: text/plain", set_header("content-type", "text/plain"), unreadable=False),
            Damage("no Content-Type", set_header("content-type"), unreadable=False),
            Damage(
                "GET for POST", lambda request: replace(request, method="GET", body=b""), unreadable=False
            ),
        ]


def _event_data(body: bytes) -> list[bytes]:
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unreadable("an event stream that is not UTF-8") from None
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    last_block = lines.rpartition("\n\n")[2].split("\n")
    if any(line and not line.startswith(":") for line in last_block):
        raise Unreadable("an event stream whose last event is not ended by a blank line, so that it is lost")
    source = EventSource(httpx.Response(200, headers={"content-type": SSE}, text=lines))
    data = [event.data.encode() for event in source.iter_sse()]
    if not data and any(line and not line.startswith(":") for line in lines.split("\n")):
        raise Unreadable("an event stream with text but no data: field")
    return data
