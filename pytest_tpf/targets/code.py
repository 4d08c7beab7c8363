"""The team's own code in one zip, and what JaCoCo has seen of it running."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from pytest_tpf.build.artifact import Artifact
from pytest_tpf.build.class_file import SYNTHETIC, DamagedClass
from pytest_tpf.build.own_classes import own_classes
from pytest_tpf.contract.code import Line, SourceFile
from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.jars import JACOCO_AGENT, get_jar
from pytest_tpf.settings import Jvm
from pytest_tpf.shipped_java import HARDENING_FILE, PROBE_FILE
from pytest_tpf.targets.execution_data import probes_in

# The class files that one source file became in one zip.
Version: TypeAlias = tuple[bytes, ...]


@dataclass(frozen=True)
class Changes:
    """What differs in a zip from the build that it is compared with."""

    lines: frozenset[Line]
    # The probes that belong to changed code, each with its changed lines.
    by_probe: Mapping[int, frozenset[Line]]

    def lines_run(self, probes: Iterable[int]) -> set[Line]:
        return {line for probe in probes for line in self.by_probe.get(probe, ())}


class Code:
    """All the instances of a function share it."""

    def __init__(self, artifact: Artifact, settings: Jvm, folder: Path) -> None:
        self.artifact = artifact
        self.settings = settings
        # The files that our commands write lie among the team's.
        ours = (HARDENING_FILE, PROBE_FILE)
        self.classes = [
            one for one in own_classes(artifact, folder) if Path(one.source_name).name not in ours
        ]
        self.file_of = {one.name: SourceFile(one.source_name, one.source) for one in self.classes}
        self.files: dict[SourceFile, Version] = {}
        for one in self.classes:
            file = self.file_of[one.name]
            self.files[file] = (*self.files.get(file, ()), one.data)
        # None unless it is compared with another build.
        self.changes: Changes | None = None
        # The probes that any call has hit, or an instance as it started.
        self.hit: set[int] = set()
        # JaCoCo does not count a line that an exception cut short.
        self.in_stack_traces: set[Line] = set()
        self.is_measured = False
        # Why it is not, unless the settings turn that off or it was never started.
        self.obstacle = ""

    def lines_at(self, frames: Iterable[tuple[str, int]]) -> Iterator[Line]:
        """Of the frames of a stack trace, the team's own."""
        return (Line(self.file_of[name], number) for name, number in frames if name in self.file_of)

    @cached_property
    def mapped_exceptions(self) -> set[str]:
        """The classes that the team's own exception mappers take."""
        found = set()
        with suppress(DamagedClass):
            for method in (method for one in self.classes for method in one.parsed.methods):
                marks = [one for one in method.annotations if one.type.endswith("/ServerExceptionMapper")]
                if marks or (method.name == "toResponse" and not method.access & SYNTHETIC):
                    named = f"{method.descriptor.partition(')')[0]} {[one.values for one in marks]}"
                    found |= {name.replace("/", ".") for name in re.findall(r"L([\w/$]+);", named)}
        return found

    def agent_options(self, folder: Path, environment: Mapping[str, str]) -> list[str]:
        """Puts JaCoCo's agent in `folder`, and gives what starts a JVM with it. Nothing if it cannot be had."""
        if not self.settings.coverage:
            return []
        try:
            if not self.classes:
                raise SetupError(f"none of your classes was found in {self.artifact.label}")
            if "jacoco" in environment.get("JAVA_TOOL_OPTIONS", ""):
                raise SetupError("JAVA_TOOL_OPTIONS starts a JaCoCo agent of your own")
            agent = folder / JACOCO_AGENT.file_name
            agent.write_bytes(get_jar(JACOCO_AGENT, self.artifact.path.parent))
        except SetupError as error:
            self.obstacle = str(error)
            return []
        # With no session id, the agent would look up this machine's name.
        options = f"output=none,sessionid=tpf,includes={':'.join(one.name for one in self.classes)}"
        # In a file, since the names of a large app's classes outgrow a command line.
        arguments = folder / "jacoco.args"
        arguments.write_text(f'"-javaagent:{agent.as_posix()}={options}"', encoding="utf-8")
        self.is_measured = True
        return [f"@{arguments}", "-Dpytest-tpf.coverage=true"]

    def record(self, execution_data: bytes) -> frozenset[int]:
        probes = probes_in(execution_data)
        self.hit |= probes
        return probes
