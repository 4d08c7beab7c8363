"""Sends a step the inputs that reach its logic. The laws, the recording and the comparison all read the answers."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, walk
from pytest_tpf.core.behaviour import Behaviour, Sample
from pytest_tpf.core.diff import diff
from pytest_tpf.core.edge_inputs import empty_inputs, long_lists, short_streams, tricky_inputs
from pytest_tpf.core.guided_search import GuidedSearch, content_of
from pytest_tpf.core.learning import StepModel, learnt, space_of
from pytest_tpf.core.packing import is_taken
from pytest_tpf.core.real_outputs import inputs_from, most_varied, producers_of, traits_of
from pytest_tpf.core.thresholds import Line
from pytest_tpf.generate.domain import Domain, Freedom, Number
from pytest_tpf.generate.examples import items_in, served_examples
from pytest_tpf.generate.hints import named_constants
from pytest_tpf.generate.ids import TRACER
from pytest_tpf.generate.ordinary_values import is_fit
from pytest_tpf.generate.tricky_values import LONG_TEXTS
from pytest_tpf.pipeline.types import DISCRIMINATOR
from pytest_tpf.settings import EXPLORATION_CALLS, GUIDED_CALLS

_BATCH = 16
_LARGEST_NUMBER, _LONGEST_LIST, _LONGEST_TEXT = 10**6, 130, 2000
_MOST_CONSTANTS, _MOST_GAPS = 12, 40
_MOST_IDS, _CALLS_OF_A_HISTORY = 5, 4
# Under a cap that the user has set, the other checks need most of the calls.
_SHARE_OF_A_CAP = 8
# A reply of this size costs as much of the budget as one more call.
_BYTES_WORTH_A_CALL = 200_000


@dataclass(frozen=True)
class Link:
    """A reply of a step before, and this step's to an item of it."""

    source: Reply
    reply: Reply


def _share(step: Endpoint, percent: int) -> int:
    return EXPLORATION_CALLS[step.run.settings.depth] * percent // 100


