"""Seeded draws from Hypothesis strategies, outside any test."""

import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.errors import Flaky, Unsatisfiable

from pytest_tpf.contract.jsonvalue import Json, digest

Value = TypeVar("Value")

# Hypothesis would otherwise keep its caches in the team's repository.
os.environ.setdefault(
    "HYPOTHESIS_STORAGE_DIRECTORY", str(Path.home() / ".cache" / "pytest-tpf" / "hypothesis")
)

# Hypothesis mixes constants of 100 or more from a project's own modules into its draws. Choices among fewer are the
# same in every project.
_MOST_CHOICES = 100
# A strategy that gives this many known values is taken to have no more.
_MOST_REPEATS = 30

# Hypothesis runs a full garbage collection on each thread that is new to it, and refuses one draw inside another on the
# same thread. Idle threads are used again, and there is no cap that a nested draw could wait for.
_threads = ThreadPoolExecutor(max_workers=1000, thread_name_prefix="pytest-tpf")


class _Enough(BaseException):
    """Leaves Hypothesis at once: it takes an Exception for a failure, and would shrink it."""


def draw(strategy: st.SearchStrategy[Json], seed: int | str, count: int) -> list[Json]:
    """Up to `count` distinct values, the simplest first. A larger count only adds to the list."""
    return _threads.submit(_draw, strategy, seed, count).result()


def _draw(strategy: st.SearchStrategy[Json], seed: int | str, count: int) -> list[Json]:
    found: dict[bytes, Json] = {}
    repeats = 0

    # Every setting that bears on the values is given, so that no profile or CI default reaches them.
    @hypothesis.seed(str(seed))
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        database=None,
        deadline=None,
        derandomize=False,
        max_examples=count * _MOST_REPEATS + 1,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(st.data())
    def example(data: st.DataObject) -> None:
        # One example holds many values: Hypothesis follows each example with near copies, and each would cost a call.
        nonlocal repeats
        # Where an example ends may depend on nothing but its own draws.
        own: set[bytes] = set()
        while len(found) < count and repeats < _MOST_REPEATS:
            key = digest(value := data.draw(strategy))
            repeats = repeats + 1 if key in found else 0
            found.setdefault(key, value)
            if key in own:
                return
            own.add(key)
        raise _Enough

    # To Hypothesis, an example that we leave early looks flaky.
    with suppress(_Enough, Flaky, Unsatisfiable):
        example()
    return list(found.values())


@functools.cache
def _index(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


def between(draw: st.DrawFn, low: int, high: int) -> int:
    """A whole number from `low` to `high`, evenly spread."""
    count = high - low + 1
    if count <= _MOST_CHOICES:
        return low + (draw(_index(count)) if count > 1 else 0)
    coarse = between(draw, 0, (count - 1) // _MOST_CHOICES)
    return low + (coarse * _MOST_CHOICES + draw(_index(_MOST_CHOICES))) % count


def pick(draw: st.DrawFn, choices: Sequence[Value]) -> Value:
    return choices[between(draw, 0, len(choices) - 1)]


def chance(draw: st.DrawFn, percent: int) -> bool:
    return percent >= 100 or draw(_index(100)) >= 100 - percent
