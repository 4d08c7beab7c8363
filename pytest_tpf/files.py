"""Reads the files that users hand us."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from pytest_tpf.contract.shapes import is_reference, split_named
from pytest_tpf.errors import SetupError

MAX_FILE_BYTES = 5 * 1024 * 1024
# Room for an input of Lambda's 6 MB that was saved indented, and as UTF-16.
MAX_TEXT_BYTES = 32 * 1024 * 1024
# What comes along when a file is copied from a web page, and what to do about it.
_PASTING_HINTS = {
    r"(?m)^\s*```": "Remove the ``` lines.",
    r"\xa0": "Replace the no-break space with a plain one.",
    r"[\u2018\u2019\u201c\u201d]": "Use straight quotes.",
}


def syntax_hint(lines: str, hints: Mapping[str, str]) -> str:
    """Advice to end a parser's complaint about `lines` with. `hints` are the format's own, by their signs."""
    return next(
        (f" {hint}" for sign, hint in {**_PASTING_HINTS, **hints}.items() if re.search(sign, lines)), ""
    )


def decoded(data: bytes, errors: str = "strict") -> str:
    """UTF-8, or the UTF-16 that Windows PowerShell saves, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def read_text(path: Path, what: str, limit: int = MAX_TEXT_BYTES) -> str:
    """`what` names the file in errors, as in "pipeline file"."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise SetupError(f"cannot read the {what} {path}: {error.strerror}") from None
    if len(data) > limit:
        raise SetupError(f"the {what} {path} is larger than the limit of {limit // 2**20} MiB")
    try:
        return decoded(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path}, line {line}: the {what} is not UTF-8. Save it as UTF-8.") from None


def relative_to(folder: Path, option: str) -> str:
    """`[STEP=]TARGET` from a settings file in `folder`, where the target is a path there. Any other stays."""
    step, text = split_named(option)
    path = folder / text.strip()
    if not text.strip() or is_reference(text) or not os.path.exists(path):  # noqa: PTH110 - it never raises
        return option
    return f"{step}={path}" if step else str(path)
