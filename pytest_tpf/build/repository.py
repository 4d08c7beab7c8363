"""Finds the modules of a Maven or Gradle repository, and what they hold."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_tpf.build.artifact import APPLICATION_PROPERTIES, APPLICATION_YAML
from pytest_tpf.build.properties import PropertiesFile, read_properties
from pytest_tpf.contract.shapes import name_key, slug
from pytest_tpf.errors import SetupError

MAX_MODULE_DEPTH = 3
# Maven's and Gradle's.
OUTPUT_FOLDERS = ("target", "build")

JAVA_SOURCES = "src/main/java"
_RESOURCES = "src/main/resources"
# Quarkus lets a config/ in the working folder override the class path. The first two end up there.
_CONFIG_FOLDERS = ("src/main/zip.jvm/config", f"{_RESOURCES}/config", "config")
_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
NOT_MODULES = ("src", "target", "build", "node_modules")


@dataclass(frozen=True)
class Sources:
    """The configuration files of one module."""

    module: str
    label: str
    properties: tuple[PropertiesFile, ...]
    has_yaml_configuration: bool = False


def shown(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def is_module_of(module: str, step: str) -> bool:
    """Whether a module is named after a step, as crawl-source-svc is after Crawl Source."""
    bare = re.sub(r"-(svc|service|function|lambda)$", "", slug(module))
    return name_key(step) in map(name_key, (module, bare, f"process-{bare}"))


def modules(folder: Path, depth: int = MAX_MODULE_DEPTH) -> Iterator[Path]:
    """The folder, and the modules under it. Outside a Java project it looks no further than its children."""
    yield folder
    try:
        children = sorted(child for child in folder.iterdir() if child.is_dir()) if depth else []
    except OSError:
        return
    for child in children:
        try:
            wanted = not child.name.startswith(".") and child.name not in NOT_MODULES
            is_module = wanted and (has_build_file(child) or (child / _RESOURCES).is_dir())
            if is_module or (wanted and has_build_file(folder)):
                yield from modules(child, depth - 1)
        except OSError:
            continue


def has_build_file(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _BUILD_FILES)


def find_zips(folder: Path) -> list[Path]:
    places = (module / output / "function.zip" for module in modules(folder) for output in OUTPUT_FOLDERS)
    return [place for place in places if place.is_file()]


def find_sources(folder: Path) -> list[Sources]:
    found = []
    for module in modules(folder):
        files = [
            file
            for place in (*_CONFIG_FOLDERS, _RESOURCES)
            for file in sorted((module / place).glob("application*"))
        ]
        properties = [
            _read(file, folder, overrides=file.parent != module / _RESOURCES)
            for file in files
            if re.fullmatch(APPLICATION_PROPERTIES, file.name)
        ]
        has_yaml = any(re.fullmatch(APPLICATION_YAML, file.name) for file in files)
        if properties or has_yaml:
            found.append(_sources(module, properties, folder, has_yaml))
    return found


def named_sources(files: Iterable[Path], folder: Path) -> list[Sources]:
    """The files of one folder are one module's. Those of a profile come with their application.properties."""
    groups: dict[Path, list[Path]] = {}
    for file in files:
        beside = sorted(file.parent.glob("application-*.properties")) if file.stem == "application" else []
        groups.setdefault(file.parent, []).extend([file, *beside])
    return [
        _sources(
            parent.parents[2] if parent.match(_RESOURCES) else parent,
            [_read(file, folder, overrides=True) for file in dict.fromkeys(group)],
            folder,
        )
        for parent, group in groups.items()
    ]


def _sources(module: Path, properties: list[PropertiesFile], folder: Path, has_yaml: bool = False) -> Sources:
    label = shown(module, folder)
    name = module.resolve().name
    return Sources(name, name if label == "." else label, tuple(properties), has_yaml)


def _read(path: Path, folder: Path, overrides: bool) -> PropertiesFile:
    try:
        with path.open("rb") as file:
            return read_properties(file, shown(path, folder), overrides)
    except OSError as error:
        raise SetupError(f"cannot read the properties file {path}: {error.strerror}") from None
