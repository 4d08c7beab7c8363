"""What went wrong in one trial: a call with a fault injected, or with none, and TPF's retry of it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import reduce
from itertools import dropwhile
from operator import and_, or_

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.contract.dependencies import INJECTED, DependencyCall, Fault, FaultKind, Protocol, Site
from pytest_tpf.contract.jsonvalue import walk
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.contract.values import shown
from pytest_tpf.core.clock import follows_clock
from pytest_tpf.core.diff import diff
from pytest_tpf.core.learning import learnt
from pytest_tpf.core.writes import effects, is_best_effort, made, writes_of, writes_to
from pytest_tpf.report.text import counted

# These ask the caller to come again.
_TRY_LATER = (408, 409, 425, 429)
_DIGEST = re.compile(r"[\w+/]{20}|\w{8}-\w{4}-[35]")
_STORES = ("postgres", "dynamodb", "s3")
_OTHER_RESULT = "another result"
_MAY_BE_A_QUERY = "If that request changes nothing, list it under reads for its dependency."


class Kind(Enum):
    LOST_WRITE = auto()
    SECOND_EFFECT = auto()
    NO_TIMEOUT = auto()
    RELAYED_ERROR = auto()
    NO_RECOVERY = auto()
    CUT_RESULT = auto()
    # No fault in itself, but releases must agree on it.
    ANSWER = auto()


@dataclass(frozen=True)
class Symptom:
    kind: Kind
    # Follows the word "it", and is the same for any input.
    text: str
    expected: str = field(default="", compare=False)
    detail: str = field(default="", compare=False)
    # As a `Violation` has it.
    doubt: str = field(default="", compare=False)

    @property
    def is_of_values(self) -> bool:
        return self.text.endswith(_OTHER_RESULT)


STAYS_DOWN = "serves no call afterwards"
DOES_WITHOUT = Symptom(Kind.ANSWER, "succeeds without it")
TORN = Symptom(Kind.ANSWER, "leaves its other writes there, as if outside a transaction")


def has_sent(site: Site) -> Symptom:
    return Symptom(Kind.ANSWER, f"has by then written to {site.dependency} {site.resource or site.operation}")


@dataclass
class Trial:
    step: Endpoint
    # None for a plain retry.
    fault: Fault | None
    # Undisturbed calls with the same content.
    usual: list[Reply]
    # The try, and any retry.
    replies: list[Reply]
    # A new call afterwards.
    control: Reply | None = None
    symptoms: list[Symptom] = field(default_factory=list)

    @property
    def hit(self) -> DependencyCall | None:
        return next(
            (call for reply in self.replies for call in reply.dependency_calls if call.injected), None
        )

    @property
    def name(self) -> str:
        """Completes the word "when"."""
        if self.fault and self.fault.kind is FaultKind.SLOW:
            return f"a retry overlaps the first try at {self.fault.site}"
        return str(self.fault or "a call is retried")

    @property
    def afterwards(self) -> list[DependencyCall]:
        """What the first try did once the fault had hit."""
        return list(dropwhile(lambda call: not call.injected, self.replies[0].dependency_calls))[1:]


def symptoms_of(trial: Trial) -> list[Symptom]:
    kind = trial.fault.kind if trial.fault else None
    if kind in (None, FaultKind.SLOW):
        return [*_second_effects(trial), *(() if kind else _shared_keys(trial))]
    if kind is FaultKind.PAGES or (kind is FaultKind.PARTIAL and trial.hit and not trial.hit.is_write):
        return list(_cut_result(trial))
    judges = (_answer, _lost_writes, _second_effects, _no_timeout, _relayed_errors, _no_recovery)
    return [symptom for judge in judges for symptom in judge(trial)]


def _declare(trial: Trial, otherwise: str) -> str:
    step = trial.step
    return (
        ""
        if step.settings.acts
        else f"{otherwise} To make this a failure, set side_effects = true under [steps.{step.name}]."
    )


def _other_result(trial: Trial) -> str:
    """How the first try's result, or a value that it wrote, differs from the usual one."""
    usual = trial.usual[0]
    twin, first = (one.with_ids_of(usual) for one in (trial.usual[-1], trial.replies[0]))
    if fields := diff(usual, first, {*learnt(trial.step).behaviour.unstable, *diff(usual, twin)}):
        return first.text or f"{shown(first.output, fields)}, and not {shown(usual.output, fields)}"
    for target in made(writes_of(trial.step, [usual])):
        was, again, now = (writes_to(target, one) for one in (usual, twin, first))
        fields = (
            diff(was, now, diff(was, again)) if len(was.items) == len(again.items) == len(now.items) else []
        )
        if fields := [field for field in fields if not follows_clock(was, now, field, [field])]:
            return f"it writes {shown(now.output, fields)} to {target}, and not {shown(was.output, fields)}"
    return ""


