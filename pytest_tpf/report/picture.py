"""The page's picture of the pipeline: steps one after another, and branches side by side."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from pytest_tpf.contract.shapes import BUILD, ORCHESTRATOR, PROBE
from pytest_tpf.report.grouping import problems, results_of
from pytest_tpf.report.model import DependencyRecord, Outcome, Report, Result
from pytest_tpf.report.verdict import not_run

# The requirement that judges the links into a step.
_LINKS = "pipeline.links"
_NOT_RUN = "not_run"
_WORST_FIRST = ("failed", "error", "warned", "waived", _NOT_RUN, "passed", "unverified", "not_applicable")


@dataclass(frozen=True)
class Mark:
    """The worst outcome of some checks, how many had it, and the first result that did."""

    kind: str
    count: int = 0
    result: Result | None = None


@dataclass(frozen=True)
class Box:
    name: str
    mark: Mark
    fed_by: tuple[str, ...]
    link: Mark
    dependencies: tuple[DependencyRecord, ...]


@dataclass(frozen=True)
class Fork:
    branches: list[list["Box | Fork"]]


@dataclass(frozen=True)
class Picture:
    flow: list[Box | Fork]
    # What is judged but is no step: the orchestrator, the build and the probe.
    others: list[Box]


def picture_of(report: Report) -> Picture:
    warned = problems(report.results, Outcome.WARNED)
    # TPF's own warnings would make every step of every team amber.
    colouring = [
        *(result for result in report.results if result.outcome is not Outcome.WARNED),
        *results_of(problem for problem in warned if report.strict or not problem.is_tpfs_own),
    ]
    seen: dict[tuple[str, bool], list[tuple[str, Result | None]]] = defaultdict(list)
    for result in colouring:
        seen[result.step, result.requirement == _LINKS].append((result.outcome.value, result))
    for check in not_run(report.plan, report.results):
        seen[check.step, check.requirement == _LINKS].append((_NOT_RUN, None))

    fed_by = {step.name: step.fed_by for step in report.steps}
    used = {step.name: step.dependencies for step in report.steps if step.dependencies}
    boxes = [
        Box(
            name,
            _worst(seen[name, False]),
            fed_by.get(name, ()),
            _worst(seen[name, True]),
            used.get(name, ()),
        )
        for name in dict.fromkeys([*fed_by, *(check.step for check in report.plan)])
    ]
    steps = [box for box in boxes if box.name in fed_by and box.name not in (ORCHESTRATOR, BUILD, PROBE)]
    ancestors: dict[str, set[str]] = {}
    for box in steps:
        ancestors[box.name] = {*box.fed_by}.union(*(ancestors.get(name, ()) for name in box.fed_by))
    is_linked = any(ancestors.values())
    return Picture(
        _series(steps, ancestors) if is_linked else [*steps], [b for b in boxes if b.name not in ancestors]
    )


def _worst(seen: list[tuple[str, Result | None]]) -> Mark:
    counts = Counter(kind for kind, _ in seen)
    worst = min(counts, key=_WORST_FIRST.index, default="unverified")
    # A step with a few passes, and little else that could be seen, has not been shown to work.
    if worst == "passed" and counts["unverified"] > counts["passed"]:
        worst = "unverified"
    return Mark(worst, counts[worst], next((result for kind, result in seen if kind == worst), None))


def _series(boxes: list[Box], ancestors: dict[str, set[str]]) -> list[Box | Fork]:
    """Cuts the steps wherever all that follow descend from all that came before."""
    parts: list[Box | Fork] = []
    start = 0
    for end in range(1, len(boxes) + 1):
        names = {box.name for box in boxes[start:end]}
        if all(names <= ancestors[box.name] for box in boxes[end:]):
            parts += _side_by_side(boxes[start:end], ancestors)
            start = end
    return parts


def _side_by_side(boxes: list[Box], ancestors: dict[str, set[str]]) -> list[Box | Fork]:
    """Branches that cross cannot be drawn apart. They stay in order, and each step says where it is fed from."""
    branches: list[set[str]] = []
    for box in boxes:
        joined = [branch for branch in branches if branch & ancestors[box.name]]
        branches = [*(branch for branch in branches if branch not in joined), {box.name}.union(*joined)]
    if not branches[1:]:
        return [*boxes]
    ordered = sorted(
        ([box for box in boxes if box.name in branch] for branch in branches),
        key=lambda each: boxes.index(each[0]),
    )
    return [Fork([_series(branch, ancestors) for branch in ordered])]
