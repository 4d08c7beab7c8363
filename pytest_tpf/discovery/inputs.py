"""The inputs worth trying on a step, the likeliest to be accepted first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.contract.jsonvalue import Json, digest, loads
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.errors import SetupError
from pytest_tpf.files import read_text
from pytest_tpf.generate.dictionary import NO_DICTIONARY, Dictionary, interleaved
from pytest_tpf.generate.first_inputs import valid_looking, with_one_guess
from pytest_tpf.generate.hints import mended
from pytest_tpf.generate.plausible import larger_value, plausible_values
from pytest_tpf.pipeline.model import Step
from pytest_tpf.pipeline.types import PayloadType
from pytest_tpf.settings import StepSettings

_SHORT_STREAM = 3
_MOST_MENDED, _MOST_MENDED_IN_SANDBOX = 40, 400
_FROM_CODE = "generated from the step's code and data"
_FROM_REFUSALS = "generated from the step's error messages"
_MOST_FIELDS_ASKED_FOR = 6
_FIELD_ASKED_FOR = re.compile(r"\b([a-z]\w*)['\"`]? (?:is required|must not be (?:null|blank|empty))")
_SOME_UUID = "3f2b8c1e-5d4a-4e6f-9a7b-0c1d2e3f4a5b"


@dataclass(frozen=True)
class Input:
    items: tuple[Json, ...]
    # Where it came from, as in "the output of crawl-source".
    source: str
    is_generated: bool = False
    # Whether the user gave it as an array, and so as a stream. None where we made it.
    is_stream: bool | None = None
    follows_step_before: bool = False
    # The only wire that it is worth trying on.
    wire: WireName | None = None


@dataclass
class Outputs:
    """What the steps before have really given."""

    by_type: dict[str, Input] = field(default_factory=dict)
    latest: Input | None = None

    def add(self, step: Step, items: Sequence[Json]) -> None:
        if items:
            self.latest = self.by_type[step.output.name] = Input(
                tuple(items), f"the output of {step.name}", follows_step_before=True
            )


def read_input(path: Path) -> Input:
    try:
        value = loads(read_text(path, "input file"))
    except ValueError as error:
        raise SetupError(f"the input file {path} is not JSON: {error}") from None
    items = value if isinstance(value, list) else [value]
    if not items or not all(isinstance(item, dict) for item in items):
        raise SetupError(f"the input file {path} must hold a JSON object, or an array of one or more objects")
    return Input(tuple(items), str(path), is_stream=isinstance(value, list))


def likely_inputs(
    step: Step,
    own: StepSettings,
    outputs: Outputs,
    answers: list[Reply],
    dictionary: Dictionary | None = None,
) -> Iterator[Input]:
    """`answers` grows as the inputs are tried: for a type with no known fields, a refusal may name one."""
    dictionary = dictionary or NO_DICTIONARY
    earlier = outputs.by_type.get(step.input.name) or (None if step.input.described else outputs.latest)
    if earlier:
        yield replace(earlier, items=earlier.items[:_SHORT_STREAM])
        if step.shape.streams_in and len(earlier.items) > _SHORT_STREAM:
            yield earlier
    if dictionary.accepted:
        yield Input(dictionary.accepted, "what its zip accepted in the sandbox", True)
    values = plausible_values(step.input, own.fields)
    known = valid_looking(step.input, dictionary, own.fields) if dictionary else []
    for value in {digest(one): one for one in (*known, *values)}.values():
        yield Input((value,), "generated", True)
    if step.shape.streams_in:
        # A step that compares or merges items may refuse a stream of one.
        values = known or values
        yield Input((values[0],) * _SHORT_STREAM, "generated", True)
        yield Input(tuple(values[:_SHORT_STREAM]), "generated", True)
    if not step.input.described:
        yield from _asked_for(step, answers)
    yield from _as_refusals_suggest(step, answers, dictionary)


def inputs_like(first: Endpoint, answers: list[Reply]) -> Iterator[Input]:
    """For an orchestrator: its first step's input. If we made that up and a later step refuses, a larger one."""
    is_generated = first.discovered.is_generated
    yield Input(tuple(first.items_of(first.accepted.payload)), f"the input of {first.name}", is_generated)
    # After a 5xx, another try could start a retry storm (K13).
    if is_generated and answers and all(reply.refused for reply in answers):
        yield Input((larger_value(first.input_type, first.settings.fields),), "generated", True)


