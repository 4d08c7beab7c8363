"""Where `.ci/fetch-engines` put the real engines."""

import os
from pathlib import Path

import pytest

from support.shared import CHECKOUT


def engine_file(name):
    folder = Path(os.environ.get("TPF_ENGINES", CHECKOUT / ".tox" / "engines"))
    if not (folder / name).exists():
        pytest.fail(
            f"{folder / name} is missing. Run these tests with `tox -e emulator,docker`.", pytrace=False
        )
    return folder / name
