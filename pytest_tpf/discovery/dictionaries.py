"""Makes each step's dictionary from its zip and the sandbox's data."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_tpf.build.artifact import Artifact, read_artifact
from pytest_tpf.build.constraints import narrowed
from pytest_tpf.build.own_classes import OwnClass, own_classes
from pytest_tpf.build.step_code import classes_of, constants_in
from pytest_tpf.calls.run import Run
from pytest_tpf.contract.shapes import ORCHESTRATOR, name_key
from pytest_tpf.generate.dictionary import Column, Dictionary, columns_of
from pytest_tpf.pipeline.model import Pipeline, Step
from pytest_tpf.sandbox.stored_rows import Tables
from pytest_tpf.targets.spec import TargetKind, TargetSpec


@dataclass(frozen=True)
class Zips:
    folder: Path
    targets: Mapping[str | None, TargetSpec]
    # A repository's, which may stand beside a deployment.
    built: Sequence[Artifact] = ()

    def of(self, step: str) -> Artifact | None:
        specs = {name_key(name or ""): spec for name, spec in self.targets.items()}
        spec = specs.get(name_key(step)) or specs.get("")
        if spec and spec.kind is TargetKind.ZIP:
            read = next((one for one in self.built if one.label == spec.text), None)
            return read or read_artifact(self.folder / Path(spec.text).expanduser(), spec.text)
        serving = [one for one in self.built if one.resource_of(step) or one.handler_of(step)]
        return next(iter(serving or (() if self.built[1:] else self.built)), None)


def dictionaries_of(
    pipeline: Pipeline, zips: Zips, tables: Tables, only: str | None = None
) -> dict[str, Dictionary]:
    columns, found = columns_of(tables), {}
    for step in (one for one in pipeline.steps if not one.no_endpoint and only in (None, one.name)):
        # A remote step is in no zip, unless one is named for it.
        artifact = (replace(zips, built=()) if step.remote else zips).of(step.name)
        if artifact and (classes := own_classes(artifact, zips.folder)):
            found[step.name] = _dictionary(step, classes, columns)
    if pipeline.steps and (first := found.get(pipeline.steps[0].name)):
        found[ORCHESTRATOR] = first
    return found


def _dictionary(step: Step, every: Sequence[OwnClass], columns: tuple[Column, ...]) -> Dictionary:
    classes = classes_of(step.name, step.input.name, every)
    constants = constants_in(classes)
    # Nothing of the team's need name the DTO, which TPF's generated resource takes.
    dtos = [one for one in every if one.name.lower().endswith("dto")]
    return Dictionary(
        narrowed(step.input, [*classes, *dtos]),
        tuple(constants.compared | constants.texts),
        tuple(constants.compared),
        tuple(constants.parts),
        tuple(constants.patterns),
        tuple(constants.numbers),
        constants.reads_clock,
        columns,
        digest=hashlib.sha256(b"".join(one.data for one in classes)).hexdigest(),
    )


def match_dictionaries(new: Run, old: Run) -> None:
    """Tells each whether its step has changed. An old release with no zip takes the new one's."""
    for name, ours in new.dictionaries.items():
        theirs = old.dictionaries.get(name, ours)
        # A key that one sandbox made up, or that a call has stored there, is not in the other.
        shared = (replace(one, values=[v for v in one.values if v in theirs.known]) for one in ours.columns)
        columns, has_changed = tuple(one for one in shared if one.values), theirs.digest != ours.digest
        for run, one in ((new, ours), (old, theirs)):
            run.dictionaries[name] = replace(one, columns=columns, has_changed=has_changed)
