"""Which fields of a payload hold secrets, and which of those can be told apart from other text."""

import functools
import re
from collections.abc import Collection, Iterable, Iterator

from pytest_tpf.contract.jsonvalue import Json, JsonPath, replaced, walk
from pytest_tpf.contract.shapes import slug

# Matches the end of a name, as `slug` spells it and with no digits.
_SECRET_NAME = re.compile(
    r"""(?: pass(?:word|wd)s?(?:-.+)? | pass-?(?:phrase|code)s? | secrets? | credentials?
          | authorization | cookies? | token | (?:access|api|auth|bearer|id|refresh|session)-?tokens
          | (?:access|account|api|auth|encryption|hmac|licen[cs]e|master|private|secret|shared|signing|ssh|subscription)
            (?:-.+)?-?keys?
          | (?:^|-)(?: pwd | jwts? | cv[vc] | [ht]?otps? | pin | pan | ssn | dsn | mnemonic | seed-phrase
                     | (?:card|cc)-?(?:no|num|numbers?) | conn(?:ection)?-?(?:str|strings?|ur[il]s?)
                     | (?:access|auth|backup|mfa|one-time|recovery|security|verification)-codes? ) )
        # The form that it is in.
        (?:-(?:b|base|bytes|code|der|encoded|hash|header|hex|json|list|number|pem|raw|string|text|value)s?)*$""",
    re.VERBOSE,
)
# With a word such as `top` before it, a token may as well be a piece of a text.
_CREDENTIAL_TOKEN = re.compile(
    "(access|api|auth|bearer|csrf|id|refresh|reset|secret|security|session)-?token"
)
_JWT = re.compile(r"(?:Bearer )?eyJ[\w-]++\.eyJ")
_URL_WITH_PASSWORD = re.compile(r"://[^\s/?#@:]*+:[^\s/?#@]++@")
# A smaller number is a count or a flag.
_SMALLEST_CODE = 10
_SHORTEST_CODE, _SHORTEST_DISTINCTIVE, _LONGEST_WORD = 6, 8, 19


@functools.lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(slug(re.sub(r"\d+", " ", name[-100:]))) is not None


def is_distinctive(secret: str) -> bool:
    """Whether it is found in other text only where it was put. A word, a number or a piece of a UUID is not."""
    is_plain = re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+|[0-9a-f]{,12}|[0-9A-F]{,12}", secret)
    return len(secret) > _LONGEST_WORD or (len(secret) >= _SHORTEST_DISTINCTIVE and not is_plain)


def traceable(fields: Iterable[tuple[JsonPath, str]]) -> Iterator[tuple[JsonPath, str]]:
    """Those to mask wherever they turn up. The others are masked in their own field alone."""
    for path, text in fields:
        names = [slug(key) for key in path if isinstance(key, str) and is_secret_name(key)]
        may_be_a_word = all("token" in name and not _CREDENTIAL_TOKEN.search(name) for name in names)
        if is_distinctive(text) or not (may_be_a_word and (text.isalpha() or len(text) < _SHORTEST_CODE)):
            yield path, text


def is_secret_path(path: JsonPath) -> bool:
    return any(isinstance(key, str) and is_secret_name(key) for key in path)


def secret_fields(value: Json) -> Iterator[tuple[JsonPath, str]]:
    """Each text or code number in a field that is named as a secret, or inside one, and each text that is one."""
    for path, one in walk(value):
        is_text = isinstance(one, str) and one
        if ((is_text or _is_code(one)) and is_secret_path(path)) or (is_text and _is_secret_text(one)):
            yield path, str(one)


def _is_secret_text(text: str) -> bool:
    """Under any name. One pattern for all three would be far slower on a long text."""
    return bool("PRIVATE KEY-----" in text or _JWT.match(text) or _URL_WITH_PASSWORD.search(text))


def _is_code(value: Json) -> bool:
    return type(value) is int and value >= _SMALLEST_CODE


def with_codes_as_text(value: Json, codes: Collection[str]) -> Json:
    """Such a number, as a card's cvv, can then be masked like any text. Jackson reads it all the same."""
    for path, text in list(secret_fields(value)):
        value = replaced(value, path, text) if text in codes else value
    return value


def variable_for(path: JsonPath) -> str:
    """The environment variable that stands for a secret field in a command: apiKey is TPF_API_KEY."""
    name = slug(next((key for key in reversed(path) if isinstance(key, str)), "secret"))
    if path and isinstance(path[-1], int) and path[-1]:
        name += f"-{path[-1] + 1}"
    return f"TPF_{name.upper().replace('-', '_').encode('ascii', 'ignore').decode()}"
