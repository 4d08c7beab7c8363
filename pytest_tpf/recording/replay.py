"""Sends the calls of a finding again, from its recording alone."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import get_args

from pydantic import TypeAdapter

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.instances import another_instance
from pytest_tpf.calls.masking import with_secrets
from pytest_tpf.calls.run import Run
from pytest_tpf.calls.unique import new_value
from pytest_tpf.contract import headers
from pytest_tpf.contract.edits import Edit, SetHeader
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, mapped_texts, replaced, walk
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.discovery.known_deployment import KnownDeployment
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.model import Pipeline, Step
from pytest_tpf.pool import side_by_side
from pytest_tpf.recording.model import Answer, Recording, StoredCall, StoredStep
from pytest_tpf.recording.types import types_in
from pytest_tpf.report.redaction import MASK
from pytest_tpf.wires import WIRES

_EDITS = {kind.__name__: kind for kind in get_args(Edit)}
# A time in a header that is this near to its call was reckoned from the clock, and moves with it.
_NEAR_MS = 30 * 86_400_000


class Replay:
    """`targets` are as for --tpf-target. With none, each call goes where it went before."""

    def __init__(
        self,
        recording: Recording,
        calls: Sequence[StoredCall],
        targets: Sequence[str],
        run: Run,
        stack: ExitStack,
        say: Callable[[str], None],
    ) -> None:
        self._calls = calls
        self._old_prefix = recording.id_prefix
        self.salt = recording.salt
        self._run = run
        self._renewed: dict[Json, Json] = {}
        types = types_in(recording.types)
        steps = {
            one.name: Step(one.name, one.shape, types[one.input], types[one.output], (one.path,))
            for one in (call.step for call in calls)
        }
        self._endpoints: dict[str, Endpoint] = {}
        # A secret that is missing is told before any function is started.
        self._payloads = [self._payload_for(call) for call in calls]
        pipeline = Pipeline("replay", "the recording", None, tuple(steps.values()))
        opened: dict[tuple[str, ...], KnownDeployment] = {}
        for stored in (call.step for call in calls):
            if (named := tuple(targets) or (stored.target,)) not in opened:
                opened[named] = KnownDeployment(named, pipeline, run, Path(), stack, say)
            if stored.label not in self._endpoints:
                self._endpoints[stored.label] = self._endpoint(stored, steps[stored.name], opened[named])

    def _endpoint(self, stored: StoredStep, step: Step, elsewhere: KnownDeployment) -> Endpoint:
        place = elsewhere.ready_place(stored.name, stored.wire)
        if place is None:
            raise SetupError(f"no target is given for {stored.name}. Add --target={stored.name}=TARGET.")
        if place.function.target.bare_events and stored.wire is not WireName.INVOKE:
            label = place.function.target.label
            raise SetupError(f"{label} takes bare events, and these calls are for the {stored.wire} wire")
        codec = WIRES[stored.wire](step, place.route or stored.path)
        return Endpoint(codec, place.function, self._run.settings.for_step(stored.name), stored.label)

    @property
    def target_labels(self) -> list[str]:
        return list(dict.fromkeys(one.function.target.label for one in self._endpoints.values()))

    def send(self) -> list[Reply]:
        """A reply for each call, in the finding's order."""
        offset = next(iter(self._endpoints.values())).function.target.clock_offset
        # One shift for all dispatch times, so that a retry keeps the time of its first try.
        sent_shift_ms = round((time.time() + offset - min(call.answer.at for call in self._calls)) * 1000)
        replies: dict[int, Reply] = {}
        for group in self._overlapping():
            first = self._calls[group[0]]
            # A deadline is as far from its call as it was then, however long the calls before it have taken.
            shift_ms = round((time.time() + offset - first.answer.at) * 1000)
            with ExitStack() as stack:
                steps = [self._endpoints[self._calls[index].step.label] for index in group]
                if first.call.fault and group[1:] and steps[1].function.target.one_at_a_time:
                    steps[1] = stack.enter_context(another_instance(steps[1]))
                calls = (self._call(index, shift_ms, sent_shift_ms) for index in group)
                sends = [partial(step.attempt, call) for step, call in zip(steps, calls, strict=True)]
                replies |= zip(group, side_by_side(sends), strict=True)
        return [replies[index] for index in range(len(self._calls))]

    def _overlapping(self) -> Iterator[list[int]]:
        """The calls in the order in which they began, with those together that were in flight at one time."""
        group: list[int] = []
        ends = 0.0
        for index, call in sorted(enumerate(self._calls), key=lambda pair: pair[1].answer.at):
            if group and call.answer.at >= ends:
                yield group
                group = []
            group.append(index)
            ends = max(ends, call.answer.at + call.seconds)
        yield group

    def _call(self, index: int, shift_ms: int, sent_shift_ms: int) -> Call:
        stored = self._calls[index]
        dispatch = stored.call.dispatch
        assert dispatch
        ids: dict[str, Json] = {
            n: self.fresh(text) for n, text in asdict(dispatch).items() if isinstance(text, str)
        }
        ids["later_keys"] = tuple(map(self.fresh, dispatch.later_keys))
        return replace(
            stored.call,
            payload=self._payloads[index],
            dispatch=replace(dispatch, **ids, sent_at_ms=dispatch.sent_at_ms + sent_shift_ms),
            edits=tuple(self._edit(kind, fields, stored, shift_ms) for kind, fields in stored.edits),
        )

    def _edit(self, kind: str, fields: dict[str, Json], stored: StoredCall, shift_ms: int) -> Edit:
        if kind not in _EDITS:
            raise SetupError("a later pytest-tpf made this call. Use the version that wrote the report.")
        edit: Edit = TypeAdapter(_EDITS[kind]).validate_python(fields)
        if not isinstance(edit, SetHeader):
            return edit
        if MASK in edit.values:
            raise SetupError(
                f"the header {edit.name} held a secret, which was not recorded. Run the test again."
            )

        def moved(text: str) -> str:
            is_time = edit.name.lower() in (headers.DEADLINE, headers.DISPATCH_TIME) and len(text) == 13
            is_near = is_time and text.isdecimal() and abs(int(text) - stored.answer.at * 1000) < _NEAR_MS
            return str(int(text) + shift_ms) if is_near else self.fresh(text)

        return replace(edit, values=tuple(map(moved, edit.values)))

    def fresh(self, text: str) -> str:
        """With this run's ids for the recorded run's, so that calls which shared a key still do."""
        return text.replace(self._old_prefix, self._run.id_prefix)

    def _payload_for(self, stored: StoredCall) -> Json:
        payload = mapped_texts(stored.call.payload, lambda text, _: self.fresh(text))
        templates = {field.names: field.template for field in stored.step.unique_fields}
        for path, value in list(walk(payload)):
            if Field.at(path) in templates and isinstance(value, str | int):
                fresh = self._renewed.setdefault(value, new_value(value, templates[Field.at(path)]))
                payload = replaced(payload, path, fresh)
        return with_secrets(payload, self._secret_in)

    def _secret_in(self, variable: str) -> str:
        if not (secret := os.environ.get(variable)):
            raise SetupError(
                f"these calls hold a secret, which was not recorded. Set the variable {variable}."
            )
        self._run.secrets[secret] = variable
        return secret

    def as_if_replayed(self, answer: Answer) -> Answer:
        """A recorded answer, with the ids and unique values that the replay has in place of theirs."""

        def renewed(text: str, _: object) -> str:
            for old, new in self._renewed.items():
                text = text.replace(old, new) if isinstance(old, str) else text
            return self.fresh(text)

        return TypeAdapter(Answer).validate_python(mapped_texts(asdict(answer), renewed))
