"""A function.zip unpacked as Lambda would, and how to start a JVM on it."""

import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from pytest_tpf.build.archive import open_archive
from pytest_tpf.build.artifact import Artifact
from pytest_tpf.build.properties import Configuration, Unknown
from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.agent_link import AgentLink
from pytest_tpf.sandbox.aws import DUMMY_KEYS, REGION
from pytest_tpf.settings import Jvm
from pytest_tpf.targets.code import Code
from pytest_tpf.targets.gateway_events import ACCOUNT
from pytest_tpf.targets.jvm.host_jar import host_jar
from pytest_tpf.targets.jvm.instance import Instance
from pytest_tpf.targets.jvm.jdk import Jdk
from pytest_tpf.targets.quarkus import ON_LOOPBACK

_TOOL_OPTIONS = "JAVA_TOOL_OPTIONS"
_LAMBDAS_TASK_ROOT = re.compile(r"/var/task(?![\w.-])")
# Programs cannot be found without the first, nor sockets opened on Windows without the second.
_INHERITED = ("PATH", "SYSTEMROOT")
# Those of Lambda's Java runtimes, and a small first heap, since a laptop runs several.
_JVM_OPTIONS = (
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Xms48m",
    "--add-opens=java.base/java.io=ALL-UNNAMED",
    "-Djava.net.preferIPv4Stack=true",
    "-Dfile.encoding=UTF-8",
    "-Dline.separator=\n",
    "-Duser.language=en",
    "-Duser.country=US",
)
# Stack traces are read in Java's own form. The switch has had both names.
_TEXT_LOGS = {"QUARKUS_LOG_CONSOLE_JSON_ENABLED": "false", "QUARKUS_LOG_CONSOLE_JSON": "false"}
_COLLECTOR = re.compile(r"-XX:\+Use(Serial|Parallel|G1|Z|Shenandoah|Epsilon)GC")
# A word of JAVA_TOOL_OPTIONS, as the JVM reads it: quotes hold spaces, and a backslash is itself.
_OPTION = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_QUOTED = re.compile(r"""(["'])(.*?)\1""")


