"""Blocking byte streams, with a thread for each connection."""

import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress

_CHUNK_BYTES = 64 * 1024


class Stream:
    """One thread may read while another writes. Every method raises OSError."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._unread = b""
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def _more(self) -> bytes:
        return self.socket.recv(_CHUNK_BYTES)

    def receive(self) -> bytes:
        """Whatever has come, or b"" at the end."""
        data, self._unread = self._unread, b""
        return data or self._more()

    def peek(self, count: int) -> bytes:
        while len(self._unread) < count:
            if not (data := self._more()):
                raise ConnectionResetError
            self._unread += data
        return self._unread[:count]

    def read(self, count: int) -> bytes:
        data, self._unread = self.peek(count), self._unread[count:]
        return data


class TlsStream(Stream):
    """The server's end of TLS inside another stream. An SSLSocket could not be shared by two threads."""

    def __init__(self, outer: Stream, context: ssl.SSLContext) -> None:
        super().__init__(outer.socket)
        self._outer = outer
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._lock = threading.Lock()

    def send(self, data: bytes) -> None:
        with self._lock:
            self._tls.write(data)
            self._outer.send(self._outgoing.read())

    def _more(self) -> bytes:
        while True:
            with self._lock:
                try:
                    return self._tls.read(_CHUNK_BYTES)
                except ssl.SSLWantReadError:
                    pass
                finally:
                    if self._outgoing.pending:
                        self._outer.send(self._outgoing.read())
            if not (data := self._outer.receive()):
                return b""
            with self._lock:
                self._incoming.write(data)


def relay(
    client: Stream,
    server: Stream,
    from_client: Callable[[bytes], bytes | None],
    from_server: Callable[[bytes], bytes | None] = lambda data: None,
) -> None:
    """Until the server hangs up. Each side's bytes are shown to its function, which may give others to pass on."""

    def pump(source: Stream, sink: Stream, show: Callable[[bytes], bytes | None], how: int) -> None:
        try:
            with suppress(OSError):
                while data := source.receive():
                    changed = show(data)
                    sink.send(data if changed is None else changed)
        finally:
            with suppress(OSError):
                sink.socket.shutdown(how)

    upstream = threading.Thread(target=pump, args=(client, server, from_client, socket.SHUT_WR), daemon=True)
    upstream.start()
    pump(server, client, from_server, socket.SHUT_RDWR)
    upstream.join()


class Listener:
    """Gives each connection to `serve`, on a thread of its own."""

    def __init__(self, serve: Callable[[Stream], None], host: str = "127.0.0.1", port: int = 0) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._socket = socket.create_server((host, port), family=family)
        self.port: int = self._socket.getsockname()[1]
        self._serve = serve
        self._open: set[socket.socket] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        for one in (self._socket, *self._open.copy()):
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection, _ = self._socket.accept()
                self._open.add(connection)
                threading.Thread(target=self._run, args=(connection,), daemon=True).start()

    def _run(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            self._serve(Stream(connection))
        self._open.discard(connection)
