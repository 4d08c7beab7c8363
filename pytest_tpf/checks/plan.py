"""Pairs requirements with what they are asked of, and turns each pair into a result."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass

from pytest_tpf.checks.catalogue import catalogue
from pytest_tpf.checks.deployment import Deployment
from pytest_tpf.checks.outcomes import Broken, CannotJudge, NotApplicable, Unverified
from pytest_tpf.checks.requirement import Check
from pytest_tpf.checks.subject import Subject, UncalledStep
from pytest_tpf.contract.requirements import Level
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.errors import SetupError
from pytest_tpf.report.model import Finding, Outcome, PlannedCheck, Result

# The one result of a step that has no endpoint stands under this requirement.
_STANDS_FOR_A_STEP = "shapes.callable"


@dataclass(frozen=True)
class Task:
    """One requirement, asked of one subject."""

    check: Check
    subject: Subject | UncalledStep
    # The subject's name, with its wire where a run has it on several.
    label: str

    @property
    def key(self) -> str:
        return f"{self.check.requirement.id}[{self.label}]"

    @property
    def wire(self) -> WireName | None:
        return self.subject.wire if isinstance(self.subject, Subject) else None

    @property
    def lane(self) -> object:
        return self.subject.lane if isinstance(self.subject, Subject) else None

    @property
    def entry(self) -> tuple[PlannedCheck, Result | None]:
        """Its line in the plan; with its result, if it does not apply and so needs no run."""
        planned = PlannedCheck(requirement=self.check.requirement.id, step=self.subject.name, wire=self.wire)
        return planned, self.run() if self.exemption else None

    @property
    def exemption(self) -> str | None:
        if isinstance(self.subject, Subject):
            return self.check.exemption(self.subject)
        return self.subject.reason if self.subject.outcome is Outcome.NOT_APPLICABLE else None

    def run(self) -> Result:
        if exemption := self.exemption:
            return self.result(Outcome.NOT_APPLICABLE, exemption)
        if isinstance(self.subject, UncalledStep):
            return self.result(self.subject.outcome, self.subject.reason)
        try:
            return self.result(Outcome.PASSED, self.check.function(self.subject) or "")
        except Broken as broken:
            return self._broke(broken.findings, broken.level)
        except AssertionError as error:
            got = self.subject.masked(str(error) or "a failed assertion")
            return self._broke(
                [Finding(sent="the check's own calls", expected="its assertions to hold", got=got)]
            )
        except Unverified as why:
            return self.result(Outcome.UNVERIFIED, str(why))
        except NotApplicable as why:
            return self.result(Outcome.NOT_APPLICABLE, str(why))
        except CannotJudge as why:
            return self.result(Outcome.ERROR, str(why), [why.finding] if why.finding else [])
        except SetupError as why:
            return self.result(Outcome.ERROR, str(why))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = (
                f"the check itself raised {type(error).__name__} at {place.filename}:{place.lineno}: {error}"
            )
            return self.result(Outcome.ERROR, self.subject.masked(cause))

    def _broke(self, findings: Iterable[Finding], level: Level | None = None) -> Result:
        level = level or self.check.requirement.level_on(self.wire)
        return self.result(Outcome.FAILED if level is Level.MUST else Outcome.WARNED, "", findings, level)

    def result(
        self, outcome: Outcome, message: str, findings: Iterable[Finding] = (), level: Level | None = None
    ) -> Result:
        requirement = self.check.requirement
        return Result(
            requirement=requirement.id,
            step=self.subject.name,
            wire=self.wire,
            suite=requirement.suite,
            level=level or requirement.level_on(self.wire),
            outcome=outcome,
            sentence=requirement.sentence,
            fix=requirement.fix if outcome in (Outcome.FAILED, Outcome.WARNED) else "",
            message=message,
            findings=tuple(findings),
        )


def tasks_for(check: Check, deployment: Deployment) -> list[Task]:
    subjects = deployment.subjects(check.requirement.subject)
    tasks = [Task(check, subject, deployment.label(subject)) for subject in subjects]
    if check.requirement.id == _STANDS_FOR_A_STEP:
        tasks += [Task(check, step, step.name) for step in deployment.uncalled]
    return tasks


def in_running_order(tasks: Iterable[Task]) -> list[Task]:
    return sorted(tasks, key=lambda task: task.check.last)


def whole_plan(deployment: Deployment) -> list[Task]:
    return [task for check in catalogue().values() for task in tasks_for(check, deployment)]
