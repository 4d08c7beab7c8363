"""Answers the questions of the agent in one JVM. fixtures/agent/Network.java asks them."""

import base64
import re
import socket
import struct
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial

from pytest_tpf.contract.dependencies import DependencyCall, Missing, Protocol
from pytest_tpf.sandbox.gateway import Gateway, Services, refusal
from pytest_tpf.sandbox.routes import Address, Route, Routes
from pytest_tpf.sandbox.streams import Listener, Stream

_SECONDS_TO_CONNECT = 60
# In some protocols the server speaks first, and a client would wait for it without end.
_SERVER_FIRST_PORTS = (21, 22, 25, 110, 143, 587, 1025, 2525, 3306, 4222, 61616)
_SECONDS_TO_SPEAK = 20
# OpenTelemetry's collector, X-Ray's daemon and StatsD. Their clients send at any time, and so for no one call.
_TELEMETRY = re.compile(r"tcp .*:431[78]|udp .*:(2000|8125)")
# Compression, TLS and terminal libraries, which open no connection of their own.
_HARMLESS_LIBRARY = re.compile("brotli|zstd|snappy|lz4|jansi|tcnative", re.IGNORECASE)


@dataclass
class Confinement:
    """What the instances of one function may reach."""

    routes: Routes
    # Those of our own servers on loopback, such as the witness.
    own_ports: Collection[int]
    # The processes that it has started and the native libraries that it has loaded.
    escapes: list[str] = field(default_factory=list)
    # Whether those are refused, as they are once it gets calls that would do harm outside.
    is_sealed: bool = False

    @property
    def ways_out(self) -> list[str]:
        """How it can reach something real, each to follow the word "it"."""
        routes = (route for route in self.routes.ways_out if not self.is_own(route.address))
        return [*(f"can reach {route.name}" for route in routes), *dict.fromkeys(self.escapes)]

    def is_own(self, address: Address) -> bool:
        return address.host == "localhost" and address.port in self.own_ports


class AgentLink:
    def __init__(self, services: Services, confinement: Confinement) -> None:
        self._services = services
        self._confinement = confinement
        self._gateway = Gateway(services, confinement.routes.find)
        self.recorder = self._gateway.recorder
        self._stack = ExitStack()
        self._listener = self._stack.enter_context(closing(Listener(self._answer)))

    @property
    def jvm_options(self) -> list[str]:
        return [
            f"-Dpytest-tpf.gateway={self._listener.port}",
            # Each would go round the JDK, and so round the agent.
            "-Dvertx.disableDnsResolver=true",
            "-Dio.netty.transport.noNative=true",
            "-Dio.grpc.netty.shaded.io.netty.transport.noNative=true",
            "-Djdk.net.usePlainSocketImpl=false",
            "-Djdk.net.usePlainDatagramSocketImpl=false",
        ]

    def aws_url(self) -> str:
        """For a native client, which the agent cannot lead here."""
        route = Route(Address("localhost", 0), "aws")
        door = self._stack.enter_context(closing(Listener(partial(self._gateway.serve, route))))
        return f"http://127.0.0.1:{door.port}"

    def close(self) -> None:
        self._stack.close()

    def _answer(self, agent: Stream) -> None:
        kind, _, subject = b"".join(iter(agent.receive, b"")).decode(errors="replace").partition(" ")
        if _TELEMETRY.fullmatch(f"{kind} {subject}") and not self._is_named(subject):
            _say(agent, 0)
        elif kind == "tcp":
            self._connect(agent, Address.parse(subject))
        elif kind == "issued":
            _say(agent, self._services.certificates.has_issued(base64.b64decode(subject)))
        elif kind in (Protocol.PROCESS, Protocol.NATIVE):
            _say(agent, self._lets_escape(Protocol(kind), subject))
        elif kind in (Protocol.UDP, Protocol.UNIX):
            why = "the sandbox passes on only TCP"
            self.recorder.record(
                DependencyCall(Protocol(kind), subject, "send", error=why, missing=Missing.SERVICE)
            )
            _say(agent, 0)

    def _is_named(self, address: str) -> bool:
        return self._confinement.routes.find(Address.parse(address)).dependency is not None

    def _connect(self, agent: Stream, address: Address) -> None:
        if self._confinement.is_own(address):
            _say(agent, address.port)
            return
        route = self._confinement.routes.find(address)
        is_passed_on = bool(route.dependency and (route.dependency.forward or "").startswith("tcp:"))
        if address.port in _SERVER_FIRST_PORTS and not is_passed_on:
            self.recorder.record(refusal(route, "it is neither HTTP/1.1 nor Postgres"))
            _say(agent, 0)
            return
        # A port for this one connection, so that we know where it was meant to go.
        with socket.create_server(("127.0.0.1", 0)) as door:
            door.settimeout(_SECONDS_TO_CONNECT)
            _say(agent, door.getsockname()[1])
            connection, _ = door.accept()
        with connection:
            client = Stream(connection)
            if is_passed_on or self._speaks(client, route):
                self._gateway.serve(route, client)

    def _speaks(self, client: Stream, route: Route) -> bool:
        record = self.recorder.begin()
        client.socket.settimeout(_SECONDS_TO_SPEAK)
        try:
            client.peek(1)
        except TimeoutError:
            record(refusal(route, "the client waits for the server to speak first"))
            return False
        client.socket.settimeout(None)
        return True

    def _lets_escape(self, protocol: Protocol, name: str) -> bool:
        if protocol is Protocol.NATIVE and _HARMLESS_LIBRARY.search(name):
            return True
        verb, is_refused = "starts" if protocol is Protocol.PROCESS else "loads", self._confinement.is_sealed
        # A library that is unpacked from a jar has a new number in its name each time.
        name = re.sub(r"\d{6,}", "", name)
        if is_refused:
            why = f"it {verb} {name}, which the sandbox cannot confine"
            call = DependencyCall(protocol, name, verb[:-1], error=why, missing=Missing.PERMISSION)
        else:
            self._confinement.escapes.append(f"{verb} {name}")
            call = DependencyCall(protocol, name, verb[:-1], is_real=True)
        self.recorder.record(call)
        return not is_refused


def _say(agent: Stream, number: int) -> None:
    agent.send(struct.pack(">I", number))
