"""Opens the functions that the targets name. It calls none, and starts none."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from pytest_tpf.build.artifact import Artifact, read_artifact
from pytest_tpf.calls.function import Function
from pytest_tpf.calls.run import Run
from pytest_tpf.contract.shapes import ORCHESTRATOR, PROBE, WireName
from pytest_tpf.discovery.layout import Layout, Place
from pytest_tpf.discovery.witnessing import Witness, passed_back, step_url_variables
from pytest_tpf.discovery.zip_environment import (
    as_started,
    client_urls,
    handler_choice,
    other_clients,
    quick_recovery,
    sets_no_read_timeout,
)
from pytest_tpf.generate.rules import constrained
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.sandbox.sandbox import Sandbox
from pytest_tpf.sandbox.stored_rows import Tables
from pytest_tpf.settings import Settings
from pytest_tpf.targets.base import Target, TargetOptions
from pytest_tpf.targets.http.server import LoopbackServer
from pytest_tpf.targets.opening import host_name_for, open_probe_in, open_target
from pytest_tpf.targets.spec import TargetKind, TargetSpec


class Opener:
    """Opens each function once, however many steps it serves. All that it opens is closed with `stack`."""

    def __init__(self, run: Run, folder: Path, stack: ExitStack, is_airtight: bool = False) -> None:
        self.witness: Witness | None = None
        # For the report.
        self.notes: list[str] = []
        self._run = run
        self._settings = run.settings
        self._folder = folder
        self.stack = stack
        self._sandbox = stack.enter_context(closing(Sandbox(run.settings, folder, is_airtight)))
        self._opened: list[tuple[str, TargetOptions, Function]] = []

    def stored_rows(self) -> Tables:
        return self._sandbox.stored_rows()

    def layout(self, specs: Mapping[str | None, TargetSpec], declared: Pipeline | None) -> Layout:
        layout = Layout()
        if self._settings.witness.listen:
            self.start_witness()
        for name, spec in specs.items():
            if name and self._settings.for_step(name).skip:
                continue
            # A function that is also a step would wait for itself. Of a zip, a second instance is started.
            is_apart = spec.kind is TargetKind.ZIP or list(specs.values()).count(spec) == 1
            place = Place(self.open_for(name, spec, declared if is_apart else None), spec.route)
            if name:
                layout.named[name] = place
            else:
                layout.default = place
        return layout

    def options(self, step: str | None) -> TargetOptions:
        settings, own = self._settings, self._settings.for_step(step or "")
        pins: dict[str, object] = {}
        for served in [own] if step else settings.steps.values():
            pins |= constrained({}, served.fields)
        return TargetOptions(
            auth=own.auth or settings.auth,
            containers=settings.containers,
            jvm=settings.jvm,
            events=own.events
            or settings.events
            or ("bare" if settings.wire_of(step) is WireName.INVOKE else None),
            environment=own.environment,
            folder=self._folder,
            timeout=own.timeout or settings.timeout,
            pins=pins,
            sandbox=self._sandbox,
        )

    def open_for(self, step: str | None, spec: TargetSpec, declared: Pipeline | None = None) -> Function:
        """Given the pipeline, an orchestrator that we start calls its steps through the witness."""
        options, artifact = self.options(step), None
        if step and spec.kind is TargetKind.ZIP:
            artifact = read_artifact(self._folder / Path(spec.text).expanduser(), spec.text)
            options = replace(options, served_as=f"{step}={spec.text}")
            if step == PROBE and artifact.has_tpf and not artifact.has_probe:
                return self.adopt(open_probe_in(spec, options))
            choice = handler_choice(artifact, step, _whole_environment(options))
            options = replace(options, environment={**choice, **options.environment})
        if step == ORCHESTRATOR and declared and spec.is_ours_to_start and not self._settings.dry_run:
            options = self._through_witness(spec, declared, options, artifact)
        for text, other, function in self._opened:
            if (text, other) == (spec.text, options):
                other.pins.update(options.pins)
                return function
        function = self.adopt(open_target(spec, options), spec.kind is TargetKind.URL)
        self._opened.append((spec.text, options, function))
        return function

    def adopt(self, target: Target, is_url: bool = False) -> Function:
        self.stack.callback(target.close)
        if not (target.confinement or self._run.listening or self._settings.dry_run):
            self._run.listening = self._sandbox.listen()
        return Function(target, self._run, is_url)

    def listen_for(self, settings: Settings) -> str:
        """Opens a sandbox with one `listen` address for this run's functions, and gives its URL."""
        sandbox = self.stack.enter_context(closing(Sandbox(settings, self._folder)))
        self._run.listening = sandbox.listen()
        return f"http://127.0.0.1:{sandbox.listening_ports[0]}"

    def start_witness(self) -> Witness:
        if self.witness is None:
            host, _, port = (self._settings.witness.listen or "127.0.0.1:0").rpartition(":")
            self.witness = Witness(host.strip("[]"), int(port))
            if not self._settings.dry_run:
                self._sandbox.own_ports.add(self.stack.enter_context(self.witness.server).port)
            self._run.step_calls = self.witness.recorder
        return self.witness

    def _through_witness(
        self, spec: TargetSpec, declared: Pipeline, options: TargetOptions, artifact: Artifact | None
    ) -> TargetOptions:
        steps = [step.name for step in declared.steps if not step.no_endpoint]
        host = f"http://{host_name_for(spec, options)}"
        witness = self.start_witness()
        witness_url = f"{host}:{witness.server.port}"
        urls, waits = step_url_variables(steps, witness_url), {}
        if artifact:
            others_url = ""
            if others := other_clients(artifact, steps):
                self._sandbox.own_ports.add(
                    port := self.stack.enter_context(LoopbackServer(passed_back)).port
                )
                others_url = f"{host}:{port}"
                self.notes.append(f"A stub answered the orchestrator's calls to {', '.join(others)}.")
            urls |= client_urls(artifact, steps, witness_url, others_url)
            started = as_started(artifact, _whole_environment(options))
            waits, witness.retry_limit = quick_recovery(started), started.retry_limit
            witness.has_default_read_timeout = not options.containers.takes_zips and sets_no_read_timeout(
                started
            )
        return replace(options, environment={**urls, **options.environment, **waits}, calls_host=True)


def _whole_environment(options: TargetOptions) -> dict[str, str]:
    return {**options.containers.environment, **options.environment}
