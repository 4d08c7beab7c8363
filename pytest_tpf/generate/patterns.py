"""Text for a field with a pattern."""

import functools
import re

import jsonschema_rs

from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.generate.from_schemathesis import values_of
from pytest_tpf.generate.sampling import draw
from pytest_tpf.pipeline.types import FieldType

_DRAWS = 20
# Hypothesis would write out what these only look at, so they are left to `fits`.
_LOOKAROUND = r"(?<!\\)\(\?<?[=!][^()]*\)"
_RESERVED = re.compile(
    r"(?i)(\w+://|@)?(?<![\w.-])(([\w-]+\.)*example\.(com|org|net)|192\.0\.2\.\d+)(?![\w.@-])"
    r"|\+120255501\d\d"
    # Endings of files that are no top-level domains.
    r"|\.(csv|docx?|gif|html?|jpe?g|json|pdf|png|txt|xlsx?|xml|ya?ml)$"
)
# A host's name, an address, a URL, a mailbox, a path that leaves the working folder, or a phone number.
_REACHES_OUT = re.compile(
    r"\w[.\u3002][^\W\d]{2}|\d\.\d+\.\d+\.\d|:[\da-fA-F]*:[\da-fA-F]*:|::|:/|\w@\w|^[/\\]|\.\.|\+\d{7}"
)


def is_harmless(text: str) -> bool:
    """Whether a step that acts on this text reaches nothing and nobody real."""
    return not _REACHES_OUT.search(_RESERVED.sub(" ", text))


def fits(text: str, found: FieldType) -> bool:
    # Unlike Python's, this engine gives up on a pattern that would backtrack for ever.
    return _validator(_constraints(found)).is_valid(text)


def text_schema(found: FieldType) -> dict[str, Json] | None:
    """None if it has no pattern that text can be made for, as when only Java can read it."""
    return _drawable(_constraints(found)) if drawn_texts(found) else None


def drawn_texts(found: FieldType) -> tuple[str, ...]:
    """Some texts made from the field's pattern, the plainest first. Not all need fit it, or be harmless."""
    return _drawn(_constraints(found)) if found.pattern else ()


def _constraints(found: FieldType) -> tuple[tuple[str, Json], ...]:
    lengths = {"minLength": found.low, "maxLength": found.high}
    given = ((name, max(int(length), 0)) for name, length in lengths.items() if length is not None)
    return (("type", "string"), ("pattern", f"^(?:{found.pattern})$"), *given)


def _drawable(constraints: tuple[tuple[str, Json], ...]) -> dict[str, Json]:
    schema = dict(constraints)
    return schema | {"pattern": re.sub(_LOOKAROUND, "", schema["pattern"])}


@functools.cache
def _validator(constraints: tuple[tuple[str, Json], ...]) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(dict(constraints))


@functools.cache
def _drawn(constraints: tuple[tuple[str, Json], ...]) -> tuple[str, ...]:
    try:
        _validator(constraints)
        texts = draw(values_of(_drawable(constraints)), 0, _DRAWS)
    except Exception:
        # The pattern is the user's, and each of three libraries has errors of its own for one that it refuses.
        return ()
    return tuple(sorted(texts, key=lambda text: not (text.strip() and text.isascii() and text.isprintable())))