def _cost(replies: Iterable[Reply | None]) -> int:
    return sum(1 + (one.recorded.response_bytes // _BYTES_WORTH_A_CALL if one else 0) for one in replies)


def _send(model: StepModel, payloads: Iterable[Json]) -> list[Reply | None]:
    space, about = model.space, "a varied input"
    return model.step.call_each(Call(space.with_fresh_ids(one), about, optional=True) for one in payloads)


def goes_deep(step: Endpoint) -> bool:
    """At `quick` depth, only a recording or a comparison is worth the calls."""
    settings = step.run.settings
    is_wanted = step.by_depth(bool(settings.against or settings.is_recorded), True, True)
    return is_wanted and step.takes_edge_values and not step.is_orchestrator


@shared
def thresholds(step: Endpoint) -> list[Reply]:
    """Each variant and optional part of the input, and both sides of each number at which the answers turn."""
    model = learnt(step)
    if not goes_deep(step):
        return []
    space, refused = model.space, [case for case in tricky_inputs(step) if not is_taken(case.reply)]
    empty_inputs(step)
    forms = list(islice(space.other_forms(), _share(step, 8)))
    replies = _send(model, forms)
    bases = [
        space.base,
        *(form for form, reply in zip(forms, replies, strict=True) if reply and reply.served),
    ]
    for base in bases:
        space.add(base)
    too_long = [
        case.changes[0][0] for case in refused if case.changes[0][1] in LONG_TEXTS and not case.changes[1:]
    ]
    domains = [one for one in space.domains.values() if one.is_quantity or one.field in too_long]
    others = model.draw(space.ordinary(), "thresholds")
    # A rule often holds for only one value of a flag, or beside other numbers than the accepted ones.
    for is_first, starts, percent in ((True, bases, 38), (False, [*others, *bases[1:]], 55)):
        plain = _plain(model, starts[0], is_first)
        replies += (tried := _send(model, [plain]))
        starts = [plain, *starts] if tried[0] and is_taken(tried[0]) else starts
        lines = [line for domain in domains if (line := _line(model, domain, starts, is_first))]
        replies += _follow(model, lines, _share(step, percent) - _cost(replies))
        replies += _long_outputs(model, lines) if is_first else []
    return list(filter(None, replies))


def _long_outputs(model: StepModel, lines: list[Line]) -> list[Reply | None]:
    """The longest stream that the settings allow, and half of that in case the step refuses it."""
    most = model.step.run.settings.max_stream_items
    asked = (
        (line, int(most / line.items_each / part)) for line in lines if line.items_each for part in (1, 2)
    )
    return _send(
        model,
        (
            model.space.with_quantity(line.base, line.domain, at)
            for line, at in asked
            if line.high < at <= line.domain.limits[1]
        ),
    )


def _plain(model: StepModel, payload: Json, flags: bool) -> Json:
    """With all flags alike, and lists of one, in which a sum is the one item's own value."""
    for domain in model.space.varying:
        if domain.form in ("length", "flag"):
            payload = (
                model.space.resized(payload, domain.field, 1)
                if domain.field.is_length
                else domain.field.set(payload, flags)
            )
    return payload


def _line(model: StepModel, domain: Domain, bases: list[Json], is_wide: bool) -> Line | None:
    """From the first base that has the field. A second line stays within what the first found to be served."""
    base = next((one for one in bases if any(value is not None for value in domain.field.get(one))), None)
    if base is None or (domain.is_prose and not is_wide):
        return None
    longest = min(_LONGEST_LIST, model.step.run.settings.max_stream_items)
    most = _LONGEST_TEXT if domain.is_prose else longest if domain.field.is_length else _LARGEST_NUMBER
    low, high = (domain.limits[0], min(domain.limits[1], most)) if is_wide else domain.served
    return Line(domain, base, min(max(low, int(domain.is_prose)), high), high)


def _follow(model: StepModel, lines: list[Line], budget: int) -> list[Reply | None]:
    """All lines advance together, a call each at a time, so that none can use up the others' calls."""
    made: list[Reply | None] = []
    choose: Callable[[Line], Number | None]
    for choose in (Line.next_rung, Line.next_probe):
        active = lines
        while active and (room := budget - _cost(made)) > 0:
            asked = [(line, at) for line in active if (at := choose(line)) is not None][:room]
            replies = _send(
                model, (model.space.with_quantity(line.base, line.domain, at) for line, at in asked)
            )
            for (line, at), reply in zip(asked, replies, strict=True):
                line.add(at, reply, model.behaviour.unstable)
            made += replies
            active = [line for line, _ in asked]
    for line in lines:
        line.report_to_domain()
    return made


@shared
def guided(step: Endpoint) -> GuidedSearch | None:
    """The values of its own code and data; and where its coverage shows, whatever leads further."""
    model, settings = learnt(step), step.run.settings
    if not (goes_deep(step) and model.space.dictionary):
        return None
    cases = (case.reply for case in (*empty_inputs(step), *tricky_inputs(step)))
    known = [*model.samples, step.accepted_reply, *thresholds(step), *cases]
    search = GuidedSearch(model, known)
    calls = GUIDED_CALLS[settings.depth] if settings.is_confined(step.name) else _share(step, 60)
    if settings.max_calls:
        calls = min(calls, settings.max_calls // (_SHARE_OF_A_CAP * len(step.pipeline_steps or [step])))
    started = time.monotonic()
    search.run(calls, settings.explore_seconds)
    if search.has_more and time.monotonic() - started > settings.explore_seconds > 0:
        step.run.notes.append(
            f"{step.label} was still being explored after {settings.explore_seconds:g} s. "
            "For more of its branches, raise explore_seconds."
        )
    return search


def _guided_replies(step: Endpoint, only_kept: bool = False) -> list[Reply]:
    search = guided(step)
    return [] if search is None else search.kept if only_kept else search.replies


def everyday_replies(step: Endpoint) -> list[Reply]:
    """Its successes for the inputs that any team would call ordinary."""
    with suppress(Unverified):
        model = learnt(step)
        tricky = (case for case in tricky_inputs(step) if case.reply.served)
        usual = (case.reply for case in tricky if all(model.space.is_ordinary(*one) for one in case.changes))
        return [step.accepted_reply, *model.samples, *usual]
    return [step.accepted_reply]


@shared
def links(step: Endpoint) -> list[Link]:
    """Each kind of output that the steps before it give for ordinary inputs."""
    step.needs_accepted_call()
    candidates: list[tuple[Reply, Json]] = []
    for before in (one for one in producers_of(step) if one.discovered.reply):
        sources = everyday_replies(before)
        # What keeps that step from being explored is told there.
        with suppress(Unverified, CannotJudge):
            varied = (*thresholds(before), *_guided_replies(before, only_kept=True))
            sources += [one for one in varied if one.served and not learnt(before).odd_values(one.payload)]
        candidates += [(source, payload) for source in sources for payload in inputs_from(step, source)]
    count = 1 if step.effects else step.by_depth(3 if goes_deep(step) else 1, 12, 60)
    traits = [traits_of(step.columns_of(payload)) for _, payload in candidates]
    chosen = [candidates[at] for at in sorted({0, *most_varied(traits, count - 1)}) if candidates]
    replies = step.call_each(Call(one, "that output", optional=True, may_act=True) for _, one in chosen)
    return [Link(source, reply) for (source, _), reply in zip(chosen, replies, strict=True) if reply]


@shared
def boundaries(step: Endpoint) -> list[Reply]:
    """Inputs in which many fields at once hold values on which rules turn."""
    model = learnt(step)
    if not goes_deep(step):
        return []
    space, known = model.space, [*thresholds(step), *(link.reply for link in links(step))]
    made = _send(model, _with_constants(model, known))
    served = [reply for reply in (*model.samples, *known, *made) if reply and reply.served]
    for reply in (one for one in served if one not in thresholds(step) and one not in model.samples):
        _take_in(model, reply.payload)
    # Each variant gets the same share.
    parents = defaultdict(list)
    for payload in [
        space.base,
        *(served[at].payload for at in most_varied([traits_of(one.input) for one in served], 12)),
    ]:
        parents[str([value for path, value in walk(payload) if path[-1] == DISCRIMINATOR][:3])].append(
            payload
        )
    starts = [some[at % len(some)] for at in range(4) for some in parents.values()]
    percent, budget = 100, _share(step, 90) - _cost(thresholds(step))
    while (room := min(budget - _cost(made), _BATCH)) > 0:
        inputs = space.boundary(starts, percent, model.behaviour.is_itemwise)
        replies = _send(model, model.draw(inputs, f"boundaries {len(made)}", room))
        # Rules between fields refuse many inputs in which everything is new.
        is_bold = sum(bool(reply and reply.served) for reply in replies) * 2 > room
        percent = min(percent * 2, 100) if is_bold else max(percent // 2, 20)
        made += replies
    return list(filter(None, made))


def _with_constants(model: StepModel, known: list[Reply]) -> list[Json]:
    """With each constant that a refusal names, as in "tier must be GOLD or SILVER"."""
    step, space = model.step, model.space
    refusals = [
        one
        for one in (*known, *(case.reply for case in (*empty_inputs(step), *tricky_inputs(step))))
        if one.refused
    ]
    domains = [
        one for one in space.domains.values() if one.form in ("constant", "text", "code") and not one.is_prose
    ]
    found: dict[tuple[Field, str], None] = {}
    for text in dict.fromkeys(reply.wording for reply in refusals):
        named = [one for one in domains if one.field.name.lower() in text.lower()]
        for word in named_constants(text):
            found |= {
                (one.field, word): None for one in named or domains if word != one.like and is_fit(word, one)
            }
    return [field.set(space.base, word) for field, word in list(found)[:_MOST_CONSTANTS]]


def _take_in(model: StepModel, payload: Json) -> None:
    """The fields and the constants of an input that was served."""
    model.space.add(payload)
    for field, value in model.space.values_in(payload):
        domain = model.space.domains.get(field)
        is_constant = isinstance(value, str) and len(value) < 40 and not TRACER.search(value)
        if domain and is_constant and domain.form != "time" and len(domain.seen) < _MOST_CONSTANTS:
            domain.note_served(value)


def accepted_sample(step: Endpoint) -> Sample:
    """The accepted call, which checks send again and again."""
    first = step.accepted_reply
    again = (
        one for one in step.replies if one.call.about == step.accepted.about and one.is_plain and one.served
    )
    return Sample(first, [one.with_ids_of(first) for one in islice(again, 4)])


@shared
def explored(step: Endpoint) -> list[Sample]:
    """All its well-formed inputs. Some are sent again, to show what is non-deterministic."""
    if step.effects and not step.is_orchestrator:
        return [_rationed_sample(step)]
    model = learnt(step)
    examples = [
        step.payload_of(items_in(one.input)) for one in served_examples(step.step, step.settings).values()
    ]
    replies = [*model.samples, *(case.reply for case in (*empty_inputs(step), *tricky_inputs(step)))]
    replies += [*short_streams(step), *(reply for some in long_lists(step).values() for reply in some)]
    replies += [
        *thresholds(step),
        *_guided_replies(step),
        *boundaries(step),
        *filter(None, _send(model, examples)),
    ]
    samples = [
        accepted_sample(step),
        model.repeated,
        *(Sample(one) for one in replies if one is not model.repeated.first),
    ]
    samples += [Sample(link.reply, is_real_output=True) for link in links(step)]
    if goes_deep(step) or step.run.settings.against or step.run.settings.is_recorded:
        _repeat_some(model, samples)
    if step.takes_edge_values and (step.run.settings.against or step.run.settings.is_recorded):
        samples += _with_history(model)
    return samples


def explored_with(old: Endpoint, new: Endpoint) -> list[Sample]:
    """The old release's samples, and its answers to the inputs that the new one's code has led to."""
    samples, found = explored(old), None
    with suppress(CannotJudge, Unverified):
        found = guided(new) if goes_deep(old) and not old.effects else None
    if found is None:
        return samples
    seen = {content_of(one.first.payload) for one in samples}
    is_free = old.run.settings.is_confined(old.name)
    unseen = [
        one for one in (found.replies if is_free else found.kept) if content_of(one.payload) not in seen
    ]
    payloads = (one.payload for one in unseen[: None if is_free else _share(old, 50)])
    return [*samples, *map(Sample, filter(None, _send(learnt(old), payloads)))]


def _with_history(model: StepModel) -> list[Sample]:
    """One input, before and after others about the same customer or order, which may rightly change its result."""
    if not model.space.id_fields or not (first := model.served()):
        return []
    fields = model.space.id_fields[: model.step.by_depth(2, _MOST_IDS, None)]
    kept = [[field] for field in fields] if fields[1:] else [[]]
    others = (model.space.with_fresh_ids(first.payload, but) for but in kept * _CALLS_OF_A_HISTORY)
    replies = model.step.call_all(
        Call(one, "an input with one id of an earlier one", optional=True) for one in others
    )
    twins = (reply.with_ids_of(first) for reply in replies if reply.served)
    # Only those that differ are kept, since each shows little of how often a result follows its ids.
    sample = Sample(first, twins=[twin for twin in twins if diff(first, twin, model.behaviour.unstable)][:2])
    send_again(model.step, [sample])
    return [sample]


def _rationed_sample(step: Endpoint) -> Sample:
    """The accepted call, and a twin if the step has a call to spare."""
    sample, space = accepted_sample(step), space_of(step)
    for domain in space.domains.values():
        domain.freedom = Freedom.FREE if domain.form == "uuid" else Freedom.FIXED
    with suppress(CannotJudge, Unverified):
        send_again(step, [sample] * bool(space.id_fields), space.with_fresh_ids)
    return sample


def _repeat_some(model: StepModel, samples: list[Sample]) -> None:
    """A rare answer may be chance, so each kind is sent again. So are the earliest, for what changes slowly."""
    step = model.step
    traits = [traits_of(one.first.output) | {("outcome", one.first.outcome)} for one in samples]
    count = max(_share(step, 6), 3) if goes_deep(step) else 1
    repeated = dict.fromkeys([1, *most_varied(traits, count)])
    behaviour = Behaviour(samples)
    is_fit_for_a_twin = [
        one.first.outcome == "served" and not behaviour.may_share_an_id(one.first) for one in samples
    ]
    others = [
        some if is_fit_for_a_twin[at] and at not in repeated else set() for at, some in enumerate(traits)
    ]
    twinned = dict.fromkeys([1, *most_varied(others, count)]) if model.space.id_fields else {}
    # Calls that share a blank or a made-up id may know of each other, and no others show that.
    served = [at for at, one in enumerate(samples) if one.first.outcome == "served"]
    for field in model.space.id_fields:
        sharing = (at for at in served if not TRACER.search(str(samples[at].first.input.get(field))))
        twinned |= dict.fromkeys(islice(sharing, 1, 3))
    # A step may take a sample of a long stream.
    longest = sorted(served, key=lambda at: -len(set().union(*samples[at].first.input.values())))
    repeated |= dict.fromkeys(longest[: 3 * goes_deep(step)])
    # A step may make up an id or read the clock where an input is missing.
    gaps = sorted(
        ((at, behaviour.gaps_in(samples[at].first)) for at in served), key=lambda pair: -len(pair[1])
    )
    repeated |= dict.fromkeys(
        islice({field: at for at, some in gaps for field in sorted(some)}.values(), _MOST_GAPS)
    )
    send_again(step, [samples[at] for at in repeated])
    send_again(step, [samples[at] for at in twinned], model.space.with_fresh_ids)


def send_again(
    step: Endpoint, samples: list[Sample], with_fresh_ids: Callable[[Json], Json] | None = None
) -> None:
    """Adds a repeat to each, or a twin."""
    about = "the same content, with other ids" if with_fresh_ids else "the same input again"
    payloads = (with_fresh_ids(one.first.payload) if with_fresh_ids else one.first.payload for one in samples)
    replies = step.call_each(Call(payload, about, optional=True, may_act=True) for payload in payloads)
    for sample, reply in zip(samples, replies, strict=True):
        if reply:
            (sample.twins if with_fresh_ids else sample.repeats).append(reply.with_ids_of(sample.first))
