"""Masks credentials in text that is about to be shown or stored."""

import base64
import functools
import html
import itertools
import re
from collections.abc import Iterable, Iterator

from pytest_tpf.contract.messages import Headers
from pytest_tpf.contract.secrets import is_distinctive, is_secret_name

MASK = "***"

# A shorter secret is masked only where a name gives it away, or it would blot out ordinary text.
_SHORTEST_SECRET = 4
_SHORTEST_COOKIE = 8
_MOST_CUTS, _LONGEST_PIECE = 100, 300

_SECRET_HEADER = re.compile(
    r"(?!x-tpf-).*(?:authorization|cookie|api[-_]?key|token|secret|password|signature|credential)",
    re.IGNORECASE,
)

# A header or field, as HTTP, JSON, JSON inside JSON, or a Java or Python map prints it.
_NAME = re.compile(rb"""(?<![\w-])(?P<name>[\w-]++)(?P<quote>\\*+["'])?+[ \t]*+(?P<sign>[:=])[ \t]*+""")
_QUOTED = rb"""(?P<quote>(?P<escaped>\\++)?+["'])
    (?P<secret>(?(escaped)(?:(?!(?P=quote))(?:\\++.?|[^\\\r\n]))*+|(?:\\.|(?!(?P=quote))[^\\\r\n])*+))(?P=quote)?+"""
_NEXT_QUOTED = re.compile(b",[ ]" + _QUOTED, re.VERBOSE)
# A curl line's "$VARIABLE" is no secret.
_NO_SECRET = re.compile(rb"""(?:'")?\$\{?[A-Za-z_]\w*+\}?"|(?:null|true|false)\b""")
_ENCLOSED = [
    re.compile(_QUOTED, re.VERBOSE),
    re.compile(rb"""\[\s*+(?:\\*+["'])?+(?P<secret>[^\]]*+)"""),
    re.compile(rb"\{(?P<secret>[^}]*+)"),
]
# Where a value with no quotes ends: in a header, in JSON, in a query, and in any other text.
_REST_OF_HEADER = re.compile(rb"""(?P<secret>(?:[^\r\n"'\\}]|(?<==)"[\w.~+/=%-]++")++)""")
_JSON_NUMBER = re.compile(rb"(?P<secret>[^\s,}\]]++)")
_QUERY_VALUE = re.compile(rb"""(?!\$)(?P<secret>[^\s&#"'\\<>]++)""")
_UP_TO_NEXT_FIELD = re.compile(rb"""(?P<secret>(?:(?![,;] ?[\w.]++ ?=)[^\r\n"'\\}])++)""")
# These stand before a colon in ordinary sentences too: "Unexpected token: x".
_ORDINARY_WORD = re.compile(rb"(?i)token|secrets?|credentials?|pin|pan|mnemonic")

# Each pattern's group `secret` is masked. They run on lower-cased text, which is several times faster than
# IGNORECASE, and none gives back what it has scanned, which keeps them linear.
_PATTERNS = (
    r"-----begin[ a-z]{,20}private[ ]key-----(?P<secret>[^-]++)",
    r"(?<![\w-])(?P<secret>eyj[\w-]++\.eyj[\w-]++\.[\w-]*+)",
    r"signature=(?P<secret>[0-9a-f]{16,}+)",
    r"credential=(?P<secret>[a-z0-9]{8,}+)",
    r"bearer[ ](?P<secret>(?=[a-z]*+[0-9._~+/-])[a-z0-9._~+/-]{16,}+=*+)",
    r""":\\?/\\?/(?P<secret>(?:[^\s/?\#@"\\]*+@)*[^\s/?\#@"\\]++)(?=@)""",
    r"""(?:[?&]|&amp;|\\u0026|querystring\\?":[ ]?\\?")
        (?:[\w.-]{0,40}?(?:token|secret|signature|credential|password|key)|sig|auth|code|jwt)
        =(?!\$)(?P<secret>[^\s&\#"'\\<>]++)""",
)


class Redactor:
    """Masks the given secrets, however a target echoes them, and whatever else looks like a credential."""

    def __init__(self, secrets: Iterable[str]) -> None:
        parts = {part for secret in secrets for part in _parts(secret.strip())}
        self._whole = [part.encode(errors="backslashreplace") for part in parts]
        self._echoes = [echo for part in parts if len(part) >= _SHORTEST_SECRET for echo in _echoes(part)]

    def text(self, text: str) -> str:
        # A lone surrogate, which JSON can spell, cannot be written to any file.
        data = text.encode(errors="backslashreplace")
        lowered = data.lower()
        # Compiling takes far longer than looking, and a run may have a new secret in each call.
        likely = (re.compile(pattern) for literal, pattern in self._echoes if literal in data)
        spans = [match.span() for echo in likely for match in echo.finditer(data)]
        spans += [match.span("secret") for pattern in _patterns() for match in pattern.finditer(lowered)]
        spans += _named_values(data)
        spans += self._cut_short(data) if self._whole else ()
        pieces: list[bytes] = []
        position = 0
        for start, end in sorted(spans):
            if start > position or not pieces:
                pieces += [data[position:start], MASK.encode()]
            position = max(position, end)
        return b"".join([*pieces, data[position:]]).decode(errors="replace")

    def _cut_short(self, data: bytes) -> Iterator[tuple[int, int]]:
        """The ends of a secret on either side of "...", which is how pytest and many servers shorten a text."""
        for cut in itertools.islice(re.finditer(rb"\.{3,}|\xe2\x80\xa6", data), _MOST_CUTS):
            start, end = cut.span()
            for secret in self._whole:
                for size in range(_SHORTEST_SECRET, min(len(secret), _LONGEST_PIECE)):
                    if data.endswith(secret[:size], 0, start):
                        yield start - size, start
                    if data.startswith(secret[-size:], end):
                        yield end, end + size

    def headers(self, headers: Headers) -> Headers:
        return tuple(
            (self.text(name), MASK if _SECRET_HEADER.match(name) else self.text(value))
            for name, value in headers
        )


