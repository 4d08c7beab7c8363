"""`docker://IMAGE` and function.zip: a function that we run in a container."""

import re
import tarfile
import tempfile
import time
import zipfile
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO

from pytest_tpf.build.archive import open_archive, sha256
from pytest_tpf.contract.messages import Request, Unreachable
from pytest_tpf.errors import SetupError
from pytest_tpf.settings import Auth
from pytest_tpf.targets.aws.invoke_api import InvokeApiTarget
from pytest_tpf.targets.base import TargetOptions
from pytest_tpf.targets.docker.container import Container
from pytest_tpf.targets.docker.engine import LOOPBACK
from pytest_tpf.targets.event_target import serve_line
from pytest_tpf.targets.http.address import Address
from pytest_tpf.targets.http.client import Client
from pytest_tpf.targets.quarkus import STREAM_HANDLER, refuse_native, with_log

_POLL_SECONDS = 0.05


class _ContainerTarget(InvokeApiTarget):
    def __init__(self, spec: str, image: str, options: TargetOptions) -> None:
        super().__init__(spec, options)
        environment = {**options.containers.environment, **options.environment}
        self._container = Container(image, environment, calls_host=options.calls_host)
        self._path = "/2015-03-31/functions/function/invocations"
        self._port: int | None = None

    @abstractmethod
    def _run(self) -> int:
        """Start the container, and return its port."""

    def start(self) -> int:
        try:
            if self._port is None:
                self._port = self._run()
            self._await_emulator()
            return super().start()
        except SetupError as error:
            self.close()
            raise SetupError(with_log(str(error), self.logs())) from None
        except KeyboardInterrupt:
            self.close()
            raise

    def reproduce(self, request: Request, *, anonymous: bool = False) -> str:
        return serve_line(request, self._options.served_as or self.label)

    def logs(self) -> str:
        return self._container.logs()

    def close(self) -> None:
        self._container.remove()
        super().close()

    def _connect(self) -> Client:
        if self._port is None:
            raise Unreachable(f"{self.label} has not been started", was_sent=False)
        # The run's credentials are for its other targets.
        return Client(Address("http", LOOPBACK, self._port), Auth())

    def _await_emulator(self) -> None:
        deadline = time.monotonic() + self._options.timeout
        while True:
            if (code := self._container.exit_code()) is not None:
                raise SetupError(
                    f"the container of {self.label} exited with code {code} as it started. Its image must "
                    "run the Runtime Interface Emulator on port 8080, as AWS's base images do."
                )
            try:
                # Docker accepts a connection before anything listens. The emulator's 404 invokes nothing.
                self._connected().call(Request("GET", "/"), self._options.timeout)
                return
            except Unreachable:
                if time.monotonic() > deadline:
                    raise Unreachable(
                        f"nothing answers on port 8080 in the container of {self.label}"
                    ) from None
                time.sleep(_POLL_SECONDS)


class ImageTarget(_ContainerTarget):
    def __init__(self, spec: str, options: TargetOptions) -> None:
        image = spec.partition("://")[2]
        if not re.fullmatch(r"\w[\w.:/-]*(@sha256:[0-9a-f]{64})?", image, re.ASCII):
            raise SetupError("the target does not name an image. Write docker://IMAGE or docker://IMAGE:TAG.")
        super().__init__(spec, image, options)

    def _run(self) -> int:
        port = self._container.run()
        self.artifact_sha256 = self._container.image_id.removeprefix("sha256:")
        return port


class ZipTarget(_ContainerTarget):
    has_fresh_instances = True

    def __init__(self, spec: str, options: TargetOptions) -> None:
        super().__init__(spec, options.containers.java_image, options)
        self._zip = options.folder / Path(spec).expanduser()

    def fresh_instance(self, environment: Mapping[str, str] | None = None) -> "ZipTarget":
        return ZipTarget(self.label, replace(self._options, events=self._form))

    def _run(self) -> int:
        refuse_native(self._zip)
        with tempfile.TemporaryFile() as files:
            with open_archive(self._zip) as archive:
                _repack(archive, files)
            self.artifact_sha256 = sha256(self._zip)
            files.seek(0)
            return self._container.run([f"{STREAM_HANDLER}::handleRequest"], files)


def _repack(archive: zipfile.ZipFile, into: IO[bytes]) -> None:
    """Write the zip as a tar of /var/task. Entries become plain files and folders, so no link leads out."""
    with tarfile.open(fileobj=into, mode="w") as tar:
        for entry in archive.infolist():
            member = tarfile.TarInfo(f"var/task/{entry.filename}")
            member.mode = 0o755
            if entry.is_dir():
                member.type = tarfile.DIRTYPE
                tar.addfile(member)
            else:
                member.size = entry.file_size
                with archive.open(entry) as content:
                    tar.addfile(member, content)
