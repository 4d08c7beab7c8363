"""Puts reports on disk, each whole or not at all."""

import os
import tempfile
from pathlib import Path

from pytest_tpf.errors import SetupError
from pytest_tpf.report.junit import render_junit
from pytest_tpf.report.markdown import render_markdown
from pytest_tpf.report.model import Report
from pytest_tpf.report.page import render_page
from pytest_tpf.report.stored import FILE_NAME, read_report, render_json

__all__ = ["append_step_summary", "clear_reports", "read_report", "replace_file", "write_reports"]

# report.json is written last and removed first: where it is, the others are of the same run.
_FORMATS = {
    "junit.xml": render_junit,
    "summary.md": render_markdown,
    "report.html": render_page,
    FILE_NAME: render_json,
}


def clear_reports(folder: Path) -> None:
    """Make the folder ready, so that an earlier run's pass cannot outlive a run that dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in reversed(_FORMATS):
            (folder / name).unlink(missing_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except FileExistsError:
        raise SetupError(f"cannot write reports to {folder}: it is a file. Name a folder.") from None
    except OSError as error:
        raise SetupError(f"cannot write reports to {folder}: {error.strerror}") from None


def write_reports(report: Report, folder: Path) -> None:
    clear_reports(folder)
    for name, render in _FORMATS.items():
        replace_file(folder / name, render(report))


def append_step_summary(report: Report) -> None:
    """Add the summary to the job's page, when run by GitHub Actions."""
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(name).open("a", encoding="utf-8") as file:
                file.write(f"\n{render_markdown(report)}")
        except OSError as error:
            raise SetupError(f"cannot write to GITHUB_STEP_SUMMARY ({name}): {error.strerror}") from None


def replace_file(path: Path, text: str) -> None:
    """Write a file so that a reader, or a crash, finds the old one or the new one and never a part."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
