"""What a recording holds. Nothing in it is a secret: see `calls/masking.py` and `answers.py`."""

from dataclasses import dataclass
from typing import Any

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.observation import Activity, Ending
from pytest_tpf.calls.unique import UniqueField
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.shapes import Shape, WireName
from pytest_tpf.report.model import Record

FORMAT = 2


# A run makes thousands of these two, and a `Record` takes eight times the room.
@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """A reply, as its caller would read it."""

    outcome: Ending
    http: int
    media_type: str = ""
    # Its items, and how many there were. Format 1 holds only the first 300.
    items: tuple[Json, ...] = ()
    count: int = 0
    # What came around the items: envelopes less their payloads, and the headers that a caller acts on.
    framing: Json = None
    # What it said, unless it was served.
    text: str = ""
    # When the call was made, in seconds since the epoch.
    at: float
    seconds: float = 0
    activity: Activity | None = None


@dataclass(frozen=True, slots=True)
class StoredSample:
    """One input, and what a step answered each time that it was sent."""

    payload: Json
    answers: tuple[Answer, ...]
    # Its answers to the same content under fresh ids, read as if they had these.
    twins: tuple[Answer, ...] = ()
    # Whether a step before this one gave it.
    is_real_output: bool = False


class StoredStep(Record):
    name: str
    label: str
    shape: Shape
    wire: WireName
    path: str
    # The target's label, which holds no credentials.
    target: str
    # Positions in the recording's `types`.
    input: int
    output: int
    unique_fields: tuple[UniqueField, ...] = ()


class StoredTrial(Record):
    """What a step did when a fault was injected, or a call was retried."""

    name: str
    payload: Json
    symptoms: tuple[str, ...]


class StoredSamples(Record):
    """What a later release is compared with."""

    step: StoredStep
    observations: tuple[StoredSample, ...] = ()
    trials: tuple[StoredTrial, ...] = ()
    # Where it writes after its reply.
    late_places: tuple[str, ...] = ()
    # Why there are no observations, and whether another run might have had some.
    gap: str = ""
    was_cut_short: bool = False


class StoredCall(Record):
    id: str
    step: StoredStep
    # Without its edits, which are kept beside it under the names of their kinds.
    call: Call
    edits: tuple[tuple[str, dict[str, Any]], ...]
    # Whether the witness stood between the orchestrator and its steps.
    needs_witness: bool
    seconds: float
    answer: Answer
    # The fields of the step's output that differ from one call to the next.
    noise: tuple[str, ...] = ()
    conduct: dict[str, bool] | None = None


class Recording(Record):
    recording_format: int = FORMAT
    # What the ids and keys of the run started with.
    id_prefix: str = ""
    # The key of the digests that stand for masked and long texts.
    salt: str = ""
    types: tuple[dict[str, Any], ...] = ()
    calls: tuple[StoredCall, ...] = ()
    behaviours: tuple[StoredSamples, ...] = ()
