"""Which steps act on the world. A guess from a name makes a run more careful, and never decides a verdict."""

import re
from collections.abc import Iterable

from pytest_tpf.contract.shapes import slug
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.settings import Settings

# A step's name mostly starts with what it does, or is `Process Payment`. Further on, these are nouns: `validate-order`.
_FIRST_WORDS = re.compile(
    "alert|approve|archive|bill|book|cancel|capture|charge|commit|create|credit|debit|delete|deliver|dispatch|email|"
    "enqueue|export|index|insert|invite|issue|mail|notification|payments?|payout|place|post|print|provision|purchase|"
    "purge|push|record|register|remove|reserve|revoke|save|schedule|settle|ship|sms|store|submit|sync|transfer|update|"
    "withdraw"
)
# These say so wherever they stand, unless the name starts with a verb that only reads.
_ANY_WORDS = re.compile("notify|pay|persist|publish|refund|send|upload|upsert|write")
_READING = re.compile(
    "build|calculate|check|compute|enrich|estimate|fetch|get|load|parse|preview|read|summari[sz]e|validate|verify"
)
# With one of these at its end, a name only reads too: `refund-eligibility-check`.
_READER = re.compile(
    "builder|calculat(ion|or)|check(er)?|estimate|lookup|parser|preview|status|validat(ion|or)"
)
# Each matches the whole of a clause, such as `charge-card`. They stop a run, so they are kept narrow.
_IRREVERSIBLE = {
    "moves money": "(charge|debit|disburse|pay|payout|refund|reimburse|remit|withdraw)(-.+)?"
    "|(authori[sz]e|capture|collect|create|execute|issue|make|post|send|settle|submit|take|transfer)"
    "(-.+)?-(charge|fund|money|payment|payout|refund|transfer)s?(-request)?"
    "|payments?(-(capture|processing|processor))?",
    "sends messages": "(e-?mail|mail|notify|send|sms)(-.+)?|(.+-)?(mailer|notifier|sender)",
    "ships goods": "ship(-.+)?|(dispatch|fulfill?|place)-(goods|order|parcel)s?|(book|create|dispatch)-shipments?",
    "deletes data": "(delete|destroy|erase|purge|wipe)(-.+)?",
}


def calls_are_real(settings: Settings, step: str) -> bool:
    """Whether what this step does on the run's target can reach the world."""
    return not (settings.harmless or settings.is_confined(step))


def has_real_effects(settings: Settings, step: str) -> bool:
    return settings.for_step(step).acts and calls_are_real(settings, step)


def with_declared_effects(settings: Settings, pipeline: Pipeline | None) -> Settings:
    """A SIDE_EFFECT step has side effects, unless the settings say otherwise."""
    for step in pipeline.steps if pipeline else ():
        if step.is_side_effect and not is_declared(settings, step.name):
            settings = settings.with_step(step.name, side_effects=True)
    return settings


def irreversible_action(step: str) -> str | None:
    """What the name says that the step does, as in "moves money"."""
    clauses = ["-".join(words) for words in _clauses(step) if not _only_reads(words)]
    actions = (
        action for action, names in _IRREVERSIBLE.items() for one in clauses if re.fullmatch(names, one)
    )
    return next(actions, None)


def may_act(step: str) -> bool:
    return bool(irreversible_action(step)) or any(
        _FIRST_WORDS.fullmatch(words[0]) or any(map(_ANY_WORDS.fullmatch, words))
        for words in _clauses(step)
        if not _READING.fullmatch(words[0])
    )


def undeclared_actors(steps: Iterable[str], settings: Settings) -> list[str]:
    """Those whose names say that they may act, and that the settings say nothing of."""
    return [
        step
        for step in steps
        if may_act(step) and not (settings.for_step(step).skip or is_declared(settings, step))
    ]


def is_declared(settings: Settings, step: str) -> bool:
    own = settings.for_step(step)
    return own.acts or "side_effects" in own.model_fields_set


def _clauses(step: str) -> list[list[str]]:
    name = re.sub("^process-|-(service|step)$", "", slug(step))
    return [clause.split("-") for clause in re.split("-(?:and|or|then)-", name)]


def _only_reads(words: list[str]) -> bool:
    """`send-status` does not: a verb that is never a noun settles it."""
    is_verb = words[0] in ("delete", "notify", "send")
    return bool(_READING.fullmatch(words[0]) or (_READER.fullmatch(words[-1]) and not is_verb))
