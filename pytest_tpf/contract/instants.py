"""What Jackson reads as a `java.time.Instant`."""

import calendar
import re
from decimal import Decimal

from pytest_tpf.contract.jsonvalue import Json

_FIRST_SECOND, _LAST_SECOND = -31_557_014_167_219_200, 31_556_889_864_403_199
_SECONDS = re.compile(r"-?(\d+(\.\d*)?|\.\d+)", re.ASCII)
_ISO = re.compile(
    r"""
    (?P<year>\d{4}|\+\d{5,9}|-\d{4,9}) - (?P<month>0[1-9]|1[0-2]) - (?P<day>0[1-9]|[123]\d) T
    ( (([01]\d|2[0-3]):[0-5]\d:[0-5]\d | 23:59:60) (\.\d{0,9})? | 24:00:00 (\.0{0,9})? )
    # An offset needs its colon, but for the two spellings of zero that Jackson mends.
    ( Z | \+00(00)? | [+-]((0\d|1[0-7])(:[0-5]\d){1,2} | 18(:00){1,2}) )
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


def is_instant(value: Json) -> bool:
    """Null and blank text count: they are read as no instant."""
    if isinstance(value, str):
        text = value.strip()
        if not _SECONDS.fullmatch(text):
            return not text or _is_iso(text)
        value = Decimal(text)
    return value is None or (type(value) in (int, Decimal) and _FIRST_SECOND <= value <= _LAST_SECOND)


def _is_iso(text: str) -> bool:
    match = _ISO.fullmatch(text)
    if not match:
        return False
    return int(match["day"]) <= calendar.monthrange(int(match["year"]), int(match["month"]))[1]
