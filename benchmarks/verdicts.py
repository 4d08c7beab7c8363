"""Whether verdicts hold under many seeds, and which planted faults Schemathesis finds."""

import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from benchmarks.measuring import run, server
from pytest_tpf.fixtures.reference import FAULTS, Fault
from tests.support.judging import broken, having, judge

FAULT_SEEDS = 20
CLEAN_SEEDS = 200
_HEADING_OR_FAILURE = re.compile(r"^_+ (POST \S+) _+$|^- (ST\d+ [^(\n]*[^ (\n])", re.MULTILINE)


def _catches(name: str) -> int:
    """Under how many seeds the fault's own requirement breaks. The seeds take its wires in turn."""
    fault = FAULTS[name]
    reports = (
        judge(f"reference:{name}", f"{fault.breaks}<*", wire=fault.wires[seed % len(fault.wires)], seed=seed)
        for seed in range(FAULT_SEEDS)
    )
    return sum(bool(broken(report)) for report in reports)


def _alarms(seed: int) -> int:
    return len(having(judge("reference", seed=seed), "failed", "warned", "error"))


def _schemathesis_failures(fault: str) -> set[tuple[str, str]]:
    with server(f"reference:{fault}") as target:
        output = run("schemathesis", "run", f"{target.url}/q/openapi", "--seed=0").output
    failures, operation = set(), ""
    for heading, failure in _HEADING_OR_FAILURE.findall(output.partition("= SUMMARY =")[0]):
        operation = heading or operation
        failures |= {(operation, failure)} if failure else set()
    return failures


def _schemathesis_cell(fault: Fault, on_clean: set[tuple[str, str]]) -> str:
    if "rest" not in fault.wires:
        return "not on `rest`"
    # It reports failures on the clean reference too, so only another one counts.
    new = {failure for _, failure in _schemathesis_failures(fault.name) - on_clean}
    return "; ".join(sorted(new)) or "missed"


def faults() -> Iterator[tuple[str, ...]]:
    yield "Fault", "Requirement", f"Seeds of {FAULT_SEEDS} that catch it", "Schemathesis"
    on_clean = _schemathesis_failures("")
    with ProcessPoolExecutor() as pool:
        for fault, caught in zip(FAULTS.values(), pool.map(_catches, FAULTS), strict=True):
            yield f"`{fault.name}`", f"`{fault.breaks}`", str(caught), _schemathesis_cell(fault, on_clean)


def clean() -> Iterator[tuple[str, ...]]:
    yield "On the clean reference", "Runs", "Failures, warnings and errors"
    yield "Schemathesis, on `rest`", "1", str(len(_schemathesis_failures("")))
    with ProcessPoolExecutor() as pool:
        yield "pytest-tpf, on every wire", str(CLEAN_SEEDS), str(sum(pool.map(_alarms, range(CLEAN_SEEDS))))
