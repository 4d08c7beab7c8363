"""A loopback server that does whatever a test says with each connection."""

import contextlib
import socket
import threading


@contextlib.contextmanager
def raw_server(serve, tls=None):
    """Yields its URL. `serve(connection)` runs on a thread for each caller."""

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=run, args=(listener.accept()[0],), daemon=True).start()

    def run(peer):
        with contextlib.suppress(OSError), peer:
            if tls is None:
                serve(peer)
                return
            with tls.wrap_socket(peer, server_side=True, do_handshake_on_connect=False) as secured:
                try:
                    secured.do_handshake()
                except OSError:
                    # Closing with the request unread would reset the connection, and lose the alert.
                    while socket.socket.recv(secured, 65536):
                        pass
                else:
                    serve(secured)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        with contextlib.suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


def say_ok(peer):
    peer.recv(65536)
    peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok")
    # The body may come apart from the headers, and closing with it unread would reset the connection.
    while peer.recv(65536):
        pass
