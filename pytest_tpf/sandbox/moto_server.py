"""moto in a process of its own, since its data is global to a process. It writes its port to the file `port`."""

import logging
import sys
from pathlib import Path


def _stay_inside(event: str, _: tuple[object, ...]) -> None:
    # moto would deliver to a topic's HTTP subscribers, and run functions in Docker.
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "subprocess.Popen"):
        raise PermissionError("the sandbox's AWS reaches nothing")


def main() -> None:
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, DomainDispatcherApplication(create_backend_app), threaded=True)
    sys.addaudithook(_stay_inside)
    Path("unfinished").write_text(str(server.port))
    Path("unfinished").rename("port")
    server.serve_forever()


if __name__ == "__main__":
    main()
