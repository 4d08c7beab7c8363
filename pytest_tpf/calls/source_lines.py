"""Points from calls to the team's source."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_tpf.calls.reply import RawReply
from pytest_tpf.contract.code import Line, SourceFile, Thrown
from pytest_tpf.report.model import ExceptionRecord, SourceLine
from pytest_tpf.targets.code import Code

_MOST_CHANGED_LINES = 20


def exception_record(thrown: Thrown, shown: Callable[[str], str], is_of_old_release: bool) -> ExceptionRecord:
    """`shown` masks and clips a text."""
    return ExceptionRecord(
        type=shown(thrown.type),
        message=shown(thrown.message),
        at=source_line(thrown.frames[0], shown) if thrown.frames else None,
        is_refusal=thrown.is_refusal,
        is_of_old_release=is_of_old_release,
    )


def suspect_lines(
    code: Code | None, reply: RawReply, showing: Sequence[RawReply], others: Sequence[RawReply]
) -> list[Line]:
    """The changed lines that a call ran, the likeliest first.

    One that threw leads. Then, by Ochiai's formula, those that most calls `showing` a finding ran, and few `others`.
    """
    if not (lines := _changed_lines_run(code, reply)):
        return []
    bad, good = (
        Counter(line for one in some for line in _changed_lines_run(code, one)) for some in (showing, others)
    )
    threw = (reply.exception.frames if reply.exception else ())[:1]

    def rank(line: Line) -> tuple[bool, float, str, int]:
        return (
            line not in threw,
            -(bad[line] ** 2) / max(bad[line] + good[line], 1),
            line.file.name,
            line.number,
        )

    return sorted(lines, key=rank)[:_MOST_CHANGED_LINES]


def _changed_lines_run(own: Code | None, reply: RawReply) -> set[Line]:
    lines: set[Line] = set()
    for code, call in [(own, reply.recorded), *reply.relayed]:
        if code and (changes := code.changes):
            # JaCoCo's probe comes after the line, and an exception skips it.
            threw = changes.lines.intersection(call.exception.frames if call.exception else ())
            lines |= changes.lines_run(call.coverage) | threw
    return lines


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
