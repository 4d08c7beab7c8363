"""Finds each step in the release before: live, or in the recording of an earlier run."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from pytest_tpf.build.repository import find_zips
from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.outcomes import Broken, CannotJudge, NotApplicable, Undeliverable, Unverified
from pytest_tpf.calls.reply import summary
from pytest_tpf.calls.run import Run
from pytest_tpf.calls.subject import preset
from pytest_tpf.contract.shapes import ORCHESTRATOR, PROBE, REFERENCE, WireName, name_key, split_named
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.discovery.description import openapi_at
from pytest_tpf.discovery.inputs import Input, Outputs, likely_inputs
from pytest_tpf.discovery.known_deployment import KnownDeployment
from pytest_tpf.discovery.layout import Place
from pytest_tpf.discovery.search import is_web_page
from pytest_tpf.discovery.unique_fields import make_repeatable, with_new_ids
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.acting import has_real_effects, irreversible_action, undeclared_actors
from pytest_tpf.pipeline.model import Pipeline, Step
from pytest_tpf.recording.model import StoredSamples
from pytest_tpf.recording.stored import read_recording
from pytest_tpf.recording.types import types_in
from pytest_tpf.release.baseline import Baseline, LiveBaseline, RecordedBaseline, baseline_of
from pytest_tpf.report.model import Finding, Report
from pytest_tpf.report.stored import FILE_NAME
from pytest_tpf.report.text import some_of
from pytest_tpf.report.writing import PREVIOUS_REPORT, baseline_in
from pytest_tpf.settings import Settings, WitnessSettings
from pytest_tpf.wires import WIRES

_ADDED = "the old release has no such step"
_NO_SUCH_ROUTE = (404, 405, 501)
_MAY_BE_PRODUCTION = "The old release may be production."

_Found: TypeAlias = dict[Endpoint, Baseline | Exception]


@dataclass(frozen=True)
class _Folder:
    path: Path
    report: Report
    steps: list[RecordedBaseline]


@dataclass
class OldRelease:
    """Gives each endpoint its baseline, or the reason why there is nothing to compare with."""

    texts: Sequence[str]
    folder: Path
    _recorded: list[_Folder] = field(default_factory=list)
    _outputs: Outputs = field(default_factory=Outputs)

    def read(self) -> None:
        """Calls nothing, so a damaged recording is told at once."""
        paths = [path for text in self.texts if (path := _report_path(text, self.folder))]
        if paths and len(paths) < len(self.texts):
            raise SetupError("give report folders or targets, and not both")
        self._recorded = [_read_folder(baseline_in(path)) for path in paths]

    @property
    def header_lines(self) -> list[str]:
        """For the header, so that a comparison with the wrong release is seen."""
        return [
            f"baseline: {one.path}, recorded {one.report.started_at.astimezone(datetime.UTC):%Y-%m-%d %H:%M} UTC"
            for one in self._recorded
        ]

    @property
    def is_live(self) -> bool:
        return not self._recorded

    def find(
        self, deployment: Deployment, most_calls: int, stack: ExitStack, say: Callable[[str], None]
    ) -> None:
        assert deployment.pipeline
        if self.is_live:
            run = deployment.run.of_old_release = stack.enter_context(
                closing(_run_beside(deployment.run, most_calls))
            )
            old = KnownDeployment(self.texts, deployment.pipeline, run, self.folder, stack, say)
            found = self._find_live(deployment, old, run)
        else:
            deployment.old_reports = [folder.report for folder in self._recorded]
            found = self._find_recorded(deployment, deployment.pipeline)
        for step, baseline in found.items():
            preset(baseline_of, step, baseline)
        if added := [step.name for step, one in found.items() if isinstance(one, NotApplicable)]:
            deployment.notes.append(f"New since the old release, and so not compared: {some_of(added, 12)}.")

    def _find_recorded(self, deployment: Deployment, pipeline: Pipeline) -> _Found:
        recorded = [step for folder in self._recorded for step in folder.steps]
        old_names = {step.name for folder in self._recorded for step in folder.report.steps} - {ORCHESTRATOR}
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
        for folder in self._recorded:
            old, shared = folder.report.pipeline, len(was_named) - 1
            is_renamed = old is None or old.name != pipeline.name
            if (new_names and not shared) or (is_renamed and shared * 2 < len(old_names | new_names)):
                raise SetupError(
                    f"{folder.path} is a recording of another pipeline, with the steps {some_of(sorted(old_names), 6)}."
                )
        if removed := sorted(old_names - set(was_named.values())):
            deployment.notes.append(f"Only the old release has {some_of(removed, 12)}.")
        found: _Found = {}
        for endpoint in deployment.endpoints:
            name = was_named.get(endpoint.name)
            found[endpoint] = one = (
                _best_of(recorded, name, endpoint) if name else _new_step(endpoint, removed)
            )
            if isinstance(one, RecordedBaseline):
                _settle_wire(endpoint, one.wire)
        return found

    def _find_live(self, deployment: Deployment, old: KnownDeployment, run: Run) -> _Found:
        found: _Found = {}
        for step in deployment.endpoints:
            if reason := _why_not_to_call(step, deployment, old):
                found[step] = _uncompared(step, reason)
            elif place := old.ready_place(step.name, step.wire):
                # As it started, it may have shown that it can get round the sandbox.
                reason = _why_not_to_call(step, deployment, old)
                found[step] = _uncompared(step, reason) if reason else self._located(step, place, run)
            elif old.targets.repository:
                found[step] = NotApplicable(_ADDED)
            else:
                found[step] = _uncompared(
                    step, f"its old release has no target. Add --tpf-against={step.name}=TARGET."
                )
        olds = {step: one.endpoint for step, one in found.items() if isinstance(one, LiveBaseline)}
        harmless = [one for one in deployment.endpoints if not _why_it_may_act(one, deployment, old)]
        # Every pipeline has an orchestrator at the same path, so that alone does not show that it is this one.
        telling = [step for step in harmless if not step.is_orchestrator] or harmless
        if telling and olds.keys().isdisjoint(telling):
            reasons = some_of((f"{step.name}: {why}" for step, why in found.items()), 2, "; ")
            raise SetupError(f"no step can be compared. Is that this pipeline, and is it up? {reasons}")
        for step, theirs in olds.items():
            theirs.pipeline_steps = [olds[one] for one in step.pipeline_steps if one in olds]
        for step, theirs in olds.items():
            theirs.first_step = olds.get(step.first_step) if step.first_step else None
        names = set(map(name_key, [*deployment.step_names, ORCHESTRATOR, PROBE]))
        listed = [*filter(None, old.targets.functions), *(old.pipeline.step_names if old.pipeline else ())]
        described = _only_in_openapi(deployment, list(olds.values()), run.settings)
        if removed := [*(name for name in listed if name_key(name) not in names), *(described or ())]:
            deployment.notes.append(f"Only the old release has {some_of(removed, 12)}.")
        if same := [step.name for step, theirs in olds.items() if _is_same_url(step, theirs)]:
            deployment.notes.append(
                f"The old release has the same URL as the new one for {some_of(same, 6)}."
            )
        is_known = old.pipeline is not None or described is not None
        absent = [step for step, one in found.items() if isinstance(one, NotApplicable)]
        return found | {step: _new_step(step, removed, is_known) for step in absent}

    def _located(self, new: Endpoint, place: Place, run: Run) -> LiveBaseline | Exception:
        """The old step is sent only inputs that the new one takes, or that look as valid."""
        found: Exception = NotApplicable(_ADDED)
        for wire, path in _ways_to_call(new, place):
            old = Endpoint(
                WIRES[wire](new.codec.step, path), place.function, new.settings, f"{new.label}@old"
            )
            old.unique_fields, old.fans_out = list(new.unique_fields), new.fans_out
            try:
                if self._is_there(old, new):
                    found = _uncompared(new, "its old release serves no input that was tried")
            except CannotJudge as why:
                raise SetupError(str(why)) from None
            make_repeatable(old)
            if old.discovered.reply:
                _settle_wire(new, wire)
                return LiveBaseline(old, None, wire)
        return found

    def _is_there(self, old: Endpoint, new: Endpoint) -> bool:
        is_there = False
        for given in self._inputs(new):
            try:
                reply = old.attempt(Call(old.payload_of(given.items), f"a valid call ({given.source})"))
            except Undeliverable:
                continue
            if reply.from_platform and reply.http not in _NO_SUCH_ROUTE:
                cause = old.masked(reply.response.cause or summary(reply.response))
                raise CannotJudge(f"the platform answered in place of {old.function.target.label}: {cause}")
            reply = (reply.http == 409 and with_new_ids(reply)) or reply
            is_there |= reply.http not in _NO_SUCH_ROUTE and not is_web_page(reply)
            if reply.served and not reply.flaws:
                old.discovered.reply, old.discovered.is_generated = reply, given.is_generated
                self._outputs.add(old.codec.step, reply.items)
                return True
        return is_there

    def _inputs(self, new: Endpoint) -> Iterator[Input]:
        found = new.discovered
        accepted = (
            [Input(tuple(found.reply.sent_items), found.source, found.is_generated)] if found.reply else []
        )
        # A refusal inside the pipeline can start a retry storm (K13).
        others = () if new.is_orchestrator else likely_inputs(new.codec.step, new.settings, self._outputs, [])
        return chain(accepted, others)


def _ways_to_call(new: Endpoint, place: Place) -> list[tuple[WireName, str]]:
    """Wires and paths, the likeliest first. A release may have gained or lost its HTTP bridge."""
    if place.function.target.bare_events:
        return [(WireName.INVOKE, "")]
    wires = [WireName.REST if new.function.target.bare_events else new.wire]
    wires += [WireName.REST] if _has_guessed_wire(new) else []
    paths = [place.route] if place.route else [new.path, *new.codec.step.routes]
    return list(dict.fromkeys((wire, path) for wire in wires for path in paths if path or wire is new.wire))


def _has_guessed_wire(new: Endpoint) -> bool:
    is_named = new.run.settings.wire_of(new.name) or new.function.target.bare_events
    return isinstance(new.discovered.obstacle, CannotJudge) and not is_named


def _settle_wire(new: Endpoint, wire: WireName) -> None:
    """A step that has begun to refuse every ordinary input does not show its wire, but its old release does."""
    if _has_guessed_wire(new) and wire is not WireName.INVOKE:
        new.codec, new.wire = WIRES[wire](new.codec.step, new.path), wire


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


def _read_folder(path: Path) -> _Folder:
    report, recording = read_recording(path)
    if not recording.behaviours:
        why = f"it stopped: {report.stopped}" if report.stopped else "it was filtered, or had record = false"
        raise SetupError(f"the run in {path} recorded no step, since {why.rstrip('.')}.")
    if not report.is_comparison_clean:
        raise SetupError(
            f"the run in {path} did not pass its own comparison, so it may hold a broken release. Compare with the "
            "last release that passed, or record this one anew without --tpf-against."
        )
    types = types_in(recording.types)

    def baseline(stored: StoredSamples) -> RecordedBaseline:
        was = stored.step
        declared = Step(was.name, was.shape, types[was.input], types[was.output], (was.path,))
        return RecordedBaseline(stored, recording, declared, was.wire)

    return _Folder(path, report, list(map(baseline, recording.behaviours)))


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


def _new_step(step: Endpoint, removed: list[str], is_old_pipeline_known: bool = True) -> Exception:
    """It may be an old step under another name. One that gives what it takes can stand between any two."""
    is_between = step.input_type.name == step.output_type.name
    if step.is_orchestrator or (not removed and (is_old_pipeline_known or is_between)):
        return NotApplicable(_ADDED)
    instead = f", and only it has {some_of(removed, 6)}" if removed else ", or has it under another name"
    advice = (
        f"If it was renamed, compare with a recording, or give its old URL as --tpf-against={step.name}=URL."
    )
    got = f"{_ADDED}{instead}. {advice}"
    pattern = f"{step.name}: the step is new, and was compared with nothing"
    return Broken(
        [
            Finding(
                sent="",
                expected="a step to compare with",
                got=got,
                field="(step)",
                change="new",
                pattern=pattern,
            )
        ]
    )


def _uncompared(step: Endpoint, why: str) -> Exception:
    """No release passes with a step that nothing has checked. An orchestrator's logic is in its steps."""
    is_covered = step.is_orchestrator or step.settings.examples or step.discovered.reply is None
    return Unverified(why) if is_covered else CannotJudge(f"it was not compared: {why}")


