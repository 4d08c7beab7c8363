"""Tells whether a zip was built before something that it is built from last changed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pytest_tpf.build.archive import jars_in, open_archive
from pytest_tpf.build.artifact import Artifact
from pytest_tpf.build.inputs import Module, Project
from pytest_tpf.build.repository import JAVA_SOURCES, OUTPUT_FOLDERS, shown

# Some file systems, and unzip, keep times to two seconds.
_SLACK_SECONDS = 2


def why_stale(artifact: Artifact, folder: Path, pipeline_file: Path | None) -> str | None:
    """Its sources are its module's, those of the modules whose jars it holds, and the pipeline's files."""
    if artifact.path.parent.name not in OUTPUT_FOLDERS:
        return None
    folder, built_at = folder.resolve(), artifact.path.stat().st_mtime
    project, libraries = Project(artifact.path.parent.parent.resolve(), folder), _Libraries(artifact.path)
    pipeline = [pipeline_file, *pipeline_file.parent.glob("pipeline.runtime.y*ml")] if pipeline_file else []
    if changed := _newer([*project.inputs_of(project.home), *map(Path.resolve, pipeline)], built_at):
        return f"{artifact.label} is older than {shown(changed, folder)}"
    for module in project.other_modules:
        if module.is_function and not libraries.has_jar_named_after(module):
            continue
        if (changed := _newer(project.inputs_of(module), built_at)) and libraries.includes(module):
            return f"{artifact.label} is older than {shown(changed, folder)}"
        if (changed := _not_in_its_jar(module)) and libraries.includes(module):
            return f"{artifact.label} holds a jar that is older than {shown(changed, folder)}"
    return None


class _Libraries:
    """The jars in a zip."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def includes(self, module: Module) -> bool:
        """A build script can give a jar any name, so its classes tell too."""
        sources = (file.relative_to(module.path / JAVA_SOURCES) for file in module.java_files)
        classes = (file.with_suffix(".class").as_posix() for file in sources if "-" not in file.name)
        return self.has_jar_named_after(module) or any(name in self._entries for name in classes)

    def has_jar_named_after(self, module: Module) -> bool:
        """Quarkus puts the group before the jar's own name. Gradle names a jar after its folder."""
        group, artifact = module.pom.coordinates
        before = rf"lib/(modified-)?{re.escape(group)}" if group else "lib/.*"
        jar = rf"{before}\.{re.escape(artifact or module.path.name)}(-(\d|unspecified).*)?\.jar"
        return any(re.fullmatch(jar, name) for name in self._jars)

    @cached_property
    def _jars(self) -> list[str]:
        with open_archive(self._path) as archive:
            return [name for name in archive.namelist() if name.startswith("lib/")]

    @cached_property
    def _entries(self) -> set[str]:
        with open_archive(self._path) as archive:
            return {name for jar in jars_in(archive) for name in jar.namelist()}


def _not_in_its_jar(module: Module) -> Path | None:
    """`mvn -pl` without `-am` packs a shared module's old jar in a new zip."""
    jars = _times((module.path / "target").glob("*.jar"))
    return _newer(module.java_files, max(jars)[0]) if jars else None


def _newer(files: Iterable[Path], than: float) -> Path | None:
    changed, newest = max(_times(files), default=(0, None))
    return newest if changed > than + _SLACK_SECONDS else None


def _times(files: Iterable[Path]) -> list[tuple[float, Path]]:
    times = []
    for file in files:
        with suppress(OSError):
            times.append((file.stat().st_mtime, file))
    return times
