"""Finds a call that a step accepts, and with it the step's path, wire and, if need be, shape."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import CannotJudge, Undeliverable, Unverified
from pytest_tpf.contract.edits import Malform
from pytest_tpf.discovery.inputs import Input
from pytest_tpf.discovery.refusal_diagnosis import explain_refusals, unreadable_stream
from pytest_tpf.discovery.unique_fields import with_new_ids
from pytest_tpf.pipeline.types import PayloadType

_NO_SUCH_METHOD = (405, 501)
# These come before any step runs. Any other refusal may follow an effect, such as a charge that was declined.
_REFUSED_UNREAD = (405, 406, 415)


@dataclass
class Search:
    """`candidates` are the ways in which the step may be served, the likeliest first."""

    candidates: list[Endpoint]
    shape_is_known: bool
    answers: list[Reply] = field(default_factory=list)
    # The answers to an input that we did not make up.
    _to_real_inputs: list[Reply] = field(default_factory=list)
    # Where an app has answered.
    _path: str | None = None
    _second_best: tuple[Reply, Input] | None = None

    def run(self, inputs: Iterable[Input]) -> Endpoint | None:
        """The endpoint, with what was discovered of it; None where no app answers at any of the paths."""
        try:
            best = self._best(inputs) or self._second_best
        except _Silent as silent:
            return silent.endpoint
        if best is None:
            present = [reply for reply in self.answers if reply.endpoint.path == self._path]
            return explain_refusals(present, self._to_real_inputs) if present else None
        reply, given = best
        endpoint = reply.endpoint
        found = endpoint.discovered
        found.reply, found.source, found.is_generated = reply, given.source, given.is_generated
        found.follows_step_before = given.follows_step_before
        if not endpoint.input_type.described:
            guessed = PayloadType.inferred(endpoint.input_type.name, endpoint.item)
            endpoint.codec.step = replace(endpoint.codec.step, input=guessed)
        return endpoint

    def _best(self, inputs: Iterable[Input]) -> tuple[Reply, Input] | None:
        for given in inputs:
            for reply in self._answers_to(given):
                if unreadable_stream(reply):
                    return None
                gave_null = reply.is_null_result and not reply.endpoint.shape.streams_out
                if not (reply.served and reply.reading.in_form) or gave_null:
                    continue
                flawed = bool(reply.flaws and reply.response.body)
                if reply.items or (flawed and self.shape_is_known):
                    return reply, given
                # An empty or unreadable success will do, if no input or shape gives a better one.
                self._second_best = self._second_best or (reply, given)
                if not flawed and (self.shape_is_known or not reply.flaws):
                    self.candidates = [reply.endpoint]
                    break
            if self._path is None:
                break
        return None

    def _answers_to(self, given: Input) -> Iterator[Reply]:
        """The app's answers, from the first path at which there is one."""
        absent: set[str] = set()
        about = "a generated input" if given.is_generated else f"a valid call ({given.source})"
        for endpoint in self.candidates:
            if (
                endpoint.path in absent
                or self._path not in (None, endpoint.path)
                or given.wire not in (None, endpoint.wire)
                or (given.is_stream and not endpoint.shape.streams_in)
            ):
                continue
            endpoint.discovered.is_generated = given.is_generated
            try:
                reply = endpoint.attempt(Call(endpoint.payload_of(given.items), about))
                if reply.http == 409:
                    # An earlier run may have used the same ids.
                    reply = with_new_ids(reply) or reply
                self.answers.append(reply)
                is_absent = self._path is None and _is_absent(reply)
                if reply.http in _REFUSED_UNREAD or (is_absent and reply.http == 404):
                    endpoint.effects.refund()
                if is_absent:
                    absent.add(endpoint.path)
                    continue
            except Unverified as why:
                advice = f"Supply a valid input with --tpf-input={endpoint.name}=FILE.json."
                none_accepted = CannotJudge(f"{why}, and accepted none. {advice}")
                endpoint.discovered.obstacle = none_accepted if self.answers else why
                raise _Silent(endpoint) from None
            except CannotJudge as why:
                if isinstance(why, Undeliverable) and len(self.candidates) > 1:
                    continue
                endpoint.discovered.obstacle = why
                raise _Silent(endpoint) from None
            self._path = endpoint.path
            self._to_real_inputs += [] if given.is_generated else [reply]
            yield reply


class _Silent(Exception):
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint


def _is_absent(reply: Reply) -> bool:
    """Whether there is no step at this path, or none that we may reach."""
    if reply.from_platform:
        return reply.http < 500
    if reply.http != 404:
        return reply.http in _NO_SUCH_METHOD or is_web_page(reply)
    # A 404 may be a business rule's. A step then says something else to a request that it cannot read.
    damage = reply.endpoint.damages(reply.call.payload)[0]
    unreadable = replace(reply.call, dispatch=None).with_edit(Malform(damage.name), damage.about)
    return reply.endpoint.attempt(unreadable).http == 404


def is_web_page(reply: Reply) -> bool:
    # Some frameworks label any text as HTML, so the body must agree.
    return reply.response.media_type == "text/html" and reply.response.body.lstrip().startswith(b"<")
