"""pytest-xdist. The controller alone owns the deployment, and workers ask it for results and to make calls.

So there is one discovery, one container for each function, one call cap, and one queue for each emulator.
"""

import io
import os
import pickle
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

import pytest

from pytest_tpf.checks.deployment import Deployment
from pytest_tpf.checks.line import Line
from pytest_tpf.checks.plan import Task
from pytest_tpf.checks.witness import Witness
from pytest_tpf.plugin.conductor import Conductor
from pytest_tpf.pool import Pool
from pytest_tpf.report.model import Result

_ADDRESS, _KEY = "tpf_address", "tpf_key"


class Controller:
    def __init__(self, conductor: Conductor) -> None:
        self._conductor = conductor
        self._key = os.urandom(32)
        self._lines: list[Line] = []
        self._lock = threading.Lock()

    @cached_property
    def _listener(self) -> Listener:
        listener = self._conductor.stack.enter_context(Listener(authkey=self._key, backlog=128))
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        return listener

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput.update({_ADDRESS: self._listener.address, _KEY: self._key})

    def pytest_xdist_node_collection_finished(self, ids: Iterable[str]) -> None:
        self._conductor.start_checks(nodeid.partition("::")[2] for nodeid in ids if nodeid.startswith("tpf/"))

    def _accept(self, listener: Listener) -> None:
        with suppress(OSError):
            while True:
                with suppress(AuthenticationError, EOFError):
                    threading.Thread(target=self._answer, args=(listener.accept(),), daemon=True).start()

    def _answer(self, connection: Connection) -> None:
        with connection, suppress(OSError, EOFError):
            method, arguments = connection.recv()
            answer: tuple[object, Exception | None]
            try:
                answer = getattr(self, f"_serve_{method}")(*arguments), None
            except Exception as error:
                answer = None, error
            connection.send(answer)

    def _serve_deployment(self) -> bytes:
        self._conductor.discovered.wait()
        with self._lock:
            return self._pickled

    @cached_property
    def _pickled(self) -> bytes:
        """Made once, before any check has run."""
        lines = self._lines

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: object) -> int | str | None:
                if isinstance(value, Line):
                    if value not in lines:
                        lines.append(value)
                    return lines.index(value)
                return type(value).__name__ if isinstance(value, Pool | Witness) else None

        data = io.BytesIO()
        Pickler(data).dump(self._conductor.deployment())
        return data.getvalue()

    def _serve_result(self, key: str) -> Result:
        return self._conductor.result(key)

    def _serve_idle(self) -> None:
        self._conductor.idle_deployment()

    def _serve_plan(self, planned: list[Any]) -> None:
        with self._lock:
            self._conductor.record.extend(planned)

    def _serve_line(self, index: int, method: str, *arguments: object) -> object:
        return getattr(self._lines[index], method)(*arguments)


class WorkerSource:
    def __init__(self, worker_input: dict[str, Any]) -> None:
        self._address, self._key = worker_input[_ADDRESS], worker_input[_KEY]

    def ask(self, method: str, *arguments: object) -> Any:
        with Client(self._address, authkey=self._key) as connection:
            connection.send((method, arguments))
            answer, error = connection.recv()
        if error:
            raise error
        return answer

    @cached_property
    def _deployment(self) -> Deployment | None:
        source, stand_ins = self, {"Pool": Pool(8), "Witness": None}

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, name: int | str) -> object:
                return _RemoteLine(source, name) if isinstance(name, int) else stand_ins[name]

        deployment: Deployment | None = Unpickler(io.BytesIO(self.ask("deployment"))).load()
        return deployment

    def deployment(self) -> Deployment | None:
        return self._deployment

    def idle_deployment(self) -> Deployment:
        self.ask("idle")
        if self._deployment is None:
            pytest.skip("the deployment could not be set up")
        return self._deployment

    def result(self, key: str) -> Result:
        result: Result = self.ask("result", key)
        return result

    def add_to_plan(self, tasks: list[Task]) -> None:
        self.ask("plan", [task.entry for task in tasks])


class _RemoteLine:
    def __init__(self, source: WorkerSource, index: int) -> None:
        self._ask = partial(source.ask, "line", index)

    def __getattr__(self, method: str) -> Any:
        return partial(self._ask, method)
