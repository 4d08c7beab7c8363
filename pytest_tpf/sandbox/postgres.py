"""The sandbox's Postgres: a throwaway server of the machine's own binaries, which tells whose each committed row is."""

import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from pytest_tpf.contract.dependencies import DependencyCall, Missing
from pytest_tpf.sandbox.http_services import Unserved
from pytest_tpf.sandbox.postgres_rows import row_call
from pytest_tpf.sandbox.processes import Supervised, new_folder
from pytest_tpf.sandbox.services import LocalService
from pytest_tpf.sandbox.stored_rows import Tables, rows_selected

# `prepare` fills this one. Any other begins as a copy of it.
SEED_DATABASE = "pytest_tpf"
ADMIN = "pytest_tpf"
# The first that tells which session made a transaction.
_OLDEST_VERSION = 14
_MOST_SESSIONS, _SPARE_ORIGINS = 300, 50
_USUAL_FOLDERS = (
    *("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin"),
    *("opt/homebrew/opt/postgresql*/bin", "usr/local/opt/postgresql*/bin"),
)
_NOT_INSTALLED = (
    f"this machine has no Postgres server of version {_OLDEST_VERSION} or later. "
    "Install one, as with `apt-get install postgresql` or `brew install postgresql`"
)
_INIT_AND_RUN = (
    f'"$0/initdb" -D data -U {ADMIN} -A trust -E UTF8 --no-locale --no-sync >/dev/null'
    ' && exec "$0/postgres" -D data "$@"'
)
_SETTINGS = {
    "listen_addresses": "",
    "fsync": "off",
    "full_page_writes": "off",
    "timezone": "UTC",
    "shared_buffers": "32MB",
    "log_min_messages": "fatal",
    "wal_level": "logical",
    "track_commit_timestamp": "on",
    "max_connections": _MOST_SESSIONS,
    "max_replication_slots": _MOST_SESSIONS + _SPARE_ORIGINS,
}
_CHANGES = (
    "select (pg_xact_commit_timestamp_origin(xid)).roident, data "
    "from pg_logical_slot_get_changes(:slot, null, null, 'skip-empty-xacts', 'on')"
)


class Database:
    """Each session has a replication origin of its own, which marks its transactions."""

    def __init__(self, connection: Any, slot: str) -> None:
        self._connection = connection
        self._slot = slot
        self._owners: dict[int, Callable[[DependencyCall], None]] = {}
        self._read_up_to = None
        self._lock = threading.Lock()
        connection.run("select from pg_create_logical_replication_slot(:slot, 'test_decoding')", slot=slot)

    @contextmanager
    def rows_go_to(self, origin: int, record: Callable[[DependencyCall], None]) -> Iterator[None]:
        self._owners[origin] = record
        try:
            yield
        finally:
            self.report_rows()
            del self._owners[origin]

    def report_rows(self) -> None:
        """Gives each session what it has committed since the last time."""
        with self._lock, _as_os_error():
            [[position]] = self._connection.run("select pg_current_wal_flush_lsn()::text")
            if position == self._read_up_to:
                return
            self._read_up_to = position
            for origin, line in self._connection.run(_CHANGES, slot=self._slot):
                if (record := self._owners.get(origin)) and (call := row_call(line)):
                    record(call)


