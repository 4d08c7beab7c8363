"""Values that follow the clock are compared by their distance from their call."""

import datetime
import math
from collections.abc import Collection, Iterator
from decimal import Decimal

from pytest_tpf.calls.observation import Observation
from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.values import Moment, is_number

_HOUR, _DAY = 3600, 86_400
# For a time that is cut to the second, and for two machines' clocks.
_SLACK_SECONDS = 3
_DATE_FORMS = (
    "%Y-%m-%d",
    "%Y%m%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%Y-%m",
    "%Y%m",
    "%Y/%m",
    "%Y",
)


def seconds_in(value: object, near: float) -> float | None:
    """A time, or a number that may count seconds or milliseconds since the epoch."""
    if isinstance(value, Moment):
        return float(value.seconds)
    is_large = is_number(value) and 10**9 < value < 10**14
    scaled = (float(Decimal(str(value))) / unit for unit in ((1, 1000) if is_large else ()))
    return next((seconds for seconds in scaled if abs(seconds - near) < 20 * 366 * _DAY), None)


def distance(observation: Observation, field: Field) -> float | None:
    """From the call to the first time in that field, in seconds."""
    seconds = seconds_in(observation.output.get(field, [None])[0], observation.at)
    return None if seconds is None else seconds - observation.at


def slack(*observations: Observation) -> float:
    return _SLACK_SECONDS + sum(one.seconds for one in observations)


def follows_clock(one: Observation, other: Observation, field: Field, clocks: Collection[Field]) -> bool:
    """Whether a field differs only as the time between the two calls explains. `clocks` move by the second."""
    was, now = one.output.get(field, []), other.output.get(field, [])
    if len(was) != len(now) or field.is_length:
        return False
    if all(isinstance(value, Moment) for value in (*was, *now)):
        was, now = sorted(was), sorted(now)
    return all(
        old == new or _has_moved_on(old, new, one, other, field in clocks)
        for old, new in zip(was, now, strict=True)
    )


def _has_moved_on(old: object, new: object, one: Observation, other: Observation, is_clock: bool) -> bool:
    days = _ticks(one, other, _DAY)
    before, after = seconds_in(old, one.at), seconds_in(new, other.at)
    if before is not None and after is not None:
        if is_number(old) and is_number(new) and max(old, new) > 100 * min(old, new):
            # Seconds have become milliseconds.
            return False
        shift = after - before
        if is_clock and abs(shift - (other.at - one.at)) <= slack(one, other):
            return True
        # A time that is cut to the minute, the hour or the day moves when one of those begins.
        return any(
            before % 60 == 0 and shift / unit in _ticks(one, other, unit) for unit in (60, _HOUR, _DAY)
        )
    if isinstance(old, str) and isinstance(new, str):
        return any(old.replace(then, today) == new for then, today in _dates_of(one, other))
    # The days to or from a date in the input.
    has_date = any(isinstance(values[0], Moment) for values in one.input.values())
    return has_date and type(old) is int and type(new) is int and abs(new - old) in map(abs, days)


def _ticks(one: Observation, other: Observation, unit: int) -> range:
    """How many minutes, hours or days may have begun between two calls."""
    if unit == _DAY and abs(other.at - one.at) > _HOUR:
        # The step's own time zone decides.
        return range(math.floor((other.at - one.at) / unit), math.ceil((other.at - one.at) / unit) + 1)
    first, second = ((call.at - _SLACK_SECONDS, call.at + slack(call)) for call in (one, other))
    return range(int(second[0] // unit - first[1] // unit), int(second[1] // unit - first[0] // unit) + 1)


def _dates_of(one: Observation, other: Observation) -> Iterator[tuple[str, str]]:
    """The day of each call, in each way that a text may spell it."""
    for zone in (0, -12, 12) if any(_ticks(one, other, _DAY)) else ():
        days = [
            datetime.datetime.fromtimestamp(call.at + zone * _HOUR, datetime.UTC) for call in (one, other)
        ]
        yield from ((days[0].strftime(form), days[1].strftime(form)) for form in _DATE_FORMS)
