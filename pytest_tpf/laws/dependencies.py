"""What a step does to its dependencies: when they fail, when they page, and with their credentials."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.reply import body_text
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.dependencies import FaultKind
from pytest_tpf.core.law import Law, Violation
from pytest_tpf.laws.symptoms import TORN, Kind, Symptom, Trial
from pytest_tpf.laws.trials import failures, needs_dependencies, retries

_MOST_FINDINGS = 6


def violation(trial: Trial, symptom: Symptom) -> Violation:
    *before, last = (
        trial.replies[:1] if symptom.kind in (Kind.NO_TIMEOUT, Kind.RELAYED_ERROR) else trial.replies
    )
    if trial.control and not trial.control.served and symptom.kind is Kind.NO_RECOVERY:
        before, last = trial.replies, trial.control
    got = f"when {trial.name}, it {symptom.text}" + f": {symptom.detail}" * bool(symptom.detail)
    return Violation(last, symptom.expected, got, before, doubt=symptom.doubt)


def _showing(kind: Kind, trials: Callable[[Endpoint], list[Trial]], step: Endpoint) -> Iterator[Violation]:
    """Each symptom once, by a trial that leaves no doubt of it if there is one."""
    found = [(trial, one) for trial in trials(step) for one in trial.symptoms if one.kind is kind]
    firsts: dict[object, tuple[Trial, Symptom]] = {}
    for trial, symptom in sorted(found, key=lambda pair: bool(pair[1].doubt)):
        place = trial.fault.site.dependency if trial.fault and kind is Kind.NO_TIMEOUT else None
        firsts.setdefault((symptom, place), (trial, symptom))
    return (violation(*pair) for pair in firsts.values())


def _law(
    kind: Kind, usually: str = "", trials: Callable[[Endpoint], list[Trial]] = failures
) -> Law[Endpoint]:
    return Law(partial(_showing, kind, trials), usually, is_quick=True, most_findings=_MOST_FINDINGS)


RETRY_WRITES_ONCE = _law(Kind.SECOND_EFFECT, trials=retries)
NO_LOST_WRITES = _law(Kind.LOST_WRITE)
ONCE_AFTER_FAILURE = _law(Kind.SECOND_EFFECT)
TIMEOUT = _law(Kind.NO_TIMEOUT, "a client with no timeout of a few seconds, or with no limit on its retries")
OWN_ERRORS = _law(Kind.RELAYED_ERROR)
RECOVERY = _law(Kind.NO_RECOVERY, "a key or a connection that is not released on failure")
ALL_PAGES = _law(Kind.CUT_RESULT, "a read that does not ask for the next page, or for its unprocessed keys")


@shared
def handling(step: Endpoint) -> dict[str, Trial]:
    """Each trial, by a name that is the same in every release. Of several with that name, the one that shows most."""
    needs_dependencies(step)
    step.needs_unlimited_calls()
    found: dict[str, Trial] = {}
    for trial in (*retries(step), *failures(step)):
        found[trial.name] = max(found.get(trial.name, trial), trial, key=lambda one: len(one.symptoms))
    # Which write is the first does not matter, so this is told of each store as a whole.
    for trial in sorted(failures(step), key=lambda one: TORN in one.symptoms):
        if trial.hit and trial.hit.is_write and trial.hit.injected is FaultKind.ERROR:
            torn = [one for one in trial.symptoms if one == TORN]
            found[trial.name] = replace(trial, symptoms=[one for one in trial.symptoms if one != TORN])
            found[f"a write to {trial.hit.dependency} fails"] = replace(trial, symptoms=torn)
    return found


def _leaked_credentials(step: Endpoint) -> Iterator[Violation]:
    replies, found = step.replies, dict[str, Reply]()
    with suppress(CannotJudge, Unverified):
        # It is mostly a failure that is logged.
        replies += [reply for trial in failures(step) for reply in trial.replies]
    sent = step.run.sent_credentials(step.label)
    for reply in replies:
        texts = {"reply": f"{reply.response.headers} {body_text(reply.response)}", "log": reply.log}
        for (where, text), (secret, dependency) in product(texts.items(), sent.items()):
            if secret in text:
                found.setdefault(f"its {where} holds the credential that it sends to {dependency}", reply)
    return (Violation(reply, "no credential", got) for got, reply in found.items())


NO_LEAKED_CREDENTIALS = Law[Endpoint](_leaked_credentials, is_quick=True, most_findings=_MOST_FINDINGS)