def _missing(trial: Trial) -> dict[str, str]:
    """For each target that lacks writes: how many it got."""
    due = reduce(and_, (made(writes_of(trial.step, [one])) for one in trial.usual))
    done = made(writes_of(trial.step, trial.replies))
    return {target: f"{done[target]} of {counted(due[target], 'write')}" for target in due - done}


def is_final(reply: Reply) -> bool:
    """Whether it is a refusal that TPF does not retry."""
    return reply.refused and reply.http not in _TRY_LATER and reply.endpoint.wire is not WireName.INVOKE


def _answer(trial: Trial) -> Iterator[Symptom]:
    first, hit = trial.replies[0], trial.hit
    assert hit
    if not first.served:
        yield Symptom(Kind.ANSWER, "answers with a 4xx" if is_final(first) else "fails", detail=first.text)
        # Others have then been told of something that is not stored.
        if hit.is_write and hit.injected is FaultKind.ERROR and hit.dependency in _STORES:
            told = (call for call in first.dependency_calls if call.writes and call.dependency not in _STORES)
            # An object has to come first only for a message that names it.
            named = str(hit.parameters.get("Key")) if hit.dependency == "s3" else ""
            yield from dict.fromkeys(has_sent(call.site) for call in told if named in str(call.parameters))
            beside = (call for call in first.dependency_calls if call.dependency == hit.dependency)
            if any(call.writes and call.site != hit.site for call in beside):
                yield TORN
        return
    if hit.error and not any(call.site == hit.site and not call.error for call in trial.afterwards):
        yield DOES_WITHOUT
    if other := _other_result(trial):
        yield Symptom(Kind.ANSWER, f"succeeds with {_OTHER_RESULT}", detail=other)


def _cut_result(trial: Trial) -> Iterator[Symptom]:
    first, hit = trial.replies[0], trial.hit
    assert hit
    if hit.injected is FaultKind.PARTIAL and not (first.served or is_final(first)):
        return
    lost = [f"{count} to {target}" for target, count in _missing(trial).items()] if first.served else []
    if detail := _other_result(trial) or ", ".join(lost):
        doubt = (
            "Its query has a limit, so one page may be intended." if hit.page and hit.page.has_limit else ""
        )
        yield Symptom(Kind.CUT_RESULT, f"gives {_OTHER_RESULT}", "the same result and writes", detail, doubt)


def _lost_writes(trial: Trial) -> Iterator[Symptom]:
    first, hit = trial.replies[0], trial.hit
    assert hit
    if (
        not trial.replies[-1].served
        or is_best_effort(trial.step, str(hit.site))
        or _is_in_an_outbox(trial, hit)
    ):
        return
    missing = _missing(trial)
    own = {
        write.target
        for call in trial.usual[0].dependency_calls
        if call.site == hit.site
        for write in call.writes
    }
    # It has stored something, and has not marked that as sent.
    is_pending = writes_of(trial.step, [first]) and any(
        target.upper().endswith((" UPDATE", " DELETE")) for target in missing.keys() - own
    )
    for target, count in missing.items():
        if first.served and is_pending and own and hit.protocol is not Protocol.POSTGRES:
            doubt = "If something sends it later, as with an outbox, declare it under best_effort."
        elif target in _queries(trial):
            doubt = _MAY_BE_A_QUERY
        elif target in own and (not first.served or hit.injected is FaultKind.PARTIAL):
            doubt = ""
        else:
            doubt = _declare(trial, "If that write may be lost, declare it under best_effort.")
        text = f"succeeds {'' if first.served else 'on the retry '}without all its writes to {target}"
        yield Symptom(Kind.LOST_WRITE, text, "a failure, or every write", count, doubt)


def _is_in_an_outbox(trial: Trial, hit: DependencyCall) -> bool:
    """Whether the body of the call that failed was stored somewhere else."""
    calls = (call for call in trial.replies[0].dependency_calls if call.name != hit.name)
    stored = [value for call in calls for write in call.writes for _, value in walk(write.values)]
    bodies = (value for _, value in walk(hit.parameters) if isinstance(value, dict) and len(value) > 1)
    return hit.is_write and trial.replies[0].served and any(body in stored for body in bodies)


def _queries(trial: Trial) -> set[str]:
    """The POSTs that may only ask: they come before a POST with a key, or name no order beside writes that do."""
    first, twin = trial.usual[0], trial.usual[-1]
    writes = writes_of(trial.step, [first])
    alike = writes_of(trial.step, [twin]) if first.payload != twin.payload else []
    has_own = any(write not in alike for write in writes)
    return {
        write.place
        for at, write in enumerate(writes)
        if " POST " in write.place and write.identity is None
        if any(later.has_key and " POST " in later.place for later in writes[at:])
        or (has_own and write in alike)
    }


