"""A body as data that can be compared and masked, and is small enough to keep for every call."""

import base64
import hashlib
import re
from contextlib import suppress
from urllib.parse import parse_qsl

from pytest_tpf.contract.jsonvalue import Json, loads, mapped_texts

_LONGEST_TEXT = 2000


def payload_of(body: bytes, media_type: str = "") -> Json:
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return digest_of(body)
    return compact(form_fields(text) if "x-www-form-urlencoded" in media_type else text) if body else None


def form_fields(text: str) -> dict[str, Json]:
    """A name that is repeated has a list."""
    fields: dict[str, list[str]] = {}
    for name, value in parse_qsl(text, keep_blank_values=True):
        fields.setdefault(name, []).append(value)
    return {name: values if values[1:] else values[0] for name, values in fields.items()}


def compact(value: Json) -> Json:
    """JSON inside a text, as in a queue's message, is read too."""
    return mapped_texts(value, lambda text, _: _compact_text(text))


def _compact_text(text: str) -> Json:
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return compact(loads(text))
    # Kinesis and Firehose carry a record in base64.
    if re.fullmatch("eyJ[A-Za-z0-9+/]+={0,2}", text):
        with suppress(ValueError):
            return compact(loads(base64.b64decode(text)))
    return text if len(text) <= _LONGEST_TEXT else digest_of(text.encode(errors="replace"))


def digest_of(content: bytes) -> str:
    return f"({len(content):,} bytes, SHA-256 {hashlib.sha256(content).hexdigest()[:16]})"
