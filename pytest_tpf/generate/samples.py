"""One ordinary value for a field, by its type and the words in its name. A name only ever suggests an input."""

import functools
import hashlib
import math
import uuid
from decimal import Decimal

from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.shapes import slug
from pytest_tpf.generate.patterns import drawn_texts, fits, is_harmless
from pytest_tpf.pipeline.types import INTEGER_RANGES, FieldType, is_number

# Nested objects below this depth are left empty, which keeps recursive types finite.
MAX_NESTING = 3
_MAX_OBJECTS = 50
MAX_LENGTH = 1_000_000

_SENTENCE = "The quick brown fox jumps over the lazy dog"
# By the last word of a name that has an entry.
_TEXTS = {
    "url uri link href endpoint website webhook callback": "https://example.com/docs/sample",
    "email mail": "ada@example.com",
    "host hostname domain": "www.example.com",
    "ip": "192.0.2.1",
    "phone mobile telephone": "+12025550100",
    "currency": "USD",
    "country": "US",
    "language lang locale": "en-US",
    "method verb": "GET",
    "accept mime": "text/html",
    "charset encoding": "UTF-8",
    "timezone zone": "UTC",
    "zip postcode postal": "10001",
    "version": "1",
    "amount price total cost fee": "10.50",
    "count quantity number": "2",
    "hash digest checksum": hashlib.sha256(b"sample").hexdigest(),
    "path file filename filepath folder directory": "pytest-tpf-sample",
    "json": "{}",
    "sku code key ref reference": "SAMPLE-1",
    "name recipient author customer user": "Ada Example",
    "address street": "1 Example Street",
    "title subject label": "A sample title",
    "text content body message description tokens query prompt comment note summary names": _SENTENCE,
}
# For patterns that no drawn text meets: of hosts, files and passwords.
_MORE_TEXTS = (
    "example.com",
    "https://example.com",
    "https://www.example.com/",
    "http://example.com",
    "sample.pdf",
    "Sample1!Sample1!",
)
_TEXT_BY_WORD = {word: text for words, text in _TEXTS.items() for word in words.split()}
_TIME_WORDS = {"at": "timestamp", "time": "timestamp", "timestamp": "timestamp", "date": "date"}
_ID_WORDS = {"id", "ids", "uuid", "guid"}
_PLACE_WORDS = {"index", "position", "sequence", "seq", "line", "rank", "page", "offset"}
_LATE_WORDS = {"end", "to", "until", "due", "expires", "expiry", "expiration", "deadline", "out", "max"}
_ZERO_WORDS = {"index", "offset", "attempt", "retries", "discount", "delay", "sleep"}
_NUMBER_BY_WORD = {"year": 2024, "age": 30, "port": 443, "timeout": 1000, "max": 10, "limit": 10, "end": 10}
_TROUBLE_WORDS = {"fail", "failed", "failure", "error", "fault", "crash", "cancelled", "deleted", "force"}
_FIXED: dict[str, Json] = {
    "duration": "PT1S",
    "bytes": "c2FtcGxl",
    "currency": "USD",
    "uri": _TEXT_BY_WORD["url"],
    "path": _TEXT_BY_WORD["path"],
}


@functools.lru_cache(maxsize=4096)
def words_of(name: str) -> list[str]:
    return slug(name).split("-")


def asks_for_trouble(name: str) -> bool:
    """Whether filling a field of this name may well tell a step to fail."""
    return not _TROUBLE_WORDS.isdisjoint(words_of(name))


def is_understood(found: FieldType, name: str) -> bool:
    """Whether `sample` has more than a blind guess for this field."""
    if found.kind == "string" and not found.pattern:
        return any(
            word in _TEXT_BY_WORD or word in _TIME_WORDS or word in _ID_WORDS for word in words_of(name)
        )
    return found.kind not in ("map", "unknown")


def sample(found: FieldType, name: str, size: int = 2) -> Json:
    """`size` is the count in numbers and lists. Gives None for a type that is unknown."""
    return _Sampler(size).value(found, name, 0)


class _Sampler:
    def __init__(self, size: int) -> None:
        self.size = size
        self.objects = 0
        self.inside: list[str] = []

    def value(self, found: FieldType, name: str, index: int) -> Json:
        if found.kind == "message":
            return self._object(found, index)
        if found.kind in ("list", "map") and self._is_recursive(found.element):
            return [] if found.kind == "list" else {}
        if found.kind == "map":
            item = self.value(found.element, name, index)
            return {} if item is None else {map_key(found.key, "sample"): item}
        if found.kind == "list":
            count = 1 if found.element.kind in ("list", "map") else self.size
            items = (self.value(found.element, name, position) for position in range(count))
            value = [item for item in items if item is not None]
        else:
            value = _scalar(found, name, self.size, index)
        value = within(value, found, found.low, found.high)
        return _matching(value, found) if found.pattern else value

    def _is_recursive(self, found: FieldType) -> bool:
        return found.kind == "message" and found.reference in self.inside

    def _object(self, found: FieldType, index: int) -> Json:
        self.objects += 1
        if self._is_recursive(found) or len(self.inside) > MAX_NESTING or self.objects > _MAX_OBJECTS:
            return None
        self.inside.append(found.reference)
        values = {name: self.value(inner, name, index) for name, inner in found.message.fields.items()}
        self.inside.pop()
        return {name: value for name, value in values.items() if value is not None}


