"""The report, as it is stored in report.json."""

import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict

from pytest_tpf.contract.requirements import Level
from pytest_tpf.contract.shapes import Shape, WireName


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    WARNED = "warned"
    WAIVED = "waived"
    NOT_APPLICABLE = "not_applicable"
    UNVERIFIED = "unverified"
    ERROR = "error"


BROKEN = frozenset({Outcome.FAILED, Outcome.WARNED, Outcome.WAIVED})
JUDGED = BROKEN | {Outcome.PASSED}


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCOMPLETE = "incomplete"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Exchange(Record):
    """One call and its reply, as text for people, with secrets masked and long bodies clipped."""

    request: str
    reply: str
    # A shell command that repeats the call.
    again: str
    # A short one that does so from the report's folder, if the run has one.
    replay: str = ""
    logs: str = ""
    # What the step did meanwhile, a line for each call to a dependency.
    dependency_calls: tuple[str, ...] = ()


class CallSummary(Record):
    """One of the calls that a finding rests on."""

    # Its case id in the run's log.
    id: str
    step: str
    sent: str
    got: str


class SourceLine(Record):
    """A line of the team's code. `path` is from the root of its git repository, if it is in one."""

    path: str
    line: int
    # Empty where the sources are not at hand.
    text: str = ""

    @property
    def place(self) -> str:
        return f"{self.path.rpartition('/')[2]}:{self.line}"


class ExceptionRecord(Record):
    """The root cause of the exception that a call logged."""

    type: str
    message: str
    # The first frame in the team's own code.
    at: SourceLine | None = None
    # For a failure that TPF hid (K10): whether it would otherwise have been a 4xx, if that is known.
    is_refusal: bool | None = None
    is_of_old_release: bool = False


class Finding(Record):
    """One way in which a requirement broke."""

    sent: str
    expected: str
    got: str
    # An id such as K5, where this is a fault of stock TPF and not the team's.
    known_fault: str | None = None
    # The last of its calls, in full.
    exchange: Exchange | None = None
    # All of them, in order.
    calls: tuple[CallSummary, ...] = ()
    # For a difference from the release before: the field, and the kind of change. For an example: its name.
    field: str | None = None
    change: str | None = None
    # A digest of the answers that show it, by which a waiver accepts these and no others.
    fingerprint: str | None = None
    # What the calls that show it have in common.
    pattern: str = ""
    # Why its last call failed.
    exception: ExceptionRecord | None = None
    # For a difference or an exception: the lines of that call which differ from the old build, the likeliest first.
    changed_lines: tuple[SourceLine, ...] = ()


class PlannedCheck(Record):
    """One requirement, asked of one step on one wire.

    `step` is a step's name, "orchestrator", "probe" or "build". `wire` is None for the last two, and for a
    step that this run had no way to reach.
    """

    requirement: str
    step: str
    wire: WireName | None = None
    # The ids of the test's own parameters, where it has any.
    case: str = ""

    @property
    def key(self) -> tuple[str, str, WireName | None, str]:
        return self.requirement, self.step, self.wire, self.case


class Result(PlannedCheck):
    suite: str
    level: Level
    outcome: Outcome
    sentence: str
    # What was seen (passed), what to add (unverified), or the cause (error, not_applicable).
    message: str = ""
    findings: tuple[Finding, ...] = ()
    # The reason of the waiver that covers it.
    waiver: str | None = None
    # The last day on which that waiver holds.
    waiver_expires: datetime.date | None = None
    # How to mend it, where the fault is the team's own.
    fix: str = ""
    # Where it did not pass: the node id that runs it again, and the file and line at which it ended.
    test: str = ""
    location: str = ""


class Latency(Record):
    calls: int
    median_ms: float
    p95_ms: float
    max_ms: float


class Measures(Record):
    """What the run's calls showed of one step's speed and size."""

    latency: Latency | None = None
    # The longest that its function took to start, where Lambda said so or we started it.
    cold_start_ms: float | None = None
    largest_reply_bytes: int | None = None


