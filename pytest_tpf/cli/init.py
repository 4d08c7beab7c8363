"""`pytest-tpf init`: writes pytest-tpf.toml from what a repository holds."""

import argparse
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from tomlkit.items import Array, Table

from pytest_tpf.build.artifact import Artifact, read_artifact
from pytest_tpf.build.choice import Choice, choose_pipeline
from pytest_tpf.build.outputs import targets_of_steps
from pytest_tpf.build.placement import Placement, RuntimeMapping
from pytest_tpf.build.properties import DEFAULT_PROFILE, LOCAL_PROFILES
from pytest_tpf.build.repository import Sources, find_sources, find_zips, shown
from pytest_tpf.contract.shapes import ORCHESTRATOR
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.acting import irreversible_action, may_act
from pytest_tpf.pipeline.model import QUEUED_KINDS, Pipeline
from pytest_tpf.pipeline.reader import read_pipeline
from pytest_tpf.report.text import inert
from pytest_tpf.settings_file import FILE_NAME, find_settings_file

_OUTPUTS = "outputs.json"


def add_command(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = f"write {FILE_NAME} from what this repository holds"
    parser = subparsers.add_parser("init", help=summary, description=f"W{summary[1:]}.")
    parser.add_argument(
        "--pipeline", type=Path, metavar="FILE", help="the pipeline file, in place of the one that it finds"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    folder = Path.cwd()
    if existing := find_settings_file(folder, None):
        raise SetupError(f"{existing.path} already holds the settings, and is left as it is.")
    survey = _Survey.of(folder, args.pipeline)
    if not (survey.pipeline or survey.artifacts or survey.sources):
        raise SetupError(
            f"found no pipeline.yaml, function.zip or application.properties in {folder}. "
            "Run it in the pipeline's repository. A URL needs no settings: pytest --tpf-target=URL"
        )
    try:
        with (folder / FILE_NAME).open("x", encoding="utf-8") as file:
            tomlkit.dump(_settings(survey), file)
    except OSError as error:
        raise SetupError(f"cannot write {folder / FILE_NAME}: {error.strerror}") from None
    print("\n".join(map(inert, _account(survey))))
    return 0


@dataclass(frozen=True)
class _Survey:
    folder: Path
    pipeline: Pipeline | None
    # Why that one, if there were several.
    reason: str
    artifacts: list[Artifact]
    sources: list[Sources]

    @classmethod
    def of(cls, folder: Path, pipeline_file: Path | None) -> "_Survey":
        artifacts = [read_artifact(zipped, shown(zipped, folder)) for zipped in find_zips(folder)]
        if pipeline_file:
            choice: Choice | None = Choice(read_pipeline(folder / pipeline_file))
        else:
            choice = choose_pipeline(folder, artifacts, "--pipeline")
        pipeline, reason = (choice.pipeline, choice.reason) if choice else (None, "")
        return cls(folder, pipeline, reason, artifacts, find_sources(folder))

    @property
    def actors(self) -> list[str]:
        steps = self.pipeline.steps if self.pipeline else ()
        return [step.name for step in steps if may_act(step.name) and not step.is_side_effect]

    @property
    def pipeline_file(self) -> str | None:
        return shown(Path(self.pipeline.source), self.folder) if self.pipeline else None

    @property
    def steps(self) -> list[str]:
        return [step.name for step in self.pipeline.steps if not step.no_endpoint] if self.pipeline else []

    @property
    def profiles(self) -> list[str]:
        named = {name for sources in self.sources for file in sources.properties for name in file.profiles}
        return sorted(
            named - LOCAL_PROFILES - {DEFAULT_PROFILE}, key=lambda name: ("lambda" not in name, name)
        )

    @property
    def served(self) -> dict[str, Artifact]:
        """The zip of each step, and of the orchestrator, where one is known."""
        if self.pipeline is None:
            return {}
        placement = Placement(self.folder, self.pipeline, self.artifacts, RuntimeMapping.find(self.folder))
        found = {step: placement.zips_of(step) for step in (*self.steps, ORCHESTRATOR)}
        return {step: zips[0] for step, zips in found.items() if len(zips) == 1}

    @property
    def outputs_file(self) -> str | None:
        """A file of outputs, already written, that names some step."""
        for path in sorted([*self.folder.glob("*outputs*.json"), *self.folder.glob("*/*outputs*.json")]):
            try:
                targets_of_steps(path, self.pipeline, self.folder)
            except SetupError:
                continue
            return shown(path, self.folder)
        return None

    @property
    def terraform(self) -> str | None:
        """The folder of a Terraform configuration that has a Lambda function among its outputs."""
        for path in sorted(path for depth in range(4) for path in self.folder.glob("*/" * depth + "*.tf")):
            place = shown(path.parent, self.folder)
            is_own = path.is_file() and not re.search(r"(^|/)\.\w", place)
            if is_own and re.search(rb'(?m)^output\s+"[^}]{0,500}aws_lambda_', path.read_bytes()):
                return place
        return None


def _settings(survey: _Survey) -> tomlkit.TOMLDocument:
    settings = tomlkit.document()
    if survey.pipeline_file:
        settings.add("pipeline", survey.pipeline_file).add(tomlkit.nl())
    settings.add(
        tomlkit.comment(
            "What a plain `pytest` judges; --tpf-target replaces it. The build alone calls nothing."
        )
    )
    settings.add("target", "build")
    outputs = {"target": survey.outputs_file or _OUTPUTS}
    _suggest(settings, "The deployed functions, from Terraform's or CloudFormation's outputs:", outputs)
    _suggest(settings, "This repository's zips, run on your JDK:", {"target": "."})

    build = tomlkit.table()
    if survey.artifacts:
        build.add("artifacts", _one_a_line(artifact.label for artifact in survey.artifacts))
    else:
        _suggest(build, "The zips to read:", {"artifacts": ["target/function.zip"]})
        if survey.profiles:
            _suggest(
                build, "The Quarkus profile that the functions run under:", {"profile": survey.profiles[0]}
            )
    _suggest(build, "The orchestrator's timeout, in seconds:", {"lambda_timeout": 120})
    _suggest(build, "Whether X-Ray tracing is on:", {"tracing": False})
    handlers = {
        step: {"environment": {"QUARKUS_LAMBDA_HANDLER": handler}}
        for step, artifact in survey.served.items()
        if artifact.handlers and (handler := artifact.handler_of(step))
    }
    actors = {step: {"side_effects": True} for step in survey.actors}
    steps = {step: actors.get(step, {}) | handlers.get(step, {}) for step in (*actors, *handlers)}
    meanings = ["Steps that may have side effects, and so should get few calls."] if actors else []
    meanings += ["The handler that each deployed function chooses from its zip."] if handlers else []
    if steps:
        _suggest(build.add(tomlkit.nl()), " ".join(meanings), {"steps": steps})
    settings.add("build", build)
    return settings


def _suggest(table: tomlkit.TOMLDocument | Table, meaning: str, settings: Mapping[str, object]) -> None:
    """Write settings as comments, for the user to switch on."""
    for line in filter(None, [meaning, *tomlkit.dumps(settings).split("\n")]):
        table.add(tomlkit.comment(line))


def _one_a_line(texts: Iterable[str]) -> Array:
    array = tomlkit.array()
    array.extend(texts)
    return array.multiline(True)


def _account(survey: _Survey) -> Iterator[str]:
    yield f"Wrote {FILE_NAME}. Found:"
    yield f"  pipeline    {survey.pipeline_file or 'none; name it in the file as pipeline = FILE'}"
    if survey.reason:
        yield f"              chosen {survey.reason}"
    if survey.steps:
        yield f"  steps       {', '.join(survey.steps)}"
    served = survey.served
    for artifact in survey.artifacts:
        steps = [step for step, own in served.items() if own is artifact]
        handlers = f", with the handlers {', '.join(artifact.handlers)}" if artifact.handlers else ""
        yield f"  zip         {artifact.label}{' for ' if steps else ''}{', '.join(steps)}{handlers}"
    if not survey.artifacts:
        yield "  zip         none yet; build for Lambda, so that there is more to judge"
    if survey.sources:
        yield f"  properties  {', '.join(sources.label for sources in survey.sources)}"
    outputs, terraform = survey.outputs_file, survey.terraform
    if outputs or terraform:
        yield f"  outputs     {outputs or f'declared in {terraform}'}"
    if cautions := list(_cautions(survey)):
        yield from ("", *cautions)
    yield from (
        "",
        "Next, judge the build:",
        "  pytest",
        "Then run it on this machine:",
        "  pytest --tpf-target=.",
    )
    yield "Then the deployment, with real calls:"
    if terraform and not outputs:
        yield f"  terraform -chdir={shlex.quote(terraform)} output -json > {_OUTPUTS}"
    yield f"  pytest --tpf-target={shlex.quote(outputs or _OUTPUTS) if outputs or terraform else 'URL'}"


def _cautions(survey: _Survey) -> Iterator[str]:
    if pipeline := survey.pipeline:
        said = f"{pipeline.platform or 'COMPUTE'} with {pipeline.transport or 'GRPC'}"
        if said != "FUNCTION with REST" and not any(one.platform == "FUNCTION" for one in survey.artifacts):
            yield f"{survey.pipeline_file} is for {said}, and Lambda needs FUNCTION with REST."
            yield "  Build with -Dtpf.build.platform=FUNCTION -Dtpf.build.transport=REST, which override it."
        for step in (step for step in pipeline.steps if step.kind in QUEUED_KINDS):
            yield f"{step.name} is of the kind {step.kind}, which cannot run on Lambda."
    for name in survey.actors:
        if action := irreversible_action(name):
            yield f"{name} {action}, judging by its name."
            yield f"  Outside the sandbox, no run calls it until its side_effects is set in {FILE_NAME}."
        else:
            yield f"{name} may have side effects. If it does, uncomment its side_effects = true in {FILE_NAME}."
