"""`pytest-tpf waive`: waives today's failures, so that the gate can go on at once and catch new ones."""

import argparse
import datetime
from collections.abc import Iterator
from pathlib import Path

from pytest_tpf.contract.shapes import name_key
from pytest_tpf.errors import SetupError, unknown_name
from pytest_tpf.report.model import Report
from pytest_tpf.report.stored import read_report
from pytest_tpf.report.text import counted, inert, some_of
from pytest_tpf.report.verdict import gaps
from pytest_tpf.report.waivers import as_written
from pytest_tpf.report.write_waivers import add_waivers, needed_waivers
from pytest_tpf.settings import Waiver
from pytest_tpf.settings_file import FILE_NAME, SettingsFile, find_settings_file


def add_command(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "add a waiver to the settings file for each failure in a report"
    parser = subparsers.add_parser("waive", help=summary, description=f"{summary.capitalize()}.")
    parser.add_argument(
        "reports", nargs="+", type=Path, metavar="REPORT", help="a report.json, or its folder"
    )
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why, such as a ticket's number")
    parser.add_argument("--expires", metavar="YYYY-MM-DD", help="the last day on which the waivers hold")
    parser.add_argument("--step", action="append", default=[], help="only for this step")
    parser.add_argument(
        "--field", action="append", default=[], help="only a change in this field, since the release before"
    )
    parser.add_argument("--settings", type=Path, metavar="FILE", help="the file that --tpf-settings names")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    today = datetime.date.today()
    if not args.reason.strip():
        raise SetupError("--reason is blank. Say why these failures may be released.")
    expires = None if args.expires is None else _date(args.expires, today)
    reports = [read_report(path) for path in args.reports]
    fields = list(map(as_written, args.field))
    # An argument that is not UTF-8 arrives with lone surrogates.
    reason = args.reason.encode(errors="backslashreplace").decode()
    _check_names(reports, args.step, fields)
    source = find_settings_file(Path(), args.settings) or SettingsFile.parse(Path(FILE_NAME), "")

    waivers = needed_waivers(reports, source.settings().waivers, reason, expires, today, args.step, fields)
    if waivers:
        add_waivers(source, waivers)
        lines = [
            f"Added {counted(len(waivers), 'waiver')} to {source.path}:",
            *(line for waiver in waivers for line in _described(waiver, reports)),
            "Run pytest again for a report that uses them.",
        ]
    else:
        lines = ["Nothing to add: no failure is without a waiver."]
    lines += [f"No waiver covers this: {gap}" for report in reports for gap in gaps(report)]
    print("\n".join(map(inert, lines)))
    return 0


def _described(waiver: Waiver, reports: list[Report]) -> Iterator[str]:
    change = f": {waiver.field} is {waiver.change}, until {waiver.expires}" if waiver.field else ""
    yield f"  {waiver.requirement} on {some_of(waiver.step, 8)}{change}"
    findings = (one for report in reports for result in report.results for one in result.findings)
    accepted = (
        one
        for one in findings
        if one.change and (as_written(one.field or ""), one.fingerprint) == (waiver.field, waiver.fingerprint)
    )
    if example := next(accepted, None):
        yield f"    old  {example.expected}"
        yield f"    new  {example.got}"


def _check_names(reports: list[Report], steps: list[str], fields: list[str]) -> None:
    results = [result for report in reports for result in report.results]
    known_steps = {name_key(result.step): result.step for result in results}
    changed = dict.fromkeys(
        as_written(one.field) for result in results for one in result.findings if one.field
    )
    for step in (step for step in steps if name_key(step) not in known_steps):
        raise SetupError(unknown_name("step", step, known_steps.values()))
    for field in (field for field in fields if field not in changed):
        raise SetupError(unknown_name("changed field", field, changed))


def _date(text: str, today: datetime.date) -> datetime.date:
    try:
        date = datetime.date.fromisoformat(text)
    except ValueError:
        raise SetupError(f"--expires={text} is not a date. Write it as {today}.") from None
    if date < today:
        raise SetupError(f"--expires={text} has already passed.")
    return date
