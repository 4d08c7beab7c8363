"""Targets from a file of Terraform or CloudFormation outputs."""

from pathlib import Path

from pytest_tpf.pipeline.model import Pipeline


def with_outputs_expanded(
    specs: dict[str | None, str], declared: Pipeline | None, folder: Path
) -> dict[str | None, str]:
    return specs
