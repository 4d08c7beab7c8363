"""Takes the secrets out of a payload by its structure, and puts them back."""

import re
from abc import abstractmethod
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from pytest_tpf.calls.reply import RawReply
from pytest_tpf.contract.dependencies import DependencyCall, Protocol
from pytest_tpf.contract.jsonvalue import Json, JsonPath, mapped_texts
from pytest_tpf.contract.messages import Request
from pytest_tpf.contract.secrets import (
    is_distinctive,
    is_secret_path,
    secret_fields,
    traceable,
    variable_for,
    with_codes_as_text,
)
from pytest_tpf.report.redaction import MASK, as_whole_word

# Stands for a secret, and names its variable. No encoder changes it.
PLACEHOLDER = re.compile(r"TPFSECRET(\w+?)ENDSECRET")
_SHORTEST_TRACED = 6


class MaskableReply(RawReply):
    """A reply that knows which of the values that it was sent are secrets."""

    @property
    @abstractmethod
    def sent_secrets(self) -> list[tuple[JsonPath, str]]: ...

    @property
    @abstractmethod
    def run_secrets(self) -> dict[str, str]:
        """The secrets in the team's inputs and pins, each with its variable."""

    @abstractmethod
    def request_with(self, payload: Json) -> Request:
        """Its request, made anew with another payload."""


def secrets_of(reply: MaskableReply) -> list[str]:
    """What to mask wherever it turns up. An echo of a value that we made up is no secret."""
    sent = reply.sent_secrets
    made_up = {text for _, text in secret_fields(reply.sent_items)} - {text for _, text in sent}
    given = [(path, text) for path, text in secret_fields(list(reply.items)) if text not in made_up]
    # A step's own credentials show in what it sends to its dependencies.
    passed_on = [call.parameters for call in reply.recorded.dependency_calls]
    given += [
        (path, text)
        for path, text in secret_fields(passed_on)
        if text not in made_up and is_distinctive(text)
    ]
    own = {text for call in reply.recorded.dependency_calls for text in credentials_in(call)} - made_up
    return [*(text for _, text in traceable([*sent, *given])), *sorted(own)]


def credentials_in(call: DependencyCall) -> Iterator[str]:
    """Each as it is sent, and without its scheme or encoding."""
    sent = [dict(call.headers), call.parameters if call.protocol is Protocol.HTTP else None]
    for _, text in secret_fields(sent):
        scheme, _, token = text.rpartition(" ")
        forms = [text, token] if scheme.isalpha() else [text]
        with suppress(ValueError):
            forms += b64decode(token).decode().split(":", 1)[::-1] if scheme == "Basic" else []
        yield from islice(filter(is_distinctive, forms), 3)


def with_placeholders(reply: MaskableReply) -> tuple[Json, list[str]]:
    """The payload that was sent, with a placeholder for each secret, and the secret behind each of those."""
    sent, given = reply.sent_secrets, reply.run_secrets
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


def masked_by_name(value: Json) -> Json:
    """With each value masked that stands under the name of a secret."""
    as_text = with_codes_as_text(value, {text for _, text in secret_fields(value)})
    return mapped_texts(as_text, lambda text, path: MASK if is_secret_path(path) else text)
