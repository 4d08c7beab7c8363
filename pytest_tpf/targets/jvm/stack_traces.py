"""Finds Java's stack traces in a log, as `Throwable.printStackTrace` and Quarkus's console write them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from pytest_tpf.sandbox.tools import without_colour

# The class may follow a loader and a module, as in java.base/java.util.List.
_FRAME = re.compile(r"\tat (?:[^\s(]*/)?([^\s(/]+)\.[^\s(.]+\((?:[^:)]*:(\d+))?")
_TYPE = re.compile(r"(?:^|: |\" )((?:[a-z_]\w*\.)+[A-Z][\w$]*)(?=: |$)")
_USUAL_ENDINGS = ("Exception", "Error")
_CAUSED_BY = "Caused by: "
_LONGEST_MESSAGE = 4000
_FRAMES_KEPT = 2


@dataclass
class Throwable:
    type: str
    message: str
    # What the log says before the type, on the same line.
    lead: str
    # Each is a class, as com/shop/Order$Line, and a line's number.
    frames: list[tuple[str, int]] = field(default_factory=list)


def traces_in(log: str) -> list[list[Throwable]]:
    """Each is an exception and then its causes. Suppressed ones are left out."""
    traces: list[list[Throwable]] = []
    current: Throwable | None = None
    text: list[str] = []
    for line in without_colour(log).splitlines():
        frame = _FRAME.match(line)
        if not (frame or line.startswith("\t...")):
            text += [] if line.startswith("\t") else [line]
            continue
        if text and (current := _throwable(text)):
            traces += [] if traces and current.lead == _CAUSED_BY else [[]]
            traces[-1].append(current)
        text = []
        if current and frame and frame[2]:
            current.frames.append((frame[1].replace(".", "/"), int(frame[2])))
    return traces


def _throwable(text: list[str]) -> Throwable | None:
    """`text` ends with it. Its message may run over several lines, and quote another exception."""
    for at in reversed(range(len(text))):
        if names := list(_TYPE.finditer(line := text[at])):
            # A log's format may put its logger's name first.
            name = next((one for one in names if one[1].endswith(_USUAL_ENDINGS)), names[0])
            message = " ".join([line[name.end() + 2 :], *text[at + 1 :]]).strip()
            return Throwable(name[1], message[:_LONGEST_MESSAGE], line[: name.start(1)])
    return None


def without_library_frames(log: str, own: Collection[str]) -> str:
    """Each trace keeps its first frames, and those in the classes of `own`."""
    kept: list[str] = []
    depth = 0
    for line in log.splitlines():
        frame = _FRAME.match(line)
        depth = depth + 1 if frame else 0
        if not frame or depth <= _FRAMES_KEPT or frame[1].replace(".", "/") in own:
            kept.append(line)
        elif kept[-1] != "\t...":
            kept.append("\t...")
    return "\n".join(kept)
