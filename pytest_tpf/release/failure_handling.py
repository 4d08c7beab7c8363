"""Compares what two releases do under each injected fault, and on a retry."""

from collections.abc import Iterator

from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.contract.jsonvalue import Json, fingerprint
from pytest_tpf.laws.dependencies import handling, violation
from pytest_tpf.laws.symptoms import STAYS_DOWN, Kind, Symptom, Trial
from pytest_tpf.laws.trials import is_last, recurring_with
from pytest_tpf.release.baseline import baseline_of
from pytest_tpf.report.model import Finding
from pytest_tpf.report.text import some_of


def shared_trials(step: Endpoint) -> dict[str, tuple[Json, set[str]]]:
    """The old release's, of those that both releases had."""
    news = handling(step)
    return {name: old for name, old in baseline_of(step).handling(step).items() if name in news}


def _new_symptoms(trial: Trial, payload: Json, before: set[str]) -> list[Symptom]:
    """They must show again, with the old release's input. One that has gone is no change to fear."""
    new = [symptom for symptom in trial.symptoms if symptom.text not in before]
    return new if not new or is_last(trial) else recurring_with(payload, trial, new)


def changed_handling(step: Endpoint) -> Iterator[Finding]:
    """One for each dependency call and new symptom, whichever faults show it."""
    seen: set[tuple[str, str]] = set()
    olds = shared_trials(step)
    # A circuit breaker may open after any of the faults.
    breaker = {text for _, texts in baseline_of(step).handling(step).values() for text in texts} & {
        STAYS_DOWN
    }
    for name in (name for name in handling(step) if name in olds):
        trial, (payload, before) = handling(step)[name], olds[name]
        symptoms = _new_symptoms(trial, payload, before | breaker)
        field = str(trial.fault.site) if trial.fault else "(retry)"
        # What it answers follows from any other symptom, which says more.
        symptoms = [one for one in symptoms if one.kind is not Kind.ANSWER] or symptoms
        if not symptoms or (field, change := " and ".join(symptom.text for symptom in symptoms)) in seen:
            continue
        seen.add((field, change))
        shown = violation(trial, symptoms[0])
        was = (
            f"it {' and '.join(sorted(before))}"
            if before
            else "it makes each write once, and gives its usual result"
        )
        first = f"it {symptoms[0].text}" + f": {symptoms[0].detail}" * bool(symptoms[0].detail)
        now = some_of([first, *(f"it {symptom.text}" for symptom in symptoms[1:])], 2, "; ")
        update = {
            "field": step.masked(field),
            "change": step.masked(symptoms[0].text),
            "changed_lines": step.evidence.changed_lines(shown.reply, [shown.reply], ()),
            "fingerprint": fingerprint([name, sorted(before), change]),
            "pattern": step.masked(f"{step.name}: when {name}, it now {symptoms[0].text}"),
        }
        yield shown.reply.finding(was, now, after=shown.after).model_copy(update=update)
