"""Makes a call with a fault injected, and then TPF's retry, beside undisturbed calls."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.dependencies import gaps_in
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.instances import fresh_instance
from pytest_tpf.calls.outcomes import CannotJudge, NotApplicable, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.dependencies import Fault, FaultKind
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.core.exploration import explored
from pytest_tpf.core.learning import learnt
from pytest_tpf.core.real_outputs import most_varied, traits_of
from pytest_tpf.core.writes import has_dependencies, is_watched, made, writes_of
from pytest_tpf.laws.fault_plan import calls_at, faults, hangs, patience, reaching
from pytest_tpf.laws.retries import as_retry
from pytest_tpf.laws.symptoms import DOES_WITHOUT, Kind, Symptom, Trial, has_sent, is_final, symptoms_of
from pytest_tpf.pool import side_by_side
from pytest_tpf.report.text import some_of
from pytest_tpf.sandbox.needs import lacks

_MOST_PAGED_INPUTS, _ROUNDS_FOR_A_VALUE = 24, 5
_OVERLAP_SECONDS, _FIRST_PAUSE = 0.3, 0.25


def needs_dependencies(step: Endpoint) -> None:
    """End the check unless the step was seen to call a dependency."""
    step.needs_accepted_call()
    if not is_watched(step):
        raise NotApplicable("its calls to dependencies are seen only in the sandbox, or at a listen address")
    if not step.effects:
        explored(step)
    if not has_dependencies(step):
        raise NotApplicable("it called no dependency")


def _fresh(step: Endpoint, payload: Json) -> Call:
    return step.prepared(
        Call(learnt(step).space.with_fresh_ids(payload), "a valid call with idempotency key k")
    )


class _Trials:
    """Those of one step, on one instance of it. Trials with the same input share their undisturbed calls."""

    def __init__(self, step: Endpoint, instance: Endpoint | None = None) -> None:
        self._step, self._instance = step, instance or step
        self._usual: list[tuple[Json, list[Reply]]] = []

    def usual(self, payload: Json) -> list[Reply]:
        """Empty where that content is not served each time, as when it can be used only once."""
        if (known := next((some for sent, some in self._usual if sent == payload), None)) is None:
            known = [self._instance.call(_fresh(self._step, payload)) for _ in range(2)]
            self._usual.append((payload, known))
        return known if all(reply.served for reply in known) else []

    def confirmed(self, payload: Json, fault: Fault | None, beside: Endpoint | None = None) -> Trial | None:
        """With only the symptoms that show twice. None if the fault does not hit."""
        trial = self.once(payload, fault, beside)
        kinds = {symptom.kind for symptom in trial.symptoms} if trial else set()
        # A second hang would take as long again, and is left to the comparison of releases.
        if trial and kinds - {Kind.ANSWER, Kind.NO_TIMEOUT} and not is_last(trial):
            trial.symptoms = _recurring(trial.symptoms, self._step, self._instance, (payload, fault, beside))
        return trial

    def once(self, payload: Json, fault: Fault | None, beside: Endpoint | None = None) -> Trial | None:
        if not (usual := self.usual(payload)):
            return None
        call = _fresh(self._step, payload)
        first = call.with_fault(fault) if fault else call
        trial = Trial(self._step, fault, usual, [])
        if beside:
            tries = (
                (self._instance, first),
                (beside, as_retry(first, "the same call and key, concurrently")),
            )
            trial.replies = side_by_side([partial(_sent, *one) for one in tries])
        else:
            trial.replies = [_sent(self._instance, first)]
        retry = replace(as_retry(call), staged=True)
        if fault is None:
            trial.replies.append(_sent(self._instance, retry))
        elif not trial.hit:
            return None
        elif fault.kind not in (FaultKind.SLOW, FaultKind.PAGES):
            trial.control = self._recovered(payload)
            if is_final(trial.control):
                # Its stock or its credit has run out.
                return None
            if trial.control.served and not trial.replies[0].served:
                trial.replies.append(_sent(self._instance, retry))
        trial.symptoms = symptoms_of(trial)
        gaps = [gap for reply in trial.replies for gap in gaps_in(reply.recorded, usual[0].recorded)]
        if gaps and any(symptom.kind is not Kind.ANSWER for symptom in trial.symptoms):
            raise Unverified(f"when {trial.name}, it {lacks(gaps)}.")
        return trial

    def _recovered(self, payload: Json) -> Reply:
        """A new call. A circuit breaker gets some seconds to close."""
        pause, ends = _FIRST_PAUSE, time.monotonic() + patience(self._step)
        while True:
            call = replace(_fresh(self._step, payload), about="a new call afterwards", staged=True)
            if (reply := _sent(self._instance, call)).served or is_final(reply) or time.monotonic() >= ends:
                return reply
            self._step.run.limits.stopped.wait(min(pause := pause * 2, max(ends - time.monotonic(), 0)))


def _sent(step: Endpoint, call: Call) -> Reply:
    """Its silence under a fault is an answer too."""
    try:
        return step.attempt(call)
    except CannotJudge:
        if call.fault and step.unanswered and step.unanswered[-1].call.dispatch == call.dispatch:
            return step.unanswered[-1]
        raise


def is_last(trial: Trial) -> bool:
    """Whether it has left the step in no state for another. A JVM that gives no answer is replaced."""
    is_busy = trial.replies[0].recorded.no_answer and not trial.step.function.target.confinement
    return bool(is_busy or (trial.control and not trial.control.served))


def _recurring(
    symptoms: list[Symptom],
    step: Endpoint,
    instance: Endpoint,
    trial: tuple[Json, Fault | None, Endpoint | None],
) -> list[Symptom]:
    """Each time beside new undisturbed calls. A value can differ by chance, and so must do that more often."""
    is_of_values = any(one.is_of_values for one in symptoms)
    for _ in range(_ROUNDS_FOR_A_VALUE if is_of_values and not (trial[1] and trial[1].seconds) else 1):
        again = _Trials(step, instance).once(*trial) if symptoms else None
        symptoms = [one for one in symptoms if again and one in again.symptoms]
    return symptoms


def recurring_with(payload: Json, trial: Trial, symptoms: list[Symptom]) -> list[Symptom]:
    """Those that the same fault shows with this input too."""
    is_race = trial.fault and trial.fault.kind is FaultKind.SLOW
    with _second_instance(trial.step) if is_race else nullcontext() as beside:
        return _recurring(symptoms, trial.step, trial.step, (payload, trial.fault, beside))


def _second_instance(step: Endpoint) -> AbstractContextManager[Endpoint]:
    return nullcontext(step) if step.can_overlap else _warm_instance(step)


@contextmanager
def _warm_instance(step: Endpoint) -> Iterator[Endpoint]:
    with fresh_instance(step, mostly_waits=True) as fresh:
        fresh.call(_fresh(step, step.accepted.payload))
        yield fresh


@shared
def retries(step: Endpoint) -> list[Trial]:
    """A call and its retry, in turn, and held at each write until the other has come as far."""
    trials, found = _Trials(step), list[Trial]()
    writing = {site: some[0] for site, some in reaching(step).items() if calls_at(some[0], site)[0].is_write}
    races: list[tuple[Json, Fault]] = []
    for reply in dict.fromkeys(writing.values()):
        if not (trial := trials.confirmed(reply.payload, None)):
            continue
        found.append(trial)
        first, retry = (made(writes_of(step, [one])) for one in trial.replies)
        # Where the retry makes every write again, it checks nothing that a race could get past.
        if first - retry:
            sites = (site for site, one in writing.items() if one is reply)
            races += [
                (reply.payload, Fault(FaultKind.SLOW, site, 2, seconds=_OVERLAP_SECONDS)) for site in sites
            ]
    if races and not step.is_quick and (step.can_overlap or step.function.target.has_fresh_instances):
        with _second_instance(step) as other:
            found += filter(None, (trials.confirmed(payload, fault, other) for payload, fault in races))
    return _less_known(found, [one for one in found if one.fault is None])


def _less_known(trials: list[Trial], plain: list[Trial]) -> list[Trial]:
    """What a plain retry does twice, it does twice after every fault."""
    known = {symptom for trial in plain for symptom in trial.symptoms}
    for trial in (one for one in trials if one.fault):
        trial.symptoms = [one for one in trial.symptoms if one not in known]
    return trials


def _paged(step: Endpoint, trials: _Trials) -> Iterator[Trial]:
    """Where the step leaves pages unread, more inputs are tried for one whose result needs them."""
    for site, replies in reaching(step).items():
        sizes = {
            one: page.items for one in replies if (page := calls_at(one, site)[0].page) and page.items > 1
        }
        long, trial = list(sizes), None
        for at in most_varied(
            [traits_of(one.input) | traits_of(one.output) for one in long], _MOST_PAGED_INPUTS
        ):
            fault = Fault(FaultKind.PAGES, site, times=10**6, page_size=max(sizes[long[at]] // 4, 1))
            trial = trials.confirmed(long[at].payload, fault) or trial
            last = calls_at(trial.replies[0], site)[-1].page if trial else None
            if trial and (trial.symptoms or not (last and last.has_more)):
                break
        yield from filter(None, [trial])


def _neighbours(step: Endpoint) -> list[Endpoint]:
    others = (one for one in step.pipeline_steps if one.function is step.function and one is not step)
    return list(filter(has_dependencies, others))


def _own_hangs(step: Endpoint) -> int | None:
    """How many of them take turns on the step's own instance. The others overlap, each on a new one."""
    return None if not step.function.target.confinement else 0 if _neighbours(step) else 1


