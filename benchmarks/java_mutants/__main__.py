"""Prints the share of one-token mutants of Java steps that stop the release: python -m benchmarks.java_mutants"""

import argparse
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from benchmarks.java_mutants.building import App
from benchmarks.java_mutants.mutator import mutants_of
from benchmarks.java_mutants.steps import STEPS, Step
from benchmarks.mutations.judging import verdict_of
from pytest_tpf.errors import SetupError
from pytest_tpf.generate.dictionary import interleaved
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
    steps = [
        step for step in STEPS if any(fnmatch(step.name, one.partition("/")[0]) for one in options.patterns)
    ]
    with tempfile.TemporaryDirectory() as name:
        app, scores = App(options.folder or Path(name)), {step.name: [] for step in steps}
        olds = {
            step: app.with_source(step.rules, app.source_of(step.rules), Path(name, step.name))
            for step in steps
        }
        # Stopping every release would score 100%.
        controls = [_unchanged_passes(app, step, old, options.seed) for step, old in olds.items()]
        # The steps take turns, so that a run which is cut short has a sample of each.
        for step, is_stopped in interleaved(_stopped(app, step, old, options) for step, old in olds.items()):
            scores[step.name].append(is_stopped)
    scores["total"] = [one for score in scores.values() for one in score]
    for name, score in scores.items():
        print(
            f"{name}: {sum(score)} of {len(score)} ({sum(score) / max(len(score), 1):.0%}) stop the release"
        )
    return 0 if all(controls) else 1


def _unchanged_passes(app: App, step: Step, old: Path, seed: int) -> bool:
    """With a comment, its classes differ, so that it is explored as long as a mutant."""
    new = app.with_source(step.rules, f"// A comment.\n{app.source_of(step.rules)}", old.parent / "same")
    return _verdict(step, old, new, "unchanged", seed) == "passed"


def _stopped(app: App, step: Step, old: Path, options: argparse.Namespace) -> Iterator[tuple[Step, bool]]:
    left, equivalent = options.sample, _EQUIVALENT.get(step.name, {})
    for mutant in (one for one in mutants_of(app.source_of(step.rules)) if one.place not in equivalent):
        if left and any(fnmatch(f"{step.name}/{mutant.place}", one) for one in options.patterns):
            if new := app.with_source(step.rules, mutant.source, folder := old.parent / "mutant"):
                left, label = left - 1, f"{mutant.place:7} {mutant.before} -> {mutant.after}"
                yield step, _verdict(step, old, new, label, options.seed) == "stopped"
            shutil.rmtree(folder)


def _verdict(step: Step, old: Path, new: Path, label: str, seed: int) -> str:
    only, against = f"release.same_results<{step.name}>", f"{step.name}={old}"
    try:
        report = judge(f"{step.name}={new}", only, against=against, seed=seed, **step.settings)
        errors = (one.message for one in report.results if one.outcome in ("error", "unverified"))
        verdict, detail = verdict_of(report), "; ".join([f"{report.calls} calls", *errors])
    except SetupError as error:
        verdict, detail = "incomplete", str(error)
    print(f"{verdict:10} {step.name}/{label}  ({detail})", flush=True)
    return verdict


sys.exit(main())
