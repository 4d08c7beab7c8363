"""The source lines whose bytecode differs between two builds. Comments, layout and renamed locals do not count."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import TypeAlias

from pytest_tpf.contract.code import Line, SourceFile
from pytest_tpf.targets.code import Changes, Code, Version
from pytest_tpf.targets.execution_data import probe
from pytest_tpf.targets.jvm.jacoco import Analysis, analyse

# For each line: the digest of its instructions and their variables, and the same for each lambda on it.
_Method: TypeAlias = dict[int, list[tuple[str, list[str]]]]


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
    return {number for name, lines in ours.items() for number in _differing(lines, theirs.get(name, {}))}


def _methods(version: Version, analysis: Analysis) -> dict[str, _Method]:
    methods: dict[str, _Method] = defaultdict(dict)
    for data in version:
        for method, number, digest, variables in analysis.rows["code", data]:
            methods[method].setdefault(int(number), []).append((digest, variables.split()))
    return methods


def _differing(ours: _Method, theirs: _Method) -> Iterator[int]:
    # A variable that only one side has may just have been renamed.
    shared = _variables(ours) & _variables(theirs)
    old, new = (
        [
            frozenset((digest, *(name * (name in shared) for name in names)) for digest, names in method[at])
            for at in sorted(method)
        ]
        for method in (theirs, ours)
    )
    numbers = sorted(ours)
    for kind, _, _, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "delete":
            # The line that now runs in place of those that were removed.
            yield numbers[min(start, len(numbers) - 1)]
        elif kind != "equal":
            yield from numbers[start:end]


def _variables(method: _Method) -> set[str]:
    return {name for parts in method.values() for _, names in parts for name in names}
