"""One throwaway world for the functions of a build: its services, their data, and the ways in."""

import os
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.agent_link import AgentLink, Confinement
from pytest_tpf.sandbox.aws import DUMMY_KEYS, REGION
from pytest_tpf.sandbox.gateway import Gateway, Services
from pytest_tpf.sandbox.postgres import ADMIN, SEED_DATABASE
from pytest_tpf.sandbox.processes import Supervised, new_folder
from pytest_tpf.sandbox.recorder import Recorder
from pytest_tpf.sandbox.routes import Address, Route, Routes
from pytest_tpf.sandbox.stored_rows import Tables, rows_written
from pytest_tpf.sandbox.streams import Listener
from pytest_tpf.settings import Dependency, Settings

_SECONDS_TO_PREPARE = 600


class Sandbox:
    """Making one starts nothing."""

    def __init__(
        self, settings: Settings | None = None, folder: Path = Path(), is_airtight: bool = False
    ) -> None:
        """An airtight one refuses even a URL in a function's environment, a child process and native code."""
        self._is_airtight = is_airtight
        self._dependencies = settings.dependencies if settings else {}
        self._command = settings.prepare if settings else ()
        self._folder = folder
        self._services = Services()
        self._routes = Routes(self._dependencies)
        # For our own servers on loopback, which a function reaches directly.
        self.own_ports: set[int] = set()
        self.listening_ports: list[int] = []
        self._stack = ExitStack()
        self._stack.callback(self._services.close)
        self._preparing = threading.Lock()
        self._is_prepared = False
        self._failure = ""
        self._prepared_rows: Tables = {}

    def confine(self, environment: Mapping[str, str]) -> Confinement:
        routes = self._routes if self._is_airtight else Routes(self._dependencies, environment.values())
        return Confinement(routes, self.own_ports, is_sealed=self._is_airtight)

    def link(self, confinement: Confinement) -> AgentLink:
        """For one JVM. Whoever starts that closes it."""
        return AgentLink(self._services, confinement)

    def was_starting_since(self, moment: float) -> bool:
        """Whether a service has kept a call waiting since then, by `time.monotonic`."""
        return max(self._services.aws.slow_until, self._services.postgres.slow_until) > moment

    def wait_for_services(self) -> None:
        """Until none is starting."""
        while self.was_starting_since(time.monotonic()):
            time.sleep(0.1)

    def listen(self) -> Recorder | None:
        """Open each `listen` address. The recorder is of all the functions that we do not start."""
        listening = {name: one for name, one in self._dependencies.items() if one.listen}
        if not listening:
            return None
        self.prepare()
        gateway = Gateway(self._services, self._routes.find)
        for name, dependency in listening.items():
            host, _, port = (dependency.listen or "").rpartition(":")
            serve = partial(gateway.serve, Route(Address.parse(dependency.listen or ""), name, dependency))
            try:
                door = self._stack.enter_context(closing(Listener(serve, host.strip("[]"), int(port))))
            except (OSError, OverflowError) as error:
                reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
                raise SetupError(
                    f"dependencies.{name} cannot listen on {dependency.listen}: {reason}"
                ) from None
            self.listening_ports.append(door.port)
        return gateway.recorder

    def prepare(self) -> None:
        """Run the team's command, once. Raises `SetupError`."""
        with self._preparing:
            if self._command and not self._is_prepared:
                self._is_prepared = True
                self._failure = self._run_command()
        if self._failure:
            raise SetupError(self._failure)

    def stored_rows(self) -> Tables:
        """Some of what `prepare` and the functions' migrations have stored."""
        return self._prepared_rows | self._services.postgres.rows()

    def close(self) -> None:
        self._stack.close()

    def _run_command(self) -> str:
        gateway = Gateway(self._services, self._routes.find, is_for_prepare=True)
        route = Route(Address("localhost", 0), "prepare", Dependency.model_construct(listen="localhost:0"))
        with (
            closing(Listener(partial(gateway.serve, route))) as door,
            gateway.recorder.during_call() as calls,
        ):
            child = Supervised(
                self._command, _prepare_environment(door.port), new_folder(), self._folder.absolute()
            )
            self._stack.callback(child.stop)
            try:
                code = child.process.wait(_SECONDS_TO_PREPARE)
            except subprocess.TimeoutExpired:
                return f"prepare did not end within {_SECONDS_TO_PREPARE} s. The end of its output:\n{child.output()}"
        if code == 0:
            self._prepared_rows = rows_written(calls)
            return ""
        causes = "".join(
            dict.fromkeys(f" In the sandbox, {call.error}." for call in calls if call.missing == "service")
        )
        return f"prepare exited with code {code}.{causes} The end of its output:\n{child.output()}"


def _prepare_environment(port: int) -> dict[str, str]:
    """This shell's, less all that could lead AWS's or Postgres's clients to the real thing."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "PG"))}
    no_proxy = ",".join(filter(None, ("127.0.0.1", kept.get("no_proxy") or kept.get("NO_PROXY"))))
    return {
        **kept,
        **DUMMY_KEYS,
        **dict.fromkeys(("NO_PROXY", "no_proxy"), no_proxy),
        **dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), REGION),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "PGHOST": "127.0.0.1",
        "PGPORT": str(port),
        "PGUSER": ADMIN,
        "PGPASSWORD": "sandbox",
        "PGDATABASE": SEED_DATABASE,
    }
