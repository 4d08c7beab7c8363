"""Reads the files that users hand us."""

from pathlib import Path

from pytest_tpf.errors import SetupError

MAX_FILE_BYTES = 5 * 1024 * 1024


def read_text(path: Path, what: str) -> str:
    """Read a UTF-8 file. `what` names it in errors, as in "pipeline file"."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SetupError(f"cannot read the {what} {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise SetupError(f"the {what} {path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path}, line {line}: the {what} is not UTF-8. Save it as UTF-8.") from None
