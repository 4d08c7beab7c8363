"""The last release's recording outlives every run that does not replace it."""

import re
import shutil

import pytest

from pytest_tpf.report.stored import read_report
from support.running import REFERENCE, run, run_pytest, run_tool
from support.shared import CHECKOUT

FILES = ["junit.xml", "recording.json.gz", "report.html", "report.json", "summary.md"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    assert run_pytest(folder, *REFERENCE, "--tpf-report=tpf").exit_code == 0
    return folder / "tpf"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def baseline_line(folder, recorded):
    return f"baseline: {folder}, recorded {read_report(recorded).started_at:%Y-%m-%d %H:%M} UTC"


@pytest.mark.parametrize(
    "arguments", [["--tpf-against=split-order=ci/tpf", "--tpf-report=ci/tpf"], ["--tpf-settings=ci/s.toml"]]
)
def test_a_run_does_not_write_over_its_own_baseline(recorded, tmp_path, arguments):
    shutil.copytree(recorded, tmp_path / "ci/tpf")
    (tmp_path / "ci/s.toml").write_text('report = "tpf"\nagainst = "tpf"')
    done = run_pytest(tmp_path, *REFERENCE, *arguments)
    assert (done.exit_code, "Name another folder" in done.output) == (4, True)
    assert contents(tmp_path / "ci/tpf") == contents(recorded)


def test_against_is_relative_to_the_settings_file(recorded, tmp_path):
    shutil.copytree(recorded, tmp_path / "ci/last")
    (tmp_path / "ci/s.toml").write_text('against = "last"')
    done = run_pytest(tmp_path, *REFERENCE, "--tpf-settings=ci/s.toml", "-k=same_results")
    assert (done.exit_code, baseline_line(tmp_path / "ci/last", recorded) in done.output) == (0, True)


def test_a_recording_is_kept_until_another_is_written(recorded, tmp_path):
    folder, settings = shutil.copytree(recorded, tmp_path / "tpf"), tmp_path / "pytest-tpf.toml"

    def is_still_the_baseline():
        settings.write_text("")
        done = run_pytest(
            tmp_path,
            "--tpf-target=reference:amount-in-cents",
            *REFERENCE[1:],
            "--tpf-against=tpf",
            "-k=same_results",
        )
        assert baseline_line(folder / "previous-report.json", recorded) in done.output
        assert "100 times the old" in done.output
        assert run_tool(tmp_path, "gate", "tpf", "--target=reference").exit_code != 0

    settings.write_text('report = "tpf"\ntarget = reference')
    assert run_pytest(tmp_path).exit_code == 4
    assert contents(folder)["recording.json.gz"] == contents(recorded)["recording.json.gz"]
    is_still_the_baseline()

    assert run_pytest(tmp_path, "--tpf-target=reference:no-such-fault", "--tpf-report=tpf").exit_code == 4
    assert run_pytest(tmp_path, *REFERENCE, "--tpf-report=tpf", "-k=callable").exit_code == 0
    is_still_the_baseline()

    assert run_pytest(tmp_path, *REFERENCE, "--tpf-report=tpf").exit_code == 0
    assert sorted(contents(folder)) == FILES


def test_the_manuals_recipe_can_be_repeated(recorded, tmp_path):
    recipe = re.search(r"`(mkdir -p last-release.*?)`", (CHECKOUT / "docs/releases.md").read_text())[1]
    for release in "123":
        shutil.copytree(recorded, tmp_path / "tpf", dirs_exist_ok=True)
        (tmp_path / "tpf/report.json").write_text(release)
        assert run(tmp_path, ["sh", "-c", recipe]).exit_code == 0
        assert contents(tmp_path / "last-release") == contents(recorded) | {"report.json": release.encode()}
