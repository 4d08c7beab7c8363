"""Writes waivers for a report's failures into the settings file."""

import datetime
import glob
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

from pytest_tpf.contract.shapes import name_key
from pytest_tpf.errors import SetupError
from pytest_tpf.report.model import BROKEN, Report
from pytest_tpf.report.verdict import failing_outcomes
from pytest_tpf.report.waivers import as_written, covering, known_faults_behind, lapsed, waivers_for
from pytest_tpf.report.writing import replace_file
from pytest_tpf.settings import Waiver
from pytest_tpf.settings_file import SettingsFile

# Once released, a change is the old behaviour, and its waiver could only hide the next one.
_A_CHANGE_STAYS_ACCEPTED = datetime.timedelta(days=14)


def needed_waivers(
    reports: Iterable[Report],
    existing: Sequence[Waiver],
    reason: str,
    expires: datetime.date | None,
    today: datetime.date,
    steps: Collection[str] = (),
    fields: Collection[str] = (),
) -> list[Waiver]:
    """The narrowest waivers that cover what fails, and that no waiver in date covers yet.

    A fault of TPF's is waived by its id, so that the team's own under the same requirement still fails.
    A change since the release before, or a failed example, is waived by its field and its very answers.
    `steps` and `fields` narrow what is waived.
    """
    waivers = list(existing)
    for report in reports:
        for result in (
            lapsed(one, today)
            for one in report.results
            if not steps or name_key(one.step) in map(name_key, steps)
        ):
            if result.outcome not in failing_outcomes(report.strict) & BROKEN or waivers_for(
                result, waivers, today
            ):
                continue
            if changes := [finding for finding in result.findings if finding.field]:
                waivers += [
                    Waiver(
                        requirement=result.requirement,
                        step=(glob.escape(result.step),),
                        field=as_written(change.field or ""),
                        change=as_written(change.change) if change.change else None,
                        fingerprint=change.fingerprint,
                        reason=reason,
                        expires=expires or today + _A_CHANGE_STAYS_ACCEPTED,
                    )
                    for change in changes
                    if not fields or as_written(change.field or "") in fields
                    if not covering(waivers, result.requirement, result.step, today, change)
                ]
                continue
            waivers += [
                Waiver(
                    requirement=glob.escape(name),
                    step=(glob.escape(result.step),),
                    reason=reason,
                    expires=expires,
                )
                for name in known_faults_behind(result) or [result.requirement]
                if not fields and not covering(waivers, name, result.step, today)
            ]
    return _one_for_each_cause(waivers[len(existing) :])


def _one_for_each_cause(waivers: Iterable[Waiver]) -> list[Waiver]:
    """Each lists its steps, so that the same fault in another step still fails."""
    steps: dict[Waiver, tuple[str, ...]] = defaultdict(tuple)
    for waiver in waivers:
        steps[waiver.model_copy(update={"step": ()})] += waiver.step
    return [
        waiver.model_copy(update={"step": tuple(dict.fromkeys(names))}) for waiver, names in steps.items()
    ]


def add_waivers(source: SettingsFile, waivers: Sequence[Waiver]) -> None:
    """Add to the file, and change nothing that is in it."""
    table: Any
    document = table = tomlkit.parse(source.text.replace("\r\n", "\n"))
    for name in source.table:
        table = table[name]
    if isinstance(table, InlineTable):
        raise SetupError(
            f"cannot add waivers to {source.path}, whose settings are one inline table. Give them a [table]."
        )
    entries = [
        waiver.model_dump(exclude_none=True)
        | {"step": list(waiver.step) if waiver.step[1:] else waiver.step[0]}
        for waiver in waivers
    ]
    if isinstance(listed := table.get("waivers"), Array):
        listed.extend(entries)
        text = tomlkit.dumps(document)
    else:
        # At the end of the file, where no key can come to stand under the new tables.
        added: Any = {"waivers": entries}
        for name in reversed(source.table):
            added = {name: added}
        text = "\n\n".join(filter(None, [tomlkit.dumps(document).removesuffix("\n"), tomlkit.dumps(added)]))
    # Nothing is written that could not be read back.
    SettingsFile.parse(source.path, text).settings()
    encoding = json.detect_encoding(source.path.read_bytes() if source.path.exists() else b"")
    replace_file(
        source.path, (text.replace("\n", "\r\n") if "\r\n" in source.text else text).encode(encoding)
    )
