"""The host, its agent and the JDK classes that the agent patches, as one jar that is built once for each JDK."""

import hashlib
import io
import os
import tempfile
import threading
import zipfile
from pathlib import Path

from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.cache import cached
from pytest_tpf.sandbox.jars import ASM, get_jar
from pytest_tpf.shipped_java import host_sources
from pytest_tpf.targets.jvm.jdk import Jdk

_AGENT = "Premain-Class: tpfagent.Agent\nCan-Redefine-Classes: true\n"
_building = threading.Lock()


def host_jar(jdk: Jdk, project: Path) -> bytes:
    """`project` is where the team's Maven or Gradle is looked for."""
    sources = host_sources()
    key = hashlib.sha256(repr((sources, str(jdk.home), jdk.build)).encode()).hexdigest()
    with _building:
        return cached(f"host-{key[:32]}.jar", lambda: _built(jdk, sources, project))


def _built(jdk: Jdk, sources: dict[str, str], project: Path) -> bytes:
    with tempfile.TemporaryDirectory(prefix="pytest-tpf-") as name:
        asm, classes = Path(name, ASM.file_name), Path(name, "classes")
        try:
            asm.write_bytes(get_jar(ASM, project))
        except SetupError as error:
            raise SetupError(f"ASM is needed once, to run a zip on your JDK: {error}") from None
        jdk.compile(sources, classes, [asm])
        path = os.pathsep.join(map(str, (classes, asm)))
        done = jdk.run("java", "-cp", path, "tpfagent.Patcher", str(classes / "patched"))
        if done.returncode:
            cause = done.stdout.strip().partition("\n")[0].rpartition("Exception: ")[2]
            raise SetupError(
                f"the agent that confines a function cannot be set up on {jdk.home}: {cause}. "
                "It is tested on OpenJDK 17, 21 and 25: set java_home under [jvm] to one of those."
            )
        return jar_of(classes, _AGENT)


def jar_of(classes: Path, manifest: str = "") -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\n{manifest}")
        for file in sorted(filter(Path.is_file, classes.rglob("*"))):
            jar.write(file, file.relative_to(classes))
    return content.getvalue()
