"""function.zip on the team's JDK, and the probe among that zip's jars."""

import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from pytest_tpf.build.artifact import Artifact, read_artifact
from pytest_tpf.contract.function_errors import function_error
from pytest_tpf.contract.headers import FAIL_ON_CUE
from pytest_tpf.contract.messages import (
    MAX_RESULT_BYTES,
    NoAnswer,
    Origin,
    Request,
    Response,
    TimedOut,
    Unreachable,
    header,
)
from pytest_tpf.contract.shapes import PROBE
from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.agent_link import AgentLink, Confinement
from pytest_tpf.sandbox.needs import lacks, remedies
from pytest_tpf.sandbox.sandbox import Sandbox
from pytest_tpf.settings import EventForm
from pytest_tpf.shipped_java import PROBE_FILE, PROBE_PACKAGE, probe_source
from pytest_tpf.targets.base import Target, TargetOptions
from pytest_tpf.targets.code import Code
from pytest_tpf.targets.event_target import (
    InvokedTarget,
    returned,
    serve_line,
    threw,
)
from pytest_tpf.targets.jvm.failures import thrown_in
from pytest_tpf.targets.jvm.instance import Answer, Exited, Instance
from pytest_tpf.targets.jvm.jdk import find_jdk
from pytest_tpf.targets.jvm.log_file import LogFile
from pytest_tpf.targets.jvm.task import Task
from pytest_tpf.targets.quarkus import STREAM_HANDLER, refuse_native, with_log


