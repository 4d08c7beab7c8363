"""Finds the copies of TpfHardening in a build or its sources, and tells which are out of date."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tpf.build.archive import jars_in, open_archive, start_of
from pytest_tpf.build.artifact import Artifact
from pytest_tpf.build.repository import JAVA_SOURCES, modules, shown
from pytest_tpf.files import read_text
from pytest_tpf.shipped_java import HARDENING_FILE

# A constant in the file, and so in its class too. The file of 0.2.0 has none.
REVISION = "pytest-tpf hardening 2"
LEAK = "the file that pytest-tpf 0.2.0 wrote, which shows callers the text of exceptions"

_CLASS = HARDENING_FILE.removesuffix(".java")


@dataclass(frozen=True)
class HardeningCopy:
    label: str
    is_current: bool


def find_hardening(artifacts: Sequence[Artifact], folder: Path | None) -> list[HardeningCopy]:
    """The zips are what gets deployed. The folder's sources speak only where there are none."""
    if artifacts or folder is None:
        return [copy for artifact in artifacts for copy in _in_zip(artifact)]
    return [
        HardeningCopy(shown(file, folder), REVISION in read_text(file, "Java file"))
        for module in modules(folder)
        for file in (module / JAVA_SOURCES).rglob(HARDENING_FILE)
    ]


def _in_zip(artifact: Artifact) -> Iterator[HardeningCopy]:
    with open_archive(artifact.path) as archive:
        names = archive.namelist()
        # A shared module's class is in its jar. Quarkus puts the bean that it makes of it at the top of the zip.
        classes = (name.replace("_Bean.class", ".class") for name in names)
        wanted = {name for name in classes if name.rpartition("/")[2] == f"{_CLASS}.class"}
        for name in sorted(wanted):
            holders = [archive] if name in names else jars_in(archive)
            if holder := next((one for one in holders if name in one.namelist()), None):
                yield HardeningCopy(
                    f"{name} in {artifact.label}", REVISION.encode() in start_of(holder, name)
                )