class BilledTime(Record):
    ms: int
    calls: int
    # Those for which Lambda stated it. For the others it is the time that they took.
    stated_calls: int


class DependencyRecord(Record):
    """A table, queue or service that a step called."""

    name: str
    operations: tuple[str, ...]
    reads: int
    writes: int
    # Whether calls to it left the sandbox, and whether the sandbox could not serve some.
    is_real: bool
    is_missing: bool


class Needs(Record):
    """What the sandbox lacked."""

    # For each step, words to follow its name.
    steps: dict[str, str]
    # Settings and commands to paste.
    remedies: str


class StepRecord(Measures):
    name: str
    shape: Shape | None
    wire: WireName | None = None
    target: str | None = None
    path: str | None = None
    # Why it was not called: it has no endpoint, no target, or was left out.
    not_called: str | None = None
    artifact_sha256: str | None = None
    version: str | None = None
    timeout_seconds: float | None = None
    # The steps whose outputs it takes.
    fed_by: tuple[str, ...] = ()
    # The same measures of the release that it was compared with.
    old_release: Measures | None = None
    # A live old release gets fewer and lighter calls. Its measures, and these, are of the inputs that both served.
    on_same_inputs: Measures | None = None
    # How it was seen to behave on varied ordinary inputs.
    learnt: tuple[str, ...] = ()
    dependencies: tuple[DependencyRecord, ...] = ()


class Count(Record):
    reached: int
    total: int


class CoveredLine(SourceLine):
    ran: bool
    branches: int = 0
    branches_taken: int = 0
    # Whether it differs from the old build.
    is_changed: bool = False

    @property
    def is_whole(self) -> bool:
        return self.ran and self.branches_taken == self.branches


class FileCoverage(Record):
    path: str
    # The steps whose calls ran it; or else the one step whose zip holds it.
    steps: tuple[str, ...] = ()
    lines: Count
    branches: Count
    # The lines that changed, and those that were not reached in full.
    listed: tuple[CoveredLine, ...] = ()


class Coverage(Record):
    """What JaCoCo saw of the team's own classes, in the zips that ran on the JDK."""

    files: tuple[FileCoverage, ...]
    # Whether the lines that differ from an old build are known.
    is_compared: bool = False


class PipelineRecord(Record):
    name: str
    source: str
    sha256: str | None = None


class Report(Record):
    format: Literal[1] = 1
    verdict: Verdict
    tool_version: str
    started_at: datetime.datetime
    finished_at: datetime.datetime
    seed: int
    depth: str
    strict: bool
    # Why the run ended early: a set-up error, an interruption or a dry run.
    stopped: str | None = None
    pipeline: PipelineRecord | None = None
    steps: tuple[StepRecord, ...] = ()
    # The SHA-256 of each function.zip that the build suite read. One that was run is named by its steps.
    artifacts_read: dict[str, str] = {}
    # Every check that a whole run makes, whether or not this one did.
    plan: tuple[PlannedCheck, ...] = ()
    results: tuple[Result, ...] = ()
    calls: int = 0
    throttled_calls: int = 0
    # Those of `calls` that the platform lost, and that were sent again.
    lost_calls: int = 0
    # Beside `calls`: those to a live release that this one was compared with.
    old_release_calls: int = 0
    billed: BilledTime | None = None
    # Of those calls to a live release, or of the run that made the recording.
    old_release_billed: BilledTime | None = None
    # What else a reader should know, such as a waiver that has expired.
    notes: tuple[str, ...] = ()
    needs: Needs | None = None
    coverage: Coverage | None = None
    # SHA-256 of the recording that lies beside the report.
    recording_sha256: str | None = None
    # False if that recording holds no step's behaviour, or one that failed its comparison. No release is held to it.
    is_baseline: bool = True
    # SHA-256 of everything else in the file. It is set as the file is written.
    digest: str | None = None

    @property
    def is_comparison_clean(self) -> bool:
        """False if the run was compared with a release before it, and that failed or could not be finished."""
        return not any(
            one.suite == "release" and one.outcome in (Outcome.FAILED, Outcome.ERROR) for one in self.results
        )
