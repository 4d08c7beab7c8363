"""One step on one wire at one address: what suites, and a team's own tests, make calls through."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.dependencies import Witnessed, failed_relays, gaps_in, own_calls, written
from pytest_tpf.calls.effects import EffectCosts
from pytest_tpf.calls.evidence import Evidence
from pytest_tpf.calls.function import Function
from pytest_tpf.calls.log import Case, RecordedCall
from pytest_tpf.calls.masking import MaskableReply
from pytest_tpf.calls.observation import Activity
from pytest_tpf.calls.outcomes import CannotJudge, Undeliverable, Unverified
from pytest_tpf.calls.repeats import Repeater, gateways_wording
from pytest_tpf.calls.reply_size import outgrew_lambda
from pytest_tpf.calls.subject import Subject
from pytest_tpf.calls.unique import UniqueField, with_unique_values
from pytest_tpf.contract.dependencies import DependencyCall
from pytest_tpf.contract.edits import Malform, Respell
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.headers import Dispatch, epoch_ms
from pytest_tpf.contract.jsonvalue import Json, JsonPath
from pytest_tpf.contract.messages import Origin, Request, TimedOut
from pytest_tpf.contract.secrets import secret_fields
from pytest_tpf.contract.shapes import ORCHESTRATOR, WireName
from pytest_tpf.contract.values import Columns, columns
from pytest_tpf.generate.rules import constrained
from pytest_tpf.pipeline.acting import calls_are_real
from pytest_tpf.pipeline.model import Step
from pytest_tpf.pipeline.types import PayloadType
from pytest_tpf.report.model import Finding
from pytest_tpf.sandbox.needs import lacks
from pytest_tpf.settings import StepSettings
from pytest_tpf.targets.base import HEALTH_REQUEST
from pytest_tpf.targets.code import Code
from pytest_tpf.targets.event_target import MAX_EVENT_BYTES
from pytest_tpf.wires.base import Damage, Wire

_ROOM_FOR_A_CHANGE, _HUGE_REQUEST_BYTES = 100_000, 1_000_000


@dataclass(eq=False, repr=False, kw_only=True)
class Reply(MaskableReply):
    """The app's answer to a call that was made through an endpoint."""

    endpoint: "Endpoint"

    def __repr__(self) -> str:
        finding = self.finding("")
        return f"<Reply to {finding.sent}: {finding.got}>"

    def finding(
        self, expected: str, got: str | None = None, known: str | None = None, after: Sequence["Reply"] = ()
    ) -> Finding:
        """Evidence that this reply is wrong.

        `known` names a known fault of TPF that it matches, and `after` the calls that it takes to show it.
        """
        return self.endpoint.evidence.of_replies([*after, self], expected, got, known)

    @property
    def relayed(self) -> list[tuple[Code | None, RecordedCall]]:
        steps = self.endpoint.pipeline_steps if self.endpoint.is_orchestrator else ()
        calls = ((step.function.target.code, one) for step in steps for one in step.run.log.of(step.label))
        during = (
            pair
            for pair in calls
            if not pair[1].case.call and 0 <= pair[1].started_at - self.at <= self.seconds
        )
        return sorted(during, key=lambda pair: pair[1].started_at)

    @property
    def dependency_calls(self) -> list[DependencyCall]:
        return own_calls(self.recorded)

    @property
    def activity(self) -> Activity | None:
        return written(self.recorded)

    @property
    def sent_secrets(self) -> list[tuple[JsonPath, str]]:
        """Values that we made up are no secrets, and a command must hold them to work."""
        step, edges = self.endpoint, self.call.edge_fields
        accepted = {text for _, text in secret_fields(step.item)} if edges and step.discovered.reply else ()
        return [
            (path, text)
            for item in self.sent_items
            for path, text in secret_fields(item)
            if (path[0] not in edges or text in accepted) and not step.was_generated(path, text)
        ]

    @property
    def run_secrets(self) -> dict[str, str]:
        return self.endpoint.run.secrets

    def request_with(self, payload: Json) -> Request:
        return self.endpoint.request_for(replace(self.call, payload=payload))