def _is_at_least_once(hit: DependencyCall | None, place: str) -> bool:
    """AWS's SDKs send a message again when its reply is lost, and most of these services take no key."""
    if not hit or (hit.injected, hit.protocol, hit.name) != (FaultKind.LOST, Protocol.AWS, place):
        return False
    return hit.dependency != "dynamodb" and not any(write.has_key for write in hit.writes)


def _second_effects(trial: Trial) -> Iterator[Symptom]:
    step = trial.step

    def counts(with_versions: bool) -> tuple[Counter[str], Counter[str]]:
        usual = (effects(writes_of(step, [one]), with_versions) for one in trial.usual)
        return reduce(or_, usual), effects(writes_of(step, trial.replies), with_versions)

    (once, done), (surely_once, surely_done) = counts(True), counts(False)
    undoing = {call.dependency for call in trial.afterwards if call.writes and not call.injected}
    for place in (one for one in once if done[one] > once[one] and not _is_at_least_once(trial.hit, one)):
        if place in _queries(trial):
            doubt = _MAY_BE_A_QUERY
        elif surely_done[place] <= surely_once[place]:
            doubt = "It only added 1, which may be a version counter."
        elif not trial.replies[0].served and place.partition(" ")[0] in undoing:
            doubt = "The failed try wrote there again, and may have undone its first write."
        else:
            doubt = _declare(trial, "If that write may be repeated, declare it under best_effort.")
        detail = f"{counted(done[place], 'effect')}, where one call has {once[place]}"
        yield Symptom(Kind.SECOND_EFFECT, f"acts twice on {place}", "no repeated side effect", detail, doubt)


def _shared_keys(trial: Trial) -> Iterator[Symptom]:
    """A dependency takes the second of two writes with one key for a repeat, and drops it."""
    first, twin = trial.usual[0], trial.usual[-1]
    # A key may be made from an id that the run cannot vary.
    fixed = [str(one) for name, some in first.input.items() for one in some if some == twin.input.get(name)]
    keys = {one.identity or "" for one in writes_of(trial.step, [first]) if one.has_key}
    is_of_no_id = first.payload != twin.payload and not any(
        _DIGEST.search(key) or any(len(text) > 2 and text in key for text in fixed) for key in keys
    )
    writes = [one for one in writes_of(trial.step, [first, twin] if is_of_no_id else [first]) if one.has_key]
    firsts = {(one.place, one.identity): one for one in writes}
    for place in {one.place for one in writes if firsts[one.place, one.identity] != one}:
        doubt = _declare(trial, "The dependency drops all but the first.")
        yield Symptom(
            Kind.SECOND_EFFECT, f"gives different writes to {place} one key", "a key for each", doubt=doubt
        )


def _no_timeout(trial: Trial) -> Iterator[Symptom]:
    first, fault = trial.replies[0], trial.fault
    if first.recorded.no_answer or (
        fault and fault.kind is FaultKind.HANG and first.seconds >= fault.seconds
    ):
        detail = f"no answer for {first.seconds:.0f} s, of the {trial.step.timeout:g} s that a call may take"
        yield Symptom(Kind.NO_TIMEOUT, "keeps waiting", "a timeout within a few seconds", detail)
    tries = sum(call.injected is FaultKind.ERROR for call in first.dependency_calls)
    if fault and tries == fault.times and first.served and len(trial.usual[0].dependency_calls) < tries:
        yield Symptom(Kind.NO_TIMEOUT, "keeps trying", "a failure after a few tries", f"over {tries} tries")


def _relayed_errors(trial: Trial) -> Iterator[Symptom]:
    first, kind = trial.replies[0], trial.fault and trial.fault.kind
    expected = "a 5xx with the step's own error message"
    if kind is FaultKind.DENIED and first.http in (401, 403):
        yield Symptom(
            Kind.RELAYED_ERROR, "answers as if its own caller were denied", expected, str(first.http)
        )
    elif is_final(first) and kind not in (FaultKind.DENIED, FaultKind.REJECTED):
        yield Symptom(
            Kind.RELAYED_ERROR, "answers with a 4xx, which TPF does not retry", expected, first.text
        )
    if INJECTED.encode() in first.response.body:
        yield Symptom(Kind.RELAYED_ERROR, "passes the dependency's error text on", expected, first.wording)


def _no_recovery(trial: Trial) -> Iterator[Symptom]:
    expected = "success, once the dependency works again"
    if trial.control and not trial.control.served:
        yield Symptom(Kind.NO_RECOVERY, STAYS_DOWN, expected, trial.control.text)
    elif trial.replies[1:] and not trial.replies[-1].served and not is_final(trial.replies[0]):
        yield Symptom(Kind.NO_RECOVERY, "does not serve the retry", expected, trial.replies[-1].text)
