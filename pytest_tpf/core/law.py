"""A law between calls: a premise, the calls to make, and what must agree."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, Protocol, TypeVar

from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import Broken
from pytest_tpf.contract.requirements import Level
from pytest_tpf.core.confirm import Difference
from pytest_tpf.core.diff import result_text
from pytest_tpf.report.model import Finding

_MOST_FINDINGS = 12


class _OfAStep(Protocol):
    @property
    def step(self) -> Endpoint: ...


Subject = TypeVar("Subject", bound=Endpoint | _OfAStep)


@dataclass(frozen=True)
class Violation:
    reply: Reply
    expected: str
    # None for the reply itself.
    got: str | None = None
    # The calls that it takes to show it.
    after: Sequence[Reply] = ()
    # The likely mistake, where that is not the law's.
    usually: str = ""
    # Where a business rule could explain it: the declaration that settles it. It is then a warning.
    doubt: str = ""
    known: str | None = None

    @classmethod
    def of(cls, difference: Difference[Reply], why: str, usually: str = "", doubt: str = "") -> "Violation":
        (*before, reply), fields = difference.case, difference.fields
        expected = f"{result_text(difference.control[-1], fields)}, {why}"
        return cls(
            reply, expected, result_text(reply, fields), [*difference.control, *before], usually, doubt
        )


@dataclass(frozen=True)
class Law(Generic[Subject]):
    violations: Callable[[Subject], Iterable[Violation]]
    # Completes the words "That is usually".
    usually: str = ""
    # What must have been seen, or be possible, for it to apply.
    premise: Callable[[Subject], object] = lambda _: True
    # The step's setting that lifts the law if it is false, and makes a doubt a failure if it is true.
    declaration: str = ""
    # For calls that may have met a passing failure: the law must break again, in one of this many more tries.
    retries: int = 0
    # Whether it is worth its calls at `quick` depth.
    is_quick: bool = False
    most_findings: int = 1


def hold(subject: Subject, *laws: Law[Subject]) -> None:
    """Raises `Broken` unless the laws hold. Failures outrank warnings, and so stand alone."""
    step = subject if isinstance(subject, Endpoint) else subject.step
    found: dict[bool, list[Finding]] = {True: [], False: []}
    for law in laws:
        declared = getattr(step.settings, law.declaration) if law.declaration else None
        if declared is False or not (step.by_depth(law.is_quick, True, True) and law.premise(subject)):
            continue
        violations = list(islice(law.violations(subject), law.most_findings))
        if violations and law.retries and not any(any(law.violations(subject)) for _ in range(law.retries)):
            continue
        for one in violations:
            is_sure = bool(declared or not one.doubt)
            found[is_sure].append(_finding(one, one.usually or law.usually, "" if is_sure else one.doubt))
    if findings := found[True] or found[False]:
        raise Broken(findings[:_MOST_FINDINGS], None if found[True] else Level.SHOULD)


def _finding(violation: Violation, usually: str, doubt: str) -> Finding:
    reply, got = violation.reply, violation.got
    if usually or doubt:
        got = (
            f"{got or reply.text or 'success'}."
            + f" That is usually {usually}." * bool(usually)
            + f" {doubt}" * bool(doubt)
        )
    return reply.finding(violation.expected, got, violation.known, list(dict.fromkeys(violation.after)))
