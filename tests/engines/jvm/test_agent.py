"""What a JVM under the agent can reach. Only `.test` names and loopback are tried, so a hole reaches nothing."""

import select
import socket
import ssl
import threading
from contextlib import closing, suppress

import pytest
import trustme

from pytest_tpf.contract.dependencies import Missing, Protocol
from pytest_tpf.contract.messages import Origin, Request, Response
from pytest_tpf.sandbox.aws import LocalAws
from pytest_tpf.sandbox.sandbox import Sandbox
from pytest_tpf.settings import Jvm, Settings
from pytest_tpf.targets.http.server import LoopbackServer
from support.calls import started
from support.plain_function import ask, invoked

SETTINGS = Settings(
    dependencies={"pay": {"address": "pay.test", "replies": [{"request": "GET /", "body": "stub"}]}}
)


@pytest.fixture(scope="module")
def named():
    with LoopbackServer(lambda request: Response(200, body=b"real")) as server:
        yield server


@pytest.fixture(scope="module")
def named_tls():
    """With a certificate that is not the gateway's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)

    def shake_hands():
        with suppress(OSError):
            context.wrap_socket(server.accept()[0], server_side=True).close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=shake_hands, daemon=True).start()
        yield f"https://127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture(scope="module")
def function(plain_zip, java_home, named):
    options = {
        "events": "bare",
        "jvm": Jvm(java_home=java_home),
        "environment": {"MOCK_URL": f"{named.url}/a"},
    }
    with closing(Sandbox(SETTINGS)) as sandbox, started(plain_zip, sandbox=sandbox, **options) as target:
        yield target


def has_heard(listener):
    return bool(select.select([listener], [], [], 0)[0])


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("client", ["URLConnection", "HttpClient", "proxied", "own trust store"])
def test_a_request_gets_its_stub(function, client, scheme):
    answer = invoked(function, "Net.get", client, f"{scheme}://pay.test/")
    assert answer.body == b"stub"
    assert [(call.dependency, call.operation) for call in answer.dependency_calls] == [("pay", "GET /")]


@pytest.mark.parametrize("way", ["Socket", "SocketChannel", "AsynchronousSocketChannel"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.0.0.2"])
def test_a_port_of_this_machine_is_not_reached(function, way, host):
    with socket.create_server((host, 0)) as listener:
        port = listener.getsockname()[1]
        answer = invoked(function, "Net.send", way, host, port)
        assert not has_heard(listener)
    (call,) = answer.dependency_calls
    assert (call.missing, call.address.endswith(f":{port}")) == (Missing.FORWARD, True)


@pytest.mark.parametrize("way", ["DatagramSocket", "DatagramChannel", "connected"])
def test_no_datagram_leaves(function, way):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        assert "sandbox does not let" in ask(function, "Net.send", way, *listener.getsockname())
        assert not has_heard(listener)


def test_no_unix_socket_is_reached(function, tmp_path):
    with socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX) as listener:
        assert "sandbox does not let" in ask(function, "Net.unix", tmp_path / "s")
        assert not has_heard(listener)


def test_a_name_is_not_looked_up(function):
    address, name, is_reachable = ask(function, "Net.lookUp", "nowhere.test").split()
    assert (address.startswith("240."), name, is_reachable) == (True, "nowhere.test", "false")


def test_a_client_that_would_wait_for_the_server_is_refused(function):
    assert "Connection refused" in ask(function, "Net.send", "Socket", "mysql.test", 3306)


def test_telemetry_is_refused_and_belongs_to_no_call(function):
    answer = invoked(function, "Net.send", "Socket", "collector.test", 4317)
    assert (b"Connection refused" in answer.body, answer.dependency_calls) == (True, ())


def test_a_client_that_gives_up_while_aws_starts_has_lost_its_call(plain_zip, monkeypatch):
    may_start, start = threading.Event(), LocalAws._start
    monkeypatch.setattr(LocalAws, "_start", lambda aws: may_start.wait() and start(aws))
    with started(plain_zip, events="bare") as target:
        lost = target.send(Request("POST", "", body=b"Net.askAws\n3000"), 60)
        may_start.set()
        assert (lost.origin, lost.status) == (Origin.PLATFORM, 502)
        assert ask(target, "Net.askAws", 60_000) == "200"


def test_a_url_in_its_environment_is_reached(function, named):
    answer = invoked(function, "Net.get", "HttpClient", f"{named.url}/b")
    assert (answer.body, [call.is_real for call in answer.dependency_calls]) == (b"real", [True])
    assert function.confinement.ways_out[0] == f"can reach localhost:{named.port}"


def test_any_other_certificate_is_checked_as_usual(plain_zip, named_tls):
    with started(plain_zip, events="bare", environment={"URL": named_tls}) as target:
        assert "PKIX path building failed" in ask(target, "Net.get", "URLConnection", named_tls)


def test_it_may_call_itself(function):
    assert ask(function, "Net.callItself") == "true"


def test_what_gets_round_the_agent_is_seen_and_can_be_refused(plain_zip, java_home):
    with started(plain_zip, events="bare", jvm=Jvm(java_home=java_home)) as target:
        confinement = target.confinement
        confinement.is_sealed = True
        assert "does not let this step start" in ask(target, "Net.start", "true")
        assert "does not let this step load" in ask(target, "Net.load")
        assert not confinement.ways_out
        confinement.is_sealed = False
        answers = [invoked(target, "Net.start", "true"), invoked(target, "Net.load")]
        assert [answer.body for answer in answers] == [b"0", b"loaded"]
        assert [answer.dependency_calls[0].protocol for answer in answers] == [
            Protocol.PROCESS,
            Protocol.NATIVE,
        ]
        assert confinement.ways_out == ["starts true", "loads libprefs.so"]
