"""JSON that keeps every digit: a number with a fraction is a `Decimal`."""

import hashlib
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, TypeAlias

import simplejson

Json: TypeAlias = Any
JsonPath: TypeAlias = tuple[str | int, ...]

MAX_DEPTH = 100
# Jackson's own limit.
MAX_DIGITS = 1000
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"')
_CONTAINERS = frozenset({dict, list})
# Asking every value whether it is a named tuple would treble the time.
_encoder = simplejson.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), use_decimal=True, namedtuple_as_object=False
)


def _short(number: str) -> str:
    if len(number) > MAX_DIGITS and sum(map(str.isdigit, number)) > MAX_DIGITS:
        raise ValueError(f"a number is longer than the limit of {MAX_DIGITS} digits")
    return number


_decoder = simplejson.JSONDecoder(
    parse_int=lambda number: int(_short(number)), parse_float=lambda number: Decimal(_short(number))
)


def dumps(value: Json) -> bytes:
    # A lone surrogate has no UTF-8 form; its backslash escape is also its JSON escape.
    return _encoder.encode(value).encode("utf-8", "backslashreplace")


def respelt(document: bytes, style: str, one_line: bool) -> bytes:
    """The same JSON, "indented", or "escaped" with \\u for all but ASCII and for each letter e of a text."""
    if style == "escaped":
        return _STRING.sub(lambda text: _escaped(loads(text[0])), document)
    separators = (" , ", " : ") if one_line else (",", " : ")
    return simplejson.dumps(
        loads(document), indent=None if one_line else 2, separators=separators, ensure_ascii=False
    ).encode(errors="backslashreplace")


def _escaped(text: str) -> bytes:
    parts = (simplejson.dumps(part)[1:-1].replace("/", "\\/") for part in text.split("e"))
    return b'"%s"' % "\\u0065".join(parts).encode()


def digest(value: Json) -> bytes:
    """Stands for a value as a key, however large that is."""
    return hashlib.blake2b(dumps(value), digest_size=16).digest()


def fingerprint(value: Json) -> str:
    """A short name for a value, as a waiver holds it."""
    return hashlib.sha256(dumps(value)).hexdigest()[:12]


def show(value: Json) -> str:
    return dumps(value).decode()


def loads(data: bytes | str) -> Json:
    """Parse UTF-8 JSON, or raise ValueError with the cause."""
    text = data.decode() if isinstance(data, bytes) else data
    try:
        value = _decoder.decode(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ArithmeticError:
        raise ValueError("a number is out of range") from None
    if _is_too_deep(value):
        raise ValueError(_TOO_DEEP)
    return value


def _is_too_deep(value: Json) -> bool:
    level: list[Json] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for container in level
            for child in (container.values() if type(container) is dict else container)
            if type(child) in _CONTAINERS
        ]
        if not level:
            return False
    return True


def walk(value: Json, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    """Every value inside `value`, containers included, with its path."""
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key), child
        yield from walk(child, (*path, key))


def replaced(value: Json, path: JsonPath, new: Json) -> Json:
    """A copy of `value` that holds `new` at `path`."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new) if path[1:] else new
    return copy


def mapped_texts(value: Json, change: Callable[[str, JsonPath], Json], path: JsonPath = ()) -> Json:
    """A copy of `value` in which each text is what `change` makes of it and its path."""
    if isinstance(value, dict):
        return {key: mapped_texts(child, change, (*path, key)) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [mapped_texts(child, change, (*path, index)) for index, child in enumerate(value)]
    return change(value, path) if isinstance(value, str) else value


def dotted(path: JsonPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")
