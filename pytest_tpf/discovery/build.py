"""The build: what can be read of a deployment without calling any function."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_tpf.build.hardening import HardeningCopy, find_hardening
from pytest_tpf.build.packaged import Packaged
from pytest_tpf.build.properties import Configuration
from pytest_tpf.build.reading import NOT_A_JVM_BUILD, BuildReader
from pytest_tpf.build.repository import is_module_of
from pytest_tpf.build.staleness import why_stale
from pytest_tpf.calls.run import Run
from pytest_tpf.calls.subject import Subject
from pytest_tpf.contract.shapes import BUILD, ORCHESTRATOR, PROBE
from pytest_tpf.discovery.layout import Layout
from pytest_tpf.discovery.repository import BuiltRepository
from pytest_tpf.discovery.targets import Targets
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.settings import Settings
from pytest_tpf.targets.base import Target
from pytest_tpf.targets.http.address import Address, is_loopback
from pytest_tpf.targets.spec import TargetKind

NEEDS_ZIP = "no function.zip was read. Name each with --tpf-target=build=PATH or [build] artifacts."


class Build(Subject):
    def __init__(
        self,
        run: Run,
        pipeline: Pipeline | None,
        urls: Sequence[str],
        local: Sequence[Packaged],
        lambdas: Mapping[str | None, Target],
        has_orchestrator_target: bool,
        is_chosen: bool = False,
    ) -> None:
        super().__init__(BUILD, run)
        # The pipeline file's, not one that was learnt from the deployment.
        self.pipeline = pipeline
        # A file that merely lies here, and is not for FUNCTION, may not be the one that was built.
        self.is_the_built_pipeline = is_chosen or bool(pipeline and pipeline.platform == "FUNCTION")
        self.notes: list[str] = []
        self.hardening: list[HardeningCopy] = []
        # The targets that are URLs, with no credentials in them.
        self.urls = urls
        self.has_orchestrator_target = has_orchestrator_target
        self.artifacts = list({f.artifact.sha256: f.artifact for f in local if f.artifact}.values())
        self._local = local
        self._lambdas = lambdas
        self._asking_aws = threading.Lock()
        self._functions: list[Packaged] | None = None

    @property
    def functions(self) -> list[Packaged]:
        """Everything that there is to read of each function. The first use asks AWS."""
        with self._asking_aws:
            if self._functions is None:
                self._functions = self._with_what_aws_says()
            return self._functions

    @property
    def retry_limit(self) -> int | None:
        """The orchestrator's retry limit, where it is known and is the same for every step."""
        limits = {function.retry_limit for function in self.functions if function.is_orchestrator}
        return limits.pop() if len(limits) == 1 else None

    def _with_what_aws_says(self) -> list[Packaged]:
        functions, superseded = [], []
        for step, target in self._lambdas.items():
            answer = None if self.run.settings.dry_run else target.configuration()
            if answer is None:
                continue
            label = target.label
            own = self._counterpart(step, target.artifact_sha256)
            superseded.append(own)
            function = own or Packaged(label, Configuration(gap=NEEDS_ZIP))
            if step and not function.artifact:
                function = replace(function, is_orchestrator=step == ORCHESTRATOR)
            functions.append(_as_deployed(replace(function, label=label), answer))
        return [function for function in self._local if function not in superseded] + functions

    def _counterpart(self, step: str | None, sha256: str | None) -> Packaged | None:
        """The very zip that a function runs, or else the sources of its module."""
        for function in self._local:
            if function.artifact and function.artifact.sha256 == sha256:
                return function
        sources = [function for function in self._local if not function.artifact]
        named = [function for function in sources if step and is_module_of(Path(function.label).name, step)]
        return next(iter(named or (sources if len(sources) == 1 else [])), None)


def _as_deployed(function: Packaged, answer: Mapping[str, Any]) -> Packaged:
    environment, tracing, timeout = (answer.get(key) for key in ("Environment", "TracingConfig", "Timeout"))
    environment = environment if isinstance(environment, dict) else {}
    # Lambda gives an Error in place of variables that it may not decrypt for us.
    if "Error" not in environment:
        variables = {name: str(value) for name, value in (environment.get("Variables") or {}).items()}
        configuration = replace(function.configuration, environment=variables)
        function = replace(
            function, configuration=configuration, environment_known=True, is_started_here=False
        )
    return replace(
        function,
        timeout=timeout if isinstance(timeout, int) else function.timeout,
        tracing=tracing.get("Mode") == "Active" if isinstance(tracing, dict) else function.tracing,
    )


def find_build(
    run: Run,
    folder: Path,
    declared: Pipeline | None,
    targets: Targets,
    layout: Layout,
    built: BuiltRepository | None = None,
) -> Build:
    settings, called = run.settings, targets.functions
    judged = {
        step: spec
        for step, spec in called.items()
        if step != PROBE and not settings.for_step(step or "").skip
    }
    if targets.reference:
        local = BuildReader(Settings(build=settings.build), folder).functions({}, [], alone=False)
    else:
        started = {
            step: _path(spec.text, folder) for step, spec in judged.items() if spec.kind is TargetKind.ZIP
        }
        named = [_path(text, folder) for text in targets.artifacts]
        # A repository's zips are judged as they will be deployed, and not as this run starts them.
        named += [artifact.path for artifact in built.artifacts] if built else []
        local = BuildReader(settings, folder).functions(started, named, alone=not called)
    if not declared:
        # With no pipeline file in it, nothing ties this folder to the deployment.
        local = [function for function in local if not function.presumed]
    if not (called or declared):
        if not local:
            raise SetupError(
                f"there is no build to judge in {folder}: no function.zip, application.properties or pipeline.yaml. "
                "Run it in the pipeline's repository, or give --tpf-target=build=PATH/function.zip."
            )
        if all(one.artifact and one.artifact.extensions is None and one.configuration.gap for one in local):
            raise SetupError(f"there is no build to judge in {local[0].label}: {NOT_A_JVM_BUILD}")
    by_url = (spec for spec in called.values() if spec.kind in (TargetKind.URL, TargetKind.INVOKE_URL))
    urls = list(dict.fromkeys(Address.parse(spec.text).label for spec in by_url))
    lambdas = {
        step: place.function.target
        for step, spec in judged.items()
        if spec.kind is TargetKind.LAMBDA and (place := layout.own_place(step) if step else layout.default)
    }
    build = Build(
        run,
        declared,
        urls,
        local,
        lambdas,
        ORCHESTRATOR in judged,
        is_chosen=bool(built or settings.pipeline),
    )
    build.hardening = find_hardening(build.artifacts, folder if declared else None)
    # A zip that is named may be meant to be an old one.
    zips = [function.artifact for function in local if function.artifact and function.is_started_here]
    build.notes += dict.fromkeys(f"{why}." for one in zips if (why := why_stale(one, folder, None)))
    return build


def is_local(url: str) -> bool:
    """Whether a URL leads to this machine, also from inside a container."""
    try:
        host = Address.parse(url).host
    except SetupError:
        return False
    return is_loopback(host) or host == "host.docker.internal"


def _path(spec: str, folder: Path) -> Path:
    if not spec:
        raise SetupError(
            "--tpf-target=build= names no file. If it comes from a shell variable, that is not set."
        )
    return folder / Path(spec).expanduser()
