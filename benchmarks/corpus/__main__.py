"""Judges each variant, and prints a line for each and totals: python -m benchmarks.corpus"""

import argparse
import sys
from collections import Counter
from fnmatch import fnmatch
from itertools import product

from benchmarks.corpus.catalog import Entry, entries
from benchmarks.corpus.judging import judge_variant, verdict_of
from benchmarks.corpus.kit import PLAIN
from benchmarks.corpus.renaming import Renamed
from pytest_tpf.report.model import Report

_SHOWN = ("failed", "warned", "error")
_VERDICTS = ("fail", "incomplete", "warn", "pass")
_WIDEST_FINDING = 300


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corpus", description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="part of KIND/PIPELINE/NAME, such as bug/freight"
    )
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="judge under N seeds")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="requirement ids, such as 'errors.*'")
    parser.add_argument("--first-seed", type=int, default=0, metavar="N", help="start at this seed")
    parser.add_argument(
        "--changed-step", action="store_true", help="judge only the step that a variant changes"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="print the findings")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--against", action="store_true", help="judge each bug with its plain pipeline as the release before"
    )
    mode.add_argument(
        "--itself", action="store_true", help="judge each correct variant against a second copy of it"
    )
    mode.add_argument(
        "--renamed",
        action="store_true",
        help="print each verdict that changes when fields are called f1, f2, ...",
    )
    options = parser.parse_args()
    chosen = [entry for entry in entries() if fnmatch(_label(entry), f"*{options.pattern}*")]
    chosen = [entry for entry in chosen if not (options.against if entry.correct else options.itself)]
    if not chosen:
        parser.error(f"no variant matches {options.pattern}")
    return _compare_renamed(chosen, options) if options.renamed else _score(chosen, options)


def _score(chosen: list[Entry], options: argparse.Namespace) -> int:
    totals = {True: Counter[str](), False: Counter[str]()}
    for entry in chosen:
        against = PLAIN if options.against else entry.variant if options.itself else None
        step = _step(entry, options)
        reports = [
            judge_variant(entry.pipeline, entry.variant, seed, options.only, against=against, step=step)
            for seed in _seeds(options)
        ]
        verdicts = sorted(map(verdict_of, reports), key=_VERDICTS.index)
        # The worst seed counts: a correct one must always pass, and a bug must always fail.
        verdict = verdicts[0 if entry.correct else -1]
        totals[entry.correct][verdict] += 1
        calls = sum(report.calls for report in reports) // len(reports)
        print(f"{verdict:10} {_label(entry):56} {calls:5} calls  {_broken(reports)}".rstrip(), flush=True)
        if options.verbose:
            _print_findings(entry, reports)
    for correct, counts in totals.items():
        if counts:
            shares = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _VERDICTS)
            print(f"{counts.total()} {'correct' if correct else 'with a bug'}: {shares}")
    return 1 if totals[True]["fail"] else 0


def _compare_renamed(chosen: list[Entry], options: argparse.Namespace) -> int:
    differences = 0
    for entry, seed in product(chosen, _seeds(options)):
        step = _step(entry, options)
        own, renamed = (
            judge_variant(pipeline, entry.variant, seed, options.only, give_input=True, step=step)
            for pipeline in (entry.pipeline, Renamed(entry.pipeline))
        )
        if verdict_of(own) != verdict_of(renamed):
            differences += 1
            print(f"{_label(entry)}, seed {seed}")
            for names, report in (("own names", own), ("renamed", renamed)):
                print(f"    {names:10} {verdict_of(report):10} {_broken([report])}".rstrip(), flush=True)
            if options.verbose:
                _print_findings(entry, [own, renamed])
    print(f"{differences} of {len(chosen) * options.seeds} verdicts changed with the names")
    return 1 if differences else 0


def _seeds(options: argparse.Namespace) -> range:
    return range(options.first_seed, options.first_seed + options.seeds)


def _step(entry: Entry, options: argparse.Namespace) -> str:
    return entry.variant.step if options.changed_step else "*"


def _label(entry: Entry) -> str:
    return f"{'correct' if entry.correct else 'bug'}/{entry.name}"


def _broken(reports: list[Report]) -> str:
    ids = {
        outcome: sorted({r.requirement for report in reports for r in report.results if r.outcome == outcome})
        for outcome in _SHOWN
    }
    return "  ".join(f"{outcome}: {' '.join(found)}" for outcome, found in ids.items() if found)


def _print_findings(entry: Entry, reports: list[Report]) -> None:
    print(f"    {entry.variant.description}")
    for report in reports:
        for result in report.results:
            if result.outcome in _SHOWN:
                print(
                    f"    seed {report.seed} {result.outcome} {result.requirement}[{result.step}] {result.message}"
                )
                for finding in result.findings:
                    for part in ("sent", "expected", "got"):
                        print(f"        {part:9}{getattr(finding, part)[:_WIDEST_FINDING]}")


sys.exit(main())