@dataclass
class Discovered:
    """What the search for an accepted call found out about an endpoint."""

    # The accepted call and the reply to it.
    reply: Reply | None = None
    # On a dry run: the input that would be tried first.
    first_guess: Json = None
    # Where its input came from, for people, and whether we made it up.
    source: str = ""
    is_generated: bool = True
    # Whether it is a real output of an earlier step.
    follows_step_before: bool = False
    # Why there is none, as the error that every check which needs one ends in.
    obstacle: CannotJudge | Unverified | None = None
    # Evidence that no input could have been accepted.
    uncallable: Finding | None = None
    # Evidence that another step of the same function has the same path.
    collision: Finding | None = None
    # How it was seen to behave, a sentence for each thing, once some check has had that learnt.
    learnt: list[str] = field(default_factory=list)


class Endpoint(Subject):
    wire: WireName

    def __init__(self, codec: Wire, function: Function, settings: StepSettings, label: str) -> None:
        super().__init__(codec.step.name, function.run, label)
        self.codec = codec
        self.function = function
        self.settings = settings
        self.wire = codec.name
        self.path = codec.path
        self.shape = codec.step.shape
        self.timeout = settings.timeout or self.run.settings.timeout
        self.is_orchestrator = self.name == ORCHESTRATOR
        self.evidence = Evidence(function)
        self.discovered = Discovered()
        # The fields that need a new value in each call.
        self.unique_fields = [
            UniqueField(Field.parse(name), rule.unique)
            for name, rule in settings.fields.items()
            if rule.unique
        ]
        is_rationed = settings.acts and calls_are_real(self.run.settings, self.name)
        self.effects = EffectCosts({self.run.effect_budget(self.name): 1} if is_rationed else {})
        # The endpoints of all the steps on this wire, in the pipeline's order.
        self.pipeline_steps: list[Endpoint] = []
        # For the orchestrator: the endpoint of the first step, if that one was called.
        self.first_step: Endpoint | None = None
        # For the orchestrator: whether every step that it runs has an endpoint in this run.
        self.reaches_only_judged_steps = False
        self.fans_out = self.shape.streams_out
        self.witness: Witnessed | None = None
        # An orchestrator takes one call at a time: overlapping runs would start cold steps, which stalls it.
        self._is_serial = function.target.one_at_a_time or self.is_orchestrator
        self.queue = function if function.target.one_at_a_time else self
        # How this endpoint read each of its calls in the log.
        self._replies: dict[int, Reply] = {}

    def __repr__(self) -> str:
        return f"<Endpoint {self.name} on {self.wire}>"

    @property
    def step(self) -> Step:
        return self.codec.step

    @property
    def input_type(self) -> PayloadType:
        return self.codec.step.input

    @property
    def output_type(self) -> PayloadType:
        return self.codec.step.output

    @property
    def changed_probes(self) -> frozenset[int]:
        """The ids in `Reply.coverage` that belong to lines which differ from the other build, old or new."""
        code = self.function.target.code
        return frozenset(code.changes.by_probe if code and code.changes else ())

    @property
    def accepted_reply(self) -> Reply:
        return self.needs_accepted_call()

    def needs_accepted_call(self) -> Reply:
        """End the check, with the cause, unless some call was accepted."""
        if self.discovered.reply is None:
            raise self.discovered.obstacle or CannotJudge(f"{self.name} has no accepted call")
        return self.discovered.reply

    @property
    def accepted(self) -> Call:
        """A call that the step was seen to accept."""
        return Call(self.accepted_reply.call.payload)

    @property
    def item(self) -> Json:
        """The accepted input; for streaming input, its first item."""
        return self.items_of(self.accepted.payload)[0]

    def items_of(self, payload: Json) -> list[Json]:
        """The items that a payload of this step holds; one for unary input."""
        return list(payload) if self.shape.streams_in else [payload]

    def payload_of(self, items: Iterable[Json]) -> Json:
        return list(items) if self.shape.streams_in else next(iter(items))

    def columns_of(self, payload: Json) -> Columns:
        return columns(self.items_of(payload), self.input_type.as_field())

    def was_generated(self, path: JsonPath, value: Json) -> bool:
        found = self.discovered
        return found.is_generated and (found.reply is None or (path, value) in secret_fields(self.item))

    @property
    def takes_edge_values(self) -> bool:
        chosen = self.settings.edge_values
        return not self.is_orchestrator if chosen is None else chosen

    def needs_edge_values(self) -> None:
        """End the check unless it may send the step odd and large inputs."""
        self.needs_accepted_call()
        if not self.takes_edge_values:
            raise Unverified(
                f"edge values are not sent to it. To send them, set edge_values = true under [steps.{self.name}]."
            )

    def needs_unlimited_calls(self) -> None:
        if self.effects:
            acting = next(iter(self.effects.costs)).step
            raise Unverified(f"{acting} has side effects, so its few calls are kept for retries")

    def needs_real_steps(self) -> None:
        """End the check if the witness makes up the answers of a step that this orchestrator runs."""
        if self.witness and (
            not self.reaches_only_judged_steps or any(one.effects for one in self.pipeline_steps)
        ):
            raise Unverified("the witness answers in a step's place, so its results do not follow its input")

    def with_item(self, item: Json, about: str = "a changed input") -> Call:
        """The accepted call, with `item` in place of the accepted one."""
        accepted = self.accepted
        return accepted.with_payload([item, *accepted.payload[1:]] if self.shape.streams_in else item, about)

    def ruled(self, payload: Json) -> Json:
        """`payload` with the pins and ranges of the settings applied. Every call's payload passes through it."""
        if not (rules := self.settings.fields):
            return payload
        return self.payload_of(constrained(item, rules, self.input_type) for item in self.items_of(payload))

    @property
    def max_request_bytes(self) -> int:
        """Unless the settings give a cap, there is room for the step's real input, however large that is."""
        settings, accepted = self.run.settings, self.discovered.reply
        if "max_request_bytes" in settings.model_fields_set:
            return settings.max_request_bytes
        needed = accepted.recorded.request_bytes + _ROOM_FOR_A_CHANGE if accepted else MAX_EVENT_BYTES
        return max(settings.max_request_bytes, needed)

    def damages(self, payload: Json) -> list[Damage]:
        return self.codec.damages(payload, keep=self.settings.fields)

    def epoch_ms(self, seconds_from_now: float = 0) -> int:
        """A time by the function's clock, which may be minutes off ours."""
        return epoch_ms(seconds_from_now + self.function.target.clock_offset)

    def new_dispatch(self) -> Dispatch:
        mark = self.run.new_id()
        return Dispatch(mark, f"{mark}-execution", f"{mark}-key", self.epoch_ms())

    def secrets(self) -> list[str]:
        return [*super().secrets(), *self.function.target.secrets()]

    @property
    def replies(self) -> list[Reply]:
        """The app's answer to every call in the log that was made through this endpoint, whoever made it."""
        return [reply for reply in self._logged() if reply.died or not reply.from_platform]

    @property
    def unanswered(self) -> list[Reply]:
        """The calls that no try got an answer to."""
        return [reply for reply in self._logged() if reply.recorded.no_answer and not reply.died]

    def shelve(self) -> None:
        self.run.log.shelve(self.label)
        for reply in list(self._replies.values()):
            reply.drop_caches()

    def _logged(self) -> list[Reply]:
        found = (self._replies.get(id(recorded)) for recorded in self.run.log.of(self.label))
        return [reply for reply in found if reply and not reply.recorded.was_lost]

    def call(self, call: Call | Json) -> Reply:
        """Make one call; a plain value is sent as the payload of one. Raises `CannotJudge` on no answer."""
        call = call if isinstance(call, Call) else Call(call, "the given input")
        return self.call_all([replace(call, optional=False)])[0]

    def call_all(self, calls: Iterable[Call]) -> list[Reply]:
        """Make calls side by side. The replies are in order, less those of dropped optional calls."""
        return [reply for reply in self.call_each(calls) if reply]

    def call_each(self, calls: Iterable[Call]) -> list[Reply | None]:
        """As `call_all`, with None for each dropped call."""
        cases = list(map(self._admitted, calls))
        accepted = self.discovered.reply
        # Each call in flight takes several times its size in memory.
        is_huge = accepted and accepted.recorded.request_bytes > _HUGE_REQUEST_BYTES
        # A lone call does not queue behind other steps' batches: it is often one link of a chain.
        send_each = map if self._is_serial or is_huge or len(cases) == 1 else self.run.pool.map
        return self._checked(list(send_each(self._deliver, cases)))

    @property
    def can_overlap(self) -> bool:
        return not self._is_serial and self.run.settings.concurrency > 1

    def call_together(self, calls: Iterable[Call]) -> list[Reply]:
        """Make a few calls that start at one instant, where `can_overlap`. Otherwise they go in turn."""
        batch = list(calls)
        if not self.can_overlap or len(batch) > self.run.settings.concurrency:
            return self.call_all(batch)
        cases = list(map(self._admitted, batch))
        with self.run.limits.slots(len(cases)):
            start = threading.Barrier(len(cases))
            replies = self.run.spare_pool.map(partial(self._deliver, start=start), cases)
        # Its control call needs a slot too.
        return [reply for reply in self._checked(replies) if reply]

    def reserved(self, whole_function: bool = False) -> AbstractContextManager[None]:
        """Does nothing: the checks of a step take turns, and a team's own test runs alone."""
        return nullcontext()

    def _admitted(self, call: Call) -> Case:
        if self.effects:
            # Any call but one that cannot be read may make a faulty step act.
            unreadable = (damage.name for damage in self.damages(call.payload) if damage.unreadable)
            if not call.malformation or call.malformation not in unreadable:
                self.effects.spend(self.name, call.may_act)
        return self.run.log.new_case(self.label, call)

    def _checked(self, replies: list[Reply | None]) -> list[Reply | None]:
        if any(reply and reply.from_bridge for reply in replies):
            # The bridge gives the same 500 for its own troubles. It is the app's only if the app still works.
            self.confirm_working()
        return replies

    def confirm_working(self) -> None:
        """Raise `CannotJudge` unless the accepted call still works, since a failure then shows nothing."""
        if self.discovered.reply and not self.effects:
            control = self._deliver(self.run.log.new_case(self.label, self.accepted))
            if control and not control.served:
                finding = control.finding("success, as before")
                raise CannotJudge(f"{self.name} now fails on a call that succeeded earlier", finding)

    def attempt(self, call: Call, timeout: float | None = None) -> Reply:
        """Make one call, and return whatever answered it, the platform too."""
        return self._answered(self._exchange(self._admitted(call), timeout))

    def may_be_lost(self, reply: Reply) -> bool:
        """For a staged call, which is sent only once."""
        return reply.recorded.origin is Origin.THROTTLE or (reply.from_platform and reply.http >= 500)

    def request_for(self, call: Call) -> Request:
        """Raises ValueError if the wire cannot carry it."""
        request = self.codec.request(call.payload, call.dispatch or self.new_dispatch())
        for edit in call.edits:
            if isinstance(edit, Malform):
                request = next(one for one in self.damages(call.payload) if one.name == edit.name).change(
                    request
                )
            elif isinstance(edit, Respell):
                request = self.codec.respelt(request, edit.style)
            else:
                request = self.codec.with_headers_changed(request, edit)
        return request

    def _deliver(self, case: Case, start: threading.Barrier | None = None) -> Reply | None:
        is_optional = case.call and case.call.optional
        try:
            reply = self._answered(self._exchange(case, start=start))
        except Undeliverable:
            if is_optional:
                return None
            raise
        if reply.died or not reply.from_platform:
            return reply
        if is_optional and 400 <= reply.http < 500:
            return None
        raise platform_answered(reply)

    def _answered(self, reply: Reply) -> Reply:
        if reply.recorded.no_answer and not reply.died:
            finding = reply.finding("an answer")
            raise CannotJudge(f"{self.name} gave no answer: {finding.got}", finding)
        return reply

    def _exchange(
        self, case: Case, timeout: float | None = None, start: threading.Barrier | None = None
    ) -> Reply:
        assert case.call
        reply = self._send(case, timeout or self.timeout, start)
        if reply.follows_lost_try and reply.http == 409 and case.call.dispatch is None:
            # The lost try did run, and the step knows its key. Only a new call can show what that one would have.
            reply.recorded.was_lost = True
            return self._exchange(case, timeout)
        # A JVM that has timed out under a fault is replaced.
        is_replaced = case.call.fault and self.function.target.confinement and not self.is_orchestrator
        if isinstance(reply.recorded.no_answer, TimedOut) and not is_replaced:
            label = self.function.target.label
            self.function.left_alone = f"{label} got no more calls after a call to {self.name} timed out"
        self._ration_after_escape()
        self._check_dependencies(reply)
        most_items = self.run.settings.max_stream_items if self.fans_out and not self.shape.streams_in else 0
        if case.call.optional and outgrew_lambda(reply, self.discovered.reply, most_items):
            raise Undeliverable(f"the reply of {self.name} would be larger than Lambda allows")
        self._replies[id(reply.recorded)] = reply
        return reply

    def _check_dependencies(self, reply: Reply) -> None:
        """Raises `CannotJudge` for a failure that says nothing of the step, since the sandbox lacked something."""
        if reply.served or reply.call.fault:
            return
        behind = self.pipeline_steps if self.is_orchestrator else ()
        relayed = (
            (step, one) for step in behind for one in failed_relays(self.run.log.of(step.label), reply.at)
        )
        for step, recorded in [(self, reply.recorded), *relayed]:
            accepted = step.discovered.reply
            if gaps := gaps_in(recorded, accepted.recorded if accepted else None):
                message = self.masked(f"{step.name} could not be judged: it {lacks(gaps)}.")
                if reply.call.optional and reply.refused:
                    # An odd value may well name a table or a secret that does not exist.
                    raise Undeliverable(message)
                raise CannotJudge(message, reply.finding("a result"))

    def _ration_after_escape(self) -> None:
        """From the call in which it first got round the sandbox, a step with side effects is as a deployed one."""
        confinement = self.function.target.confinement
        has_escaped = confinement is not None and bool(confinement.escapes)
        if has_escaped and self.settings.acts and not (self.effects or self.run.settings.harmless):
            budget = self.run.effect_budget(self.name)
            budget.spent += 1
            self.effects = EffectCosts({budget: 1})

    def _send(self, case: Case, timeout: float, start: threading.Barrier | None) -> Reply:
        try:
            case, request = self._prepared(case)
        finally:
            if start:
                start.wait()
        call = case.call
        assert call
        send = partial(self.function.send, case, request, timeout, has_slot=start is not None)
        if call.staged:
            # A second try would meet what the first has left behind, so the check starts afresh if this one is lost.
            return Reply(self.codec, call, send(), endpoint=self)
        control = partial(self._control, case, start is not None) if self._has_control else None
        repeater = Repeater(
            self.function, send, timeout, control, partial(self._suspect, call), not self.effects
        )
        repeater.calls_others = self.is_orchestrator and not self.witness
        reply = Reply(
            self.codec, call, repeater.answer(), endpoint=self, follows_lost_try=repeater.may_have_run_before
        )
        is_silent = isinstance(reply.recorded.no_answer, TimedOut)
        reply.died = repeater.is_confirmed and reply.from_platform and bool(control) and not is_silent
        reply.hung = reply.died and repeater.hit_function_timeout
        return reply

    def prepared(self, call: Call) -> Call:
        """The call as it goes out: pinned, with new unique values, ids and key. Sending that twice is a retry."""
        payload = self.ruled(call.payload)
        if self.unique_fields and not call.is_resent:
            payload = self.payload_of(with_unique_values(self.items_of(payload), self.unique_fields))
        return replace(call, payload=payload, dispatch=call.dispatch or self.new_dispatch(), is_resent=True)

    def _prepared(self, case: Case) -> tuple[Case, Request]:
        assert case.call
        call = self.prepared(case.call)
        try:
            request = self.request_for(call)
        except ValueError as error:
            cause = self.masked(f"the {self.wire} wire cannot carry {call.about}: {error}")
            raise Undeliverable(cause) from None
        if len(request.body) > (limit := self.max_request_bytes):
            raise Undeliverable(f"a request to {self.name} would exceed max_request_bytes ({limit:,})")
        return replace(case, call=call), request

    @property
    def _has_control(self) -> bool:
        return (self.discovered.reply is not None and not self.effects) or self.function.answers_health

    def _control(self, case: Case, has_slot: bool) -> RecordedCall:
        control, request = Case(f"{case.id}/control"), HEALTH_REQUEST
        if self.discovered.reply and not self.effects:
            control, request = self._prepared(Case(control.id, self.label, self.accepted))
        return self.function.send(control, request, self.timeout, has_slot)

    def _suspect(self, call: Call, recorded: RecordedCall) -> object:
        """A 5xx with no Status may be a gateway's in words of its own. An orchestrator's may be a lost step's."""
        if recorded.status == call.known_failure:
            return None
        response = recorded.response
        status = self.codec.read(response).status if response else None
        if self.is_orchestrator and not self.witness and not call.malformation and recorded.status != 504:
            return (recorded.status, str(status), None if status or not response else response.body[:200])
        return gateways_wording(self.function, self.codec, recorded)


def platform_answered(reply: Reply) -> CannotJudge:
    cause = reply.endpoint.masked(reply.response.cause or f"HTTP {reply.http}")
    return CannotJudge(
        f"the platform answered in place of {reply.endpoint.name}: {cause}",
        reply.finding("the app's own answer"),
    )
