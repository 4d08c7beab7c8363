"""The known kinds of damage to a value that a step passes on. Any other change may be a business rule."""

import base64
import math
import re
import struct
import urllib.parse
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pytest_tpf.contract.values import Moment, is_number

_HOUR, _DAY = 3600, 86_400
# Rounding to this many digits or fewer is a rule. A float keeps a few more.
_DIGITS_OF_A_RULE = 7
_DIGITS_OF_A_DOUBLE = 15
_SMALLEST_BUFFER = 1024
_TURKISH = {0x130: "I", 0x131: "i"}
_SEPARATORS = ',;|"&=\t'


@dataclass(frozen=True)
class Damage:
    # Completes the words "it was".
    what: str
    # What kind of mistake usually does this.
    usually: str
    fits: Callable[[Any, Any], object]
    # Whether it can be told on a field that was never seen to be passed on unchanged.
    needs_copy: bool = False
    # Whether a rule could do it too, so that it is a warning unless the field is declared under `keeps`.
    may_be_meant: bool = False


def wrapped(number: int, bits: int) -> int:
    return int((number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1))


def _digits(number: Decimal | int) -> int:
    return len("".join(map(str, Decimal(number).as_tuple().digits)).strip("0"))


def _is_rounding(sent: Decimal | int, got: Decimal | int) -> bool:
    """Whether it is the value to fewer decimals, rounded in either direction."""
    return abs(Decimal(sent - got)) < Decimal(1).scaleb(
        min(int(Decimal(got).normalize().as_tuple().exponent), 0)
    )


def _forms(binary: float, shortest: str) -> set[Decimal]:
    """What Java makes of a binary fraction: its shortest text or its exact value, perhaps then set to cents."""
    forms = {Decimal(shortest), Decimal(repr(binary)), Decimal(binary)}
    return forms | {round(form, 2) for form in forms if abs(form) < 10**24}


def _through_float(sent: Decimal, got: Decimal) -> bool:
    packed = struct.pack("f", float(sent))
    (binary,) = struct.unpack("f", packed)
    texts = (f"{binary:.{digits}g}" for digits in range(1, 10))
    shortest = next(text for text in texts if struct.pack("f", float(text)) == packed)
    return got in _forms(binary, shortest) and _digits(got) > _DIGITS_OF_A_RULE


def _is_wrapped(sent: Decimal, got: Decimal) -> bool:
    scales = (1, 100) if sent != int(sent) or got != int(got) or abs(sent) < 2**31 else (1,)
    return any(
        sent * scale == int(sent * scale) and got * scale == wrapped(int(sent * scale), bits) and abs(got) > 1
        for scale in scales
        for bits in ((16, 32, 64) if scale == 1 else (32,))
    )


def _through_double(sent: Decimal, got: Decimal) -> bool:
    """A sum of doubles is off in its last digits, whatever they are."""
    has_noise = _digits(sent) <= _DIGITS_OF_A_DOUBLE < _digits(got) and abs(sent - got) < abs(sent) / 10**14
    return has_noise or (got in _forms(float(sent), repr(float(sent))) and _digits(got) > _DIGITS_OF_A_DOUBLE)


_DOUBLES = (
    Damage(
        "rounded through a double",
        "a double, or a JSON reader that makes one, between two exact types",
        lambda sent, got: (
            _through_double(sent, got) and (type(sent) is int or _digits(sent) <= _DIGITS_OF_A_DOUBLE)
        ),
    ),
    Damage(
        "rounded through a double",
        "a double between two BigDecimals",
        lambda sent, got: _through_double(sent, got) and abs(sent) > 10**15,
        may_be_meant=True,
    ),
)
_FLOATS = (
    Damage(
        "narrowed to a float",
        "a float between two wider types",
        lambda sent, got: _through_float(sent, got) and not _is_rounding(sent, got),
    ),
)
_INTEGERS = (
    Damage("wrapped around", "a cast to int or short, or arithmetic in one", _is_wrapped),
    Damage(
        "clamped to an int's limit", "a cast from double to int", lambda sent, got: sent > got == 2**31 - 1
    ),
    Damage(
        "rounded down by a cent",
        "a cast of amount * 100 from double to long",
        # Some currencies are rounded to five cents.
        lambda sent, got: (
            sent - got == Decimal("0.01") and int(float(sent) * 100) == got * 100 and got * 100 % 5
        ),
    ),
)


def _is_floored_apart(sent: Decimal, got: Decimal) -> bool:
    whole = math.floor(sent)
    return sent < 0 and got == whole - (sent - whole)


