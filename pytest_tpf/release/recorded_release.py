"""Finds each step in the recording of an earlier run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tpf.build.repository import find_zips
from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.outcomes import CannotJudge
from pytest_tpf.contract.shapes import ORCHESTRATOR, REFERENCE, split_named
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.model import Pipeline, Step
from pytest_tpf.recording.model import StoredSamples
from pytest_tpf.recording.stored import read_recording
from pytest_tpf.recording.types import types_in
from pytest_tpf.release.baseline import Baseline, RecordedBaseline
from pytest_tpf.release.matching import Found, new_step, settle_wire, uncompared
from pytest_tpf.report.model import Report
from pytest_tpf.report.stored import FILE_NAME
from pytest_tpf.report.text import some_of
from pytest_tpf.report.writing import PREVIOUS_REPORT, baseline_in


@dataclass(frozen=True)
class RecordedRun:
    path: Path
    report: Report
    steps: list[RecordedBaseline]


def read_recorded_runs(texts: Sequence[str], folder: Path) -> list[RecordedRun]:
    """None if these are targets. It calls nothing, so a damaged recording is told at once."""
    paths = [path for text in texts if (path := _report_path(text, folder))]
    if paths and len(paths) < len(texts):
        raise SetupError("give report folders or targets, and not both")
    return [_read_folder(baseline_in(path)) for path in paths]


def find_recorded(runs: list[RecordedRun], deployment: Deployment, pipeline: Pipeline) -> Found:
    recorded = [step for folder in runs for step in folder.steps]
    old_names = {step.name for folder in runs for step in folder.report.steps} - {ORCHESTRATOR}
    new_names = set(pipeline.step_names)
    was_named = {name: name for name in (*new_names & old_names, ORCHESTRATOR)}
    for step in (step for step in pipeline.steps if step.name not in old_names):
        free = [
            one.declared for one in recorded if one.declared.name not in {*new_names, *was_named.values()}
        ]
        if twin := _renamed_from(step, free):
            was_named[step.name] = twin.name
            deployment.notes.append(
                f"{step.name} is compared with {twin.name} of the old release, which takes the same input."
            )
    for folder in runs:
        old, shared = folder.report.pipeline, len(was_named) - 1
        is_renamed = old is None or old.name != pipeline.name
        if (new_names and not shared) or (is_renamed and shared * 2 < len(old_names | new_names)):
            raise SetupError(
                f"{folder.path} is a recording of another pipeline, with the steps {some_of(sorted(old_names), 6)}."
            )
    if removed := sorted(old_names - set(was_named.values())):
        deployment.notes.append(f"Only the old release has {some_of(removed, 12)}.")
    found: Found = {}
    for endpoint in deployment.endpoints:
        name = was_named.get(endpoint.name)
        found[endpoint] = one = _best_of(recorded, name, endpoint) if name else new_step(endpoint, removed)
        if isinstance(one, RecordedBaseline):
            settle_wire(endpoint, one.wire)
    return found


def _report_path(text: str, folder: Path) -> Path | None:
    """None if it is a target."""
    step, text = split_named(text)
    path = folder / Path(text.strip()).expanduser()
    is_report = path.name in (FILE_NAME, PREVIOUS_REPORT)
    if not text.strip() or ":" in text[2:] or (path.suffix in (".zip", ".json") and not is_report):
        return None
    if text == REFERENCE or (path.is_dir() and not (path / FILE_NAME).exists() and find_zips(path)):
        return None
    if step:
        raise SetupError(f"a report's folder is for all its steps. Give it with no {step}= before it.")
    if not path.exists():
        raise SetupError(f"there is no folder {path}. Give a folder that --tpf-report named, or a target.")
    return path


def _read_folder(path: Path) -> RecordedRun:
    report, recording = read_recording(path)
    if not recording.behaviours:
        why = f"it stopped: {report.stopped}" if report.stopped else "it was filtered, or had record = false"
        raise SetupError(f"the run in {path} recorded no step, since {why.rstrip('.')}.")
    if not report.is_comparison_clean:
        raise SetupError(
            f"the run in {path} did not pass its own comparison, so it may hold a broken release. Compare with the "
            "last release that passed, or record this one again without --tpf-against."
        )
    types = types_in(recording.types)

    def baseline(stored: StoredSamples) -> RecordedBaseline:
        was = stored.step
        declared = Step(was.name, was.shape, types[was.input], types[was.output], (was.path,))
        return RecordedBaseline(stored, recording, declared, was.wire)

    return RecordedRun(path, report, list(map(baseline, recording.behaviours)))


def _renamed_from(step: Step, olds: list[Step]) -> Step | None:
    """The old step with its types; or else the only one with its shape and its input."""
    alike = {
        one.name: one
        for one in olds
        if one.input.name == step.input.name
        or (one.input.fields and one.input.fields.keys() == step.input.fields.keys())
    }
    same = [one for one in alike.values() if one.output.name == step.output.name]
    found = same or [one for one in alike.values() if one.shape is step.shape]
    return found[0] if same or len(found) == 1 else None


def _best_of(recorded: list[RecordedBaseline], name: str, step: Endpoint) -> Baseline | Exception:
    named = [one for one in recorded if one.declared.name == name]
    if not named:
        return uncompared(step, "the recorded run did not call it")
    best = max(named, key=lambda one: (bool(one.stored.observations), one.wire is step.wire))
    if best.stored.observations:
        return best
    why = f"the old release's answers were not recorded: {best.stored.gap}"
    return CannotJudge(why) if best.stored.was_cut_short else uncompared(step, why)
