"""The team's own code in one zip, and what JaCoCo has seen of it running."""

from collections.abc import Mapping
from pathlib import Path

from pytest_tpf.build.artifact import Artifact
from pytest_tpf.build.own_classes import own_classes
from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.jars import JACOCO_AGENT, get_jar
from pytest_tpf.settings import Jvm
from pytest_tpf.targets.execution_data import probes_in


class Code:
    """All the instances of a function share it."""

    def __init__(self, artifact: Artifact, settings: Jvm, folder: Path) -> None:
        self.artifact = artifact
        self.settings = settings
        self.classes = own_classes(artifact, folder)
        # The probes that any call has hit, or an instance as it started.
        self.hit: set[int] = set()
        self.is_measured = False
        # Why it is not, unless the settings turn that off or it was never started.
        self.obstacle = ""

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
