"""One client's connection to the sandbox's Postgres, with its queries and errors read off the wire."""

import re
import struct
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from pytest_tpf.contract.dependencies import DependencyCall, Missing, Protocol
from pytest_tpf.sandbox.http_services import Unserved
from pytest_tpf.sandbox.postgres import LocalPostgres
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


def is_postgres(first_bytes: bytes) -> bool:
    size, code = _HEAD.unpack(first_bytes)
    return _HEAD.size <= size <= _LONGEST_STARTUP and (
        code >> 16 == 3 or code in (_CANCEL, _WANTS_TLS, _WANTS_GSS)
    )


def serve_postgres(
    client: Stream,
    postgres: LocalPostgres,
    with_tls: Callable[[Stream], Stream] | None,
    record: Callable[[DependencyCall], None],
    wants_rows: bool,
) -> None:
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
            statements = _Statements(record, database.report_rows)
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

    def __init__(self, record: Callable[[DependencyCall], None], report_rows: Callable[[], None]) -> None:
        self._record = record
        self._report_rows = report_rows
        self._sent, self._received = bytearray(), bytearray()
        self._prepared: dict[str, str] = {}
        self._portals: dict[str, str] = {}
        self._last_parsed = ""
        # The SQL that awaits an answer, and whether ReadyForQuery ends that, as it does a Query or a Sync.
        self._waiting: deque[tuple[str, bool]] = deque()

    def from_client(self, data: bytes) -> None:
        for kind, body in _whole_messages(self._sent, data):
            first, second, *_ = [*_texts(body), ""] if kind in b"PBEQ" else ("", "")
            if kind == b"P":
                self._prepared[first] = self._last_parsed = second
            elif kind == b"B":
                self._portals[first] = self._prepared.get(second, "")
            elif kind == b"E":
                self._waiting.append((self._portals.get(first, ""), False))
            elif kind in b"QSF":
                self._waiting.append((first, True))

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
        self._record(
            DependencyCall(
                Protocol.POSTGRES,
                "postgres",
                "".join(re.findall(r"\w+", sql)[:1]).upper() or "query",
                absent[1] if absent else _table_in(sql),
                is_write=bool(_WRITE.search(sql)),
                parameters={"sql": sql},
                error=message,
                missing=Missing.TABLE if absent else None,
            )
        )


def _table_in(sql: str) -> str:
    found = _TABLE.search(sql)
    # Postgres folds a name to lower case unless it is quoted.
    name = re.sub(r'"([^"]+)"|\w+', lambda part: part[1] or part[0].lower(), found[1] if found else "")
    return name.removeprefix("public.")
