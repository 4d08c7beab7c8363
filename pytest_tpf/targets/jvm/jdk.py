"""Finds the team's JDK as Maven's wrapper does, and compiles with it."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.tools import run_tool

# What Quarkus 3 needs, and the host is written in.
OLDEST_VERSION = 17
_HOW_TO_CHOOSE = (
    "Set JAVA_HOME, or java_home under [jvm]. To run zips in Docker, set run_zips = true under [containers]."
)
_MOST_SECONDS = 120
# For a JVM that ends within seconds.
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
# They are the team's choices for its build tools, and would reach every JVM that we start.
_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JDK_JAVAC_OPTIONS", "_JAVA_OPTIONS")
_preparing = threading.Lock()


@dataclass(frozen=True)
class Jdk:
    home: Path
    version: int
    # What chose it: a setting, JAVA_HOME or PATH.
    chosen_by: str
    # Its vendor and full version, which change when it is updated in place.
    build: str

    def tool(self, name: str) -> str:
        if found := shutil.which(name, path=self.home / "bin"):
            return found
        raise SetupError(
            f"{self.home}, from {self.chosen_by}, has no {name}: it is a runtime, and not a JDK. {_HOW_TO_CHOOSE}"
        )

    def check_runs(self, what: str, needed: int) -> None:
        if self.version < (needed := max(needed, OLDEST_VERSION)):
            raise SetupError(
                f"{what} needs Java {needed} or later, and {self.home}, from {self.chosen_by}, is Java "
                f"{self.version}. {_HOW_TO_CHOOSE}"
            )

    def compile(self, sources: Mapping[str, str], output: Path, class_path: Sequence[Path]) -> None:
        """`sources` are by their files' names. Raises `SetupError` with javac's complaints."""
        with tempfile.TemporaryDirectory(prefix="pytest-tpf-") as folder:
            for name, source in sources.items():
                Path(folder, name).write_text(source, encoding="utf-8")
            # Only these files are compiled, and nothing in the jars is run.
            options = ["-proc:none", "-sourcepath", folder, "-encoding", "UTF-8", "-nowarn"]
            options += [f"-J{option}" for option in (*QUICK_START, "-Duser.language=en")]
            options += ["-cp", os.pathsep.join(map(str, class_path)), "-d", str(output)]
            done = self.run("javac", *options, *(str(Path(folder, name)) for name in sources))
        if done.returncode:
            errors = dict.fromkeys(re.findall(r"error: (.+)", done.stdout)) or [done.stdout.strip()]
            raise SetupError(f"javac cannot compile {', '.join(sources)}: {'; '.join(errors)[:400]}")

    def run(self, tool: str, *arguments: str) -> "subprocess.CompletedProcess[str]":
        return _run([self.tool(tool), *arguments])


def find_jdk(setting: Path | None) -> Jdk:
    home, chosen_by = (setting, "java_home") if setting else (os.environ.get("JAVA_HOME"), "JAVA_HOME")
    java = shutil.which("java", path=Path(home) / "bin" if home else None)
    if java is None:
        cause = (
            f"{chosen_by} is {home}, which has no bin/java"
            if home
            else "JAVA_HOME is not set, nor is java on PATH"
        )
        raise SetupError(f"a function.zip runs on your JDK, and there is none: {cause}. {_HOW_TO_CHOOSE}")
    with _preparing:
        return _described(java, chosen_by if home else "PATH")


@functools.cache
def _described(java: str, chosen_by: str) -> Jdk:
    """Asks it, since what is on PATH may be a version manager's shim, or macOS's stub."""
    said = _run([java, "-XshowSettings:properties", "-version"]).stdout
    home = re.search(r"(?m)^\s*java\.home = (.+)$", said)
    version = re.search(r"java\.specification\.version = (?:1\.)?(\d+)", said)
    if not (home and version):
        raise SetupError(
            f"{java}, from {chosen_by}, does not run: {' '.join(said.split())[:300]} {_HOW_TO_CHOOSE}"
        )
    build = " ".join(re.findall(r"java\.(?:vendor|runtime\.version) = (.+)", said))
    return Jdk(Path(home[1].strip()), int(version[1]), chosen_by, build)


def _run(command: list[str]) -> "subprocess.CompletedProcess[str]":
    environment = {name: value for name, value in os.environ.items() if name not in _OPTION_VARIABLES}
    try:
        return run_tool(command, _MOST_SECONDS, environment=environment)
    except SetupError as error:
        raise SetupError(f"{error}. {_HOW_TO_CHOOSE}") from None
