"""How much of the team's code a run reached, for its report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.source_lines import shown_path, source_line
from pytest_tpf.contract.code import Line, SourceFile
from pytest_tpf.errors import SetupError
from pytest_tpf.report.model import Count, Coverage, CoveredLine, FileCoverage
from pytest_tpf.report.redaction import Redactor, clip
from pytest_tpf.targets.code import Code
from pytest_tpf.targets.execution_data import class_and_index
from pytest_tpf.targets.jvm.line_coverage import Reached, line_coverage

_LONGEST_LINE = 300


@dataclass(frozen=True)
class Measured:
    coverage: Coverage | None = None
    jacoco_xml: bytes = b""
    notes: list[str] = field(default_factory=list)


def measured(steps: Sequence[Endpoint]) -> Measured:
    # An orchestrator's zip may hold nothing but generated code.
    codes = {
        step: code
        for step in steps
        if (code := step.function.target.code) and (code.classes or not step.is_orchestrator)
    }
    notes = [
        _not_measured(cause) for cause in dict.fromkeys(code.obstacle for code in codes.values()) if cause
    ]
    is_compared = all(code.changes for code in codes.values())
    if not (codes := {step: code for step, code in codes.items() if code.is_measured}):
        return Measured(notes=notes)
    try:
        found = line_coverage(list(dict.fromkeys(codes.values())))
    except SetupError as error:
        return Measured(notes=[*notes, _not_measured(str(error))])
    redactor = Redactor(secret for step in steps for secret in step.secrets())
    changed = {line for code in codes.values() if code.changes and is_compared for line in code.changes.lines}
    classes_run = {step: _classes_run(step) for step in codes}
    files = [
        _file(
            file,
            lines,
            [step.name for step in codes if classes_run[step] & found.class_ids[file]]
            or _only_holder(file, codes),
            changed,
            lambda text: clip(redactor.text(text), _LONGEST_LINE),
        )
        for file, lines in found.lines.items()
        if lines
    ]
    coverage = Coverage(files=tuple(sorted(files, key=lambda one: one.path)), is_compared=is_compared)
    return Measured(coverage, found.jacoco_xml, notes)


def _not_measured(cause: str) -> str:
    return f"Coverage was not measured: {cause.rstrip('.')}."


def _classes_run(step: Endpoint) -> set[int]:
    ways = {recorded.coverage for recorded in step.run.log.of(step.label)}
    return {class_and_index(probe)[0] for probe in frozenset().union(*ways)}


def _only_holder(file: SourceFile, codes: dict[Endpoint, Code]) -> list[str]:
    holders = [step.name for step, code in codes.items() if file in code.files]
    return [] if holders[1:] else holders


def _file(
    file: SourceFile,
    lines: dict[int, Reached],
    steps: list[str],
    changed: set[Line],
    shown: Callable[[str], str],
) -> FileCoverage:
    listed = (
        CoveredLine(**dict(source_line(line, shown)), **one._asdict(), is_changed=line in changed)
        for number, one in sorted(lines.items())
        if (line := Line(file, number)) in changed or not one.ran or one.branches_taken < one.branches
    )
    ran, taken, branches = map(sum, zip(*lines.values(), strict=True))
    return FileCoverage(
        path=shown_path(file),
        steps=tuple(steps),
        lines=Count(reached=ran, total=len(lines)),
        branches=Count(reached=taken, total=branches),
        listed=tuple(listed),
    )
