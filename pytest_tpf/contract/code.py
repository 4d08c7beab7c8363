"""Places in the team's source, and an exception that was thrown there."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class SourceFile(NamedTuple):
    # As com/shop/Order.java.
    name: str
    # None where the sources are not at hand.
    path: Path | None


class Line(NamedTuple):
    file: SourceFile
    number: int


@dataclass(frozen=True, slots=True)
class Thrown:
    """The root cause of the exception that a failed call logged."""

    type: str
    # Not yet masked.
    message: str
    # Only those in the team's classes, the innermost first.
    frames: tuple[Line, ...]
    # For a failure that TPF hid (K10): whether it would otherwise have been a 4xx. None if that is not known.
    is_refusal: bool | None = None

    @property
    def signature(self) -> object:
        """The same for two calls that fail in the same way. A message may quote its input."""
        return self.type, self.frames
