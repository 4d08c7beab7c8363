"""Runs TpfCoverage.java, which asks JaCoCo what its probes mean."""

import hashlib
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.cache import cached
from pytest_tpf.sandbox.jars import JACOCO_CLI, get_jar
from pytest_tpf.shipped_java import java_sources
from pytest_tpf.targets.code import Code
from pytest_tpf.targets.execution_data import class_and_index
from pytest_tpf.targets.jvm.host_jar import jar_of
from pytest_tpf.targets.jvm.jdk import QUICK_START, Jdk, find_jdk


@dataclass(frozen=True)
class Analysis:
    # By their kind and their class file.
    rows: dict[tuple[str, bytes], list[list[str]]]
    xml: bytes


def analyse(command: str, code: Code, classes: Iterable[bytes], hit: Iterable[int] = ()) -> Analysis:
    """With the JDK and the build tool of `code`. Raises `SetupError`."""
    jdk, distinct = find_jdk(code.settings.java_home), list(dict.fromkeys(classes))
    with tempfile.TemporaryDirectory(prefix="pytest-tpf-") as name:
        folder = Path(name)
        jacoco, tool = folder / JACOCO_CLI.file_name, folder / "tool.jar"
        jacoco.write_bytes(get_jar(JACOCO_CLI, code.artifact.path.parent))
        tool.write_bytes(_tool_jar(jdk, [jacoco], folder / "tool"))
        for number, data in enumerate(distinct):
            (folder / f"{number}.class").write_bytes(data)
        (folder / "hit.txt").write_text("".join("{} {}\n".format(*class_and_index(one)) for one in hit))
        path = os.pathsep.join(map(str, (tool, jacoco)))
        done = jdk.run("java", *QUICK_START, "-cp", path, "TpfCoverage", command, name, str(len(distinct)))
        if done.returncode:
            causes = [line for line in done.stdout.splitlines() if not line.startswith("\t")] or ["it ended"]
            raise SetupError(f"JaCoCo {JACOCO_CLI.version} cannot read your classes: {causes[-1][:300]}")
        rows = defaultdict(list)
        for line in (folder / "rows.tsv").read_text(encoding="utf-8").splitlines():
            kind, of_class, *cells = line.split("\t")
            rows[kind, distinct[int(of_class)]].append(cells)
        xml = folder / "jacoco.xml"
        return Analysis(rows, xml.read_bytes() if xml.exists() else b"")


def _tool_jar(jdk: Jdk, class_path: Sequence[Path], output: Path) -> bytes:
    sources = java_sources("coverage")

    def built() -> bytes:
        jdk.compile(sources, output, class_path)
        return jar_of(output)

    key = hashlib.sha256(repr((sources, JACOCO_CLI, jdk.version)).encode()).hexdigest()
    return cached(f"coverage-{key[:32]}.jar", built)