class LocalPostgres(LocalService):
    name = "Postgres"

    def __init__(self) -> None:
        super().__init__()
        self._socket = Path()
        self._connections: list[Any] = []
        self._databases: dict[str, Database] = {}
        self._numbers = itertools.count()
        self._free_origins: deque[tuple[str, int]] = deque()
        self._lock = threading.Lock()

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(self._socket))
        return connection

    def admit(self, user: str, database: str) -> None:
        """Makes the role and the database, if they are new. Raises `Unserved`."""
        from pg8000.native import identifier

        self.need()
        try:
            with self._lock, _as_os_error():
                run = self._connections[0].run
                if not run("select from pg_roles where rolname = :name", name=user):
                    run(f"create role {identifier(user)} superuser login")
                if not run("select from pg_database where datname = :name", name=database):
                    run(f"create database {identifier(database)} template {SEED_DATABASE}")
        except (OSError, ValueError) as error:
            raise Unserved(Missing.SERVICE, f"the sandbox's Postgres cannot admit {user}: {error}") from None

    def watched(self, name: str) -> Database:
        """Raises `Unserved`."""
        try:
            with self._lock, _as_os_error():
                if name not in self._databases:
                    self._databases[name] = Database(self._open(name), f"pytest_tpf_{next(self._numbers)}")
                return self._databases[name]
        except OSError as error:
            raise Unserved(
                Missing.SERVICE, f"the sandbox's Postgres cannot follow changes: {error}"
            ) from None

    @contextmanager
    def origin(self) -> Iterator[tuple[str, int]]:
        """The name and number of one that no session has."""
        with self._lock, _as_os_error():
            # One that was given back a moment ago may still be held by a session that is ending.
            if len(self._free_origins) < _SPARE_ORIGINS:
                name = f"session_{next(self._numbers)}"
                [[number]] = self._connections[0].run("select pg_replication_origin_create(:name)", name=name)
                self._free_origins.append((name, number))
            taken = self._free_origins.popleft()
        try:
            yield taken
        finally:
            self._free_origins.append(taken)

    def rows(self) -> Tables:
        """The first of each table in each database. It starts no server."""
        tables: Tables = {}
        with self._lock, suppress(OSError), _as_os_error():
            databases = "select datname from pg_database where not datistemplate"
            for [name] in self._connections[0].run(databases) if self._is_up else ():
                # No database can be copied while a session has it open.
                self._open(name)
                with closing(self._connections.pop()) as connection:
                    tables |= rows_selected(connection.run)
        return tables

    def close(self) -> None:
        super().close()
        for connection in self._connections:
            with suppress(OSError), _as_os_error():
                connection.close()

    def _open(self, database: str) -> Any:
        from pg8000.native import Connection

        connection = Connection(ADMIN, unix_sock=str(self._socket), database=database, ssl_context=False)
        self._connections.append(connection)
        return connection

    def _start(self) -> None:
        binaries, version = _installed()
        folder = new_folder()
        if os.getuid() == 0:
            shutil.chown(folder, "nobody")
        settings = {**_SETTINGS, "unix_socket_directories": folder}
        if version >= 18:
            settings["max_active_replication_origins"] = _SETTINGS["max_replication_slots"]
        command = [
            "sh",
            "-c",
            _INIT_AND_RUN,
            str(binaries),
            *(f"--{name}={value}" for name, value in settings.items()),
        ]
        self._child = Supervised(command, {"PATH": os.defpath, "LC_ALL": "C"}, folder, stop=signal.SIGQUIT)
        self._socket = folder / ".s.PGSQL.5432"
        self._wait_until(self._accepts_connections)
        # So that an app whose database is called postgres gets a copy too.
        self._connections[0].run(f"alter database postgres rename to {SEED_DATABASE}")

    def _accepts_connections(self) -> bool:
        with suppress(OSError), _as_os_error():
            return self._socket.exists() and bool(self._open("template1"))
        return False


@contextmanager
def _as_os_error() -> Iterator[None]:
    from pg8000.exceptions import Error

    try:
        yield
    except Error as error:
        detail = error.args[0]
        raise OSError(detail.get("M") if isinstance(detail, dict) else detail) from None


def _installed() -> tuple[Path, int]:
    """The folder of the server on PATH, else of the newest in the usual places, and its version."""
    on_path = [Path(found).resolve().parent] if (found := shutil.which("initdb")) else []
    usual = sorted((folder for pattern in _USUAL_FOLDERS for folder in Path("/").glob(pattern)), reverse=True)
    for folder in (*on_path, *usual):
        with suppress(OSError):
            said = subprocess.run(
                [folder / "postgres", "--version"], capture_output=True, text=True, check=False
            )
            if (number := re.search(r"\d+", said.stdout)) and int(number[0]) >= _OLDEST_VERSION:
                return folder, int(number[0])
    raise Unserved(Missing.SERVICE, _NOT_INSTALLED)