class JvmTarget(InvokedTarget):
    """One instance of a function. Like Lambda, it replaces a JVM that has died or timed out."""

    one_at_a_time = True
    has_fresh_instances = True
    has_call_logs = True
    _handler_class = STREAM_HANDLER

    def __init__(self, spec: str, options: TargetOptions, first: "JvmTarget | None" = None) -> None:
        """`first` is the instance whose unpacked zip this one shares."""
        super().__init__(spec, options)
        self._spec = spec
        self._zip = options.folder / Path(spec).expanduser()
        self._first = first
        self._artifact: Artifact | None = first._artifact if first else None
        self._task: Task | None = first._task if first else None
        self._environment = {**options.containers.environment, **options.environment}
        # What only this instance is given.
        self._own_variables: Mapping[str, str] = {}
        self._sandbox: Sandbox = first._sandbox if first else options.sandbox or Sandbox()
        self.confinement: Confinement = (
            first.confinement if first else self._sandbox.confine(self._environment)
        )
        self._instance: Instance | None = None
        self._link: AgentLink | None = None
        self._log: LogFile | None = None
        self._failing_class = ""
        self._is_closed = False
        # Held for a whole call; and, briefly, to start or stop a JVM.
        self._turn = threading.RLock()
        self._changing = threading.Lock()

    @cached_property
    def code(self) -> Code | None:
        if self._first:
            return self._first.code
        artifact = self._artifact or read_artifact(self._zip, self._spec)
        return Code(artifact, self._options.jvm, self._options.folder)

    def launch(self) -> None:
        with self._turn:
            try:
                if self._task is None:
                    self._unpack()
                self._sandbox.prepare()
                self._running()
            except SetupError as error:
                message = with_log(str(error), self.logs())
                self.close()
                raise SetupError(message) from None

    def start(self) -> int:
        self.launch()
        return super().start()

    def fresh_instance(self, environment: Mapping[str, str] | None = None) -> Target:
        fresh = JvmTarget(self._spec, replace(self._options, events=self._form), self)
        fresh._own_variables = environment or {}
        return fresh

    def can_fail_on_cue(self, step: str) -> bool:
        return bool(self._artifact and self._artifact.resource_of(step)) and not self.bare_events

    def send(self, request: Request, timeout: float, *, anonymous: bool = False) -> Response:
        step = header(request.headers, FAIL_ON_CUE)
        with self._turn:
            self._failing_class = (step and self._artifact and self._artifact.resource_of(step)) or ""
            started = time.monotonic()
            response = super().send(request, timeout)
            if self.code and (thrown := thrown_in(response, self.code, self._lineage)):
                response = replace(response, exception=thrown)
        has_failed = response.status >= 500 or response.origin is Origin.FUNCTION_ERROR
        is_explained = any(call.missing for call in response.dependency_calls or ())
        if has_failed and not is_explained and self._sandbox.was_starting_since(started):
            # Its client may have timed out on us. Like any lost call, it is sent again.
            cause = "a service of the sandbox was still starting"
            return replace(response, status=502, origin=Origin.PLATFORM, cause=cause)
        return response

    def invoke(self, event: bytes, timeout: float) -> Response:
        with self._turn:
            try:
                # As on Lambda, the time that it takes to start is not the call's.
                instance, link = self._running()
            except SetupError as error:
                return Response(502, origin=Origin.PLATFORM, cause=str(error))
            assert self._log
            start = self._log.size
            try:
                with link.recorder.during_call():
                    response = link.recorder.credited(partial(self._call, instance, event, timeout))
            except NoAnswer as no_answer:
                no_answer.log = self._log.since(start)
                raise
            return replace(response, log=self._log.since(start))

    def _call(self, instance: Instance, event: bytes, timeout: float) -> Response:
        try:
            kind, body, data = instance.call(event, timeout, MAX_RESULT_BYTES + 1, self._failing_class)
        except TimeoutError:
            instance.stop()
            raise TimedOut(f"no answer within {timeout:g} s, so its JVM was stopped") from None
        except Exited as how:
            instance.stop()
            return Response(502, origin=Origin.PLATFORM, cause=f"the function's JVM {how}")
        if kind is Answer.THREW_FATALLY:
            instance.stop()
        if kind is Answer.NOT_RUN:
            cause = f"no failure can be injected into the step: {body.decode(errors='replace')}"
            return Response(400, origin=Origin.PLATFORM, cause=cause)
        response = (
            returned(body or b"null") if kind is Answer.RETURNED else threw(body, function_error(body) or "")
        )
        return replace(response, coverage=self._recorded(data))

    def _lineage(self, class_name: str) -> list[str]:
        assert self._instance
        try:
            _, names, data = self._instance.lineage(class_name)
        except (Exited, TimeoutError):
            self._instance.stop()
            return []
        self._recorded(data)
        return names.decode().split()

    def _recorded(self, execution_data: bytes) -> frozenset[int]:
        return self.code.record(execution_data) if self.code else frozenset()

    def reproduce(self, request: Request, *, anonymous: bool = False) -> str:
        return serve_line(request, self._options.served_as or self.label)

    def logs(self) -> str:
        return self._log.tail() if self._log else ""

    def close(self) -> None:
        with self._changing:
            self._is_closed = True
            self._stop()
            if self._task and not self._first:
                self._task.remove()
            if not (self._first or self._options.sandbox):
                self._sandbox.close()

    def _unpack(self) -> None:
        options = self._options
        refuse_native(self._zip)
        self._artifact = artifact = read_artifact(self._zip, self._spec)
        jdk = find_jdk(options.jvm.java_home)
        jdk.check_runs(self._spec, artifact.java_version)
        with self._changing:
            self._check_open()
            self._task = Task(artifact, jdk, options.jvm, self._environment)
            self._task.unpack(self.code)
        self._add_classes(self._task)
        self.artifact_sha256 = artifact.sha256
        self._form = self._form or _form_of(artifact, self._environment.get("QUARKUS_LAMBDA_HANDLER", ""))
        self.bare_events = self._form == "bare"

    def _add_classes(self, task: Task) -> None:
        """A function has all its classes in its zip."""

    def _check_open(self) -> None:
        if self._is_closed:
            raise Unreachable(f"{self.label} has been stopped", was_sent=False)

    def _running(self) -> tuple[Instance, AgentLink]:
        with self._changing:
            self._check_open()
            if self._instance and self._link and self._instance.is_running:
                return self._instance, self._link
            if self._task is None:
                raise Unreachable(f"{self.label} has not been started", was_sent=False)
            self._stop()
            tmp = self._task.new_tmp()
            self._log = self._log or LogFile(tmp.with_suffix(".log"))
            started = time.monotonic()
            self._link = link = self._sandbox.link(self.confinement)
            self._instance = instance = self._task.start(
                self._handler_class, tmp, self._log.path, link, self._own_variables
            )
        with link.recorder.during_call() as calls:
            cause = self._why_not_started(instance)
        if not cause:
            self.cold_start_ms = max(self.cold_start_ms or 0, (time.monotonic() - started) * 1000)
            return instance, link
        instance.stop()
        if gaps := [call for call in calls if call.missing]:
            cause += f"\nAs it started, it {lacks(gaps)}.\n{remedies(gaps)}".rstrip()
        elif self._sandbox.was_starting_since(started):
            # Its pool may have timed out on our Postgres.
            self._sandbox.wait_for_services()
            return self._running()
        raise SetupError(f"{self.label} {cause}")

    def _why_not_started(self, instance: Instance) -> str:
        seconds = self._options.jvm.start_timeout
        try:
            kind, body, data = instance.wait_for_start(seconds, MAX_RESULT_BYTES)
        except Exited as how:
            return f"failed as it started: its JVM {how}"
        except TimeoutError:
            return f"did not start within {seconds:g} s. If it needs longer, raise start_timeout under [jvm]."
        if kind is Answer.READY:
            self._recorded(data)
            return ""
        return f"failed as it started: {(function_error(body) or '').rpartition('; caused by ')[2][:1000]}"

    def _stop(self) -> None:
        if self._instance:
            self._instance.stop()
        if self._link:
            self._link.close()


class JvmProbeTarget(JvmTarget):
    """The probe, compiled against a zip's jars. The app in the zip is not started."""

    has_fresh_instances = False
    starts_on_first_use = True
    code = None
    _handler_class = f"{PROBE_PACKAGE}.{PROBE_FILE.removesuffix('.java')}"

    def __init__(self, spec: str, options: TargetOptions) -> None:
        super().__init__(spec, replace(options, events="bare", sandbox=None))
        self.label = f"the {PROBE} in {spec}"

    def _add_classes(self, task: Task) -> None:
        task.add_class(PROBE_FILE, probe_source(PROBE_PACKAGE, "handler"))


def _form_of(artifact: Artifact, handler: str) -> EventForm | None:
    """Where the zip tells, no event need be sent to find out: a native handler would run its step on one."""
    forms: dict[str, EventForm] = {"quarkus-amazon-lambda-http": "v2", "quarkus-amazon-lambda-rest": "v1"}
    bridge = next((form for name, form in forms.items() if name in (artifact.extensions or ())), None)
    return bridge or ("bare" if handler in (*artifact.generated_handlers, PROBE) else None)
