"""One client's connection to the sandbox's Postgres: its queries and errors are read, and faults injected."""

import re
import struct
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from pytest_tpf.contract.dependencies import INJECTED, DependencyCall, Fault, FaultKind, Missing, Protocol
from pytest_tpf.sandbox.http_services import Unserved
from pytest_tpf.sandbox.postgres import LocalPostgres
from pytest_tpf.sandbox.recorder import Recorder
from pytest_tpf.sandbox.streams import Stream, relay

_HEAD = struct.Struct(">II")
_CANCEL, _WANTS_TLS, _WANTS_GSS = 80877102, 80877103, 80877104
_LONGEST_STARTUP = 10_000
_NO_SUCH_TABLE_OR_SCHEMA = ("42P01", "3F000")
_TABLE = re.compile(
    r'\b(?:from|into|update)\s+(?:only\s+)?((?:"[^"]+"|\w+)(?:\.(?:"[^"]+"|\w+))?)', re.IGNORECASE
)
_CATALOG = re.compile(r"\b(pg_\w+|information_schema)\b", re.IGNORECASE)
_WRITE = re.compile(
    r"\b(insert\s+into|delete\s+from|merge\s+into|update\s+\S+\s+(\S+\s+)?set)\b", re.IGNORECASE
)
# insufficient_privilege, serialization_failure and insufficient_resources.
_ERROR_CODES = {FaultKind.DENIED: "42501", FaultKind.THROTTLE: "40001"}
_OTHER_ERROR = "53000"


def is_postgres(first_bytes: bytes) -> bool:
    size, code = _HEAD.unpack(first_bytes)
    return _HEAD.size <= size <= _LONGEST_STARTUP and (
        code >> 16 == 3 or code in (_CANCEL, _WANTS_TLS, _WANTS_GSS)
    )


def serve_postgres(
    client: Stream,
    postgres: LocalPostgres,
    with_tls: Callable[[Stream], Stream] | None,
    recorder: Recorder,
    wants_rows: bool,
) -> None:
    record = recorder.record
    while (code := _HEAD.unpack(client.peek(_HEAD.size))[1]) in (_WANTS_TLS, _WANTS_GSS):
        client.read(_HEAD.size)
        if code == _WANTS_TLS and with_tls:
            client.send(b"S")
            client = with_tls(client)
        else:
            client.send(b"N")
    startup = client.read(min(_HEAD.unpack(client.peek(_HEAD.size))[0], _LONGEST_STARTUP))
    if code == _CANCEL:
        with postgres.connect() as connection:
            connection.sendall(startup)
        return
    words = _texts(startup[_HEAD.size :])
    given = dict(zip(words[::2], words[1::2], strict=False))
    user = given.get("user", "")
    name = given.get("database") or user
    try:
        postgres.admit(user, name)
        database = postgres.watched(name) if wants_rows else None
    except Unserved as why:
        record(DependencyCall(Protocol.POSTGRES, "postgres", "connect", error=str(why), missing=why.missing))
        client.send(_message(b"E", f"SFATAL\0C08004\0Mpytest-tpf's sandbox: {why}\0\0".encode()))
        return
    with postgres.connect() as connection:
        server = Stream(connection)
        server.send(startup)
        if database is None:
            relay(client, server, lambda data: None)
            return
        with postgres.origin() as (origin, number), database.rows_go_to(number, record):
            greeting = _until_ready(server, client)
            server.send(_message(b"Q", f"select pg_replication_origin_session_setup('{origin}')\0".encode()))
            _until_ready(server, client)
            client.send(greeting)
            statements = _Statements(recorder, database.report_rows)
            relay(client, server, statements.from_client, statements.from_server)


def _message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack(">I", len(body) + 4) + body


def _texts(body: bytes) -> list[str]:
    return body.decode(errors="replace").split("\0")


def _until_ready(server: Stream, client: Stream) -> bytes:
    """What the server says until it waits for a query. An error goes to the client, and ends the session."""
    said, kind = b"", b""
    while kind != b"Z":
        head = server.peek(5)
        kind, message = head[:1], server.read(1 + int.from_bytes(head[1:]))
        if kind == b"E":
            client.send(message)
            raise ConnectionAbortedError
        said += message
    return said


def _whole_messages(buffer: bytearray, data: bytes) -> Iterator[tuple[bytes, bytes]]:
    buffer += data
    while len(buffer) >= 5 and len(buffer) >= (end := 1 + max(int.from_bytes(buffer[1:5]), 4)):
        kind, body = bytes(buffer[:1]), bytes(buffer[5:end])
        del buffer[:end]
        yield kind, body


