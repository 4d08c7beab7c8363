"""Each check resends the accepted input, so it must be accepted again: finds the fields that need new values."""

import re
from dataclasses import replace

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.unique import UniqueField
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, walk
from pytest_tpf.generate.rules import is_ruled
from pytest_tpf.generate.samples import names_an_id
from pytest_tpf.pipeline.types import UUID_PATTERN

_MOST_FIELDS_TRIED = 12


def make_repeatable(endpoint: Endpoint) -> None:
    """The second call warms the step, too."""
    found = endpoint.discovered
    if found.reply is None or (endpoint.is_orchestrator and endpoint.effects):
        return
    try:
        again = endpoint.call(endpoint.accepted)
        again = again if again.served else with_new_ids(again) or again
    except Unverified as why:
        # Only the team's cases have calls left, and those are made from the accepted input.
        if not endpoint.settings.failing_inputs:
            found.reply, found.obstacle = None, why
        return
    except CannotJudge as why:
        found.reply, found.obstacle = None, why
        return
    if not again.served:
        found.reply = None
        found.obstacle = CannotJudge(
            f"{endpoint.name} accepted an input once, and not again. If a field must be new in each call, say "
            f'which under [steps.{endpoint.name}.fields], as in orderId = {{ unique = "E2E-{{}}" }}.',
            again.finding("success, as the first time"),
        )


def with_new_ids(refusal: Reply) -> Reply | None:
    """A success for the refused input with new values in the fewest fields, which every later call then gets."""
    endpoint = refusal.endpoint
    declared, candidates = endpoint.unique_fields, _candidates(refusal)[:_MOST_FIELDS_TRIED]
    ids = [field for field, is_id in candidates if is_id]
    singles = [[field] for field, is_id in candidates if is_id or refusal.http == 409]
    for fields in [*singles, *([ids] if ids[1:] else [])]:
        endpoint.unique_fields = [*declared, *fields]
        reply = endpoint.attempt(replace(Call(refusal.call.payload), about=refusal.call.about))
        if reply.served:
            return reply
    endpoint.unique_fields = declared
    return None


def _candidates(refusal: Reply) -> list[tuple[UniqueField, bool]]:
    """The fields that could be new each time, and whether each looks like an id. Those that do come first."""
    values: dict[tuple[str, ...], list[Json]] = {}
    for item in refusal.sent_items:
        for path, value in walk(item):
            if type(value) in (str, int) and not is_ruled(path, refusal.endpoint.settings.fields):
                values.setdefault(Field.at(path), []).append(value)
    found = [
        (
            UniqueField(names, is_shared=len(seen) > len(set(seen))),
            names_an_id(names[-1]) or bool(re.fullmatch(UUID_PATTERN, str(seen[0]))),
        )
        for names, seen in values.items()
        if names and (isinstance(seen[0], str) or names_an_id(names[-1]))
    ]
    return sorted(found, key=lambda pair: not pair[1])
