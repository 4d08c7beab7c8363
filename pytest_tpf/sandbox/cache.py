"""Files that are fetched or built once, and kept for later runs."""

import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "pytest-tpf"


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    path = cache_folder() / name
    with suppress(OSError):
        return path.read_bytes()
    content = make()
    # A run with no writable home only has to make it again.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(uuid.uuid4().hex)
        unfinished.write_bytes(content)
        unfinished.replace(path)
    return content
