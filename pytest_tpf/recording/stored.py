"""recording.json.gz: writing it, and reading it back."""

import gzip
import hashlib
import io
import zlib
from pathlib import Path

from pytest_tpf.contract.jsonvalue import Json, JsonPath, dumps, loads, mapped_texts
from pytest_tpf.errors import SetupError
from pytest_tpf.recording.model import FORMAT, Recording
from pytest_tpf.recording.types import types_in
from pytest_tpf.report.model import Report
from pytest_tpf.report.stored import FILE_NAME, read_report
from pytest_tpf.report.writing import recording_beside

# Of its JSON, before that is compressed.
MAX_RECORDING_BYTES = 64 * 2**20
# A longer text is stored once, and stands elsewhere as this mark and its position.
_LONG_TEXT, _MARK = 200, "\0"
_TOO_LARGE = f"it did not fit in the recording's {MAX_RECORDING_BYTES // 2**20} MiB"


def packed(recording: Recording) -> bytes:
    """The file's bytes. Where there is too much, the largest parts are left out."""
    while len(data := _json_of(recording)) > MAX_RECORDING_BYTES and (
        recording.calls or any(step.observations for step in recording.behaviours)
    ):
        recording = _smaller(recording)
    return gzip.compress(data, 5, mtime=0)


def _json_of(recording: Recording) -> bytes:
    positions: dict[str, int] = {}

    def short(text: str, _: JsonPath) -> str:
        if len(text) < _LONG_TEXT and not text.startswith(_MARK):
            return text
        return f"{_MARK}{positions.setdefault(text, len(positions))}"

    # One step at a time, since its copies take many times the room of its JSON.
    steps = b",".join(dumps(mapped_texts(step.model_dump(), short)) for step in recording.behaviours)
    rest = mapped_texts(recording.model_dump(exclude={"behaviours"}), short)
    return b'%s,"behaviours":[%s]}' % (dumps(rest | {"texts": list(positions)}).removesuffix(b"}"), steps)


def _smaller(recording: Recording) -> Recording:
    """Without the largest quarter of its calls, or else without its largest step."""
    calls = sorted(recording.calls, key=lambda call: len(dumps(call.model_dump())))
    sizes = [len(dumps(step.model_dump())) * bool(step.observations) for step in recording.behaviours]
    if calls and len(dumps([call.model_dump() for call in calls])) >= sum(sizes):
        return recording.model_copy(update={"calls": tuple(calls[: len(calls) * 3 // 4])})
    behaviours, largest = list(recording.behaviours), sizes.index(max(sizes))
    emptied = {"observations": (), "gap": _TOO_LARGE, "was_cut_short": True}
    behaviours[largest] = behaviours[largest].model_copy(update=emptied)
    return recording.model_copy(update={"behaviours": tuple(behaviours)})


def read_recording(path: Path) -> tuple[Report, Recording]:
    """`path` is a report's folder, or its report.json."""
    report = read_report(path)
    file = recording_beside(path / FILE_NAME if path.is_dir() else path)
    if report.recording_sha256 is None:
        raise SetupError(
            f"{path} holds no recording: the pytest-tpf that wrote it kept none. "
            "Judge that release again with this version and --tpf-report."
        )
    try:
        with file.open("rb") as opened:
            data = opened.read(MAX_RECORDING_BYTES)
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}. Keep a report's whole folder.") from None
    if hashlib.sha256(data).hexdigest() != report.recording_sha256:
        raise SetupError(f"{file} is damaged, or is another run's: its digest is not the one in the report.")
    try:
        content = loads(gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_RECORDING_BYTES))
        return report, _recording_in(content, file)
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError):
        raise SetupError(f"{file} is not a recording that this pytest-tpf can read.") from None


def _recording_in(content: Json, file: Path) -> Recording:
    if (version := int(content["recording_format"])) not in range(1, FORMAT + 1):
        raise SetupError(
            f"{file} has format {version}, and this pytest-tpf reads up to {FORMAT}. Use the version that wrote it."
        )
    texts = content.pop("texts")
    whole = mapped_texts(content, lambda text, _: texts[int(text[1:])] if text.startswith(_MARK) else text)
    answers = (
        one for step in whole["behaviours"] for seen in step["observations"] for one in seen["answers"]
    )
    for answer in [*answers, *(call["answer"] for call in whole["calls"])] if version == 1 else ():
        answer["outcome"] = "hidden" if "from the Lambda bridge" in answer["text"] else answer["outcome"]
    recording = Recording.model_validate(whole)
    types_in(recording.types)
    return recording
