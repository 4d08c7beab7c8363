"""The source lines whose bytecode differs between two builds. Comments, layout and renamed locals do not count."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from pytest_tpf.targets.code import Changes, Code, Line, SourceFile, Version
from pytest_tpf.targets.execution_data import probe
from pytest_tpf.targets.jvm.jacoco import Analysis, analyse


class _Fingerprint(NamedTuple):
    number: int
    instructions: frozenset[str]
    slots: frozenset[str]
    names: frozenset[str]


def compare_builds(new: Sequence[Code], old: Sequence[Code]) -> None:
    """Gives each zip of either build its `changes` from the other. Raises `SetupError`."""
    news, olds = _by_name(new), _by_name(old)
    differing = [name for name in news.keys() | olds.keys() if news[name] != olds[name]]
    classes = [data for name in differing for version in news[name] | olds[name] for data in version]
    analysis = analyse("changes", new[0], classes) if classes else Analysis({}, b"")
    for codes, others in ((new, olds), (old, news)):
        for code in codes:
            code.changes = _changes(code, others, analysis)


def _by_name(codes: Sequence[Code]) -> dict[str, set[Version]]:
    """Quarkus may rewrite a shared class in one zip, and not in another."""
    found = defaultdict(set)
    for code in codes:
        for file, version in code.files.items():
            found[file.name].add(version)
    return found


def _changes(code: Code, others: dict[str, set[Version]], analysis: Analysis) -> Changes:
    lines: set[Line] = set()
    by_probe: dict[int, frozenset[Line]] = {}
    for file, version in code.files.items():
        if version not in others[file.name]:
            candidates = sorted(others[file.name]) or [()]
            numbers = min((_changed(version, other, analysis) for other in candidates), key=len)
            lines |= {Line(file, number) for number in numbers}
            by_probe |= _probes(file, version, numbers, analysis)
    return Changes(frozenset(lines), by_probe)


def _probes(
    file: SourceFile, version: Version, numbers: set[int], analysis: Analysis
) -> Iterator[tuple[int, frozenset[Line]]]:
    for data in version:
        for class_id, index, ran in analysis.rows["probe", data]:
            if changed := numbers.intersection(map(int, ran.split())):
                yield probe(int(class_id), int(index)), frozenset(Line(file, number) for number in changed)


def _changed(version: Version, other: Version, analysis: Analysis) -> set[int]:
    ours, theirs = _methods(version, analysis), _methods(other, analysis)
    return {number for name, lines in ours.items() for number in _differing(lines, theirs.get(name, []))}


def _methods(version: Version, analysis: Analysis) -> dict[str, list[_Fingerprint]]:
    digests: dict[tuple[str, int], list[list[str]]] = defaultdict(list)
    for data in version:
        for method, number, *some in analysis.rows["code", data]:
            digests[method, int(number)].append(some)
    methods = defaultdict(list)
    for (method, at), rows in sorted(digests.items()):
        methods[method].append(_Fingerprint(at, *map(frozenset, zip(*rows, strict=True))))
    return methods


def _differing(ours: list[_Fingerprint], theirs: list[_Fingerprint]) -> Iterator[int]:
    old, new = ([line.instructions for line in lines] for lines in (theirs, ours))
    for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            # A new variable shifts the slots, and a renamed one keeps its slot. Another variable has neither.
            pairs = zip(ours[start:end], theirs[old_start:old_end], strict=True)
            yield from (one.number for one, was in pairs if one.slots != was.slots and one.names != was.names)
        elif kind == "delete":
            # The line that now runs in place of those that were removed.
            yield ours[min(start, len(ours) - 1)].number
        else:
            yield from (line.number for line in ours[start:end])
