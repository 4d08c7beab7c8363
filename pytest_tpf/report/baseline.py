"""What has changed since an earlier release."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_tpf.report.model import BROKEN, JUDGED, Outcome, Result


@dataclass(frozen=True)
class Changes:
    new: list[Result]
    fixed: list[Result]
    no_longer_checked: list[Result]


def changes(before: Sequence[Result], after: Sequence[Result]) -> Changes:
    """A waived result is still broken: waiving is not fixing."""
    earlier = {result.key: result for result in before}
    judged = {result.key for result in after if result.outcome in JUDGED}

    def faults(result: Result | None) -> set[str | None]:
        if result is None or result.outcome not in BROKEN:
            return set()
        return {finding.known_fault for finding in result.findings} or {None}

    return Changes(
        new=[result for result in after if faults(result) - faults(earlier.get(result.key))],
        fixed=[
            result for result in after if result.outcome is Outcome.PASSED and faults(earlier.get(result.key))
        ],
        no_longer_checked=[
            result for result in before if result.outcome in JUDGED and result.key not in judged
        ],
    )
