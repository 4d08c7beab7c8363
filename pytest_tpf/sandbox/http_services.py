"""An HTTP dependency: what a request to it means, its stub, and passing a request on."""

import json
import re
from collections.abc import Iterable
from functools import cached_property

import httpx

from pytest_tpf.contract.dependencies import DependencyCall, Missing, Protocol
from pytest_tpf.contract.messages import JSON, Request, Response, header
from pytest_tpf.sandbox.payloads import form_fields, payload_of
from pytest_tpf.sandbox.routes import Route, matches
from pytest_tpf.settings import StubReply

# Any other part of a path is an id, or a webhook's secret.
_FIXED_SEGMENT = re.compile(r"|v\d{1,2}|[a-z]{1,20}([A-Z][a-z]{2,20}|[-_.:][a-z]{1,20}){0,4}")
_TEXT = "text/plain; charset=utf-8"
_MOST_SECONDS = 300


class Unserved(Exception):
    """The sandbox cannot answer a call. The message says why."""

    def __init__(self, missing: Missing, message: str) -> None:
        super().__init__(message)
        self.missing = missing

    @property
    def response(self) -> Response:
        """A status that clients do not retry."""
        return Response(501, (("Content-Type", _TEXT),), f"pytest-tpf's sandbox: {self}".encode())


def http_call(request: Request, route: Route) -> DependencyCall:
    path, _, query = request.path.partition("?")
    dependency, line = route.dependency, f"{request.method} {path}"
    # A stub's pattern tells which parts are ids, however much they look like words.
    patterns = (reply.request.partition("?")[0] for reply in (dependency.replies if dependency else ()))
    parts = next((one.split("/") for one in patterns if matches(one, line)), [])
    # The last part of a POST's path says what to do.
    ids = parts[: -1 if request.method == "POST" else None] if len(parts) == len(line.split("/")) > 2 else []
    starred = {at for at, part in enumerate(ids) if part == "*"}
    general = "/".join(
        part if _FIXED_SEGMENT.fullmatch(part) and at not in starred else "*"
        for at, part in enumerate(path.split("/"))
    )
    is_read = any(matches(one, line) for one in (dependency.reads if dependency else ()))
    body = payload_of(request.body, header(request.headers, "content-type") or "")
    return DependencyCall(
        Protocol.HTTP,
        route.name,
        f"{request.method} {general}",
        is_write=request.method not in ("GET", "HEAD", "OPTIONS") and not is_read,
        parameters={"path": path, "query": form_fields(query), "body": body},
        headers=request.headers,
    )


def stubbed(request: Request, replies: Iterable[StubReply]) -> Response | None:
    for reply in replies:
        path = request.path if "?" in reply.request else request.path.partition("?")[0]
        if matches(reply.request, f"{request.method} {path}"):
            headers = {name.lower(): value for name, value in reply.headers.items()}
            if reply.body is None:
                return Response(reply.status, tuple(headers.items()))
            is_text = isinstance(reply.body, str)
            body = reply.body if is_text else json.dumps(reply.body)
            headers.setdefault("content-type", _TEXT if is_text else JSON)
            return Response(reply.status, tuple(headers.items()), body.encode())
    return None


class Forwarder:
    @cached_property
    def _transport(self) -> httpx.HTTPTransport:
        # A client would add headers, keep cookies and take proxies from the environment.
        return httpx.HTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))

    def send(self, request: Request, base_url: str, keeps_host: bool) -> Response:
        """The reply's body is as it came, compressed or not. Raises `Unserved`."""
        base = httpx.URL(base_url)
        dropped = ("content-length",) if keeps_host else ("content-length", "host")
        extensions = {
            # As it was written, since a signature may cover it.
            "target": base.raw_path.rstrip(b"/") + request.path.encode(),
            "timeout": httpx.Timeout(_MOST_SECONDS, connect=10).as_dict(),
        }
        headers = [(name, value.encode("latin-1")) for name, value in request.headers if name not in dropped]
        outgoing = httpx.Request(
            request.method,
            base,
            headers=[(name.encode(), value) for name, value in headers],
            content=request.body,
            extensions=extensions,
        )
        try:
            reply = self._transport.handle_request(outgoing)
            fields = tuple((name.decode(), value.decode("latin-1")) for name, value in reply.headers.raw)
            return Response(reply.status_code, fields, b"".join(reply.iter_raw()))
        except httpx.HTTPError as error:
            raise Unserved(Missing.SERVICE, f"{base.netloc.decode()} did not answer: {error}") from None
