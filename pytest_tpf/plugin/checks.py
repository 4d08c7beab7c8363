"""One requirement, asked of one subject, and the result that each way of ending gives."""

import inspect
import traceback
from collections.abc import Callable, Iterable
from contextvars import copy_context
from dataclasses import dataclass

from pytest_tpf.calls.effects import in_built_in_check
from pytest_tpf.calls.log import calling_for
from pytest_tpf.calls.outcomes import Broken, CannotJudge, NotApplicable, Unverified
from pytest_tpf.calls.subject import Subject, UncalledStep
from pytest_tpf.contract.requirements import Level, Requirement
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.errors import SetupError
from pytest_tpf.report.model import Finding, Outcome, PlannedCheck, Result
from pytest_tpf.targets.http.curl import word

# The one result of a step that has no endpoint stands under this requirement.
_STANDS_FOR_A_STEP = "shapes.callable"


def subjects_of(requirement: Requirement, deployment: Deployment) -> list[Subject]:
    uncalled = deployment.uncalled if requirement.id == _STANDS_FOR_A_STEP else []
    return [*deployment.subjects(requirement.subject), *uncalled]


@dataclass(frozen=True)
class Check:
    requirement: Requirement
    subject: Subject
    # The ids of the test's own parameters, where it has any.
    case: str = ""
    is_built_in: bool = True

    @property
    def planned(self) -> PlannedCheck:
        subject = self.subject
        return PlannedCheck(
            requirement=self.requirement.id, step=subject.name, wire=subject.wire, case=self.case
        )

    @property
    def exemption(self) -> str | None:
        """Why the requirement is not for this subject, if it is not."""
        requirement, subject = self.requirement, self.subject
        if isinstance(subject, UncalledStep):
            return subject.reason if subject.outcome is Outcome.NOT_APPLICABLE else None
        if subject.wire and subject.wire not in requirement.wires:
            return f"not for the {subject.wire} wire"
        if requirement.only and not requirement.only.holds(subject):
            return f"only for {requirement.only.subjects}"
        return None

    @property
    def _fix(self) -> str:
        """With this run's folder in the command, so that it can be pasted."""
        fix, folder = self.requirement.fix, self.subject.run.settings.report
        return fix.replace("waive REPORT", f"waive {word(str(folder))}") if folder else fix

    def run(self, test: Callable[[], object]) -> str:
        """Raises whatever the test does. Gives its few words on what it saw."""
        if isinstance(step := self.subject, UncalledStep):
            raise (Unverified if step.outcome is Outcome.UNVERIFIED else CannotJudge)(step.reason)
        with calling_for(self.requirement.id + (f"[{self.case}]" if self.case else "")):
            context = copy_context()
            context.run(in_built_in_check.set, self.is_built_in)
            remark = context.run(test)
        if inspect.iscoroutine(remark):
            remark.close()
            raise TypeError("a requirement cannot be async. To overlap calls, use call_all")
        if not isinstance(remark, str | None):
            raise TypeError(
                f"a requirement returns nothing or text, and not {remark!r:.60}. Did you mean assert?"
            )
        return remark or ""

    def result_of(self, error: BaseException) -> Result:
        masked = self.subject.masked
        match error:
            case Broken():
                return self._broke(error.findings, error.level)
            case AssertionError():
                return self.broke_with(str(error) or "a failed assertion")
            case Unverified():
                return self.result(Outcome.UNVERIFIED, masked(str(error)))
            case NotApplicable():
                return self.result(Outcome.NOT_APPLICABLE, masked(str(error)))
            case CannotJudge():
                return self.result(
                    Outcome.ERROR, masked(str(error)), [error.finding] if error.finding else []
                )
            case SetupError():
                return self.result(Outcome.ERROR, masked(str(error)))
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"the check itself raised {type(error).__name__} at {place.filename}:{place.lineno}: {error}"
        return self.result(Outcome.ERROR, masked(cause))

    def broke_with(self, text: str) -> Result:
        got = self.subject.masked(text)
        return self._broke(
            [Finding(sent="the check's own calls", expected="its assertions to hold", got=got)]
        )

    def _broke(self, findings: Iterable[Finding], level: Level | None = None) -> Result:
        level = level or self.requirement.level_on(self.subject.wire)
        return self.result(Outcome.FAILED if level is Level.MUST else Outcome.WARNED, "", findings, level)

    def result(
        self, outcome: Outcome, message: str, findings: Iterable[Finding] = (), level: Level | None = None
    ) -> Result:
        requirement = self.requirement
        return Result(
            **dict(self.planned),
            suite=requirement.suite,
            level=level or requirement.level_on(self.subject.wire),
            outcome=outcome,
            sentence=requirement.sentence,
            fix=self._fix if outcome in (Outcome.FAILED, Outcome.WARNED) else "",
            message=message,
            findings=tuple(findings),
        )
