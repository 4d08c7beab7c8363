"""A finding as labelled rows, the same in every format."""

from pytest_tpf.report.model import Finding
from pytest_tpf.report.text import counted, cut, split_diagnosis, visible

LIKELY_CAUSE = "cause"
_FIRST_CALLS, _LAST_CALLS = 3, 4
_EARLIER_CALL = 104
_MOST_CHANGED_LINES = 3


def finding_rows(finding: Finding, limit: int) -> list[tuple[str, str]]:
    """Several calls stand in order, each with its answer."""
    first = _call_rows(finding, limit) if finding.calls[1:] else [("sent", cut(finding.sent, limit))]
    rows = [
        ("changed", cut(finding.pattern, limit) if finding.change else ""),
        *first,
        *closing_rows(finding, limit),
    ]
    return [row for row in rows if row[1]]


def closing_rows(finding: Finding, limit: int) -> list[tuple[str, str]]:
    """What follows the calls. The likely cause is never cut to `limit`."""
    got, diagnosis = split_diagnosis(finding.got)
    is_said = finding.calls[1:] and got.rstrip(".") == finding.calls[-1].got
    before, after = ("old", "new") if finding.change else ("expected", "got")
    # Beside a new crash, it matters only that the old release succeeded.
    room = min(limit, _EARLIER_CALL) if finding.change and finding.exception else limit
    rows = [(before, cut(finding.expected, room)), (after, "" if is_said else cut(got, limit))]
    rows += [*code_rows(finding, limit), (LIKELY_CAUSE, visible(diagnosis))]
    return [row for row in rows if row[1]]


def code_rows(finding: Finding, limit: int) -> list[tuple[str, str]]:
    """Where to look in the team's code. A row with no label goes on from the one before."""
    rows = []
    if thrown := finding.exception:
        name = thrown.type.rpartition(".")[2] + (f" at {thrown.at.place}" if thrown.at else "")
        name += " in the old release" * thrown.is_of_old_release
        is_in_reply = not finding.calls[1:] and thrown.message in cut(finding.got, limit)
        rows.append(("exception", name if is_in_reply else f"{name}: {thrown.message}".removesuffix(": ")))
        is_below = thrown.at in finding.changed_lines[:1]
        rows += [("source", thrown.at.text)] if thrown.at and thrown.at.text and not is_below else []
    changes = [f"{line.place}  {line.text}".strip() for line in finding.changed_lines]
    if len(more := changes[_MOST_CHANGED_LINES:]) > 1:
        changes[_MOST_CHANGED_LINES:] = [f"and {len(more)} more changed lines"]
    rows += [("" if index else "new code", text) for index, text in enumerate(changes)]
    return [(name, cut(text, limit)) for name, text in rows]


def _call_rows(finding: Finding, limit: int) -> list[tuple[str, str]]:
    has_several_steps = len({call.step for call in finding.calls}) > 1
    rows = []
    for number, call in enumerate(finding.calls, start=1):
        sent = f"{call.step}: {call.sent}" if has_several_steps else call.sent
        # The last answer is the wrong one. The others only lead up to it.
        room = limit if call is finding.calls[-1] else min(limit, _EARLIER_CALL)
        rows.append(
            (
                f"call {number}",
                f"{cut(sent, limit // 2)} -> {cut(call.got, max(room - len(sent), room // 2))}",
            )
        )
    if len(between := rows[_FIRST_CALLS:-_LAST_CALLS]) > 1:
        rows[_FIRST_CALLS:-_LAST_CALLS] = [("...", counted(len(between), "more call"))]
    return rows
