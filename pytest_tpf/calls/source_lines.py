"""Points from calls to the team's source."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_tpf.calls.log import CallLog, RecordedCall
from pytest_tpf.contract.code import Line, SourceFile, Thrown
from pytest_tpf.report.model import ExceptionRecord, SourceLine
from pytest_tpf.targets.code import Code

_MOST_CHANGED_LINES = 20


def exception_record(thrown: Thrown, shown: Callable[[str], str]) -> ExceptionRecord:
    """`shown` masks and clips a text."""
    at = source_line(thrown.frames[0], shown) if thrown.frames else None
    return ExceptionRecord(
        type=shown(thrown.type), message=shown(thrown.message), at=at, is_refusal=thrown.is_refusal
    )


def changed_lines_run(calls: Sequence[tuple[Code | None, RecordedCall]], log: CallLog) -> list[Line]:
    """The likeliest first: those that threw, and then those that the fewest other calls ran."""
    ranks: dict[Line, int] = {}
    for code, call in calls:
        if code and (changes := code.changes):
            ways = {other.coverage for other in log.of(call.case.label)}
            counts = Counter(line for way in ways for line in changes.lines_run(way))
            ranks |= {line: counts[line] for line in changes.lines_run(call.coverage)}
            # JaCoCo's probe comes after the line, and an exception skips it.
            ranks |= dict.fromkeys(
                changes.lines.intersection(call.exception.frames if call.exception else ()), 0
            )
    return sorted(ranks, key=lambda line: (ranks[line], line.file.name, line.number))[:_MOST_CHANGED_LINES]


def source_line(line: Line, shown: Callable[[str], str]) -> SourceLine:
    lines = _lines_of(line.file.path) if line.file.path else []
    text = lines[line.number - 1].strip() if 0 < line.number <= len(lines) else ""
    return SourceLine(path=shown_path(line.file), line=line.number, text=shown(text))


@functools.lru_cache(maxsize=1024)
def shown_path(file: SourceFile) -> str:
    """From the root of its git repository, as GitHub wants it; else from here; else from its package's root."""
    roots = (root for root in file.path.parents if (root / ".git").exists()) if file.path else ()
    for root in (*roots, Path.cwd()):
        if file.path and file.path.is_relative_to(root):
            return file.path.relative_to(root).as_posix()
    return file.name


@functools.lru_cache(maxsize=16)
def _lines_of(path: Path) -> list[str]:
    try:
        # Not `splitlines`, which also ends a line at characters that Java does not.
        return path.read_text(encoding="utf-8", errors="replace").split("\n")
    except OSError:
        return []
