"""`--tpf-target=.`: turns a built repository into a pipeline, and a target for each of its steps."""

from dataclasses import dataclass, field
from pathlib import Path

from pytest_tpf.build.artifact import Artifact, read_artifact
from pytest_tpf.build.choice import Choice, choose_pipeline
from pytest_tpf.build.placement import Placement, RuntimeMapping
from pytest_tpf.build.repository import find_zips, shown
from pytest_tpf.build.staleness import why_stale
from pytest_tpf.contract.shapes import ORCHESTRATOR, PROBE, name_key
from pytest_tpf.discovery.targets import Targets
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.acting import has_real_effects
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.pipeline.reader import read_pipeline
from pytest_tpf.settings import Settings
from pytest_tpf.targets.spec import TargetKind, TargetSpec

_BUILD_FOR_LAMBDA = "Build it for Lambda first: FUNCTION and REST, with a quarkus-amazon-lambda extension."


@dataclass
class BuiltRepository:
    """Reading it starts nothing, and changes nothing in it."""

    folder: Path
    choice: Choice | None
    artifacts: list[Artifact]
    # The targets that it adds to the user's own.
    functions: dict[str | None, TargetSpec] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, targets: Targets, settings: Settings, working_folder: Path) -> "BuiltRepository":
        assert targets.repository
        folder = working_folder / Path(targets.repository.text).expanduser()
        if not folder.is_dir():
            raise SetupError(
                f"the target {targets.repository.text} is not a folder, nor of another known kind"
            )
        artifacts = [read_artifact(path, shown(path, working_folder)) for path in find_zips(folder)]
        if not artifacts:
            raise SetupError(
                f"there is no target/function.zip or build/function.zip in {folder}. {_BUILD_FOR_LAMBDA}"
            )
        if settings.pipeline:
            choice: Choice | None = Choice(read_pipeline(settings.pipeline))
        else:
            choice = choose_pipeline(folder, artifacts, "--tpf-pipeline")
        repository = cls(folder, choice, artifacts)
        repository._place(targets, settings)
        return repository

    @property
    def pipeline(self) -> Pipeline | None:
        return self.choice.pipeline if self.choice else None

    @property
    def is_run_here(self) -> bool:
        """False beside a deployment, to which it gives only its build and its probe."""
        return bool(self.functions.keys() - {PROBE})

    @property
    def has_added_probe(self) -> bool:
        """Whether the probe is ours, and not one that the team has put in its app."""
        return PROBE in self.functions and not any(artifact.has_probe for artifact in self.artifacts)

    def settings_for(self, settings: Settings) -> Settings:
        if profile := settings.build.profile:
            environment = {"QUARKUS_PROFILE": profile, **settings.containers.environment}
            containers = settings.containers.model_copy(update={"environment": environment})
            settings = settings.model_copy(update={"containers": containers})
        return settings

    def with_edge_values(self, settings: Settings) -> Settings:
        """Retries cost nothing here, so the orchestrator may have the edge values that all its steps get anyway."""
        steps = [step.name for step in self.pipeline.steps if not step.no_endpoint] if self.pipeline else []
        own = {name: settings.for_step(name) for name in (*steps, ORCHESTRATOR)}
        if all(
            name in self.functions and not has_real_effects(settings, name) and one.edge_values is not False
            for name, one in own.items()
        ):
            return settings.with_step(ORCHESTRATOR, edge_values=True)
        return settings

    def _place(self, targets: Targets, settings: Settings) -> None:
        pipeline, given = self.pipeline, {name_key(name or "") for name in targets.functions}
        # A remote step is in no zip, so its URL does not mean that the pipeline is deployed.
        remote = [step.name for step in pipeline.steps if step.remote] if pipeline else []
        is_deployed = bool(given - {PROBE, *map(name_key, remote)})
        if pipeline:
            placement = Placement(self.folder, pipeline, self.artifacts, RuntimeMapping.find(self.folder))
            self.artifacts = list(filter(placement.is_of_pipeline, self.artifacts))
            if not self.artifacts:
                raise SetupError(
                    f"no function.zip in {self.folder} has a step of {pipeline.source}. Build it again."
                )
            if not is_deployed:
                self._place_steps(placement, settings)
        elif not is_deployed:
            if self.artifacts[1:]:
                raise SetupError(
                    f"there is no pipeline.yaml in {self.folder}. Name it with --tpf-pipeline=FILE."
                )
            self.functions[None] = _spec(self.artifacts[0])
        self._check_age(settings, is_deployed)
        with_tpf = [one for one in self.artifacts if one.has_tpf]
        if with_tpf and PROBE not in given and not settings.for_step(PROBE).skip:
            # A probe that the team has added may hold their own adapters.
            self.functions[PROBE] = _spec(max(with_tpf, key=lambda one: one.has_probe))

    def _place_steps(self, placement: Placement, settings: Settings) -> None:
        steps = [step.name for step in placement.pipeline.steps if not (step.no_endpoint or step.remote)]
        for step in (name for name in (*steps, ORCHESTRATOR) if not settings.for_step(name).skip):
            zips, module = placement.zips_of(step), placement.module_for(step)
            if len(zips) == 1:
                self.functions[step] = _spec(zips[0])
            elif zips:
                raise SetupError(
                    f"{' and '.join(one.label for one in zips)} each hold {step}. Delete the one that is out of "
                    "date, or name each step's zip with --tpf-target=STEP=ZIP."
                )
            elif module or step != ORCHESTRATOR:
                raise SetupError(
                    f"no function.zip holds {step}, of {shown(Path(placement.pipeline.source), self.folder)}. "
                    f"Build {f'the module {module}' if module else 'it'} for Lambda, or set skip = true under "
                    f"[steps.{step}]. If the zips are of another pipeline file, name it with --tpf-pipeline=FILE."
                )

    def _check_age(self, settings: Settings, is_deployed: bool) -> None:
        file = Path(self.pipeline.source) if self.pipeline else None
        stale = list(filter(None, (why_stale(artifact, self.folder, file) for artifact in self.artifacts)))
        cause = "".join(stale[:1]) + (
            f", and {len(stale) - 1} more zips are out of date" if stale[1:] else ""
        )
        if stale and not (is_deployed or settings.build.allow_stale):
            raise SetupError(
                f"{cause}. Build again, so that the verdict is on today's code. If only the files' times have "
                "changed, as a checkout changes them, set allow_stale = true under [build]."
            )
        self.notes += [f"{cause}."] if stale else []


def _spec(artifact: Artifact) -> TargetSpec:
    return TargetSpec(TargetKind.ZIP, artifact.label)
