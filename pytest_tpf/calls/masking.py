"""Takes the secrets out of a payload by its structure, and puts them back."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from pytest_tpf.contract.jsonvalue import Json, JsonPath, mapped_texts
from pytest_tpf.contract.secrets import (
    is_distinctive,
    is_secret_path,
    secret_fields,
    traceable,
    variable_for,
    with_codes_as_text,
)
from pytest_tpf.report.redaction import MASK, as_whole_word

if TYPE_CHECKING:
    from pytest_tpf.calls.reply import Reply

# Stands for a secret, and names its variable. No encoder changes it.
PLACEHOLDER = re.compile(r"TPFSECRET(\w+?)ENDSECRET")
_SHORTEST_TRACED = 6


def secrets_of(reply: "Reply") -> list[str]:
    """What to mask wherever it turns up. An echo of a value that we made up is no secret."""
    sent = _sent_secrets(reply)
    made_up = {text for _, text in secret_fields(reply.sent_items)} - {text for _, text in sent}
    given = [(path, text) for path, text in secret_fields(list(reply.items)) if text not in made_up]
    return [text for _, text in traceable([*sent, *given])]


def _sent_secrets(reply: "Reply") -> list[tuple[JsonPath, str]]:
    """Values that we made up are no secrets, and a command must hold them to work."""
    endpoint, edges = reply.endpoint, reply.call.edge_fields
    accepted = (
        {text for _, text in secret_fields(endpoint.item)} if edges and endpoint.discovered.reply else ()
    )
    return [
        (path, text)
        for item in reply.sent_items
        for path, text in secret_fields(item)
        if (path[0] not in edges or text in accepted) and not endpoint.was_generated(path, text)
    ]


def with_placeholders(reply: "Reply") -> tuple[Json, list[str]]:
    """The payload that was sent, with a placeholder for each secret, and the secret behind each of those."""
    sent, given = _sent_secrets(reply), reply.endpoint.run.secrets
    variables = {text: variable_for(path) for path, text in sent} | given
    traced = sorted({*given, *(text for _, text in traceable(sent))}, key=len, reverse=True)
    patterns = [re.escape(one) if is_distinctive(one) else as_whole_word(re.escape(one)) for one in traced]
    # A shorter one may well be an ordinary word.
    anywhere = "|".join(
        one for one, text in zip(patterns, traced, strict=True) if len(text) >= _SHORTEST_TRACED
    )
    named, hidden = {text for _, text in sent}, []

    def placeholder(secret: str) -> str:
        hidden.append(secret)
        return f"TPFSECRET{variables[secret]}ENDSECRET"

    def masked(text: str, path: JsonPath) -> str:
        if text in variables and (is_secret_path(path) or text not in named):
            return placeholder(text)
        return re.sub(anywhere, lambda match: placeholder(match[0]), text) if anywhere else text

    payload = reply.call.payload
    return mapped_texts(with_codes_as_text(payload, variables), masked) if variables else payload, hidden


def with_secrets(payload: Json, secret_in: Callable[[str], str]) -> Json:
    """`secret_in` gives the value of a variable."""
    return mapped_texts(payload, lambda text, _: PLACEHOLDER.sub(lambda match: secret_in(match[1]), text))


def masked_by_name(items: Json) -> Json:
    """Each value that stands under the name of a secret."""
    codes = {text for _, text in secret_fields(items)}
    if not codes:
        return items
    return mapped_texts(
        with_codes_as_text(items, codes), lambda text, path: MASK if is_secret_path(path) else text
    )
