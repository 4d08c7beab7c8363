"""Turns the steps of one layout into endpoints, each with a call that works."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice

from pytest_tpf.checks.call import Call, Reply
from pytest_tpf.checks.endpoint import Endpoint
from pytest_tpf.checks.evidence import summary
from pytest_tpf.checks.inputs import Input, Outputs, likely_inputs
from pytest_tpf.checks.layout import Function, Layout
from pytest_tpf.checks.outcomes import CannotJudge, Unverified
from pytest_tpf.checks.search import Search, is_web_page, make_repeatable
from pytest_tpf.checks.subject import UncalledStep
from pytest_tpf.checks.witness import Witness
from pytest_tpf.contract.function_errors import function_error
from pytest_tpf.contract.messages import Origin
from pytest_tpf.contract.shapes import ORCHESTRATOR, REMOTE_WIRES, Shape, WireName
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.model import Pipeline, Step
from pytest_tpf.pool import Pool
from pytest_tpf.report.model import Outcome
from pytest_tpf.settings import Settings
from pytest_tpf.wires import WIRES
from pytest_tpf.wires.base import set_body

# An envelope receiver refuses an operator's message, but an operator may read a BytesValue as its own.
_DETECTION_ORDER = (WireName.REST, WireName.OPERATOR, WireName.ENVELOPE_PROTOBUF, WireName.ENVELOPE_JSON)
# A refusal inside the pipeline can start a retry storm (K13), so an orchestrator gets few guesses.
_GUESSES_FOR_AN_ORCHESTRATOR = 2
_HOW_TO_PLACE = (
    "Give each step's function with --tpf-target=STEP=URL, or all of them with --tpf-target=outputs.json. "
    "Or leave a step out, with skip = true under [steps.STEP] in pytest-tpf.toml."
)
_LEFT_OUT = "left out by skip = true in the settings"


@dataclass
class Locator:
    pipeline: Pipeline
    layout: Layout
    settings: Settings
    pool: Pool
    given_inputs: dict[str, Input]
    # The steps whose shape is to be detected.
    shapeless: set[str]
    endpoints: list[Endpoint] = field(default_factory=list)
    uncalled: list[UncalledStep] = field(default_factory=list)
    # For each step that no app answered for, what did answer.
    absences: dict[str, str] = field(default_factory=dict)
    _last_answers: dict[str, Reply] = field(default_factory=dict)
    _outputs: Outputs = field(default_factory=Outputs)

    def locate_steps(self) -> None:
        default = self.layout.default
        unnamed = [
            s.name for s in self.pipeline.steps if not s.no_endpoint and not self.layout.own_function(s.name)
        ]
        unnamed = [name for name in unnamed if not self.settings.for_step(name).skip]
        if default and default.line.target.bare_events and len(unnamed) > 1:
            raise SetupError(
                f"{default.line.target.label} takes bare events, so it is the native handler of one step. "
                f"Say which: --tpf-target=STEP=TARGET, where STEP is one of {', '.join(unnamed)}."
            )
        for step in self.pipeline.steps:
            function = self.layout.function_of(step.name)
            if step.no_endpoint:
                self._leave(step, Outcome.NOT_APPLICABLE, step.no_endpoint)
            elif self.settings.for_step(step.name).skip:
                self._leave(step, Outcome.UNVERIFIED, _LEFT_OUT)
            elif function:
                self._locate(step, function, expected=True)
            elif not self.layout.partial:
                self._leave(step, Outcome.ERROR, f"no target was given for it. {_HOW_TO_PLACE}")
        self._mark_collisions()

    def locate_orchestrator(self, witness: Witness | None) -> None:
        step, own = self.pipeline.orchestrator, self.layout.own_function(ORCHESTRATOR)
        function, chosen = own or self.layout.default, self.settings.for_step(ORCHESTRATOR)
        if step is None or not (function or chosen.skip):
            return
        left_out = [inner.name for inner in self.pipeline.steps if self.settings.for_step(inner.name).skip]
        if chosen.skip or function is None:
            self._leave(step, Outcome.UNVERIFIED, _LEFT_OUT)
        elif left_out and witness is None and "skip" not in chosen.model_fields_set:
            reason = (
                f"it would run {', '.join(left_out)}, which the settings leave out. "
                "To call it all the same, set skip = false under [steps.orchestrator]."
            )
            self._leave(step, Outcome.UNVERIFIED, reason)
        elif own or self._may_hold_orchestrator(function):
            downstream = list(self.endpoints)
            endpoint = self._locate(step, function, expected=own is not None)
            if endpoint:
                endpoint.downstream, endpoint.first_step, endpoint.witness = (
                    downstream,
                    self._first_step(),
                    witness,
                )
                endpoint.fans_out |= any(inner.shape.streams_out for inner in self.pipeline.steps)
                make_repeatable(endpoint)

    def _may_hold_orchestrator(self, function: Function) -> bool:
        """A receiver of remote calls has none, though it may well answer at any path."""
        wires = {endpoint.wire for endpoint in self.endpoints if endpoint.line is function.line}
        is_receiver = bool(wires) and wires <= REMOTE_WIRES and not function.runs_tpf
        return not (is_receiver or function.line.target.bare_events)

    def _leave(self, step: Step, outcome: Outcome, reason: str, target: str | None = None) -> None:
        shape = None if step.name in self.shapeless else step.shape
        self.uncalled.append(UncalledStep(step.name, shape, outcome, reason, target))

    def _locate(self, step: Step, function: Function, expected: bool) -> Endpoint | None:
        candidates = self._candidates(step, function)
        search = Search(candidates, shape_is_known=step.name not in self.shapeless)
        endpoint: Endpoint | None = candidates[0]
        if self.settings.dry_run:
            items = next(iter(self._inputs(step, search))).items
            candidates[0].footing.first_guess = candidates[0].ruled(
                [*items] if step.shape.streams_in else items[0]
            )
        else:
            endpoint = search.run(self._inputs(step, search))
            # A front for bare events may refuse a rest call outright, as it does NDJSON.
            suspect = endpoint or next((one for one in candidates if not one.path), None)
            if suspect and suspect.wire is WireName.REST and self._is_native(suspect, function):
                search = Search(self._candidates(step, function, WireName.INVOKE), search.shape_is_known)
                endpoint = search.run(self._inputs(step, search))
            if search.answers:
                self._last_answers[step.name] = search.answers[-1]
            if endpoint is None and expected:
                self._note_absence(step, function, search)
            elif endpoint and endpoint.footing.reply:
                self._outputs.add(step, endpoint.accepted_reply.items)
                endpoint.footing.source = search.source
        if endpoint:
            self.endpoints.append(endpoint)
        return endpoint

    def _named_wire(self, step: str) -> WireName | None:
        return self.layout.wire or self.settings.for_step(step).wire or self.settings.wire

    def _candidates(self, step: Step, function: Function, wire: WireName | None = None) -> list[Endpoint]:
        wire = wire or self._named_wire(step.name)
        if function.line.target.bare_events:
            if wire not in (None, WireName.INVOKE):
                raise SetupError(
                    f"{function.line.target.label} answers no API Gateway event, so it cannot speak the {wire} wire. "
                    'Leave the wire to be detected, or say which events it takes: events = "v2" or "v1".'
                )
            wire = WireName.INVOKE
        shapes = list(Shape) if step.name in self.shapeless else [step.shape]
        return [
            Endpoint(WIRES[name](replace(step, shape=shape), path), function.line, self.pool, self.settings)
            for path in self._paths(step, function, wire)
            for name in ([wire] if wire else _likely_wires(step, function, path))
            for shape in shapes
        ]

    def _paths(self, step: Step, function: Function, wire: WireName | None) -> list[str]:
        if path := self.settings.for_step(step.name).path or function.route:
            return [path]
        if function.line.target.bare_events:
            return [""]
        # A function of one step's own may serve it at its URL, as a hand-written receiver does.
        is_its_own = function is not self.layout.default or len(self.pipeline.steps) == 1
        if (
            self.layout.at_routes
            or not is_its_own
            or (step.name == ORCHESTRATOR and wire is not WireName.INVOKE)
        ):
            return list(step.routes)
        remote = step.remote or wire not in (None, WireName.REST)
        return ["", *step.routes] if remote else [*step.routes, ""]

    def _inputs(self, step: Step, search: Search) -> Iterable[Input]:
        if given := self.given_inputs.get(step.name):
            return [given]
        own = self.settings.for_step(step.name)
        if step.name != ORCHESTRATOR:
            return likely_inputs(step, own, self._outputs, search.answers)
        if (first := self._first_step()) and first.footing.reply:
            items = first.items_of(first.accepted.payload)
            return [Input(tuple(items), f"the input of {first.name}")]
        return islice(likely_inputs(step, own, Outputs(), search.answers), _GUESSES_FOR_AN_ORCHESTRATOR)

    def _first_step(self) -> Endpoint | None:
        names = [step.name for step in self.pipeline.steps[:1]]
        return next((endpoint for endpoint in self.endpoints if endpoint.name in names), None)

    def _is_native(self, endpoint: Endpoint, function: Function) -> bool:
        """Whether a URL passes bodies on as bare events. Only a failure tells it from `rest`."""
        if self._named_wire(endpoint.name) or function.runs_tpf or not function.by_url:
            return False
        try:
            response = endpoint.attempt(
                Call([] if endpoint.shape.streams_in else {}).with_change(set_body(b"true"), "")
            ).response
        except CannotJudge:
            return False
        return response.origin is not Origin.PLATFORM and function_error(response.body) is not None

    def _note_absence(self, step: Step, function: Function, search: Search) -> None:
        first, label = search.answers[0], function.line.target.label
        if first.response.origin is Origin.PLATFORM:
            seen = f"the platform answered in place of {label}: {first.response.cause or summary(first.response)}"
            advice = ""
        else:
            paths = " or ".join(dict.fromkeys(reply.request.path or "/" for reply in search.answers))
            seen = f"{label} answers POST {paths} with {first.http}"
            seen += " and a web page" if is_web_page(first) else ""
            advice = f". {_HOW_TO_PLACE}"
        self.absences[step.name] = first.endpoint.masked(seen)
        is_named = self.layout.own_function(step.name) is not None
        self._leave(step, Outcome.ERROR, self.absences[step.name] + advice, label if is_named else None)

    def _mark_collisions(self) -> None:
        at_place: dict[tuple[object, str], list[Endpoint]] = defaultdict(list)
        for endpoint in self.endpoints:
            if endpoint.wire is WireName.REST:
                at_place[endpoint.line, endpoint.path.rstrip("/")].append(endpoint)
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
                    if all(self.layout.own_function(one.name) for one in sharing) and not self.layout.partial:
                        got += ". Both were given the same target: is that meant?"
                    endpoint.footing.collision = seen.finding("a path of its own", got, known="K4")
            for endpoint in hidden if len(hidden) < len(sharing) else ():
                endpoint.footing.reply = None
                endpoint.footing.obstacle = Unverified("another step answers at its path (K4)")


def _answers_as_itself(endpoint: Endpoint) -> bool:
    return endpoint.footing.reply is not None and not endpoint.accepted_reply.reading.flaws


def _likely_wires(step: Step, function: Function, path: str) -> list[WireName]:
    if step.name == ORCHESTRATOR or (function.runs_tpf and path in step.routes and not step.remote):
        return [WireName.REST]
    wires = [wire for wire in _DETECTION_ORDER if wire is not WireName.OPERATOR or _has_messages(step)]
    return sorted(wires, key=lambda wire: not (step.remote and wire is WireName.OPERATOR))


def _has_messages(step: Step) -> bool:
    try:
        WIRES[WireName.OPERATOR](step, "")
    except SetupError:
        return False
    return True
