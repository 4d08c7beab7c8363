"""How much of the team's code ran, in figures and words that are the same in every format."""

from collections.abc import Iterable, Iterator, Sequence

from pytest_tpf.report.model import Count, Coverage, CoveredLine, FileCoverage, Report
from pytest_tpf.report.text import counted

UNREACHED = "Changed code that no call reached"


def total(counts: Iterable[Count]) -> Count:
    counts = list(counts)
    return Count(reached=sum(one.reached for one in counts), total=sum(one.total for one in counts))


def percent(count: Count) -> int:
    """Rounded down, so that 100 means all."""
    return 100 * count.reached // count.total if count.total else 100


def share(count: Count, noun: str = "") -> str:
    return " ".join(filter(None, (f"{count.reached:,} of {count.total:,}", noun, f"({percent(count)}%)")))


def _lines_and_branches(lines: Count, branches: Count) -> str:
    return share(lines, "lines") + (f" and {share(branches, 'branches')}" if branches.total else "")


def covered(coverage: Coverage) -> str:
    files = coverage.files
    counts = total(one.lines for one in files), total(one.branches for one in files)
    return f"the calls reached {_lines_and_branches(*counts)} of your code"


def changed_lines(coverage: Coverage | None) -> list[CoveredLine]:
    return [line for file in coverage.files for line in file.listed if line.is_changed] if coverage else []


def counts_of(lines: Sequence[CoveredLine]) -> tuple[Count, Count]:
    """The lines, and their branches."""
    branches = total(Count(reached=line.branches_taken, total=line.branches) for line in lines)
    return Count(reached=sum(line.ran for line in lines), total=len(lines)), branches


def changed_and_covered(lines: Sequence[CoveredLine]) -> str:
    if not lines:
        return "no executable line of your code differs from the old build"
    return f"the calls reached {_lines_and_branches(*counts_of(lines))} of the code that changed"


def sentences(coverage: Coverage | None) -> Iterator[str]:
    if coverage:
        changed = [changed_and_covered(changed_lines(coverage))] if coverage.is_compared else []
        yield from (f"{text[0].upper()}{text[1:]}." for text in (covered(coverage), *changed))


def gap(line: CoveredLine) -> str:
    """Empty if all of it was reached."""
    if not line.ran:
        return "never ran"
    return (
        ""
        if line.is_whole
        else f"{line.branches - line.branches_taken} of {line.branches} branches not taken"
    )


def unreached_changes(coverage: Coverage | None) -> list[CoveredLine]:
    return list(filter(gap, changed_lines(coverage)))


def advice(coverage: Coverage) -> str:
    files = (file for file in coverage.files if any(gap(line) for line in file.listed if line.is_changed))
    step = next((name for file in files for name in file.steps), "NAME")
    return f"The releases were not compared there. Add an example that gets there, under [[steps.{step}.examples]]."


def by_step(report: Report) -> dict[str, list[FileCoverage]]:
    """In the pipeline's order. A file that several steps run counts for each."""
    files = report.coverage.files if report.coverage else ()
    groups = {step.name: [file for file in files if step.name in file.steps] for step in report.steps}
    groups["Files that no step ran"] = [file for file in files if not file.steps]
    return {name: group for name, group in groups.items() if group}


def changed_files(coverage: Coverage) -> str:
    lines = changed_lines(coverage)
    return f"{counted(len(lines), 'line')} of code in {counted(len({line.path for line in lines}), 'file')}"
