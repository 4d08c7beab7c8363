"""Serves two releases, and compares one step of them in this process."""

import tempfile
from pathlib import Path

from benchmarks.corpus.kit import PLAIN, Pipeline, Variant
from pytest_tpf.report.model import Report
from pytest_tpf.targets.http.server import LoopbackServer
from tests.support.judging import judge, keep_recording


def compare_releases(
    old: Pipeline, new: Pipeline, step: str, *, recorded: bool, seed: int = 0, variant: Variant = PLAIN
) -> Report:
    """`step` may be "*". If `recorded`, the old release has stopped before the new one is judged."""
    with tempfile.TemporaryDirectory() as name, LoopbackServer(new.deploy(variant)) as new_server:
        folder, settings = Path(name), new.settings_for(variant) | {"seed": seed}
        (folder / "pipeline.yaml").write_text(new.definition(variant))

        def run(against: str) -> Report:
            report: Report = judge(new_server.url, f"release.*<{step}>", folder, against=against, **settings)
            return report

        with LoopbackServer(old.deploy(variant)) as old_server:
            if not recorded:
                return run(old_server.url)
            keep_recording(old_server.url, folder / "last", folder=folder, steps_named=step, **settings)
        return run(str(folder / "last"))


def verdict_of(report: Report) -> str:
    """From the results that ran: the report's own verdict is incomplete, since most suites are left out."""
    outcomes = {result.outcome.value for result in report.results}
    if "failed" in outcomes:
        return "stopped"
    return "incomplete" if "error" in outcomes or not outcomes & {"passed", "warned"} else "passed"
