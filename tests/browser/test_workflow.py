"""The workflow that teams copy. Needs actionlint on PATH."""

import subprocess

from support.shared import CHECKOUT


def test_actionlint_finds_nothing():
    workflow = CHECKOUT / "docs" / "examples" / "release.yml"
    run = subprocess.run(["actionlint", workflow], capture_output=True, text=True)
    assert (run.returncode, run.stdout + run.stderr) == (0, "")
