"""The plugin's entry point. Without a target it adds options and fixtures, and imports none of the engine."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_tpf.calls.endpoint import Endpoint
    from pytest_tpf.discovery.deployment import Deployment
    from pytest_tpf.plugin.session import TpfPlugin

PLUGIN = "tpf-session"
MARK = "tpf"
_NO_TARGET = "needs a deployment: give --tpf-target"
OPTIONS: dict[str, dict[str, Any]] = {
    "target": {
        "action": "append",
        "metavar": "[STEP=]TARGET",
        "help": "what to judge: a built repository (.), a URL, lambda://NAME, docker://IMAGE, function.zip, "
        "module:handler, a file of Terraform or CloudFormation outputs, or "
        "reference[:FAULT]. Repeat it for each function. STEP is a step in any spelling, orchestrator, probe or build",
    },
    "pipeline": {
        "metavar": "FILE",
        "help": "pipeline.yaml or an OpenAPI document (default: pipeline.yaml, config/pipeline.yaml, /q/openapi)",
    },
    "wire": {
        "metavar": "WIRE",
        "help": "one of rest, invoke, envelope-json, envelope-protobuf, operator or operator-envelope "
        "(default: detected)",
    },
    "input": {
        "action": "append",
        "metavar": "[STEP=]FILE",
        "help": "a valid JSON input: an object, or an array for a stream. With no STEP it is for the first step and "
        "the orchestrator. No other input is tried in its place (default: found)",
    },
    "report": {
        "metavar": "DIR",
        "help": "write report.html, summary.md, junit.xml, report.json and the recording here",
    },
    "against": {
        "action": "append",
        "metavar": "[STEP=]TARGET",
        "help": "compare with the old release: any kind of target, or the report folder of an earlier run",
    },
    "seed": {
        "metavar": "N",
        "help": "the same seed generates the same inputs, but for ids and clock times (default: 0)",
    },
    "depth": {
        "metavar": "DEPTH",
        "help": "how much to send: quick samples the cases, standard sends them all, and deep generates many more "
        "inputs (default: standard)",
    },
    "strict": {"action": "store_true", "help": "warnings and unverified requirements fail too"},
    "harmless": {
        "action": "store_true",
        "help": "nothing that this target does is real, so every step gets the full run, one with side_effects too. "
        "It says nothing of a deployed release under --tpf-against",
    },
    "dry_run": {
        "action": "store_true",
        "help": "show the plan, and run no step. It starts nothing, fetches at most /q/openapi, and replaces a report "
        "only if --tpf-report is given too",
    },
    "settings": {
        "metavar": "FILE",
        "help": "the settings file (default: pytest-tpf.toml, or pyproject.toml)",
    },
}


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    group = parser.getgroup("tpf", "judging a TPF deployment (write these as --option=value)")
    for name, details in OPTIONS.items():
        group.addoption(f"--tpf-{name.replace('_', '-')}", default=None, **details)
    config: Any = pluginmanager.get_plugin("pytestconfig")
    # Our first hook, and the only one that comes before pytest stops at a mistyped option.
    if _may_be_asked_for(config):
        from pytest_tpf.plugin.last_report import clear_last_report

        clear_last_report(config)


def _may_be_asked_for(config: pytest.Config) -> bool:
    words = [*config.getini("addopts"), os.environ.get("PYTEST_ADDOPTS", ""), *config.invocation_params.args]
    is_named = any("--tpf" in word or word.startswith("@") for word in map(str, words))
    return is_named or _has_settings(config.invocation_params.dir)


def _has_settings(folder: Path) -> bool:
    pyproject = folder / "pyproject.toml"
    return (folder / "pytest-tpf.toml").is_file() or (
        pyproject.is_file() and b"tool.pytest-tpf" in pyproject.read_bytes()
    )


def given_options(namespace: object) -> dict[str, Any]:
    values = {name: getattr(namespace, f"tpf_{name}", None) for name in OPTIONS}
    return {name: value for name, value in values.items() if value is not None}


def _is_asked_for(config: pytest.Config, namespace: Any) -> bool:
    if namespace.help or namespace.version:
        return False
    if given_options(namespace):
        return True
    if _has_settings(folder := config.invocation_params.dir):
        from pytest_tpf.plugin.last_report import settings_name_a_target

        return settings_name_a_target(folder)
    return False


def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> None:
    if _is_asked_for(early_config, early_config.known_args_namespace):
        from pytest_tpf.plugin.startup import prepare

        prepare(early_config, parser, args)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARK}: the test of a TPF requirement; pytest_tpf.api.requirement sets it"
    )
    if _is_asked_for(config, config.option):
        from pytest_tpf.plugin.startup import activate

        activate(config)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if not item.config.pluginmanager.has_plugin(PLUGIN) and any(
        mark.args for mark in item.iter_markers(MARK)
    ):
        pytest.skip(_NO_TARGET)


@pytest.fixture(scope="session")
def tpf(pytestconfig: pytest.Config) -> Deployment:
    """The deployment under test. `tpf.step(NAME)` and `tpf.orchestrator` give its endpoints."""
    plugin: TpfPlugin | None = pytestconfig.pluginmanager.get_plugin(PLUGIN)
    if plugin is None or plugin.record.deployment is None:
        pytest.skip(_NO_TARGET)
    return plugin.record.deployment


@pytest.fixture
def tpf_step() -> Endpoint:
    """Each endpoint of the deployment in turn, the orchestrator's too."""
    # With a target, the test is parametrized over the endpoints, and this is never called.
    pytest.skip(_NO_TARGET)
