"""Where every connection of one function arrives. It is served, passed on where the settings say, or refused."""

import ipaddress
import re
import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import urlsplit

from pytest_tpf.contract.dependencies import DependencyCall, Missing, Protocol
from pytest_tpf.contract.messages import Request, Response
from pytest_tpf.sandbox.aws import LocalAws
from pytest_tpf.sandbox.aws_calls import aws_call, signed_for, with_outcome
from pytest_tpf.sandbox.certificates import Certificates
from pytest_tpf.sandbox.http_server import serve_http
from pytest_tpf.sandbox.http_services import Forwarder, Unserved, http_call, stubbed
from pytest_tpf.sandbox.injection import exchange
from pytest_tpf.sandbox.payloads import digest_of, payload_of
from pytest_tpf.sandbox.postgres import LocalPostgres
from pytest_tpf.sandbox.postgres_session import is_postgres, serve_postgres
from pytest_tpf.sandbox.recorder import Recorder
from pytest_tpf.sandbox.routes import Address, Route
from pytest_tpf.sandbox.streams import Stream, TlsStream, relay
from pytest_tpf.sandbox.writes import aws_writes, http_write

_TLS_HANDSHAKE = b"\x16"
# HTTP/2 begins with PRI.
_HTTP_METHOD = re.compile(rb"(?!PRI )[A-Z]{3,7} ")
_SECONDS_TO_CONNECT = 10
# A read may grow with all that the run has written.
_LONGEST_KEPT_REPLY = 2000


@dataclass
class Services:
    """What all the functions of a sandbox share."""

    certificates: Certificates = field(default_factory=Certificates)
    forwarder: Forwarder = field(default_factory=Forwarder)
    postgres: LocalPostgres = field(default_factory=LocalPostgres)
    aws: LocalAws = field(init=False)

    def __post_init__(self) -> None:
        self.aws = LocalAws(self.forwarder)

    def close(self) -> None:
        self.aws.close()
        self.postgres.close()


class Gateway:
    def __init__(
        self, services: Services, find_route: Callable[[Address], Route], is_for_prepare: bool = False
    ) -> None:
        self.recorder = Recorder()
        self._services = services
        self._find_route = find_route
        self._is_for_prepare = is_for_prepare

    def serve(self, route: Route, client: Stream) -> None:
        forward = urlsplit(route.dependency.forward or "") if route.dependency else None
        if forward and forward.scheme == "tcp":
            self._pass_on(route, client, (forward.hostname, forward.port))
            return
        if client.peek(1) == _TLS_HANDSHAKE:
            client = self._with_tls(route, client)
        try:
            first_bytes = client.peek(4) and client.peek(8)
        except ssl.SSLError as error:
            self._refuse(route, f"its TLS handshake failed ({error.reason})")
            return
        if _HTTP_METHOD.match(first_bytes):
            if tunnel := serve_http(client, partial(self._exchange, route)):
                self.serve(self._find_route(Address.parse(tunnel)), client)
        elif is_postgres(first_bytes) and ipaddress.ip_address(client.socket.getpeername()[0]).is_loopback:
            # Only from this machine, since it makes anyone a superuser. A client that is not ours trusts no TLS.
            with_tls = (
                None if route.dependency and route.dependency.listen else partial(self._with_tls, route)
            )
            serve_postgres(
                client,
                self._services.postgres,
                with_tls,
                self.recorder,
                wants_rows=not self._is_for_prepare,
            )
        else:
            self._refuse(route, "it is neither HTTP/1.1 nor Postgres")

    def _with_tls(self, route: Route, client: Stream) -> Stream:
        try:
            return TlsStream(client, self._services.certificates.context_for(route.address.host))
        except ValueError:
            self._refuse(route, "no certificate can hold that name")
            raise ConnectionAbortedError from None

    def _exchange(self, route: Route, request: Request) -> Response:
        """Every HTTP and AWS call passes here."""
        if (url := urlsplit(request.path)).scheme == "http" and url.hostname:
            # The app takes us for its proxy.
            route = self._find_route(Address.parse(f"{url.hostname}:{url.port or 80}"))
            request = replace(request, path=request.path.removeprefix(f"http://{url.netloc}") or "/")
        return exchange(self.recorder, request, partial(_described, route), partial(self._answer, route))

    def _answer(
        self, route: Route, request: Request, call: DependencyCall
    ) -> tuple[Response, DependencyCall]:
        dependency, is_aws = route.dependency, call.protocol is Protocol.AWS
        try:
            if dependency and (stub := stubbed(request, dependency.replies)):
                response = stub
            elif dependency and dependency.forward:
                call = replace(call, is_real=True)
                is_same_place = dependency.address is None and dependency.listen is None
                response = self._services.forwarder.send(request, dependency.forward, is_same_place)
            elif is_aws:
                response = self._services.aws.send(request, call, is_seed=self._is_for_prepare)
            else:
                raise Unserved(Missing.STUB, f"{route.name} has no stub for {call.operation}")
        except Unserved as why:
            return why.response, replace(
                call, status=why.response.status, error=str(why), missing=why.missing
            )
        call = replace(call, status=response.status, reply=payload_of(response.body, response.media_type))
        call = with_outcome(call, response) if is_aws else call
        if len(response.body) > _LONGEST_KEPT_REPLY:
            call = replace(call, reply=digest_of(response.body))
        if not call.is_write or response.status >= 300 or self._is_for_prepare:
            return response, call
        writes = aws_writes(call, self._services.aws.key_of) if is_aws else [http_write(call, dependency)]
        return response, replace(call, writes=tuple(writes))

    def _pass_on(self, route: Route, client: Stream, to: tuple[str | None, int | None]) -> None:
        # What the bytes do cannot be told, so they count as a write.
        call = DependencyCall(
            Protocol.TCP, route.name, "send", is_write=True, address=str(route.address), is_real=True
        )
        try:
            connection = socket.create_connection((to[0], to[1] or 0), _SECONDS_TO_CONNECT)
        except OSError as error:
            cause = f"{to[0]}:{to[1]} did not answer: {error.strerror or error}"
            self.recorder.record(replace(call, operation="connect", error=cause, missing=Missing.SERVICE))
            return
        with connection:
            connection.settimeout(None)
            relay(client, Stream(connection), lambda data: self.recorder.record_once(call))

    def _refuse(self, route: Route, why: str) -> None:
        self.recorder.record(refusal(route, why))


def _described(route: Route, request: Request) -> DependencyCall:
    service = signed_for(request)
    call = aws_call(request, service) if service else http_call(request, route)
    if service and route.dependency and route.dependency.forward:
        # Its signature holds only while it is whole.
        call = replace(call, batch_size=0)
    return replace(call, address=str(route.address))


def refusal(route: Route, why: str) -> DependencyCall:
    return DependencyCall(
        Protocol.TCP, route.name, "connect", error=why, missing=Missing.FORWARD, address=str(route.address)
    )
