"""Serves one variant, and runs the suites on it in this process."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.corpus.kit import Pipeline, Variant
from benchmarks.corpus.renaming import Renamed
from pytest_tpf.report.model import Report
from pytest_tpf.targets.http.server import LoopbackServer
from tests.support.judging import judge


def judge_variant(
    pipeline: Pipeline | Renamed,
    variant: Variant,
    seed: int = 0,
    only: str = "*",
    *,
    give_input: bool = False,
    against: Variant | None = None,
    step: str = "*",
) -> Report:
    """`only` is a pattern for requirement ids. `against` is served beside it, as the release before."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(LoopbackServer(pipeline.deploy(variant))).url
        (folder / "pipeline.yaml").write_text(pipeline.definition(variant))
        settings = pipeline.settings_for(variant)
        if give_input:
            (folder / "input.json").write_bytes(pipeline.valid_input())
            settings["input"] = str(folder / "input.json")
        if against:
            settings["against"] = stack.enter_context(LoopbackServer(pipeline.deploy(against))).url
        report: Report = judge(url, f"{only}<{step}>", folder, seed=seed, **settings)
        return report


def verdict_of(report: Report) -> str:
    """From the results that ran, since the report's own verdict is always incomplete under `only`."""
    outcomes = {result.outcome.value for result in report.results}
    if "failed" in outcomes:
        return "fail"
    whole = len(report.results) == len(report.plan)
    if not outcomes or "error" in outcomes or (whole and report.verdict == "incomplete"):
        return "incomplete"
    return "warn" if "warned" in outcomes else "pass"