def _lost_leading_zeros(sent: Decimal, got: Decimal) -> bool:
    whole, _, fraction = format(sent, "f").partition(".")
    return fraction.startswith("0") and Decimal(f"{whole}.{fraction.lstrip('0')}") == got != int(sent)


_BY_HAND = "a number that is written as its whole part, a dot and the rest"
_FRACTIONS = (
    Damage("given a wrong fraction", _BY_HAND, _is_floored_apart, needs_copy=True),
    Damage("left without the zeros after its point", _BY_HAND, _lost_leading_zeros),
)
_DURATIONS = (
    *_FRACTIONS,
    Damage(
        "left without its larger units",
        "toSecondsPart() or the like, for toSeconds()",
        lambda sent, got: got > 0 and got in (sent % 60, sent % _HOUR, sent % _DAY),
        needs_copy=True,
    ),
)


def _is_zone_shift(sent: Moment, got: Moment) -> bool:
    # A time on the quarter hour may have been moved to the start of a slot or a day.
    shift = abs(got.seconds - sent.seconds)
    return sent.kind != "date" and sent.seconds % 900 >= 1 and shift % 900 == 0 and shift <= 14 * _HOUR


def _parts(moment: Moment) -> tuple[int, ...]:
    return tuple(moment.utc.timetuple()[:6]) if moment.utc else ()


def _is_week_year(sent: Moment, got: Moment) -> bool:
    one, other = _parts(sent), _parts(got)
    is_near_new_year = one[1:3] >= (12, 26) or one[1:3] <= (1, 3)
    return is_near_new_year and one[1:] == other[1:] and abs(one[0] - other[0]) == 1


def _is_swapped(sent: Moment, got: Moment) -> bool:
    one, other = _parts(sent), _parts(got)
    return other in ((one[0], one[2], one[1], *one[3:]), (*one[:4], one[1], one[5]))


_MOMENTS = (
    Damage("shifted by hours", "a time that is read in the wrong zone, or hh for HH", _is_zone_shift),
    Damage(
        "moved to the next day",
        "a time before 1970 that is divided with / for floorDiv()",
        lambda sent, got: sent.seconds < 0 and got.seconds - sent.seconds == _DAY and sent.kind != "date",
        needs_copy=True,
    ),
    Damage("moved by a year", "YYYY, the week's year, for yyyy", _is_week_year),
    Damage("given another month or minute", "dd and MM, or mm and MM, swapped in a pattern", _is_swapped),
    Damage(
        "moved by a century",
        "a year of two digits",
        lambda sent, got: (
            _parts(sent)[1:] == _parts(got)[1:] and (_parts(sent)[0] - _parts(got)[0]) % 100 == 0
        ),
    ),
    Damage(
        "wrapped around",
        "epoch seconds in an int",
        lambda sent, got: int(got.seconds) == wrapped(int(sent.seconds), 32) != int(sent.seconds),
    ),
    Damage(
        "read in the wrong unit",
        "epoch seconds taken for milliseconds, or the other way round",
        lambda sent, got: (
            abs(sent.seconds) > 10**8
            and (abs(got.seconds * 1000 - sent.seconds) < 1000 or got.seconds == sent.seconds * 1000)
        ),
    ),
)
_PARTS_OF_A_SECOND = (
    Damage(
        "left without the zeros after its point",
        "milliseconds that are written with no padding",
        lambda sent, got: _lost_leading_zeros(sent.seconds % 1, got.seconds % 1),
    ),
)


def _is_garbled(sent: str, got: str) -> bool:
    """Non-ASCII text came back with the marks of another charset, and the text around it is the same."""
    if sent.isascii() or not sent.replace("\n", "").isprintable():
        return False
    marks = "?\ufffd\u00c3\u00e2\u00f0"
    has_marks = any(got.count(mark) > sent.count(mark) for mark in marks) or re.search("[\ud800-\udfff]", got)
    letters = (re.sub("[^a-z0-9]", "", text.lower())[:12] for text in (sent, got))
    return bool(has_marks) and len(set(letters)) == 1


def _is_cut(sent: str, got: str, sizes: Callable[[int], bool]) -> bool:
    lengths = {
        len(got),
        len(got.encode(errors="replace")),
        len(got.encode("utf-16-le", errors="replace")) // 2,
    }
    is_trimmed = sent.rstrip() == got.rstrip()
    return not is_trimmed and sent.startswith(got.rstrip("\ufffd")) and any(map(sizes, lengths))


def _is_buffer(size: int) -> bool:
    return size >= _SMALLEST_BUFFER - 1 and 1 in (size.bit_count(), (size + 1).bit_count())