@shared
def _hangs_elsewhere(step: Endpoint) -> list[Trial | None]:
    def hang(payload: Json, fault: Fault) -> Trial | None:
        with fresh_instance(step, mostly_waits=True) as fresh:
            return _Trials(step, fresh).confirmed(payload, fault)

    own = _own_hangs(step)
    return side_by_side([partial(hang, *one) for one in ([] if own is None else hangs(step)[own:])])


def _in_turn(step: Endpoint) -> list[Trial | None]:
    trials = _Trials(step)
    found: list[Trial | None] = list(_paged(step, trials))
    for payload, fault in [*faults(step), *hangs(step)[: _own_hangs(step)]]:
        found.append(trial := trials.confirmed(payload, fault))
        if trial and is_last(trial):
            break
    return found


def ahead(work: Callable[[Endpoint], object], step: Endpoint) -> list[Trial | None]:
    """Starts shared work early. Whoever needs it is told if it has failed."""
    with suppress(CannotJudge, Unverified, NotApplicable):
        work(step)
    return []


@shared
def failures(step: Endpoint) -> list[Trial]:
    needs_dependencies(step)
    step.needs_unlimited_calls()
    plain = [one for one in retries(step) if one.fault is None]
    jobs = [partial(_in_turn, step), partial(_hangs_elsewhere, step)]
    jobs += [partial(ahead, _hangs_elsewhere, one) for one in _neighbours(step) if not one.effects]
    found = [trial for some in side_by_side(jobs) for trial in some if trial]
    if not found:
        raise Unverified(
            "no fault could be injected: it calls no dependency when the same input is sent again"
        )
    hit = {trial.fault.site for trial in found if trial.fault}
    if missed := some_of((str(site) for site in reaching(step) if site not in hit), 6):
        note = f"{step.label} did not call {missed} again for the same input, so no fault was injected there."
        step.run.notes.append(step.masked(note))
    _spare_best_effort_batches(found)
    _spare_best_effort_messages(found)
    return _less_known(found, plain)


def _spare_best_effort_batches(trials: list[Trial]) -> None:
    """A step that does without a whole batch does without its items for the same reason."""
    faults = [(trial.fault, trial) for trial in trials if trial.fault]
    whole = {
        (fault.site, one)
        for fault, trial in faults
        if fault.kind is FaultKind.ERROR
        for one in trial.symptoms
    }
    for fault, trial in faults:
        if fault.kind is FaultKind.PARTIAL:
            known = {
                one for one in trial.symptoms if one.kind is Kind.LOST_WRITE and (fault.site, one) in whole
            }
            trial.symptoms = [one for one in trial.symptoms if one not in known]


def _spare_best_effort_messages(trials: list[Trial]) -> None:
    """It does not matter when it sends what it can do without."""
    optional = [trial.hit.site for trial in trials if trial.hit and DOES_WITHOUT in trial.symptoms]
    for trial in trials:
        trial.symptoms = [one for one in trial.symptoms if one not in map(has_sent, optional)]
