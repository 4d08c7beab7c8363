"""One JVM that runs TpfHost.java, and the few bytes that pass between it and us."""

import contextlib
import secrets
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Mapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from pytest_tpf.errors import SetupError

_TOKEN_BYTES = 16
_HEAD = struct.Struct(">BII")
_CALL, _LINEAGE = 0, 1
_POLL_SECONDS = 0.1
_SECONDS_TO_LOAD = 10
_SECONDS_TO_STOP = 3
_CHUNK_BYTES = 1024 * 1024


class Answer(IntEnum):
    READY = 0
    RETURNED = 1
    THREW = 2
    NOT_RUN = 3
    THREW_FATALLY = 4


class Answered(NamedTuple):
    kind: Answer
    body: bytes
    # JaCoCo's, since the answer before. Empty where it does not run.
    execution_data: bytes


class Exited(Exception):
    """The JVM has ended. The message completes the words "the JVM"."""


class Instance:
    """Its methods raise `Exited`, or TimeoutError. Only `stop` may be called while another runs."""

    def __init__(
        self, command: Callable[[int], list[str]], environment: Mapping[str, str], folder: Path, log: Path
    ) -> None:
        """`command` is given the port that the host is to connect to."""
        # Not stdout, which anything in the function may write to.
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._token = secrets.token_bytes(_TOKEN_BYTES)
        try:
            with log.open("ab") as output:
                # It ends when its stdin does, however we die. Its own session keeps Ctrl-C from it.
                self._process = subprocess.Popen(
                    command(self._socket.getsockname()[1]),
                    bufsize=0,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
        except (OSError, ValueError) as error:
            self._socket.close()
            raise SetupError(f"cannot start a JVM: {error}") from None
        self._tell(self._token)

    def wait_for_start(self, timeout: float, most_bytes: int) -> Answered:
        deadline = time.monotonic() + timeout
        with self._socket as listener:
            listener.settimeout(_POLL_SECONDS)
            while self._socket is listener:
                if self._process.poll() is not None:
                    raise self._exited()
                try:
                    self._socket, _ = listener.accept()
                except OSError:
                    if time.monotonic() > deadline:
                        raise TimeoutError from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if self._read(_TOKEN_BYTES, deadline) != self._token:
            raise Exited("was not the first to connect to its port")
        return self._answer(deadline, most_bytes)

    def call(self, event: bytes, timeout: float, most_bytes: int, failing_class: str) -> Answered:
        """An answer is cut after `most_bytes`."""
        rest = struct.pack(">II", int(timeout * 1000), len(event)) + event
        return self._ask(_CALL, failing_class.encode(), rest, timeout, most_bytes)

    def lineage(self, class_name: str) -> Answered:
        """The names of a class and its superclasses, with spaces between."""
        return self._ask(_LINEAGE, class_name.encode(), b"", _SECONDS_TO_LOAD, _CHUNK_BYTES)

    def _ask(self, request: int, name: bytes, rest: bytes, timeout: float, most_bytes: int) -> Answered:
        deadline = time.monotonic() + timeout
        try:
            self._socket.settimeout(timeout)
            self._socket.sendall(struct.pack(">BI", request, len(name)) + name + rest)
        except TimeoutError:
            raise
        except OSError:
            raise self._exited() from None
        return self._answer(deadline, most_bytes)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        # Asked first, so that it ends the processes that the function has started.
        self._tell(b"\n")
        try:
            self._process.wait(_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        assert self._process.stdin
        self._process.stdin.close()
        self._socket.close()

    def _tell(self, data: bytes) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(data)

    def _answer(self, deadline: float, most_bytes: int) -> Answered:
        kind, size, data_size = _HEAD.unpack(self._read(_HEAD.size, deadline))
        execution_data = self._read(data_size, deadline)
        kept = self._read(min(size, most_bytes), deadline)
        for start in range(len(kept), size, _CHUNK_BYTES):
            self._read(min(size - start, _CHUNK_BYTES), deadline)
        return Answered(Answer(kind), kept, execution_data)

    def _read(self, count: int, deadline: float) -> bytes:
        data = bytearray()
        while len(data) < count:
            try:
                self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
                chunk = self._socket.recv(min(count - len(data), _CHUNK_BYTES))
            except TimeoutError:
                raise
            except OSError:
                chunk = b""
            if not chunk:
                raise self._exited()
            data += chunk
        return bytes(data)

    def _exited(self) -> Exited:
        try:
            return Exited(f"exited with code {self._process.wait(_SECONDS_TO_STOP)}")
        except subprocess.TimeoutExpired:
            return Exited("hung up")
