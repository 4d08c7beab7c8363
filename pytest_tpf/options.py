"""Lays the command line's options over the settings file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_tpf.contract.shapes import name_key, split_named
from pytest_tpf.errors import SetupError
from pytest_tpf.settings import Settings
from pytest_tpf.settings_file import load_settings


def settings_from_options(options: Mapping[str, Any], folder: Path) -> Settings:
    """`options` holds those that were given, each under its name less `--tpf-`."""
    overrides = dict(options)
    for name, value in options.items():
        if value == "":
            raise SetupError(f"--tpf-{name} is empty. If it comes from a shell variable, that is not set.")
    file = overrides.pop("settings", None)
    inputs = [split_named(option) for option in overrides.pop("input", ())]
    if len({name_key(name or "") for name, _ in inputs}) < len(inputs):
        raise SetupError("--tpf-input is given twice for one step. Name each step: --tpf-input=STEP=FILE")
    if None in dict(inputs):
        overrides["input"] = dict(inputs)[None]
    settings, _ = load_settings(folder, Path(file) if file else None, overrides)

    steps = dict(settings.steps)
    if "target" in options:
        # A run that names its targets must not also call the ones in the file.
        steps = {name: step.model_copy(update={"target": None}) for name, step in steps.items()}
    for step_name, path in inputs:
        if step_name is not None:
            spelling = next((given for given in steps if name_key(given) == name_key(step_name)), step_name)
            own = settings.for_step(step_name)
            steps[spelling] = own.model_copy(update={"input": folder / Path(path).expanduser()})
    settings = settings.model_copy(update={"steps": steps})
    if not settings.target and all(step.target is None for step in steps.values()):
        raise SetupError("there is nothing to judge. Give --tpf-target=URL, or try --tpf-target=reference.")
    return settings
