"""moto in a process of its own, since its data is global to a process. It writes its port to the file `port`."""

import logging
import sys
import threading
from pathlib import Path


def _stay_inside(event: str, _: tuple[object, ...]) -> None:
    # moto would deliver to a topic's HTTP subscribers, and run functions in Docker.
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "subprocess.Popen"):
        raise PermissionError("the sandbox's AWS reaches nothing")


def main() -> None:
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    sys.addaudithook(_stay_inside)
    Path("unfinished").write_text(str(server.get_host_and_port()[1]))
    Path("unfinished").rename("port")
    threading.Event().wait()


if __name__ == "__main__":
    main()