def _matching(preferred: str, found: FieldType) -> str:
    """Text that fits the field's pattern. If all such text would reach someone real, the preferred one."""
    drawn = drawn_texts(found)
    texts = (preferred, *_TEXTS.values(), *_MORE_TEXTS, *drawn) if drawn else ()
    return next((text for text in texts if fits(text, found) and is_harmless(text)), preferred)


def map_key(kind: str, text: str) -> str:
    """`text`, or else a key that a map with keys of this kind can hold."""
    return text if kind == "string" else str(_scalar(FieldType(kind), "", 1, 0)).lower()


def _scalar(found: FieldType, name: str, size: int, index: int) -> Json:
    words = words_of(name)
    kind = found.kind
    if kind == "string":
        if words[-1] in _ID_WORDS:
            kind = "uuid"
        elif words[-1] in _TIME_WORDS:
            kind = _TIME_WORDS[words[-1]]
        else:
            return _text(words)
    if kind == "uuid":
        return str(uuid.UUID(bytes=hashlib.sha256(f"{name}/{index}".encode()).digest()[:16], version=4))
    if kind in ("timestamp", "datetime", "date"):
        day = "2024-01-15" if _LATE_WORDS.isdisjoint(words) else "2099-01-15"
        return day + {"timestamp": "T10:30:00Z", "datetime": "T10:30:00", "date": ""}[kind]
    if kind in INTEGER_RANGES:
        if not _ZERO_WORDS.isdisjoint(words):
            return index
        return next((_NUMBER_BY_WORD[word] for word in words if word in _NUMBER_BY_WORD), size)
    if kind in ("decimal", "float32", "float64"):
        return Decimal("10.50" if kind == "decimal" else "0.5")
    if kind == "bool":
        return not asks_for_trouble(name)
    return found.choices[0] if found.choices else _FIXED.get(kind)


def _text(words: list[str]) -> str:
    if words[-2:] in (["content", "type"], ["media", "type"]):
        return "text/plain"
    # In currencyCode and emailAddress, the last word says least.
    telling = words[:-1] if words[-1] in ("code", "address", "name", "number") else words
    known = (_TEXT_BY_WORD.get(word) for word in [*reversed(telling), words[-1]])
    return next(filter(None, known), "sample")


def within(value: Json, found: FieldType, low: int | Decimal | None, high: int | Decimal | None) -> Json:
    """The nearest number, or the text or list of the nearest length, that lies within the bounds."""
    if low is None and high is None:
        return value
    if isinstance(value, str | list):
        return _resized(value, min(max(_clamped(len(value), low, high, whole=True), 0), MAX_LENGTH))
    if is_number(value):
        whole = found.kind in INTEGER_RANGES or (found.kind == "unknown" and isinstance(value, int))
        nearest = _clamped(value, low, high, whole)
        # Where the type is unknown, a range with no whole number in it shows that fractions are meant.
        return _clamped(value, low, high, whole=False) if low is not None and nearest < low else nearest
    return value


def _clamped(number: Json, low: int | Decimal | None, high: int | Decimal | None, whole: bool) -> Json:
    if low is not None and number < low:
        number = math.ceil(low) if whole else low
    if high is not None and number > high:
        number = math.floor(high) if whole else high
    return number


def _resized(value: str | list[Json], length: int) -> Json:
    if len(value) == length:
        return value
    if isinstance(value, list):
        return [value[position % len(value)] for position in range(length)] if value else value
    # Cutting or padding a host's name would make it the name of another host.
    if len(value) > length:
        return "x" * length if "." in value or "://" in value else value[:length]
    return f"{value}/".ljust(length, "x") if "://" in value else value.rjust(length, "x")


def names_an_id(name: str) -> bool:
    """Whether a field of this name may tell one thing from another, as orderId and trackingNumber do."""
    return words_of(name)[-1] in {*_ID_WORDS, "number", "no", "ref", "reference", "key", "serial"}


def names_a_place(name: str) -> bool:
    """Whether a field of this name may number the items of a list."""
    return words_of(name)[-1] in _PLACE_WORDS or words_of(name)[-2:] == ["line", "number"]
