"""`pytest-tpf gate`: exits 0 only if the reports add up to a complete pass."""

import argparse
import datetime
import glob
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pytest_tpf.build.outputs import targets_in
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.reader import read_pipeline
from pytest_tpf.report.baseline import changes
from pytest_tpf.report.code_coverage import sentences
from pytest_tpf.report.gating import Policy, changed_code, decide, merged_results
from pytest_tpf.report.grouping import Places
from pytest_tpf.report.model import Outcome, Report, Result, Verdict
from pytest_tpf.report.shards import bare_target
from pytest_tpf.report.stored import read_report
from pytest_tpf.report.terminal import Line, made_inert, paragraph, result_lines, unreached_lines
from pytest_tpf.report.text import some_of
from pytest_tpf.report.verdict import failing_outcomes, tally

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def add_command(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "exit 0 only if the reports add up to a complete pass"
    parser = subparsers.add_parser("gate", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument(
        "reports", nargs="+", type=Path, metavar="REPORT", help="a report.json, or its folder"
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="warnings and unverified requirements fail too. It is on if any of the runs was strict",
    )
    parser.add_argument(
        "--require",
        action="append",
        default=[],
        metavar="SUITE",
        help="a suite, requirement or pattern of which some must be judged and none unverified. "
        "Repeat it, or use commas",
    )
    parser.add_argument(
        "--artifact",
        action="append",
        default=[],
        metavar="FILE|SHA256",
        help="some report must have run this zip, and none a zip that is not named. Repeat it for each function. "
        "A URL does not show its zip, so its report is not held to this",
    )
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="TARGET",
        help="some report must have called this, and none a URL or function that is not named: a target as the gate "
        "prints it, a pattern with *, or a file of stack outputs. Repeat it for several. "
        "--target=reference lets you try the gate on the reference",
    )
    parser.add_argument(
        "--pipeline", type=Path, metavar="FILE", help="every report must be of this pipeline file, unchanged"
    )
    parser.add_argument(
        "--max-age",
        default="24h",
        metavar="AGE",
        help="the oldest report to take, as 30m or 7d (default: 24h)",
    )
    parser.add_argument(
        "--min-changed-coverage",
        metavar="PERCENT",
        help="calls must have reached this share of the lines that differ from the old build, and of their branches. "
        "It needs the report of a run with --tpf-against=FOLDER",
    )
    parser.add_argument(
        "--baseline",
        action="append",
        default=[],
        type=Path,
        metavar="REPORT",
        help="show what is new, fixed and no longer checked since this report, of any age. "
        "It does not change the exit code. Repeat it for several",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    policy = Policy(
        strict=args.strict,
        verified=[name for names in args.require for name in names.replace(",", " ").split() or [names]],
        artifacts={_sha256(artifact): artifact for artifact in args.artifact},
        targets={bare_target(target): _patterns(target) for target in args.target},
        pipeline=read_pipeline(args.pipeline).sha256 if args.pipeline else None,
        max_age=_duration(args.max_age),
        min_changed_coverage=None
        if args.min_changed_coverage is None
        else _percent(args.min_changed_coverage),
    )
    reports = {str(path): read_report(path) for path in args.reports}
    baseline = [read_report(path) for path in args.baseline]
    now = datetime.datetime.now(datetime.UTC)
    decision = decide(reports, policy, now)

    # The runs have already shown their warnings. Here, only what holds the release back is in full.
    shown = failing_outcomes(decision.strict) | {Outcome.ERROR, Outcome.WAIVED}
    lines = [line for name, report in reports.items() for line in _heading(name, report)]
    lines += result_lines(
        (each for each in decision.results if each.outcome in shown), Places(decision.results), brief=True
    )
    for changed in changed_code(list(reports.values())).values():
        unreached = [line for line in changed if not line.is_whole]
        lines += unreached_lines(unreached) if unreached else []
    remarks = [*_comparison(merged_results(baseline, now.date()), decision.results)] if baseline else []
    for remark in [*remarks, *decision.remarks, *decision.objections]:
        lines += paragraph(remark)
    lines.append(Line(f"TPF gate: {decision.verdict.upper()} ({tally(decision.results)})"))
    print("\n".join(line.text for line in made_inert(lines)))
    return 0 if decision.verdict is Verdict.PASS else 1


def _heading(name: str, report: Report) -> Iterator[Line]:
    """What a report is of, so that the job's log shows what the release rested on."""
    pipeline = report.pipeline
    artifacts = [f"sha256:{step.artifact_sha256}" for step in report.steps if step.artifact_sha256]
    artifacts = artifacts or [f"{label} (read, not run)" for label in report.artifacts_read]
    facts = {
        "target": some_of((step.target for step in report.steps if step.target), 20) or "no step was called",
        "pipeline": f"{pipeline.name}, from {pipeline.source}" if pipeline else "not known",
        "artifact": some_of(artifacts, 20) or "not known",
        "date": f"{report.finished_at.astimezone(datetime.UTC):%Y-%m-%d %H:%M} UTC",
        "coverage": " ".join(sentences(report.coverage)),
    }
    yield from paragraph(f"{name} ({tally(report.results)})")
    for label, fact in facts.items():
        yield from paragraph(fact, f"  {label:<10}")


def _patterns(target: str) -> list[str]:
    if not target:
        raise SetupError("--target is empty. If it comes from a shell variable, that is not set.")
    if target.lower().endswith(".json") and "://" not in target:
        return [glob.escape(bare_target(each)) for each in targets_in(Path(target))]
    return [glob.escape(bare_target(target)).replace("[*]", "*")]


def _comparison(before: list[Result], after: list[Result]) -> Iterator[str]:
    changed, places = changes(before, after), Places([*before, *after])
    kinds = {"new": changed.new, "fixed": changed.fixed, "no longer checked": changed.no_longer_checked}
    yield f"Since the baseline: {', '.join(f'{len(results)} {kind}' for kind, results in kinds.items())}."
    for kind, results in kinds.items():
        by_requirement = defaultdict(list)
        for result in results:
            by_requirement[result.requirement].append(result)
        for requirement, same in by_requirement.items():
            yield f"  {kind}: {requirement} [{places.names(same)}]"


def _duration(text: str) -> datetime.timedelta:
    found = re.fullmatch(r"(\d{1,8}) ?([smhd])", text.strip().lower())
    if not found:
        raise SetupError(f"--max-age={text} is not an age. Give a whole number and s, m, h or d, as in 12h.")
    return datetime.timedelta(**{_UNITS[found[2]]: int(found[1])})


def _percent(text: str) -> float:
    found = re.fullmatch(r"(\d{1,3}(?:\.\d+)?) ?%?", text.strip())
    # As a share, 0.8 would let nearly anything through.
    if not found or float(found[1]) > 100 or 0 < float(found[1]) < 1:
        raise SetupError(
            f"--min-changed-coverage={text} is not a percentage. Give one from 1 to 100, as in 80."
        )
    return float(found[1])


def _sha256(artifact: str) -> str:
    if found := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", artifact.lower()):
        return found[1]
    try:
        with Path(artifact).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise SetupError(
            f"--artifact={artifact} is neither a SHA-256 in hex nor a file: {error.strerror}"
        ) from None