class Task:
    """All the instances of one function share it. Its files lie in a temporary folder until `remove`."""

    def __init__(self, artifact: Artifact, jdk: Jdk, settings: Jvm, environment: Mapping[str, str]) -> None:
        self._artifact = artifact
        self._jdk = jdk
        self._settings = settings
        self._environment = environment
        self._temporary = tempfile.TemporaryDirectory(prefix="pytest-tpf-", ignore_cleanup_errors=True)
        self._folder = Path(self._temporary.name)
        self._root = self._folder / "task"
        self._added = self._folder / "added"
        self._host = self._folder / "host.jar"
        # Empty, so that no credentials lie in it.
        self._home = self._folder / "home"
        self._coverage_options: list[str] = []

    def unpack(self, code: Code | None) -> None:
        """`code` is what to measure."""
        try:
            with open_archive(self._artifact.path) as archive:
                archive.extractall(self._root)
                for entry in archive.infolist():
                    if not entry.is_dir() and entry.external_attr >> 16 & 0o111:
                        (self._root / entry.filename).chmod(0o755)
            self._home.mkdir()
            self._host.write_bytes(host_jar(self._jdk, self._artifact.path.parent))
            self._coverage_options = code.agent_options(self._folder, self._environment) if code else []
        except OSError as error:
            raise SetupError(
                f"cannot unpack {self._artifact.label} in {self._folder}: {error.strerror}"
            ) from None

    def add_class(self, file_name: str, source: str) -> None:
        """Compile a file against the function's own jars, and put it on the class path."""
        self._jdk.compile({file_name: source}, self._added, [self._root, self._root / "lib" / "*"])

    def new_tmp(self) -> Path:
        """A folder that stands for an instance's /tmp."""
        return Path(tempfile.mkdtemp(dir=self._folder))

    def start(
        self, handler_class: str, tmp: Path, log: Path, link: AgentLink, variables: Mapping[str, str]
    ) -> Instance:
        command = partial(self._command, handler_class, tmp, link)
        return Instance(command, {**self._variables(handler_class, link), **variables}, self._root, log)

    def remove(self) -> None:
        self._temporary.cleanup()

    def _command(self, handler_class: str, tmp: Path, link: AgentLink, port: int) -> list[str]:
        # The JVM would let our options overrule these, and start their agents before ours.
        words = _OPTION.findall(self._moved(self._environment.get(_TOOL_OPTIONS, "")))
        chosen = [_QUOTED.sub(r"\2", word) for word in words]
        return [
            self._jdk.tool("java"),
            f"-Xbootclasspath/a:{self._host}",
            f"-javaagent:{self._host}={self._host}",
            *self._coverage_options,
            *_JVM_OPTIONS,
            *([] if any(map(_COLLECTOR.fullmatch, chosen)) else ["-XX:+UseSerialGC"]),
            *([] if "TZ" in self._environment else ["-Duser.timezone=UTC"]),
            f"-Xmx{_heap_kb(self._settings.memory_mb)}k",
            *chosen,
            *link.jvm_options,
            f"-Dpytest-tpf.host={port}",
            f"-Duser.home={self._home}",
            f"-Djava.io.tmpdir={tmp}",
            f"-Dpytest-tpf.arn=arn:aws:lambda:{REGION}:{ACCOUNT}:function:function",
            *("-cp", str(self._host), "TpfHost"),
            *map(str, (port, self._folder, handler_class, self._root, self._added)),
        ]

    def _variables(self, handler_class: str, link: AgentLink) -> dict[str, str]:
        """None of this shell's, and so none of its credentials."""
        given = {
            name: self._moved(value) for name, value in self._environment.items() if name != _TOOL_OPTIONS
        }
        return {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            "HOME": str(self._home),
            "LANG": "C.UTF-8",
            "_HANDLER": f"{handler_class}::handleRequest",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_EXECUTION_ENV": f"AWS_Lambda_java{self._jdk.version}",
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_LAMBDA_FUNCTION_NAME": "function",
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(self._settings.memory_mb),
            "AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand",
            "AWS_LAMBDA_LOG_GROUP_NAME": "/aws/lambda/function",
            "AWS_LAMBDA_LOG_STREAM_NAME": "[$LATEST]pytest-tpf",
            "LAMBDA_TASK_ROOT": str(self._root),
            **({} if "AWS_ACCESS_KEY_ID" in given else DUMMY_KEYS),
            # The sandbox's AWS reads JSON, which the SDK then sends to Kinesis too.
            "CBOR_ENABLED": "false",
            # Not for the others, since its port would show in the URLs that they sign.
            **({"AWS_ENDPOINT_URL": link.aws_url()} if any(self._root.glob("lib/*aws-crt*")) else {}),
            **(_TEXT_LOGS if any(self._root.glob("lib/*quarkus-logging-json*")) else {}),
            **self._properties_with_moved_paths(),
            **given,
            # Last, since what a deployment sets here would open ports on this machine, and the same ones twice.
            **ON_LOOPBACK,
        }

    def _properties_with_moved_paths(self) -> dict[str, str]:
        """A property that names a file in /var/task, as of a key store, must name it where it lies here."""
        configuration = Configuration(self._artifact.properties, self._environment, self._artifact.profile)
        moved = {}
        for key in configuration.keys(".+"):
            with suppress(Unknown):
                if (value := configuration.get(key)) and _LAMBDAS_TASK_ROOT.search(value.text):
                    moved[key] = self._moved(value.text)
        return moved

    def _moved(self, text: str) -> str:
        return _LAMBDAS_TASK_ROOT.sub(lambda _: self._root.as_posix(), text)


def _heap_kb(memory_mb: int) -> int:
    """Lambda's runtime holds back 15% of a 512 MB function, and 243 MB of a 4 GB one."""
    return round(max(memory_mb * 0.85, memory_mb - 243) * 1024)
