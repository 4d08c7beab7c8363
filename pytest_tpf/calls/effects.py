"""Rations the calls that can make a step act on the world."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from pytest_tpf.calls.outcomes import Unverified

# Of the promised 15, two are left for the events that find out which form of event a function takes.
MOST_EFFECTS = 13
# The most calls to such a step that one run of the orchestrator may make.
MOST_EFFECTS_IN_A_RUN = 3

# False in discovery and in a team's own tests, whose every call is taken to be worth an effect.
in_built_in_check = ContextVar("in_built_in_check", default=False)
_is_team_case = ContextVar("is_team_case", default=False)


@contextmanager
def sending_team_cases() -> Iterator[None]:
    """The calls that this thread makes meanwhile are examples or failing inputs, which come first in a budget."""
    token = _is_team_case.set(True)
    try:
        yield
    finally:
        _is_team_case.reset(token)


@dataclass(eq=False)
class EffectBudget:
    """One step's, on all wires and through the orchestrator."""

    step: str
    spent: int = 0
    # What is held back for the team's cases, by the name of the step or orchestrator that they are for.
    held: dict[str, int] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class EffectCosts:
    """What one call to an endpoint takes from the budget of each step that it makes act."""

    costs: dict[EffectBudget, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.costs)

    def hold(self, endpoint: str, team_cases: int) -> None:
        for budget, cost in self.costs.items():
            budget.held[endpoint] = team_cases * cost

    def spend(self, endpoint: str, is_worth_it: bool) -> None:
        """Raises `Unverified` if the call may not be made."""
        is_check, is_team_case = in_built_in_check.get(), _is_team_case.get()
        for budget, cost in self.costs.items():
            if is_check and not (is_worth_it or is_team_case):
                raise Unverified(f"{budget.step} has side effects, so its few calls are kept for retries")
            with budget.lock:
                held = 0 if is_team_case else sum(budget.held.values())
                if budget.spent + held + cost > MOST_EFFECTS:
                    rest = "its examples and failing_inputs take" if held else "has had"
                    raise Unverified(f"{budget.step} has side effects, and {rest} all its calls for this run")
                budget.spent += cost
                if is_team_case:
                    budget.held[endpoint] = max(budget.held.get(endpoint, 0) - cost, 0)

    def has_room(self) -> bool:
        """Whether one more call may be made, beside those that are held back."""
        return all(
            one.spent + sum(one.held.values()) + cost <= MOST_EFFECTS for one, cost in self.costs.items()
        )

    def refund(self) -> None:
        for budget, cost in self.costs.items():
            with budget.lock:
                budget.spent -= cost
