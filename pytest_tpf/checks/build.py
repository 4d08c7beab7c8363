"""The build."""

from collections.abc import Mapping
from pathlib import Path

from pytest_tpf.checks.layout import Layout
from pytest_tpf.checks.subject import Subject
from pytest_tpf.contract.shapes import BUILD
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.settings import Settings


class Build(Subject):
    # The orchestrator's pipeline.defaults.retry-limit, where it is known.
    retry_limit: int | None = None


def find_build(
    settings: Settings,
    folder: Path,
    declared: Pipeline | None,
    specs: Mapping[str | None, str],
    layout: Layout,
) -> Build:
    return Build(BUILD, settings)
