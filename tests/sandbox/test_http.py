"""Stubs, forwarding, and what is recorded of a request."""

import gzip
import socket
import threading
import tomllib

import httpx
import pytest

from pytest_tpf.contract.dependencies import Missing
from pytest_tpf.contract.messages import Response
from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.sandbox import Sandbox
from pytest_tpf.settings import Settings
from pytest_tpf.targets.http.server import LoopbackServer
from support.calls import free_port, listens, wait_until
from support.sandboxes import listening, outline

REPLIES = tomllib.loads("""
replies = [
  { request = "POST /v1/charges", status = 201, body = { id = "ch_1", on = "2026-01-02" } },
  { request = "GET /v1/customers/*?expand=*", body = [1] },
  { request = "GET /v1/customers/*", body = "<a/>", headers = { Content-Type = "text/xml" } },
  { request = "* /gone", status = 204 },
]""")["replies"]


def send(port, method, path, **more):
    return httpx.request(method, f"http://127.0.0.1:{port}{path}", trust_env=False, **more)


def test_the_first_stub_that_fits_answers():
    with listening(replies=REPLIES) as (port, _):
        charge = send(port, "POST", "/v1/charges?test=1")
        assert (charge.status_code, charge.json()) == (201, {"id": "ch_1", "on": "2026-01-02"})
        assert send(port, "GET", "/v1/customers/7?expand=cards").json() == [1]
        customer = send(port, "GET", "/v1/customers/7/a")
        assert (customer.text, customer.headers["content-type"]) == ("<a/>", "text/xml")
        assert send(port, "DELETE", "/gone").status_code == 204


def test_a_request_is_recorded_as_data():
    with listening(replies=REPLIES) as (port, recorder), recorder.during_call() as calls:
        send(
            port,
            "POST",
            "/v1/charges",
            data={"amount": 5, "tag": ["a", "b"]},
            headers={"Idempotency-Key": "k"},
        )
        send(port, "POST", "/v1/charges", content=iter([b'{"note": "', b"x" * 5000, b'"}']))
        send(port, "GET", "/v1/customers/cus_9X?full=1")
    assert outline(calls) == [
        *[("provider", "POST /v1/charges", "write")] * 2,
        ("provider", "GET /v1/customers/*", "read"),
    ]
    assert calls[0].parameters["body"] == {"amount": "5", "tag": ["a", "b"]}
    assert (dict(calls[0].headers)["idempotency-key"], calls[0].status, calls[0].reply["id"]) == (
        "k",
        201,
        "ch_1",
    )
    assert calls[1].parameters["body"]["note"].startswith("(5,000 bytes, SHA-256 ")
    assert calls[2].parameters == {"path": "/v1/customers/cus_9X", "query": {"full": "1"}, "body": None}


def test_a_request_with_no_stub_is_refused_and_says_so():
    with listening(replies=REPLIES) as (port, recorder), recorder.during_call() as calls:
        reply = send(port, "PUT", "/hooks/T01/aB3dE5")
    assert (reply.status_code, [call.missing for call in calls]) == (501, [Missing.STUB])
    assert "provider has no stub for PUT /hooks/*/*" in reply.text


def test_what_no_stub_fits_is_passed_on_unchanged():
    seen = []

    def mock(request):
        seen.append(request)
        return Response(
            402, (("Content-Encoding", "gzip"), ("Set-Cookie", "a=b")), gzip.compress(b"declined")
        )

    with (
        LoopbackServer(mock) as server,
        listening(replies=REPLIES, forward=f"{server.url}/base/") as (port, recorder),
        recorder.during_call() as calls,
    ):
        send(port, "POST", "/v1/charges")
        replies = [send(port, "POST", "/v1/a%2Fb?x=%20", content=b"body") for _ in range(2)]
    assert [(reply.status_code, reply.text) for reply in replies] == [(402, "declined")] * 2
    assert [(request.path, request.body) for request in seen] == [("/base/v1/a%2Fb?x=%20", b"body")] * 2
    assert dict(seen[1].headers)["host"] == f"127.0.0.1:{server.port}"
    assert "cookie" not in dict(seen[1].headers)
    assert [call.is_real for call in calls] == [False, True, True]


@pytest.mark.parametrize("scheme", ["http", "tcp"])
def test_a_dead_mock_is_what_is_missing(scheme):
    with (
        listening(forward=f"{scheme}://127.0.0.1:{free_port()}") as (port, recorder),
        recorder.during_call() as calls,
        socket.create_connection(("127.0.0.1", port)) as client,
    ):
        client.sendall(b"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
        wait_until(lambda: calls)
    assert (calls[0].missing, "Connection refused" in calls[0].error) == (Missing.SERVICE, True)


def test_any_protocol_can_be_passed_on_even_if_the_server_speaks_first():
    def greet_and_echo():
        with server.accept()[0] as connection:
            connection.sendall(b"hello ")
            connection.sendall(b"".join(iter(lambda: connection.recv(99), b"")))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=greet_and_echo, daemon=True).start()
        with (
            listening(forward=f"tcp://127.0.0.1:{server.getsockname()[1]}") as (port, recorder),
            recorder.during_call() as calls,
            socket.create_connection(("127.0.0.1", port)) as client,
        ):
            assert client.recv(6) == b"hello "
            client.sendall(b"one ")
            client.sendall(b"two")
            client.shutdown(socket.SHUT_WR)
            assert client.makefile("rb").read() == b"one two"
    assert outline(calls) == [("provider", "send", "write")]


def test_an_unknown_protocol_is_refused():
    with (
        listening() as (port, recorder),
        recorder.during_call() as calls,
        socket.create_connection(("127.0.0.1", port)) as client,
    ):
        client.sendall(b"*1\r\n$4\r\nPING\r\n")
        assert client.recv(9) == b""
    assert [call.missing for call in calls] == [Missing.FORWARD]


def test_a_request_between_calls_is_not_the_work_of_the_next():
    with listening(replies=REPLIES) as (port, recorder):
        send(port, "POST", "/v1/charges")
        with recorder.during_call() as calls:
            send(port, "POST", "/v1/charges")
    assert [call.is_late for call in calls] == [True, False]
    assert not listens(port)


def test_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = Settings(dependencies={"pay": {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}})
        with pytest.raises(
            SetupError, match=r"dependencies\.pay cannot listen on .*: Address already in use$"
        ):
            Sandbox(settings).listen()
