"""Installed as a user installs it, outside the checkout. Needs a package index."""

import subprocess
import sys

import pytest

from support.running import run
from support.serving import reference_app, serving
from support.shared import CHECKOUT


def wheel(folder):
    clone = folder / "clone"
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, clone], check=True)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, clone], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_last_commit_installs_and_does_its_job(tmp_path, source):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    tools, project = tmp_path / "venv" / "bin", tmp_path / "project"
    subprocess.run([tools / "pip", "install", "--quiet", source(tmp_path)], check=True)
    project.mkdir()

    first = run(project, [tools / "pytest", "--tpf-target=reference", "--tpf-report=out"])
    assert (first.exit_code, first.report["verdict"]) == (0, "pass"), first.output
    in_clone = run(CHECKOUT, [tools / "pytest", "--tpf-target=reference", "--tpf-depth=quick"])
    assert in_clone.exit_code == 0, in_clone.output
    assert "<html" in (project / "out" / "report.html").read_text("utf-8")
    assert run(project, [tools / "pytest-tpf", "gate", "out", "--target=reference"]).exit_code == 0
    assert "class TpfProbe" in run(project, [tools / "pytest-tpf", "probe", "--package=a.b"]).output
    (project / "src/main/java/shop").mkdir(parents=True)
    (project / "src/main/java/shop/Step.java").write_text("import org.pipelineframework.mapper.Mapper;")
    assert run(project, [tools / "pytest-tpf", "harden"]).exit_code == 0
    with serving(reference_app("collects-first-128")) as server:
        faulty = run(project, [tools / "pytest", f"--tpf-target={server.url}"])
    assert faulty.exit_code == 1
    assert "FAILED bounds.input [build-manifest]" in faulty.output
