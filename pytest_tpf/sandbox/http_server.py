"""HTTP/1.1 on a stream."""

from collections.abc import Callable
from contextlib import suppress
from http.client import responses

import h11

from pytest_tpf.contract.messages import Headers, Request, Response
from pytest_tpf.sandbox.streams import Stream

# These describe one connection. java.net.http offers HTTP/2 in the last two.
_HOP_BY_HOP = {
    "connection",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "expect",
    "upgrade",
    "http2-settings",
}


def end_to_end(headers: Headers) -> Headers:
    return tuple((name, value) for name, value in headers if name.lower() not in _HOP_BY_HOP)


def serve_http(stream: Stream, handle: Callable[[Request], Response]) -> str | None:
    """Until the client hangs up, or asks a proxy for a tunnel. Then gives the `host:port` that it asked for."""
    connection = h11.Connection(h11.SERVER, max_incomplete_event_size=1024 * 1024)
    with suppress(h11.ProtocolError):
        while request := _next_request(connection, stream):
            if request.method == "CONNECT":
                stream.send(b"HTTP/1.1 200 OK\r\n\r\n")
                return request.path
            stream.send(_encoded(connection, handle(request), request.method))
            connection.start_next_cycle()
    return None


def _next_request(connection: h11.Connection, stream: Stream) -> Request | None:
    head, body = None, bytearray()
    while True:
        match event := connection.next_event():
            case h11.NEED_DATA:
                if connection.they_are_waiting_for_100_continue:
                    stream.send(connection.send(h11.InformationalResponse(status_code=100, headers=[])))
                connection.receive_data(stream.receive())
            case h11.Request():
                head = event
            case h11.Data():
                body += event.data
            case h11.EndOfMessage() if head:
                headers = tuple((name.decode(), value.decode("latin-1")) for name, value in head.headers)
                return Request(head.method.decode(), head.target.decode(), end_to_end(headers), bytes(body))
            case _:
                return None


def _encoded(connection: h11.Connection, response: Response, method: str) -> bytes:
    headers, body = end_to_end(response.headers), response.body
    if method == "HEAD" or response.status in (204, 304):
        body = b""
    else:
        others = (pair for pair in headers if pair[0].lower() != "content-length")
        headers = (*others, ("Content-Length", str(len(body))))
    fields = [(name.encode(), value.encode("latin-1", "replace")) for name, value in headers]
    # botocore misreads a status line that has no reason.
    reason = responses.get(response.status, "Unknown")
    head = connection.send(h11.Response(status_code=response.status, headers=fields, reason=reason))
    return head + connection.send(h11.Data(data=body)) + connection.send(h11.EndOfMessage())
