"""The classes in a zip that the team wrote: not those of libraries, nor those that the build generated."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import dirname, join

from pytest_tpf.build.archive import open_archive, start_of
from pytest_tpf.build.artifact import Artifact
from pytest_tpf.build.class_file import ClassFile, DamagedClass
from pytest_tpf.build.inputs import Project
from pytest_tpf.build.repository import JAVA_SOURCES, OUTPUT_FOLDERS, modules

# Quarkus's build makes hundreds of these, which need not be read to tell.
_OF_QUARKUS = re.compile(
    r"io/quarkus/|META-INF/|.*(_Bean|_ClientProxy|_Subclass|_Observer_.*|\$\$.*|\$quarkus.*|-info)\.class"
)
# TPF's mark on what it generates does not reach the class file.
_OF_TPF = re.compile(
    r".*/pipeline/\w+(Resource|Client|ClientStep|GrpcService|Handler)|.*/orchestrator/service/Pipeline\w+"
)
# The annotations and parents that mark the output of protoc and other generators.
_GENERATED = re.compile(r".*Generated\w*|com/google/protobuf/.*|io/quarkus/grpc/Mutiny.*")
_MAPSTRUCT = "org/mapstruct/Mapper"


@dataclass(frozen=True)
class OwnClass:
    # As com/shop/Order$Line.
    name: str
    # As in the zip, where Quarkus may have rewritten it.
    data: bytes = field(repr=False)
    # As com/shop/Order.java.
    source_name: str
    # That file, if the sources are at hand.
    source: Path | None
    parsed: ClassFile = field(repr=False, compare=False)


_READ: dict[object, tuple[OwnClass, ...]] = {}


def own_classes(artifact: Artifact, folder: Path | None = None) -> tuple[OwnClass, ...]:
    """Of a zip that lies where it was built, those with a source file. Of any other, those that look hand-written.

    `folder` is a repository in which to look for the source files of such a zip.
    """
    if (key := (artifact.path, artifact.sha256, folder)) not in _READ:
        _READ[key] = _own_classes(artifact, folder)
    return _READ[key]


def _own_classes(artifact: Artifact, folder: Path | None) -> tuple[OwnClass, ...]:
    sources = _sources_of(artifact.path.resolve())
    elsewhere = sources or _java_files(list(modules(folder.resolve())) if folder else [])
    with open_archive(artifact.path) as archive:
        found = {one.name: one for one in _candidates(archive, artifact, {*map(dirname, sources)}, elsewhere)}
    written = [one for one in found.values() if one.source] if sources else []
    return tuple(sorted(written or _hand_written(found), key=lambda one: one.name))


def _sources_of(path: Path) -> dict[str, Path]:
    if path.parent.name not in OUTPUT_FOLDERS:
        return {}
    project = Project(path.parent.parent, path.parent.parent)
    # Two functions may each have a class of one name, so its own module comes last, and wins.
    others = sorted(project.other_modules, key=lambda module: not module.is_function)
    return _java_files([module.path for module in (*others, project.home)])


def _java_files(folders: list[Path]) -> dict[str, Path]:
    roots = (folder / JAVA_SOURCES for folder in folders)
    return {file.relative_to(root).as_posix(): file for root in roots for file in root.rglob("*.java")}


def _candidates(
    archive: zipfile.ZipFile, artifact: Artifact, packages: set[str], sources: dict[str, Path]
) -> Iterator[OwnClass]:
    """Those of the team's jars, and those at the top of the zip but for the libraries' that Quarkus rewrote."""
    names = archive.namelist()
    groups = [found[1] for name in names if (found := re.match(r"META-INF/maven/([^/]+)/.", name))]
    base = [artifact.package.replace(".", "/")] if artifact.package else []
    roots = tuple(f"{one}/" for one in (*base, *(group.replace(".", "/") for group in groups)))
    domains = {".".join(one.split("/")[:2]) for one in (*roots, *packages)}
    of_libraries: set[str] = set()
    for name in (one for one in names if re.fullmatch(r"lib/.*\.jar", one)):
        bare = name.removeprefix("lib/").removeprefix("modified-")
        is_own = any(re.match(rf"{re.escape(group)}\.[^.]+-\d", bare) for group in groups)
        # Gradle leaves no word of the group. To open every jar takes a third of a second.
        if groups and bare == name[4:] and not bare.startswith(tuple(domains)):
            continue
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(archive.read(name))) as jar:
            own = [
                one for one in jar.namelist() if is_own or one.startswith(roots) or dirname(one) in packages
            ]
            of_libraries |= {*map(dirname, jar.namelist())} - {*map(dirname, own)}
            yield from _read(jar, own, sources)
    top = [one for one in names if dirname(one) not in of_libraries or one.startswith(roots)]
    yield from _read(archive, top, sources)


def _read(archive: zipfile.ZipFile, names: list[str], sources: dict[str, Path]) -> Iterator[OwnClass]:
    for name in (one for one in names if one.endswith(".class") and not _OF_QUARKUS.match(one)):
        # The JVM will say what is wrong with it, if it is ever loaded.
        with suppress(DamagedClass):
            parsed = ClassFile(data := start_of(archive, name))
            # Bytecode that a tool wrote directly names no file, or none of Java's.
            if (file := parsed.source_file) and re.fullmatch(r"[^/\\]+\.(java|kt)", file):
                source_name = join(dirname(parsed.name), file)
                yield OwnClass(parsed.name, data, source_name, sources.get(source_name), parsed)


def _hand_written(classes: dict[str, OwnClass]) -> list[OwnClass]:
    def marks(one: ClassFile) -> list[str]:
        with suppress(DamagedClass):
            return [annotation.type for annotation in one.annotations]
        return []

    def is_generated(one: ClassFile) -> bool:
        parents = [*one.interfaces, one.parent or ""]
        is_mapper = any(_MAPSTRUCT in marks(classes[name].parsed) for name in parents if name in classes)
        return (is_mapper and one.name.endswith("Impl")) or any(
            map(_GENERATED.fullmatch, parents + marks(one))
        )

    unsourced = (one for one in classes.values() if not one.source)
    generated = {
        one.source_name for one in unsourced if _OF_TPF.fullmatch(one.name) or is_generated(one.parsed)
    }
    return [one for one in classes.values() if one.source_name not in generated]
