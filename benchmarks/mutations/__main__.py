"""Prints the share of one-token slips that stop the release: python -m benchmarks.mutations"""

import argparse
import sys
from collections.abc import Sequence
from fnmatch import fnmatch

from benchmarks.mutations.catalog import SAMPLE_SIZE, Mutant, Rules, all_rules
from benchmarks.mutations.judging import compare_releases, verdict_of
from pytest_tpf.report.model import Report

_WIDEST = 300


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mutations", description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="part of PIPELINE/STEP/KIND:LINE, such as hotel"
    )
    parser.add_argument(
        "--recorded", action="store_true", help="compare with the old release's report folder"
    )
    parser.add_argument("--every", action="store_true", help=f"every slip, not {SAMPLE_SIZE} a pipeline")
    parser.add_argument("--list", action="store_true", help="print the slips, and judge none")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the runs; the slips stay the same")
    parser.add_argument("-v", "--verbose", action="store_true", help="print witnesses and findings")
    options = parser.parse_args()
    chosen = {rules: mutants for rules in all_rules() if (mutants := _choose(rules, options))}
    if not chosen:
        parser.error(f"no slip matches {options.pattern}")
    if options.list:
        for rules, mutants in chosen.items():
            for mutant in mutants:
                _print_slip("", rules, mutant, options.verbose)
        return 0
    # Stopping every release would score 100%.
    controls = [_unchanged_passes(rules, options) for rules in chosen]
    scores = {
        rules.name: [(mutant, _stops(rules, mutant, options)) for mutant in mutants]
        for rules, mutants in chosen.items()
    }
    scores["total"] = [pair for score in scores.values() for pair in score]
    for name, score in scores.items():
        changed = [stopped for mutant, stopped in score if not mutant.witness.only_accepts_more]
        print(
            f"{name}: {_share([stopped for _, stopped in score])} stop the release; "
            f"{_share(changed)} without those that only accept more"
        )
    return 0 if all(controls) else 1


def _choose(rules: Rules, options: argparse.Namespace) -> list[Mutant]:
    mutants = rules.every_mutant() if options.every else rules.sample()
    return [mutant for mutant in mutants if fnmatch(_label(rules, mutant), f"*{options.pattern}*")]


def _unchanged_passes(rules: Rules, options: argparse.Namespace) -> bool:
    report = compare_releases(
        rules.pipeline, rules.pipeline, "*", recorded=options.recorded, seed=options.seed
    )
    print(f"{verdict_of(report):10} {rules.name}, unchanged", flush=True)
    _print_findings(report)
    return verdict_of(report) == "passed"


def _stops(rules: Rules, mutant: Mutant, options: argparse.Namespace) -> bool:
    step = mutant.witness.step.name
    report = compare_releases(
        rules.pipeline, mutant.pipeline, step, recorded=options.recorded, seed=options.seed
    )
    _print_slip(f"{verdict_of(report):10} {report.calls:4} calls  ", rules, mutant, options.verbose)
    if options.verbose:
        _print_findings(report)
    return verdict_of(report) == "stopped"


def _label(rules: Rules, mutant: Mutant) -> str:
    return f"{rules.name}/{mutant.witness.step.name}/{mutant.slip.kind}:{mutant.slip.span[0]}"


def _share(stopped: Sequence[bool]) -> str:
    return f"{sum(stopped)} of {len(stopped)} ({sum(stopped) / max(len(stopped), 1):.0%})"


def _print_slip(start: str, rules: Rules, mutant: Mutant, verbose: bool) -> None:
    slip, witness = mutant.slip, mutant.witness
    note = "  (only accepts more)" if witness.only_accepts_more else ""
    print(f"{start}{_label(rules, mutant):40} {slip.before} -> {slip.after}{note}", flush=True)
    if verbose:
        for part in ("input", "old", "new"):
            print(f"    {part:6}{getattr(witness, part)!r:.{_WIDEST}}")


def _print_findings(report: Report) -> None:
    for result in report.results:
        if result.outcome in ("failed", "warned", "error"):
            print(f"    {result.outcome} {result.requirement}[{result.step}] {result.message}")
            for finding in result.findings:
                for part in ("sent", "expected", "got"):
                    print(f"        {part:9}{getattr(finding, part):.{_WIDEST}}")


sys.exit(main())
