"""Gets a library's jar through the team's own Maven or Gradle, so that their mirror and credentials apply."""

import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.cache import cache_folder, cached
from pytest_tpf.sandbox.tools import run_tool, without_colour

_MOST_SECONDS = 600
_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
_GRADLE_BUILD = """\
repositories { mavenCentral() }
configurations { wanted }
dependencies { wanted '%s@jar' }
tasks.register('fetch', Copy) { from configurations.wanted; into 'out' }
"""


@dataclass(frozen=True)
class Jar:
    group: str
    artifact: str
    version: str
    sha256: str
    classifier: str = ""

    @property
    def coordinates(self) -> str:
        """As Gradle writes them."""
        return ":".join(filter(None, (self.group, self.artifact, self.version, self.classifier)))

    @property
    def maven_coordinates(self) -> str:
        return f"{self.group}:{self.artifact}:{self.version}:jar:{self.classifier}".removesuffix(":")

    @property
    def file_name(self) -> str:
        return "-".join(filter(None, (self.artifact, self.version, self.classifier))) + ".jar"


ASM = Jar("org.ow2.asm", "asm", "9.9.1", "6f3828a215c920059a5efa2fb55c233d6c54ec5cadca99ce1b1bdd10077c7ddd")
JACOCO_AGENT = Jar(
    "org.jacoco",
    "org.jacoco.agent",
    "0.8.14",
    "3fb76eea65f81bd9415202bab34b6571728841dff1ab8e6bbe81adc2e299face",
    "runtime",
)
# One jar with JaCoCo's analysis, its XML report and their own copy of ASM.
JACOCO_CLI = Jar(
    "org.jacoco",
    "org.jacoco.cli",
    "0.8.14",
    "811c7f8c6b358c5d68a8973cfa867f6892be7a671b697a4b13c4b447e6daf75c",
    "nodeps",
)

_getting = threading.Lock()
# So that a machine that is offline waits for its build tool once, and not for each zip.
_failures: dict[tuple[Path, Jar], str] = {}


def get_jar(jar: Jar, project: Path) -> bytes:
    """`project` is any folder of the team's build. Raises `SetupError`."""
    with _getting:
        content = cached(jar.file_name, lambda: _already_here(jar) or _downloaded(jar, project))
    if not _is_genuine(jar, content):
        raise SetupError(
            f"{cache_folder() / jar.file_name} is not {jar.coordinates}: its SHA-256 differs. Remove it."
        )
    return content


def _is_genuine(jar: Jar, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == jar.sha256


def _already_here(jar: Jar) -> bytes | None:
    maven = Path.home().joinpath(".m2", "repository", *jar.group.split("."), jar.artifact, jar.version)
    gradle = Path(
        os.environ.get("GRADLE_USER_HOME") or Path.home() / ".gradle", "caches", "modules-2", "files-2.1"
    )
    files = (
        *maven.glob(jar.file_name),
        *(gradle / jar.group / jar.artifact / jar.version).glob(f"*/{jar.file_name}"),
    )
    return next((content for file in files if _is_genuine(jar, content := file.read_bytes())), None)


def _downloaded(jar: Jar, project: Path) -> bytes:
    tool = next(_build_tools(project), None)
    cause = _failures.get((cache_folder(), jar))
    if tool and not cause:
        with tempfile.TemporaryDirectory(prefix="pytest-tpf-") as name:
            folder = Path(name)
            file = folder / "out" / jar.file_name
            cause = _run(*tool, jar, folder)
            if not file.exists() and not _is_gradle(tool[0]):
                # A job that has only the zips may be unable to read the pom, for a private parent.
                cause = _run(tool[0], folder, jar, folder)
            if file.exists():
                if _is_genuine(jar, content := file.read_bytes()):
                    return content
                cause = f"the jar that {tool[0]} gave has another SHA-256 than {jar.sha256}"
        _failures[cache_folder(), jar] = cause
    raise SetupError(
        f"cannot get {jar.coordinates}: {cause or 'there is no mvnw, gradlew, mvn or gradle'}. "
        f"If this machine is offline, copy {jar.file_name} from Maven Central to {cache_folder()}."
    )


def _build_tools(project: Path) -> Iterator[tuple[str, Path]]:
    """Each with the folder to run it in, where the build's own repositories are known."""
    folders = (project.resolve(), *project.resolve().parents)
    for folder in folders:
        for wrapper in ("mvnw", "gradlew"):
            if found := shutil.which(wrapper, path=folder):
                yield found, folder
    for name in ("mvn", "gradle"):
        if found := shutil.which(name):
            yield found, next((folder for folder in folders if (folder / "pom.xml").exists()), project)


def _is_gradle(tool: str) -> bool:
    return Path(tool).name.startswith("gradle")


def _run(tool: str, build_folder: Path, jar: Jar, folder: Path) -> str:
    """Has the jar put in `folder`/out, and says why if that failed."""
    if _is_gradle(tool):
        (folder / "settings.gradle").touch()
        (folder / "build.gradle").write_text(_GRADLE_BUILD % jar.coordinates)
        arguments = ["--no-daemon", "--quiet", "--project-dir", str(folder), "fetch"]
    else:
        arguments = ["--batch-mode", "--quiet", "--non-recursive", _COPY_GOAL]
        arguments += [f"-Dartifact={jar.maven_coordinates}", f"-DoutputDirectory={folder / 'out'}"]
    try:
        done = run_tool([tool, *arguments], _MOST_SECONDS, build_folder)
    except SetupError as error:
        return str(error)
    return f"{tool} said: {' '.join(without_colour(done.stdout).split())[:400]}"
