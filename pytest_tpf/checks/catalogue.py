"""All the built-in requirements, in the order of their suites."""

import functools
import importlib

from pytest_tpf.checks.requirement import Check


@functools.cache
def catalogue() -> dict[str, Check]:
    suites = importlib.import_module("pytest_tpf.suites")
    modules = (importlib.import_module(f"{suites.__name__}.{name}") for name in suites.MODULES)
    checks = (value for module in modules for value in vars(module).values() if isinstance(value, Check))
    return {check.requirement.id: check for check in checks}