class _Statements:
    """Records reads and errors. Writes are recorded as committed rows, which no statement's text can tell."""

    def __init__(self, recorder: Recorder, report_rows: Callable[[], None]) -> None:
        self._recorder = recorder
        self._record = recorder.record
        # An injected error has been sent in place of a statement, so the rest up to Sync is dropped.
        self._is_skipping = False
        self._loses_commit = False
        self._report_rows = report_rows
        self._sent, self._received = bytearray(), bytearray()
        self._prepared: dict[str, str] = {}
        self._portals: dict[str, str] = {}
        self._last_parsed = ""
        # The SQL that awaits an answer, and whether ReadyForQuery ends that, as it does a Query or a Sync.
        self._waiting: deque[tuple[str, bool]] = deque()

    def from_client(self, data: bytes) -> bytes:
        return b"".join(self._passed_on(*message) for message in _whole_messages(self._sent, data))

    def _passed_on(self, kind: bytes, body: bytes) -> bytes:
        if self._is_skipping:
            self._is_skipping = kind != b"S"
            return b""
        first, second, *_ = [*_texts(body), ""] if kind in b"PBEQ" else ("", "")
        if kind == b"P":
            self._prepared[first] = self._last_parsed = second
        elif kind == b"B":
            self._portals[first] = self._prepared.get(second, "")
        elif kind in b"EQSF":
            sql = self._portals.get(first, "") if kind == b"E" else first
            failure = self._injected_for(sql) if sql else ""
            self._waiting.append((sql, kind != b"E" or bool(failure)))
            if failure:
                # The answer to a Query ends as that to a failed Execute and its Sync does.
                self._is_skipping = kind == b"E"
                return _message(b"Q", f"{failure}\0".encode())
        return _message(kind, body)

    def _injected_for(self, sql: str) -> str:
        """The statement to send in its place, if any. It fails on the server, so timeouts and rollbacks are real."""
        call = _statement(sql)
        if not (fault := self._recorder.fault_at(call.site)):
            return ""
        self._record(replace(call, injected=fault.kind, error=INJECTED * _fails(fault)))
        self._loses_commit |= fault.kind is FaultKind.LOST
        if fault.kind is FaultKind.SLOW:
            self._recorder.wait(fault.seconds)
        if not _fails(fault):
            return ""
        error = f"raise '{INJECTED}' using errcode = '{_ERROR_CODES.get(fault.kind, _OTHER_ERROR)}'"
        return f"do $$ begin perform pg_sleep({fault.seconds:f}); {error}; end $$"

    def from_server(self, data: bytes) -> None:
        for kind, body in _whole_messages(self._received, data):
            sql, ends_with_ready = self._waiting[0] if self._waiting else ("", True)
            if kind == b"E":
                self._failed(sql or self._last_parsed, {text[:1]: text[1:] for text in _texts(body)})
            elif kind in b"CIs":
                if kind == b"s" or body.startswith(b"SELECT"):
                    self._read(sql, found_nothing=body == b"SELECT 0\0")
                if not ends_with_ready:
                    self._waiting.popleft()
            elif kind == b"Z":
                with suppress(IndexError):
                    while not self._waiting.popleft()[1]:
                        pass
                if body == b"I":
                    # Before the client hears of its commit, and so within the call that made it.
                    self._report_rows()
                    if self._loses_commit:
                        raise ConnectionAbortedError

    def _read(self, sql: str, found_nothing: bool) -> None:
        if (table := _table_in(sql)) and not _CATALOG.search(sql):
            parameters = {"sql": sql}
            self._record(
                DependencyCall(
                    Protocol.POSTGRES,
                    "postgres",
                    "SELECT",
                    table,
                    False,
                    parameters,
                    found_nothing=found_nothing,
                )
            )

    def _failed(self, sql: str, error: dict[str, str]) -> None:
        message = error.get("M", "")
        absent = re.search(r'"(.+)"', message) if error.get("C") in _NO_SUCH_TABLE_OR_SCHEMA else None
        # The same code is given for a mistake in a query's aliases.
        absent = absent if "does not exist" in message else None
        call = replace(_statement(sql), error=message)
        if message != INJECTED:
            self._record(replace(call, resource=absent[1], missing=Missing.TABLE) if absent else call)


def _fails(fault: Fault) -> bool:
    return fault.kind not in (FaultKind.LOST, FaultKind.SLOW)


def _statement(sql: str) -> DependencyCall:
    """At the same site as the rows that it commits, or as the read that it makes."""
    write = _WRITE.search(sql)
    sent = sql[write.start() :] if write else sql
    verb = "".join(re.findall(r"\w+", sent)[:1]).upper().replace("WITH", "SELECT") or "query"
    return DependencyCall(Protocol.POSTGRES, "postgres", verb, _table_in(sent), bool(write), {"sql": sql})


def _table_in(sql: str) -> str:
    found = _TABLE.search(sql)
    # Postgres folds a name to lower case unless it is quoted.
    name = re.sub(r'"([^"]+)"|\w+', lambda part: part[1] or part[0].lower(), found[1] if found else "")
    return name.removeprefix("public.")