def _best_of(recorded: list[RecordedBaseline], name: str, step: Endpoint) -> Baseline | Exception:
    named = [one for one in recorded if one.declared.name == name]
    if not named:
        return _uncompared(step, "the recorded run did not call it")
    best = max(named, key=lambda one: (bool(one.stored.observations), one.wire is step.wire))
    if best.stored.observations:
        return best
    why = f"the old release's answers were not recorded: {best.stored.gap}"
    return CannotJudge(why) if best.stored.was_cut_short else _uncompared(step, why)


def _run_beside(run: Run, most_calls: int) -> Run:
    """The old release has a log and a cap of its own, so that nothing that it does counts against the new one."""
    dependencies = {name: one for name, one in run.settings.dependencies.items() if not one.listen}
    old = Run(run.settings.model_copy(update={"witness": WitnessSettings(), "dependencies": dependencies}))
    old.secrets, old.cited, old.id_prefix = run.secrets, run.cited, f"{run.id_prefix}old-"
    old.effect_budgets, old.tracers = run.effect_budgets, run.tracers
    old.limits.max_calls, old.limits.stopped = most_calls, run.limits.stopped
    return old


def _why_it_may_act(step: Endpoint, deployment: Deployment, old: KnownDeployment) -> str | None:
    """--tpf-harmless covers an old release that we start with the same settings, and no deployed one."""
    assert deployment.pipeline
    settings, specs = step.run.settings, old.targets.functions
    spec = next((spec for name, spec in specs.items() if name_key(name or "") == name_key(step.name)), None)
    spec = spec or specs.get(None)
    is_deployed = spec and not (spec.is_ours_to_start or old.targets.reference)
    reached = [step.name, *(deployment.pipeline.step_names if step.is_orchestrator else ())]
    if settings.harmless:
        reached = reached if is_deployed else []
    else:
        # The sandbox may hold the new release's step, and not the old one's.
        reached = [name for name in reached if settings.is_confined(name) and not old.confines(name)]
    if (step.effects and (is_deployed or step.is_orchestrator)) or any(
        settings.for_step(name).acts for name in reached
    ):
        return f"a call to it has side effects. {_MAY_BE_PRODUCTION} Write [[steps.{step.name}.examples]] for it."
    for name in filter(irreversible_action, undeclared_actors(reached, settings)):
        return (
            f"{name} {irreversible_action(name)}, going by its name. {_MAY_BE_PRODUCTION} "
            f"If that is not real there either, set side_effects = false under [steps.{name}]."
        )
    return None