def _is_unescaped(sent: str, got: str) -> bool:
    forms = (urllib.parse.unquote_plus(sent), urllib.parse.unquote(sent), sent.replace("\\", ""))
    escaped = (
        sent.replace("\\", "\\\\").replace('"', '\\"'),
        sent.replace('"', '\\"'),
        sent.replace("%", "%25"),
    )
    return got in (*forms, *escaped, sent.replace("\\n", "\n").replace("\\t", "\t"))


def _is_read_as_number(sent: str, got: str) -> bool:
    return bool(re.fullmatch(r"0\d+|\d+e\d+|\d+\.\d*0", sent)) and Decimal(sent) == Decimal(got)


_TEXTS = (
    Damage("garbled", "bytes read in another charset, or a character split between two buffers", _is_garbled),
    Damage(
        "cased as in Turkish",
        "toUpperCase() or toLowerCase() with the default locale",
        lambda sent, got: (
            sent.isascii() and not got.isascii() and got.translate(_TURKISH).lower() == sent.lower()
        ),
    ),
    Damage(
        "shuffled",
        "blocks that are written out of order",
        lambda sent, got: len(sent) == len(got) > _SMALLEST_BUFFER and sorted(sent) == sorted(got),
        needs_copy=True,
    ),
    Damage(
        "truncated at the end of a buffer",
        "a single read() that is assumed to return everything",
        lambda sent, got: _is_cut(sent, got, _is_buffer),
    ),
    Damage(
        "padded",
        "a buffer that is written whole, whatever was read into it",
        lambda sent, got: (
            got.startswith(sent) and (got.endswith("\0") or (len(sent) > 500 and _is_buffer(len(got))))
        ),
    ),
    Damage(
        "truncated at 255 characters",
        "a column that silently truncates",
        lambda sent, got: _is_cut(sent, got, lambda size: size in (255, 256)),
        needs_copy=True,
        may_be_meant=True,
    ),
    Damage(
        "split at a separator",
        "text that is joined and split again with no escaping",
        lambda sent, got: (
            len(got) > 3
            and sent.startswith(got)
            and sent[len(got)] in _SEPARATORS
            and sent.isprintable()
            and "://" not in sent
        ),
        needs_copy=True,
    ),
    Damage(
        "escaped or unescaped once too often", "a second pass of an encoder or decoder", _is_unescaped, True
    ),
    Damage("read as a number", "a code that is kept in a numeric type", _is_read_as_number),
)
_JAVA_TEXT = re.compile(
    r"\[[BIJL][\w.;]*@[0-9a-f]{4,8}|Optional(\[.*|\.empty)|[a-z]+(\.\w+)*\.[A-Z]\w+@[0-9a-f]{4,8}", re.S
)
_ANY_VALUES = (
    Damage(
        "replaced by a toString() result",
        "toString() or + on null, an array or an Optional",
        lambda sent, got: (sent is None and got == "null") or _JAVA_TEXT.fullmatch(str(got)),
    ),
)


def _is_mangled_bytes(sent: str, got: str) -> bool:
    one, other = base64.b64decode(sent), base64.b64decode(got)
    is_cut = bool(other) and one.startswith(other) and (one[len(other)] == 0 or _is_buffer(len(other)))
    as_text = (one.decode(errors="replace").encode(), one.decode("latin-1").encode())
    is_ascii = len(one) == len(other) and other == bytes(byte if byte < 128 else 63 for byte in one)
    return one != other and (is_cut or is_ascii or other in as_text or other.rstrip(b"\0") == one)


_BYTES = (Damage("mangled", "bytes that pass through a String, or a buffer's spare end", _is_mangled_bytes),)


def damages_between(sent: object, got: object, kind: str) -> Iterator[Damage]:
    """Each kind of damage that would turn the one into the other. `kind` is the declared type of the output."""
    table: tuple[Damage, ...] = ()
    if is_number(sent) and is_number(got):
        table = {
            "duration": _DURATIONS,
            "float32": _INTEGERS,
            "float64": (*_INTEGERS, *_FLOATS, *_FRACTIONS),
            "unknown": (*_INTEGERS, *_FLOATS),
        }.get(kind, (*_INTEGERS, *_DOUBLES, *_FLOATS, *_FRACTIONS))
    elif isinstance(sent, Moment) and isinstance(got, Moment) and sent.kind == got.kind:
        table = _MOMENTS if abs(sent.seconds - got.seconds) >= 1 else _PARTS_OF_A_SECOND
    elif isinstance(sent, str) and isinstance(got, str) and sent.strip():
        table = _BYTES if kind == "bytes" else _TEXTS
    for damage in (*table, *_ANY_VALUES):
        with suppress(ArithmeticError, ValueError, IndexError, StopIteration):
            if damage.fits(sent, got):
                yield damage
