"""The one error that a user's mistake ends in."""

import difflib
from collections.abc import Iterable


class SetupError(Exception):
    """Something that the user gave us is wrong. The message is all that they are shown."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and offer the nearest name or else all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    if nearest:
        return f"unknown {kind} '{name}'. Did you mean '{nearest[0]}'?"
    return f"unknown {kind} '{name}'." + (f" Choose from: {', '.join(names)}." if names else "")