def _why_not_to_call(step: Endpoint, deployment: Deployment, old: KnownDeployment) -> str | None:
    if reason := _why_it_may_act(step, deployment, old):
        return reason
    if not step.is_orchestrator:
        return None
    settings = step.run.settings
    is_held = (
        has_real_effects(settings, name) or own.skip or own.fields for name, own in settings.steps.items()
    )
    if step.witness and any(is_held):
        return f"only the witness holds a run to the settings of its steps. {_MAY_BE_PRODUCTION}"
    spec = old.targets.functions.get(ORCHESTRATOR) or old.targets.functions.get(None)
    return (
        "an old orchestrator that we start would not know where its steps are"
        if spec and spec.is_ours_to_start
        else None
    )


def _only_in_openapi(deployment: Deployment, olds: list[Endpoint], settings: Settings) -> list[str] | None:
    """None where the old release does not describe itself."""
    assert deployment.pipeline
    routes = {route.rstrip("/") for step in deployment.pipeline.steps for route in step.routes}
    functions = dict.fromkeys(old.function for old in olds if old.function.runs_tpf)
    documents = list(filter(None, (openapi_at(Place(function), settings) for function in functions)))
    if not documents:
        return None
    return [
        step.name
        for document in documents
        for step in document.steps
        if routes.isdisjoint(route.rstrip("/") for route in step.routes)
    ]


def _is_same_url(new: Endpoint, old: Endpoint) -> bool:
    return new.function.is_url and new.function.target.label == old.function.target.label
