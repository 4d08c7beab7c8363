"""The files that a Maven or Gradle module is built from."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pytest_tpf.build.pom import Pom
from pytest_tpf.build.repository import (
    JAVA_SOURCES,
    MAX_MODULE_DEPTH,
    NOT_MODULES,
    OUTPUT_FOLDERS,
    has_build_file,
    modules,
)
from pytest_tpf.errors import SetupError

# In a module, or in a folder above it.
_BUILD_SCRIPTS = (
    "pom.xml",
    ".mvn/maven.config",
    ".mvn/extensions.xml",
    "[!.]*.gradle",
    "*.gradle.kts",
    "gradle.properties",
    "gradle/*.toml",
    "gradle/*.gradle*",
    "lombok.config",
)
_GRADLE_PLUGIN_FOLDERS = ("buildSrc", "build-logic")
_COMPILED_BY_MAVEN = "target/maven-status/maven-compiler-plugin/compile/default-compile/inputFiles.lst"


class Module:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.pom = Pom()
        # One that Maven could not read either, such as a template, has no part in the build.
        with suppress(SetupError):
            self.pom = Pom.of(path)

    @property
    def is_function(self) -> bool:
        return any((self.path / output / "function.zip").is_file() for output in OUTPUT_FOLDERS)

    @cached_property
    def java_files(self) -> list[Path]:
        return [file for file in _files(self.path / JAVA_SOURCES) if file.suffix == ".java"]

    def folders_that_lost_a_file(self) -> Iterator[Path]:
        """A folder's time alone is no sign of that: an editor's swap file moves it too."""
        with suppress(OSError):
            listed = (self.path / _COMPILED_BY_MAVEN).read_text("utf-8", "replace").replace("\\", "/")
            for name in re.findall(rf"(?m)^.*/({JAVA_SOURCES}/.+)$", listed):
                if not (file := self.path / name).exists():
                    yield next(filter(Path.exists, file.parents))


class Project:
    """A function's module and those around it, which may lie outside the folder that the run was given."""

    def __init__(self, home: Path, folder: Path) -> None:
        self.home = Module(home)
        self._root = _root_of(home)
        paths = {*modules(folder), *_modules_at_any_depth(self._root)} - {home}
        self.other_modules = list(map(Module, sorted(paths)))
        self._by_artifact = {module.pom.coordinates.artifact: module for module in self.other_modules}

    def inputs_of(self, module: Module) -> Iterator[Path]:
        lineage = self._with_parent_poms(module)
        for name in {"src/main", *(name for one in lineage for name in one.pom.source_folders)}:
            # What a build writes is no source.
            if set(OUTPUT_FOLDERS).isdisjoint(Path(name).parts):
                yield from _files((module.path / name).resolve())
        yield from module.folders_that_lost_a_file()
        above = (path for path in module.path.parents if path.is_relative_to(self._root))
        for place in {*(one.path for one in lineage), *above}:
            for pattern in _BUILD_SCRIPTS:
                yield from place.glob(pattern)
            for name in _GRADLE_PLUGIN_FOLDERS:
                yield from _files(place / name, but_for=["build"])

    def _with_parent_poms(self, module: Module) -> list[Module]:
        lineage = [module]
        for one in lineage:
            parents = filter(None, map(self._by_artifact.get, one.pom.inherited))
            lineage += [parent for parent in parents if parent not in lineage]
        return lineage


def _root_of(module: Path) -> Path:
    """The highest folder near it that has a build file, within its git checkout."""
    root = module
    for folder in [module, *module.parents][: MAX_MODULE_DEPTH + 1]:
        root = folder if has_build_file(folder) else root
        if (folder / ".git").exists():
            break
    return root


def _modules_at_any_depth(root: Path) -> Iterator[Path]:
    for parent, children, names in os.walk(root):
        if "src" in children or "pom.xml" in names:
            yield Path(parent)
        children[:] = [name for name in children if name[0] != "." and name not in NOT_MODULES]


def _files(folder: Path, but_for: Collection[str] = ()) -> Iterator[Path]:
    for parent, children, names in os.walk(folder):
        # Editors, file managers and Gradle leave hidden files.
        children[:] = [name for name in children if name[0] != "." and name not in but_for]
        yield from (Path(parent, name) for name in names if name[0] != "." and name[-1] != "~")
