"""Lays the command line's options over the settings file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_tpf.contract.shapes import BUILD, name_key, split_named
from pytest_tpf.errors import SetupError
from pytest_tpf.settings import Settings
from pytest_tpf.settings_file import load_settings


def settings_from_options(options: Mapping[str, Any], folder: Path) -> Settings:
    """`options` holds those that were given, each under its name less `--tpf-`."""
    overrides = dict(options)
    for name, value in options.items():
        if value == "" or (name == "against" and "" in value):
            raise SetupError(f"--tpf-{name} is empty. If it comes from a shell variable, that is not set.")
    file = overrides.pop("settings", None)
    inputs = [split_named(option) for option in overrides.pop("input", ())]
    if len({name_key(name or "") for name, _ in inputs}) < len(inputs):
        raise SetupError("--tpf-input is given twice for one step. Name each step: --tpf-input=STEP=FILE")
    if None in dict(inputs):
        overrides["input"] = dict(inputs)[None]
    settings, _ = load_settings(folder, Path(file) if file else None, overrides)

    if settings.harmless and "harmless" not in options:
        # The file vouches for the targets that it names, and not for one that replaces them.
        vouched = _targets(load_settings(folder, Path(file) if file else None, {})[0])
        if vouched and not set(options.get("target", ())) <= vouched:
            settings = settings.model_copy(update={"harmless": False})
    # A run that names its targets must not also call the ones in the file.
    for name in settings.steps if "target" in options else ():
        settings = settings.with_step(name, target=None)
    for step, path in inputs:
        if step is not None:
            settings = settings.with_step(step, input=folder / Path(path).expanduser())
    if not settings.target and all(step.target is None for step in settings.steps.values()):
        raise SetupError("there is nothing to judge. Give --tpf-target=URL, or try --tpf-target=reference.")
    return settings


def _targets(settings: Settings) -> set[str]:
    own = (f"{name}={step.target}" for name, step in settings.steps.items() if step.target)
    return {*settings.target, *own} - {BUILD}
