"""Removes the last run's report as early as pytest allows, so that its pass cannot outlive a run that dies."""

import argparse
import contextlib
import os
import re
import shlex
import tomllib
from pathlib import Path
from typing import Any

import pytest

from pytest_tpf.contract.shapes import split_named
from pytest_tpf.errors import SetupError
from pytest_tpf.files import decoded, relative_to

_UNREADABLE = (OSError, ValueError, TypeError, AttributeError, RuntimeError)
# In a file that is not valid TOML, this line may itself be the one that is wrong.
_REPORT_LINE = r"""(?m)^\s*report\s*[=:]\s*["'\u2018\u201c]?([^"'\u2019\u201d#\n\0]+)"""


def clear_last_report(config: pytest.Config) -> None:
    """Needs none of our options to be parsed, so it can be called from `pytest_addoption`."""
    options, others = _options(config)
    if options.help or options.version or keeps_last_report(options):
        return
    folder = config.invocation_params.dir
    is_ours = options.tpf_report or options.tpf_settings or any(word.startswith("--tpf") for word in others)
    if not (is_ours or settings_name_a_target(folder)):
        return

    from pytest_tpf.report.writing import clear_reports, remove_reports

    settings = _settings_path(folder, options.tpf_settings)
    report = folder / Path(options.tpf_report).expanduser() if options.tpf_report else _named_report(settings)
    try:
        if report:
            _spare_old_release(report, options.tpf_against or _named_against(settings), folder)
            clear_reports(report)
        else:
            for guess in _guessed_reports(settings):
                remove_reports(guess)
    except SetupError as error:
        raise pytest.UsageError(str(error)) from None


def _spare_old_release(report: Path, against: list[str | None], folder: Path) -> None:
    for _, text in map(split_named, filter(None, against)):
        with contextlib.suppress(*_UNREADABLE):
            if (folder / Path(text.strip()).expanduser()).samefile(
                report / "report.json" if text.endswith(".json") else report
            ):
                raise SetupError(
                    f"--tpf-report would replace {text}, which --tpf-against reads. Name another folder."
                )


def _named_against(settings: Path) -> list[str | None]:
    with contextlib.suppress(KeyError, *_UNREADABLE):
        named = _table(settings)["against"]
        return [relative_to(settings.parent, text) for text in ([named] if isinstance(named, str) else named)]
    return []


def settings_name_a_target(folder: Path) -> bool:
    path = _settings_path(folder, None)
    try:
        table = _table(path) if path.is_file() else {}
        return "target" in table or any("target" in step for step in table.get("steps", {}).values())
    except _UNREADABLE:
        # It may have named one. The run starts, and says what is wrong with the file.
        return True


def named_requirements(folder: Path, file: str | None) -> list[str]:
    settings = _settings_path(folder, file)
    with contextlib.suppress(KeyError, *_UNREADABLE):
        named = _table(settings)["requirements"]
        return [str(settings.parent / name) for name in ([named] if isinstance(named, str) else named)]
    return []


def keeps_last_report(namespace: Any) -> bool:
    """A look at the plan does not replace the report that the settings file names."""
    return bool(namespace.tpf_dry_run or namespace.collectonly) and namespace.tpf_report is None


def _options(config: pytest.Config) -> tuple[argparse.Namespace, list[str]]:
    """The few options that matter here, from wherever pytest takes them. No mistake in another stops this."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, fromfile_prefix_chars="@")
    parser.add_argument("--tpf-report", nargs="?")
    parser.add_argument("--tpf-settings", nargs="?")
    parser.add_argument("--tpf-against", nargs="?", action="append")
    for names in (
        ["--tpf-dry-run"],
        ["--collectonly", "--collect-only", "--co"],
        ["--help", "-h"],
        ["--version", "-V"],
    ):
        parser.add_argument(*names, nargs="?", const=True)
    variable = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    return parser.parse_known_args([*config.getini("addopts"), *variable, *config.invocation_params.args])


def _settings_path(folder: Path, file: str | None) -> Path:
    path = folder / (file or "pytest-tpf.toml")
    return path if file or path.is_file() else folder / "pyproject.toml"


def _table(path: Path) -> Any:
    """The settings, unchecked. Reading them properly would load the engine."""
    document = tomllib.loads(decoded(path.read_bytes(), "replace"))
    return document.get("tool", {}).get("pytest-tpf", {} if path.name == "pyproject.toml" else document)


def _named_report(settings: Path) -> Path | None:
    with contextlib.suppress(KeyError, *_UNREADABLE):
        return settings.parent / Path(_table(settings)["report"]).expanduser()
    return None


def _guessed_reports(settings: Path) -> list[Path]:
    """Where a settings file with a mistake in it meant the report to go."""
    with contextlib.suppress(*_UNREADABLE):
        names = re.findall(_REPORT_LINE, decoded(settings.read_bytes(), "replace"))
        return [settings.parent / Path(name.strip()).expanduser() for name in names]
    return []
