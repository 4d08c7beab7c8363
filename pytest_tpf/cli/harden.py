"""`pytest-tpf harden`: writes the Java file that removes TPF's own faults from an app."""

import argparse
import os
import re
import shlex
import textwrap
from pathlib import Path

from pytest_tpf.build.hardening import LEAK, REVISION
from pytest_tpf.build.pom import Pom
from pytest_tpf.build.repository import JAVA_SOURCES, modules
from pytest_tpf.contract.known_faults import KNOWN_FAULTS
from pytest_tpf.errors import SetupError
from pytest_tpf.files import read_text
from pytest_tpf.report.text import inert
from pytest_tpf.shipped_java import HARDENING_FILE, hardening_source

_PACKAGE_LINE = re.compile(r"^package .*;", re.MULTILINE)


def add_command(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = subparsers.add_parser("harden", help="add a Java file to your app that removes TPF's own faults")
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="FOLDER",
        help="your repository, or one function's module (default: this folder)",
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    try:
        done = _write(_home_module(args.folder) / JAVA_SOURCES)
    except OSError as error:
        raise SetupError(f"cannot use {error.filename}: {error.strerror}") from None
    print(inert(done))
    removed = [fault.id for fault in KNOWN_FAULTS.values() if fault.removed_by_harden]
    print(f"Once you rebuild, it removes {', '.join(removed)}.")
    print("\nThese remain. A run shows which ones you have, and `pytest-tpf explain ID` what to do.")
    for fault in KNOWN_FAULTS.values():
        if fault.advice:
            left = fault.advice.partition(". ")[0] + "." if fault.removed_by_harden else fault.summary
            print(textwrap.fill(left, 100, initial_indent=f"  {fault.id:5}", subsequent_indent=" " * 7))
    return 0


def _write(root: Path) -> str:
    """Says what was done."""
    source = hardening_source()
    if existing := next(root.rglob(HARDENING_FILE), None):
        text = read_text(existing, "Java file")
        if _code_of(text) != _code_of(source):
            why = "differs from what this version writes" if REVISION in text else f"is {LEAK}"
            raise SetupError(
                f"{existing} {why}. It was left alone. To replace it, delete it and run this again."
            )
        return f"{existing} is up to date."
    package = _top_package(root)
    path = root.joinpath(*package, HARDENING_FILE)
    with path.open("x", encoding="utf-8") as file:
        file.write(_PACKAGE_LINE.sub(f"package {'.'.join(package)};", source))
    return f"Wrote {path}."


def _code_of(source: str) -> list[str]:
    """What stays the same when the file is moved, or checked out with other line ends."""
    return _PACKAGE_LINE.sub("", source).split()


def _top_package(root: Path) -> tuple[str, ...]:
    """The package that holds all the others. Where that is as wide as `com`, the shortest one in use."""
    folders = {file.parent.relative_to(root).parts for file in root.rglob("*.java")}
    packages = sorted(parts for parts in folders if parts and all(map(str.isidentifier, parts)))
    if not packages:
        raise SetupError(f"{root} has no Java package to put {HARDENING_FILE} in.")
    common = Path(os.path.commonpath([Path(*parts) for parts in packages])).parts
    return common if len(common) > 1 else min(packages, key=len)


def _home_module(folder: Path) -> Path:
    """The one module whose classes every function gets."""
    if not folder.is_dir():
        raise SetupError(f"{folder} is not a folder. Name your repository, or one function's module.")
    found = [module for module in modules(folder) if _uses_tpf(module)]
    if not found:
        raise SetupError(
            f"no TPF app was found in {folder.resolve()}: no module has Java under {JAVA_SOURCES} that uses "
            "org.pipelineframework. Run this in your repository, or name it."
        )
    if len(found) == 1:
        return found[0]
    for module in filter(_is_indexed, found):
        name = Pom.of(module).coordinates.artifact
        if all(name in Pom.of(other).packaged_dependencies for other in found if other != module):
            return module
    commands = "".join(f"\n  pytest-tpf harden {shlex.quote(str(module))}" for module in found)
    raise SetupError(
        "no one module reaches every function: it would have to be a Maven dependency of all the others, with a "
        f"META-INF/beans.xml or a Jandex index. Run this for each module that builds a function:{commands}"
    )


def _uses_tpf(module: Path) -> bool:
    sources = (module / JAVA_SOURCES).rglob("*.java")
    return any(b"org.pipelineframework" in file.read_bytes() for file in sources if file.is_file())


def _is_indexed(module: Path) -> bool:
    """Quarkus ignores the classes of any other library, and says nothing."""
    has_beans_xml = (module / "src/main/resources/META-INF/beans.xml").is_file()
    return Pom.of(module).has_plugin("jandex-maven-plugin") or has_beans_xml
