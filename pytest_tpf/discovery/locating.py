"""Turns the steps of one layout into endpoints, each with a call that works."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.dependencies import Witnessed
from pytest_tpf.calls.effects import EffectCosts
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.function import Function
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.reply import summary
from pytest_tpf.calls.run import Run
from pytest_tpf.calls.subject import UncalledStep
from pytest_tpf.contract.edits import Malform
from pytest_tpf.contract.function_errors import function_error
from pytest_tpf.contract.shapes import OPERATOR_WIRES, ORCHESTRATOR, REMOTE_WIRES, Shape, WireName
from pytest_tpf.discovery.examples import example_inputs, hold_calls_for_team_cases
from pytest_tpf.discovery.inputs import Input, Outputs, inputs_like, likely_inputs
from pytest_tpf.discovery.layout import Layout, Place
from pytest_tpf.discovery.orchestrator import (
    effects_of_a_run,
    harm_of_a_run,
    inherited_unique_fields,
    orchestrator_settings,
)
from pytest_tpf.discovery.refusal_diagnosis import blame_queued_steps
from pytest_tpf.discovery.search import Search, is_web_page
from pytest_tpf.discovery.unique_fields import make_repeatable
from pytest_tpf.discovery.witnessing import Witness
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.model import Pipeline, Step
from pytest_tpf.report.model import Outcome
from pytest_tpf.settings import StepSettings
from pytest_tpf.wires import WIRES
from pytest_tpf.wires.invoke import NOT_AN_OBJECT

# An envelope receiver refuses an operator's message, but an operator may read a BytesValue as its own.
_DETECTION_ORDER = (
    WireName.REST,
    WireName.OPERATOR,
    WireName.ENVELOPE_PROTOBUF,
    WireName.ENVELOPE_JSON,
    WireName.OPERATOR_ENVELOPE,
)
# A refusal inside the pipeline can start a retry storm (K13), so an orchestrator gets few guesses.
_GUESSES_FOR_AN_ORCHESTRATOR = 2
_HOW_TO_PLACE = (
    "Give each step's function with --tpf-target=STEP=URL, or all of them with --tpf-target=outputs.json. "
    "Or leave a step out, with skip = true under [steps.STEP] in pytest-tpf.toml."
)
_LEFT_OUT = "left out by skip = true in the settings"


@dataclass(frozen=True)
class Absence:
    """What answered where a step was looked for."""

    seen: str
    # The platform's answers come with advice of their own.
    is_platforms: bool

    def as_error(self, advice: str) -> SetupError:
        return SetupError(self.seen if self.is_platforms else f"no TPF step was found: {self.seen}. {advice}")


@dataclass
class Locator:
    pipeline: Pipeline
    layout: Layout
    run: Run
    given_inputs: dict[str, Input]
    # The steps whose shape is to be detected.
    shapeless: set[str]
    # Whether the run has the same steps on other wires too.
    names_wires: bool
    endpoints: list[Endpoint] = field(default_factory=list)
    uncalled: list[UncalledStep] = field(default_factory=list)
    absences: dict[str, Absence] = field(default_factory=dict)
    _last_answers: dict[str, Reply] = field(default_factory=dict)
    _outputs: Outputs = field(default_factory=Outputs)
    # For the orchestrator.
    _witness: Witnessed | None = None
    _effects_of_a_run: EffectCosts = field(default_factory=EffectCosts)

    def __post_init__(self) -> None:
        self._settings = self.run.settings

    def locate_steps(self) -> None:
        default = self.layout.default
        unnamed = [
            s.name for s in self.pipeline.steps if not s.no_endpoint and not self.layout.own_place(s.name)
        ]
        unnamed = [name for name in unnamed if not self._settings.for_step(name).skip]
        if default and default.function.target.bare_events and len(unnamed) > 1:
            raise SetupError(
                f"{default.function.target.label} takes bare events, so it is the native handler of one step. "
                f"Say which: --tpf-target=STEP=TARGET, where STEP is one of {', '.join(unnamed)}."
            )
        for step in self.pipeline.steps:
            place, own = self.layout.place_of(step.name), self._settings.for_step(step.name)
            if step.no_endpoint:
                self._leave(step, Outcome.NOT_APPLICABLE, step.no_endpoint)
            elif own.skip:
                self._leave(step, Outcome.UNVERIFIED, _LEFT_OUT)
            elif place:
                self._locate(step, place, own, expected=True)
            elif not self.layout.partial:
                self._leave(step, Outcome.ERROR, f"no target was given for it. {_HOW_TO_PLACE}")
        self._mark_collisions()
        for endpoint in self.endpoints:
            endpoint.pipeline_steps = list(self.endpoints)
        self.run.pool.map(make_repeatable, self.endpoints)

    def locate_orchestrator(self, witness: Witness | None) -> None:
        step, own = self.pipeline.orchestrator, self.layout.own_place(ORCHESTRATOR)
        place, chosen = own or self.layout.default, self._settings.for_step(ORCHESTRATOR)
        if step is None or not (place or chosen.skip):
            return
        if chosen.skip or place is None:
            self._leave(step, Outcome.UNVERIFIED, _LEFT_OUT)
            return
        if not (own or self._may_hold_orchestrator(place.function)):
            return
        if witness:
            self._witness = Witnessed(
                witness.server.url,
                tuple(witness.steps),
                witness.retry_limit,
                witness.has_default_read_timeout,
            )
        settings = orchestrator_settings(self._settings, self.pipeline, has_witness=witness is not None)
        first = next(iter(self._inputs(step, settings, [])))
        costs = effects_of_a_run(
            self.run, self.pipeline, self.endpoints, first, has_witness=witness is not None
        )
        if isinstance(costs, str):
            self._leave(step, Outcome.UNVERIFIED, costs)
            return
        self._effects_of_a_run = costs
        is_unguarded = witness is None and "skip" not in chosen.model_fields_set
        if is_unguarded and (
            harm := harm_of_a_run(self._settings, self.pipeline, self.endpoints, settings, first)
        ):
            advice = "To call it anyway, set skip = false under [steps.orchestrator]."
            self._leave(step, Outcome.UNVERIFIED, f"{harm}. {advice}")
            return
        if endpoint := self._locate(step, place, settings, expected=own is not None):
            make_repeatable(endpoint)

    def _may_hold_orchestrator(self, function: Function) -> bool:
        """A receiver of remote calls has none, though it may well answer at any path."""
        wires = {endpoint.wire for endpoint in self.endpoints if endpoint.function is function}
        is_receiver = bool(wires) and wires <= REMOTE_WIRES and not function.runs_tpf
        return not (is_receiver or function.target.bare_events)

    def _leave(self, step: Step, outcome: Outcome, reason: str, target: str | None = None) -> None:
        shape = None if step.name in self.shapeless else step.shape
        self.uncalled.append(UncalledStep(step.name, self.run, shape, outcome, reason, target))

    def _locate(self, step: Step, place: Place, settings: StepSettings, expected: bool) -> Endpoint | None:
        candidates = self._candidates(step, place, settings)
        search = Search(candidates, shape_is_known=step.name not in self.shapeless)
        endpoint: Endpoint | None = candidates[0]
        if self._settings.dry_run:
            items = next(iter(self._inputs(step, settings, []))).items
            candidates[0].discovered.first_guess = candidates[0].ruled(candidates[0].payload_of(items))
        else:
            hold_calls_for_team_cases(candidates[0], is_before_search=True)
            endpoint = search.run(self._inputs(step, settings, search.answers))
            # A front for bare events may refuse a rest call outright, as it does NDJSON.
            suspect = endpoint or next((one for one in candidates if not one.path), None)
            if suspect and suspect.wire is WireName.REST and self._is_native(suspect):
                search = Search(
                    self._candidates(step, place, settings, WireName.INVOKE), search.shape_is_known
                )
                endpoint = search.run(self._inputs(step, settings, search.answers))
            if search.answers:
                self._last_answers[step.name] = search.answers[-1]
            if endpoint and endpoint.is_orchestrator:
                blame_queued_steps(endpoint, search.answers, self.pipeline)
            if endpoint is None and expected:
                self._note_absence(step, search.answers)
            elif endpoint and endpoint.discovered.reply:
                self._outputs.add(step, endpoint.accepted_reply.items)
        if endpoint:
            self.endpoints.append(endpoint)
            hold_calls_for_team_cases(endpoint)
        return endpoint

    def _named_wire(self, step: str) -> WireName | None:
        return self.layout.wire or self._settings.wire_of(step)

    def _candidates(
        self, step: Step, place: Place, settings: StepSettings, wire: WireName | None = None
    ) -> list[Endpoint]:
        wire, function = wire or self._named_wire(step.name), place.function
        if function.target.bare_events:
            if wire not in (None, WireName.INVOKE):
                raise SetupError(
                    f"{function.target.label} answers no API Gateway event, so it cannot speak the {wire} wire. "
                    'Leave the wire to be detected, or say which events it takes: events = "v2" or "v1".'
                )
            wire = WireName.INVOKE
        label = f"{step.name}@{wire}" if self.names_wires and step.name != ORCHESTRATOR else step.name
        candidates = [
            Endpoint(WIRES[name](replace(step, shape=shape), path), function, settings, label)
            for path in self._paths(step, place, wire)
            for name in ([wire] if wire else _likely_wires(step, function, path))
            for shape in self._shapes(step, name)
        ]
        for endpoint in candidates if step.name == ORCHESTRATOR else ():
            endpoint.pipeline_steps, endpoint.witness = list(self.endpoints), self._witness
            endpoint.fans_out |= any(inner.shape.streams_out for inner in self.pipeline.steps)
            endpoint.first_step, endpoint.effects = self._first_step(), self._effects_of_a_run
            endpoint.reaches_only_judged_steps = len(self.endpoints) == len(self.pipeline.steps) > 0
            endpoint.unique_fields += inherited_unique_fields(endpoint)
        return candidates

    def _shapes(self, step: Step, wire: WireName) -> list[Shape]:
        if step.name not in self.shapeless:
            return [step.shape]
        return [Shape.UNARY_UNARY] if wire in OPERATOR_WIRES else list(Shape)

    def _paths(self, step: Step, place: Place, wire: WireName | None) -> list[str]:
        if path := self._settings.for_step(step.name).path or place.route:
            return [path]
        if place.function.target.bare_events:
            return [""]
        # A function of one step's own may serve it at its URL, as a hand-written receiver does.
        is_its_own = place is not self.layout.default or len(self.pipeline.steps) == 1
        if (
            self.layout.at_routes
            or not is_its_own
            or (step.name == ORCHESTRATOR and wire is not WireName.INVOKE)
        ):
            return list(step.routes)
        remote = step.remote or wire not in (None, WireName.REST)
        return ["", *step.routes] if remote else [*step.routes, ""]

    def _inputs(self, step: Step, settings: StepSettings, answers: list[Reply]) -> Iterable[Input]:
        if given := self.given_inputs.get(step.name):
            return [given]
        examples = list(example_inputs(step, settings))
        if step in self.pipeline.steps[:1] and (whole := self.pipeline.orchestrator):
            examples += example_inputs(whole, self._settings.for_step(ORCHESTRATOR), "the orchestrator's ")
        return chain(examples, self._guesses(step, settings, answers))

    def _guesses(self, step: Step, settings: StepSettings, answers: list[Reply]) -> Iterable[Input]:
        if step.name != ORCHESTRATOR:
            return likely_inputs(step, settings, self._outputs, answers, self.run.dictionaries.get(step.name))
        if (first := self._first_step()) and first.discovered.reply:
            return inputs_like(first, answers)
        return islice(likely_inputs(step, settings, Outputs(), answers), _GUESSES_FOR_AN_ORCHESTRATOR)

    def _first_step(self) -> Endpoint | None:
        names = [step.name for step in self.pipeline.steps[:1]]
        return next((endpoint for endpoint in self.endpoints if endpoint.name in names), None)

    def _is_native(self, endpoint: Endpoint) -> bool:
        """Whether a URL passes bodies on as bare events. Only a failure tells it from `rest`."""
        function = endpoint.function
        if self._named_wire(endpoint.name) or function.runs_tpf or not function.is_url:
            return False
        codec = WIRES[WireName.INVOKE](endpoint.codec.step, endpoint.path)
        call = Call(endpoint.payload_of([{}])).with_edit(Malform(NOT_AN_OBJECT), "a boolean for the event")
        try:
            reply = Endpoint(codec, function, endpoint.settings, endpoint.label).attempt(call)
        except CannotJudge:
            return False
        return not reply.from_platform and function_error(reply.response.body) is not None

    def _note_absence(self, step: Step, answers: list[Reply]) -> None:
        first = answers[0]
        label = first.endpoint.function.target.label
        if first.from_platform:
            seen = f"{label} was not reached: {first.response.cause or summary(first.response)}"
        else:
            paths = " or ".join(dict.fromkeys(reply.request.path or "/" for reply in answers))
            seen = f"{label} answers POST {paths} with {first.http}"
            seen += " and a web page" if is_web_page(first) else ""
        self.absences[step.name] = absence = Absence(first.endpoint.masked(seen), first.from_platform)
        reason = absence.seen if absence.is_platforms else f"{absence.seen}. {_HOW_TO_PLACE}"
        self._leave(step, Outcome.ERROR, reason, label if self.layout.own_place(step.name) else None)

    def _mark_collisions(self) -> None:
        at_place: dict[tuple[Function, str], list[Endpoint]] = defaultdict(list)
        for endpoint in self.endpoints:
            if endpoint.wire is WireName.REST:
                at_place[endpoint.function, endpoint.path.rstrip("/")].append(endpoint)
        for sharing in (group for group in at_place.values() if len(group) > 1):
            hidden = [endpoint for endpoint in sharing if not _answers_as_itself(endpoint)]
            if self.absences and len(hidden) < len(sharing):
                # This function lacks other steps too, so it is one step's own, and hides nothing.
                for endpoint in hidden:
                    self.endpoints.remove(endpoint)
                    reason = f"another step answers at {endpoint.path}. {_HOW_TO_PLACE}"
                    self._leave(endpoint.codec.step, Outcome.ERROR, reason)
                continue
            names = " and ".join(endpoint.name for endpoint in sharing)
            for endpoint in sharing:
                if seen := self._last_answers.get(endpoint.name):
                    got = f"{names} both at {endpoint.path}"
                    if all(self.layout.own_place(one.name) for one in sharing) and not self.layout.partial:
                        got += ". Both were given the same target: is that meant?"
                    endpoint.discovered.collision = seen.finding("a path of its own", got, known="K4")
            for endpoint in hidden if len(hidden) < len(sharing) else ():
                endpoint.discovered.reply = endpoint.discovered.uncallable = None
                endpoint.discovered.obstacle = Unverified("another step answers at its path (K4)")


def _answers_as_itself(endpoint: Endpoint) -> bool:
    return endpoint.discovered.reply is not None and not endpoint.accepted_reply.flaws


def _likely_wires(step: Step, function: Function, path: str) -> list[WireName]:
    if step.name == ORCHESTRATOR or (function.runs_tpf and path in step.routes and not step.remote):
        return [WireName.REST]
    wires = [wire for wire in _DETECTION_ORDER if _can_carry(wire, step)]
    return sorted(wires, key=lambda wire: not (step.remote and wire is step.remote.wire))


def _can_carry(wire: WireName, step: Step) -> bool:
    try:
        WIRES[wire](step, "")
    except SetupError:
        return False
    return True