def _named_values(data: bytes) -> Iterator[tuple[int, int]]:
    position = 0
    while field := _NAME.search(data, position):
        position = field.end()
        if not is_secret_name(field["name"].decode()) or _NO_SECRET.match(data, position):
            continue
        forms = filter(None, [*_ENCLOSED, _unquoted_form(field)])
        value = next(filter(None, (form.match(data, position) for form in forms)), None)
        while value:
            yield from [value.span("secret")] if value["secret"] else []
            position = value.end()
            # A finding lists a field's values: otp = "123", "456".
            value = _NEXT_QUOTED.match(data, position) if field["sign"] == b"=" else None


def _unquoted_form(field: re.Match[bytes]) -> re.Pattern[bytes] | None:
    name = field["name"].lower()
    if field["quote"]:
        return _JSON_NUMBER
    if field.string.endswith((b"?", b"&", b"&amp;"), 0, field.start()):
        return _QUERY_VALUE
    if name.endswith((b"authorization", b"cookie")):
        return _REST_OF_HEADER
    # SigV4's Credential has a pattern of its own.
    is_other = name == b"credential" or (field["sign"] == b":" and _ORDINARY_WORD.fullmatch(name))
    return None if is_other else _UP_TO_NEXT_FIELD


def as_whole_word(pattern: str) -> str:
    """Not inside a word, nor as one part of an id, a date, a decimal or a host."""
    after_escape = r"(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4})"
    return rf"(?:(?<![A-Za-z0-9])(?<![A-Za-z0-9][-_.])|{after_escape}){pattern}(?![-_.]?[A-Za-z0-9])"


def clip(text: str, limit: int) -> str:
    """The first `limit` characters, and how many were left out. Redact first: half a secret is not found."""
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"


@functools.cache
def _patterns() -> list[re.Pattern[bytes]]:
    return [re.compile(pattern.encode(), re.VERBOSE) for pattern in _PATTERNS]


def _parts(secret: str) -> Iterator[str]:
    """A secret, and the pieces of it that a target may echo alone: a scheme's token, a cookie's value."""
    yield secret
    if scheme := re.fullmatch(r"[A-Za-z]+ +(\S+)", secret):
        yield scheme[1]
    yield from re.findall(rf'(?:^|; *)[\w.-]+="?([^;"]{{{_SHORTEST_COOKIE},}})', secret)


@functools.lru_cache(maxsize=256)
def _echoes(secret: str) -> list[tuple[bytes, bytes]]:
    """For each form: some letters that every match holds, and its pattern."""
    plain = _any_spelling(secret)
    forms = _base64_forms(secret)
    # Only the first is long enough to tell, for a secret of a few characters.
    encoded = forms if len(secret) >= 2 * _SHORTEST_SECRET else forms[:1]
    patterns = [plain if is_distinctive(secret) else as_whole_word(plain), *map(_any_base64, encoded)]
    literals = (max(re.findall("[A-Za-z0-9]*", form), key=len) for form in (secret, *encoded))
    return [(literal.encode(), pattern.encode()) for literal, pattern in zip(literals, patterns, strict=True)]


def _base64_forms(secret: str) -> list[str]:
    """The characters that the secret alone decides, at each of the three offsets that it can start on."""
    data = secret.encode(errors="backslashreplace")
    return [
        base64.b64encode(bytes(offset) + data).decode()[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]
        for offset in range(3)
    ]


def _any_base64(encoded: str) -> str:
    url_safe = {"+": "-", "/": "_"}
    return "".join(f"(?:{_any_spelling(c)}|{url_safe[c]})" if c in url_safe else c for c in encoded)


def _any_spelling(text: str) -> str:
    """A pattern for the text with any of its punctuation escaped: encoders differ in what they escape."""
    return "".join(char if char.isascii() and char.isalnum() else _spellings(char) for char in text)


def _spellings(char: str) -> str:
    data = char.encode(errors="backslashreplace")
    units = char.encode("utf-16-be", errors="surrogatepass").hex(" ", 2).split()
    forms = [
        "".join(f"%(?:25)?{byte:02x}" for byte in data),
        "".join(rf"\\{{1,2}}u{unit}" for unit in units),
        f"&#(?:0?{ord(char)}|x{ord(char):x});",
        re.escape(html.escape(char)),
        rf"\\{{1,3}}{re.escape(char)}" if char in "\"'/\\" else "",
        r"\+" if char == " " else "",
        re.escape(data.decode()),
    ]
    return f"(?i:{'|'.join(dict.fromkeys(filter(None, forms)))})"
