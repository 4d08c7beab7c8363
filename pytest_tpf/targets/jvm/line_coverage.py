"""Each source line of a build, and how much of it the calls have reached."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytest_tpf.contract.code import Line, SourceFile
from pytest_tpf.targets.code import Code
from pytest_tpf.targets.jvm.jacoco import analyse


class Reached(NamedTuple):
    ran: bool = False
    branches_taken: int = 0
    branches: int = 0


@dataclass(frozen=True)
class LineCoverage:
    lines: dict[SourceFile, dict[int, Reached]]
    # JaCoCo's ids of the classes that each file became.
    class_ids: dict[SourceFile, set[int]]
    jacoco_xml: bytes


def line_coverage(codes: Sequence[Code]) -> LineCoverage:
    """Raises `SetupError`."""
    versions = dict.fromkeys(pair for code in codes for pair in code.files.items())
    hit = set().union(*(code.hit for code in codes))
    threw = set().union(*(code.in_stack_traces for code in codes))
    analysis = analyse("coverage", codes[0], (data for _, version in versions for data in version), hit)
    lines: dict[SourceFile, dict[int, Reached]] = defaultdict(dict)
    class_ids: dict[SourceFile, set[int]] = defaultdict(set)
    for file, version in versions:
        class_ids[file] |= {int(cells[0]) for data in version for cells in analysis.rows["class", data]}
        # Inner classes can share a line.
        sums: dict[int, Reached] = defaultdict(Reached)
        for cells in (row for data in version for row in analysis.rows["line", data]):
            number, instructions, branches, taken = map(int, cells)
            ran, so_far = bool(instructions) or Line(file, number) in threw, sums[number]
            sums[number] = Reached(
                ran or so_far.ran, so_far.branches_taken + taken, so_far.branches + branches
            )
        # Where Quarkus rewrote the file's classes in one zip only, the better of the two stands.
        lines[file] |= {number: max(one, lines[file].get(number, one)) for number, one in sums.items()}
    return LineCoverage(lines, class_ids, analysis.xml)
