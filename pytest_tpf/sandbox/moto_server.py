"""moto in a process of its own, since its data is global to a process. It writes its port to the file `port`."""

import logging
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _stay_inside(event: str, _: tuple[object, ...]) -> None:
    # moto would deliver to a topic's HTTP subscribers, and run functions in Docker.
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "subprocess.Popen"):
        raise PermissionError("the sandbox's AWS reaches nothing")


def _on_its_own_items(transact: Callable[[Any, list[Any]], None]) -> Callable[[Any, list[Any]], None]:
    """moto copies each whole table in case it must roll back, so a run would slow down with the square of its rows."""
    from moto.dynamodb.models.dynamo_type import DynamoType

    def narrowed(backend: Any, actions: list[Any]) -> None:
        keys: dict[str, list[Any]] = defaultdict(list)
        for action in (one for wrapped in actions for one in wrapped.values()):
            if table := backend.tables.get(action.get("TableName")):
                key = action.get("Item", action.get("Key", {})).get(table.hash_key_attr)
                keys[action["TableName"]] += [DynamoType(key)] if key else []
        wholes = {name: backend.tables[name].items for name in keys}
        for name, whole in wholes.items():
            backend.tables[name].items = defaultdict(
                dict, {key: whole[key] for key in keys[name] if key in whole}
            )
        try:
            transact(backend, actions)
        finally:
            for name, whole in wholes.items():
                for key in set(keys[name]) - backend.tables[name].items.keys():
                    whole.pop(key, None)
                whole.update(backend.tables[name].items)
                backend.tables[name].items = whole

    return narrowed


def main() -> None:
    from moto import backends
    from moto.dynamodb.models import DynamoDBBackend
    from moto.server import ThreadedMotoServer

    backend: Any = DynamoDBBackend
    backend.transact_write_items = _on_its_own_items(backend.transact_write_items)
    # It would list its own folder for each request.
    modules = list(backends.list_of_moto_modules())
    backends.list_of_moto_modules = lambda: modules
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    sys.addaudithook(_stay_inside)
    Path("unfinished").write_text(str(server.get_host_and_port()[1]))
    Path("unfinished").rename("port")
    threading.Event().wait()


if __name__ == "__main__":
    main()
