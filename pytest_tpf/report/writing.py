"""Puts reports on disk, each whole or not at all."""

import contextlib
import gzip
import hashlib
import os
import re
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pytest_tpf.errors import SetupError
from pytest_tpf.files import read_text
from pytest_tpf.report.junit import render_junit
from pytest_tpf.report.markdown import render_markdown
from pytest_tpf.report.model import Report
from pytest_tpf.report.page import render_page
from pytest_tpf.report.stored import FILE_NAME, MAX_REPORT_BYTES, read_report, render_json

__all__ = [
    "append_step_summary",
    "baseline_in",
    "clear_reports",
    "read_report",
    "recording_beside",
    "remove_reports",
    "replace_file",
    "write_reports",
]


RECORDING, COVERAGE = "recording.json.gz", "jacoco.xml"
# The last run that recorded a step is kept under these names, until another has.
PREVIOUS_REPORT, PREVIOUS_RECORDING = "previous-report.json", "previous-recording.json.gz"
# How its JSON starts.
_RECORDING_SIGNATURE = b'{"recording_format":'


@dataclass(frozen=True)
class _Format:
    name: str
    render: Callable[[Report], str]
    # How a file starts that we wrote, in this version or an earlier one. Any other is the user's.
    signature: str

    def wrote(self, path: Path) -> bool:
        try:
            text = read_text(path, "report", 4 * MAX_REPORT_BYTES) if path.is_file() else ""
        except SetupError:
            return False
        return re.match(self.signature, text, re.DOTALL) is not None


# report.json is written last and removed first: where it is, the others are of the same run.
_FORMATS = (
    _Format("junit.xml", render_junit, r'<\?xml [^>]*>\s*<testsuites name="pytest-tpf"'),
    _Format("summary.md", render_markdown, r"## TPF verdict: "),
    _Format(
        "report.html", render_page, r"\s*<!DOCTYPE html>.{,2000}?<title>[^<]* and the FUNCTION contract<"
    ),
    # In any order, since the gate still takes a report that jq has sorted.
    _Format(FILE_NAME, render_json, r'(?=.*?"verdict")(?=.*?"tool_version")(?=.*?"depth")\s*\{'),
)


def _is_our_recording(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            return file.read(len(_RECORDING_SIGNATURE)) == _RECORDING_SIGNATURE
    except (OSError, EOFError, zlib.error):
        return False


def _is_our_coverage(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return b'<report name="pytest-tpf">' in file.read(300)
    return False


_IS_OURS = {RECORDING: _is_our_recording, PREVIOUS_RECORDING: _is_our_recording, COVERAGE: _is_our_coverage}
_IS_OURS |= {PREVIOUS_REPORT: _FORMATS[-1].wrote} | {each.name: each.wrote for each in _FORMATS}


def _ours_in(folder: Path) -> set[str]:
    return {
        name for name, is_ours in _IS_OURS.items() if (folder / name).is_file() and is_ours(folder / name)
    }


def _theirs_in(folder: Path) -> list[str]:
    ours = _ours_in(folder)
    return [name for name in _IS_OURS if name not in ours and os.path.lexists(folder / name)]


def _is_baseline(report: Path) -> bool:
    with contextlib.suppress(SetupError):
        return read_report(report).is_baseline
    # One that we cannot read may be a later version's.
    return True


def remove_reports(folder: Path) -> None:
    """Remove an earlier run's verdict, so that its pass cannot outlive a run that dies. Its recording stays."""
    try:
        ours = _ours_in(folder)
        stale = [*(each.name for each in reversed(_FORMATS)), COVERAGE]
        if {FILE_NAME, RECORDING} <= ours and not _is_baseline(folder / FILE_NAME):
            stale.append(RECORDING)
        elif {FILE_NAME, RECORDING} <= ours:
            if PREVIOUS_REPORT in _theirs_in(folder):
                raise SetupError(f"cannot keep the last recording: {folder / PREVIOUS_REPORT} is in the way")
            if PREVIOUS_RECORDING in ours:
                (folder / PREVIOUS_RECORDING).unlink()
            # A recording is read with its report.
            (folder / FILE_NAME).replace(folder / PREVIOUS_REPORT)
        for name in filter(ours.__contains__, stale):
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise SetupError(f"cannot remove the last run's {error.filename}: {error.strerror}") from None


def clear_reports(folder: Path) -> None:
    """Make the folder ready for a report. It is refused if a file of the user's is in the way."""
    remove_reports(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except FileExistsError:
        raise SetupError(f"cannot write reports to {folder}: it is a file. Name a folder.") from None
    except OSError as error:
        raise SetupError(f"cannot write reports to {folder}: {error.strerror}") from None
    if theirs := _theirs_in(folder):
        raise SetupError(
            f"cannot write reports to {folder}: that would overwrite {' and '.join(theirs)}, which pytest-tpf "
            "did not write. Name another folder, or move what is yours."
        )


def write_reports(
    report: Report, folder: Path, recording: bytes | None = None, jacoco_xml: bytes = b""
) -> None:
    clear_reports(folder)
    previous = folder / PREVIOUS_RECORDING
    if (folder / PREVIOUS_REPORT).exists() and (folder / RECORDING).exists() and not previous.exists():
        (folder / RECORDING).replace(previous)
    if recording:
        replace_file(folder / RECORDING, recording)
        report = report.model_copy(update={"recording_sha256": hashlib.sha256(recording).hexdigest()})
    if jacoco_xml:
        replace_file(folder / COVERAGE, jacoco_xml)
    for each in _FORMATS:
        replace_file(folder / each.name, each.render(report).encode())
    if recording and report.is_baseline:
        (folder / PREVIOUS_REPORT).unlink(missing_ok=True)
        previous.unlink(missing_ok=True)


def recording_beside(report: Path) -> Path:
    previous = report.with_name(PREVIOUS_RECORDING)
    return previous if report.name == PREVIOUS_REPORT and previous.exists() else report.with_name(RECORDING)


def baseline_in(path: Path) -> Path:
    """The folder itself; or the report of an earlier run there, if the last one recorded no step."""
    report, previous = path / FILE_NAME, path / PREVIOUS_REPORT
    return previous if previous.is_file() and not (report.exists() and _is_baseline(report)) else path


def append_step_summary(report: Report) -> None:
    """Add the summary to the job's page, when run by GitHub Actions."""
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(name).open("a", encoding="utf-8") as file:
                file.write(f"\n{render_markdown(report)}")
        except OSError as error:
            raise SetupError(f"cannot write to GITHUB_STEP_SUMMARY ({name}): {error.strerror}") from None


def replace_file(path: Path, content: bytes) -> None:
    """Write a file so that a reader, or a crash, finds the old one or the new one and never a part."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
