"""The workflow that teams copy. Needs actionlint and jq on PATH."""

import json
import os
import subprocess

import pytest
import yaml

from support.running import run
from support.shared import CHECKOUT

FILE = CHECKOUT / "docs" / "examples" / "release.yml"
WORKFLOW = yaml.safe_load(FILE.read_text())
JOBS = WORKFLOW["jobs"]


def test_actionlint_finds_nothing():
    done = subprocess.run(["actionlint", FILE], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_only_main_is_released_and_the_app_is_built_with_no_role():
    for job in JOBS.values():
        assert job.get("if") == "github.ref == 'refs/heads/main'" or ("needs" in job and "if" not in job)
        if "id-token" in job.get("permissions", WORKFLOW["permissions"]):
            assert "environment" in job
            assert "mvn" not in str(job)
            assert "--tpf-target=. " not in str(job)


def artifact(run_id, day, branch="main", repository=1, expired=False):
    origin = {"id": run_id, "head_branch": branch, "repository_id": 1, "head_repository_id": repository}
    return {"created_at": f"2030-01-0{day}T00:00:00Z", "expired": expired, "workflow_run": origin}


@pytest.mark.parametrize(
    ("pages", "chosen"),
    [
        (
            [[artifact(30, 2), artifact(40, 8, "topic")], [artifact(20, 5), artifact(50, 9, repository=2)]],
            "20",
        ),
        ([[artifact(20, 5, expired=True), artifact(10, 1)]], None),
        ([[]], None),
    ],
)
def test_the_baseline_is_what_main_released_last(tmp_path, pages, chosen):
    (tmp_path / "pages").write_text("".join(json.dumps({"artifacts": page}) for page in pages))
    (tmp_path / "gh").write_text(
        '#!/bin/sh\nif [ "$1" = api ]; then cat pages; else echo "downloaded $3"; fi'
    )
    (tmp_path / "gh").chmod(0o755)
    (script,) = [step["run"] for step in JOBS["staging"]["steps"] if "gh run download" in step.get("run", "")]
    command = ["bash", "-eo", "pipefail", "-c", script]
    done = run(tmp_path, command, PATH=f"{tmp_path}:{os.environ['PATH']}", GITHUB_ENV="variables")
    if chosen:
        assert (done.exit_code, done.output) == (0, f"downloaded {chosen}\n")
    else:
        assert (done.exit_code, "without comparing" in done.output) == (1, True)
