"""Prints the share of one-token mutants of Java steps that stop the release: python -m benchmarks.java_mutants"""

import argparse
import shutil
import sys
import tempfile
import time
import tomllib
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.java_mutants.building import App
from benchmarks.java_mutants.mutator import mutants_of
from benchmarks.java_mutants.steps import STEPS, Step
from benchmarks.mutations.judging import verdict_of
from tests.support.judging import judge

# For each step: the places of the mutants that no input can show, each with the reason.
_EQUIVALENT = tomllib.loads(Path(__file__).with_name("equivalent.toml").read_text())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.java_mutants", description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", default=["*"], help="STEP/LINE:COLUMN, such as 'price-order/*'"
    )
    parser.add_argument("--sample", type=int, default=20, help="the mutants for each step")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the runs; the mutants stay the same")
    parser.add_argument("--folder", type=Path, help="where to keep the build for the next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        app, scores, controls = App(options.folder or Path(name)), {}, []
        for step in STEPS:
            source = app.source_of(step.rules)
            old = app.with_source(step.rules, source, Path(name, step.name))
            scores[step.name] = _stopped(app, step, old, options)
            # Stopping every release would score 100%.
            if any(fnmatch(f"{step.name}/unchanged", one) for one in options.patterns):
                commented = app.with_source(
                    step.rules, f"// A comment.\n{source}", Path(name, "same", step.name)
                )
                controls.append(_verdict(step, old, commented, "unchanged", options.seed) == "passed")
    scores["total"] = [one for score in scores.values() for one in score]
    for name, score in scores.items():
        print(
            f"{name}: {sum(score)} of {len(score)} ({sum(score) / max(len(score), 1):.0%}) stop the release"
        )
    return 0 if all(controls) else 1


def _stopped(app: App, step: Step, old: Path, options: argparse.Namespace) -> list[bool]:
    stopped, equivalent = [], _EQUIVALENT.get(step.name, {})
    for mutant in (one for one in mutants_of(app.source_of(step.rules)) if one.place not in equivalent):
        if len(stopped) < options.sample and any(
            fnmatch(f"{step.name}/{mutant.place}", one) for one in options.patterns
        ):
            if new := app.with_source(step.rules, mutant.source, folder := old.parent / "mutant"):
                label = f"{mutant.place:7} {mutant.before} -> {mutant.after}"
                stopped.append(_verdict(step, old, new, label, options.seed) == "stopped")
            shutil.rmtree(folder)
    return stopped


def _verdict(step: Step, old: Path, new: Path, label: str, seed: int) -> str:
    started, only = time.monotonic(), f"release.same_results<{step.name}>"
    report = judge(f"{step.name}={new}", only, against=f"{step.name}={old}", seed=seed, **step.settings)
    verdict = verdict_of(report)
    print(
        f"{verdict:10} {report.calls:5} calls {time.monotonic() - started:3.0f} s  {step.name}/{label}",
        flush=True,
    )
    return verdict


sys.exit(main())
