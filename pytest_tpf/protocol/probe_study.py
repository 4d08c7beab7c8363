"""Properties of a bridge: cases for the probe, with a judge of what comes back. Many share each call."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from hypothesis.strategies import SearchStrategy

from pytest_tpf.calls.outcomes import Broken
from pytest_tpf.calls.probe import Probe
from pytest_tpf.contract.jsonvalue import Json, dumps
from pytest_tpf.contract.probe import Case, CaseResult
from pytest_tpf.contract.requirements import Level
from pytest_tpf.core.minimise import minimise
from pytest_tpf.generate.sampling import draw

_MOST_FINDINGS = 4


@dataclass(frozen=True)
class Flaw:
    got: str
    # The known fault of TPF that it matches.
    known: str | None = None
    # Lowers a MUST, where no caller breaks.
    level: Level | None = None


@dataclass(frozen=True)
class Scenario:
    sent: str
    cases: Sequence[Case]
    expected: str
    # Is given a run for each case, and says what is wrong with them.
    judge: Callable[..., Flaw | str | None]
    # How many of the last cases may end in an error. An error in any other is a flaw.
    may_fail: int = 0

    def flaw(self, runs: Sequence[CaseResult]) -> Flaw | None:
        for run in runs[: len(runs) - self.may_fail]:
            if run.error is not None:
                return Flaw(f"a failure: {run.error}")
        found = self.judge(*runs)
        return Flaw(found) if isinstance(found, str) else found


# Gives the trials of one property, for one drawn value.
Plan: TypeAlias = Callable[[Probe, Json], Iterable[Scenario]]
_Tried: TypeAlias = list[tuple[Scenario, list[CaseResult]]]


class Study:
    """Runs several plans on the same drawn values, all in the same few calls."""

    def __init__(
        self, probe: Probe, plans: Sequence[Plan], strategy: SearchStrategy[Json], count: int
    ) -> None:
        probe.needs_answer()
        self._probe = probe
        self._values = draw(strategy, probe.run.settings.seed, count)
        self._tried = self._try(plans, self._values)

    def confirm(self, plan: Plan) -> str:
        """Raise `Broken`, for the simplest value that can be found, unless all the plan's trials hold."""
        tried = {dumps(value): self._tried[plan, dumps(value)] for value in self._values}

        def flaws(value: Json) -> list[tuple[Scenario, Flaw]]:
            name = dumps(value)
            if name not in tried:
                tried[name] = self._try([plan], [value])[plan, name]
            return [(trial, flaw) for trial, runs in tried[name] if (flaw := trial.flaw(runs))]

        def weight(value: Json) -> tuple[bool, bool]:
            """The team's own faults and the graver ones count first, so that no other can hide them."""
            return max(map(_weight, flaws(value)), default=(False, False))

        failing = [value for value in self._values if flaws(value)]
        if not failing:
            return f"held in {sum(map(len, tried.values()))} scenarios"
        worst = max(failing, key=weight)
        # The first value is the simplest already.
        if worst is not self._values[0]:
            gravest = weight(worst)
            smaller = minimise(
                worst,
                self._values[0],
                lambda value: value if flaws(value) and weight(value) >= gravest else None,
                self._probe.by_depth(2, 6, 20),
            )
            worst = smaller or worst
        found = sorted(flaws(worst), key=_weight, reverse=True)[:_MOST_FINDINGS]
        findings = [
            self._probe.finding(trial.cases, trial.sent, trial.expected, flaw.got, flaw.known)
            for trial, flaw in found
        ]
        raise Broken(findings, found[0][1].level)

    def _try(self, plans: Sequence[Plan], values: Sequence[Json]) -> Mapping[tuple[Plan, bytes], _Tried]:
        trials = {(plan, dumps(value)): list(plan(self._probe, value)) for value in values for plan in plans}
        runs = iter(
            self._probe.try_cases([case for some in trials.values() for one in some for case in one.cases])
        )
        return {
            name: [(trial, [next(runs) for _ in trial.cases]) for trial in some]
            for name, some in trials.items()
        }


def _weight(found: tuple[Scenario, Flaw]) -> tuple[bool, bool]:
    return found[1].level is None, found[1].known is None