def _asked_for(step: Step, answers: list[Reply]) -> Iterator[Input]:
    sample: dict[str, str] = {}
    for _ in range(_MOST_FIELDS_ASKED_FOR):
        texts = [
            reply.status.message if reply.status else str(reply.response.body[:2000]) for reply in answers
        ]
        names = [
            name for text in texts for name in _FIELD_ASKED_FOR.findall(text[:2000]) if name not in sample
        ]
        if not names:
            return
        sample[names[0]] = _SOME_UUID if names[0].endswith("Id") else "text"
        guess = plausible_values(PayloadType.inferred(step.input.name, sample), {})[0]
        yield Input((guess,), _FROM_REFUSALS, True)


def _as_refusals_suggest(step: Step, answers: list[Reply], dictionary: Dictionary) -> Iterator[Input]:
    """Changes one field at a time. A change that draws a new complaint, or reaches new code, is kept."""
    refusals = [reply for reply in answers if _is_telling(reply) and any(reply.sent_items)]
    # Where the wire is not known yet, it is one on which the step has read the input.
    furthest = [max(refusals, key=_progress)] if any(one.coverage for one in refusals) else []
    naming = (one for one in refusals if any(name in one.wording for name in step.input.fields))
    wire = next((one.endpoint.wire for one in (*furthest, *naming, *refusals)), None)
    refusals = [reply for reply in refusals if reply.endpoint.wire is wire]
    tried = {digest(reply.sent_items[0]) for reply in refusals}
    # One start for each complaint. Of those that got equally far, the last is taken first.
    starts = {_complaint(one): one for one in reversed(refusals)}
    guesses = {one: _guesses_after(step, one, dictionary) for one in refusals[::-1] if one in starts.values()}
    is_sandboxed = any(one.coverage and one.endpoint.run.settings.is_confined(step.name) for one in refusals)
    while guesses and len(tried) < (_MOST_MENDED_IN_SANDBOX if is_sandboxed else _MOST_MENDED):
        start = max(reversed(guesses), key=_progress)
        item = next((one for one in guesses[start] if digest(one) not in tried), None)
        if item is None:
            del guesses[start]
            continue
        tried.add(digest(item))
        yield Input((item,), _FROM_CODE if dictionary else _FROM_REFUSALS, True, wire=wire)
        if _is_telling(reply := answers[-1]) and starts.setdefault(_complaint(reply), reply) is reply:
            guesses[reply] = _guesses_after(step, reply, dictionary)


def _progress(refusal: Reply) -> tuple[int, int]:
    """Bean validation runs none of the team's code, and lists every violation."""
    return len(refusal.coverage), -len(refusal.wording) if refusal.coverage else 0


def _is_telling(reply: Reply) -> bool:
    """TPF may hide why a call was refused (K10), but not how far it got."""
    is_measured = bool(reply.coverage) and reply.outcome in ("refused", "hidden")
    return is_measured or bool(reply.refused and reply.wording)


def _guesses_after(step: Step, refusal: Reply, dictionary: Dictionary) -> Iterator[Json]:
    item, type = refusal.sent_items[0], step.input.as_field()
    if not isinstance(item, dict):
        return iter(())
    known = with_one_guess(item, type, dictionary, refusal.wording) if dictionary else ()
    return interleaved([mended(item, type, refusal.wording), known])


def _complaint(refusal: Reply) -> object:
    """Its words, without the values that it quotes, and the code that it reached."""
    quoted = {str(value) for values in refusal.input.values() for value in values}
    words = (word for word in re.findall(r"[\w.@-]+", refusal.wording) if word not in quoted)
    return " ".join(sorted(words)) if refusal.refused else "", refusal.coverage
