"""What a function.zip says of its own build. Nothing in it is run or unpacked."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from pytest_tpf.build.archive import open_archive, sha256, start_of
from pytest_tpf.build.class_file import string_literals
from pytest_tpf.build.compiled import (
    CONTRACT_FILE,
    DEFINITIONS_FILE,
    CompiledStep,
    steps_in_contract,
    steps_in_definitions,
)
from pytest_tpf.build.properties import PropertiesFile, read_properties
from pytest_tpf.contract.jsonvalue import Json, loads
from pytest_tpf.contract.shapes import ORCHESTRATOR, PROBE, service_key
from pytest_tpf.errors import SetupError

PLATFORM_FILE = "META-INF/pipeline/platform.json"
APPLICATION_PROPERTIES = r"application(-[^/]+)?\.properties"
APPLICATION_YAML = r"application(-[^/]+)?\.ya?ml"
CLIENTS_FILE = "META-INF/pipeline/orchestrator-clients.properties"
GENERATED_HANDLER = r"(Process\w+|Pipeline\w+)FunctionHandler"

_WEAKER_PROPERTIES = ("META-INF/microprofile-config.properties", CLIENTS_FILE)
_EXTENSION = r"lib/(?:modified-)?io\.quarkus\.(quarkus-[a-z-]+?)-\d.*\.jar"
_CHECKPOINT_CLASS = r".*/service/(PipelineCheckpoint(?:PublicationDescriptor|SubscriptionHandler))\.class"
# Quarkus generates the first if it found one handler, and the second if it must choose among several.
_ONE_HANDLER = r"io/quarkus/.*/AmazonLambdaProcessor\$recordStaticInitHandlerClass\d*\.class"
_SEVERAL_HANDLERS = r"io/quarkus/.*/AmazonLambdaProcessor\$recordHandlerClass\d*\.class"
_STEP_RESOURCE = r"(.*/(Process[^/$_]+)Resource)\.class"
_TPF_JAR = r"lib/(?:modified-)?org\.pipelineframework\.pipelineframework-\d.*\.jar"
_RECORDED_DEFAULTS = r"io/quarkus/runtime/generated/RunTimeConfig\w*\.class"

# A class file's major version, less this, is the Java release that it needs.
_JAVA_0 = 44


@dataclass(frozen=True)
class Artifact:
    path: Path
    # Its path, as a report shows it.
    label: str
    sha256: str
    # These three are None where TPF's compiler has left no platform.json.
    platform: str | None
    transport: str | None
    module: str | None
    # The artifact ids of its Quarkus extensions. None if it has no jars, as a native executable has not.
    extensions: frozenset[str] | None
    has_orchestrator: bool
    # The classes that TPF generates only for a pipeline with checkpoint handoff.
    checkpoint_classes: tuple[str, ...]
    # The @Named names to choose among: none if there is one handler, and None if that cannot be told.
    handlers: tuple[str, ...] | None
    # The Quarkus profile that it was built under, which it runs under too unless told otherwise.
    profile: str | None
    properties: tuple[PropertiesFile, ...]
    has_yaml_configuration: bool
    # The steps that it serves, or as an orchestrator calls; and their pipeline's base package.
    steps: tuple[CompiledStep, ...]
    package: str | None
    is_plugin_host: bool
    # The classes that TPF has generated to serve steps, by `service_key`.
    resources: Mapping[str, str] = field(hash=False)
    generated_handlers: tuple[str, ...]
    # The names of an orchestrator's REST clients.
    clients: tuple[str, ...]
    has_tpf: bool
    has_probe: bool
    # The oldest Java that can load its own classes.
    java_version: int

    @property
    def served(self) -> bool:
        """Whether it is known to serve some step."""
        return bool(self.resources or any(name.startswith("Process") for name in self.generated_handlers))

    def resource_of(self, step: str) -> str | None:
        return self.resources.get(service_key(step))

    def handler_of(self, step: str) -> str | None:
        """The name of the handler for a step, the orchestrator or the probe."""
        if step == PROBE:
            return PROBE if PROBE in (self.handlers or ()) else None
        key = "pipelinerun" if step == ORCHESTRATOR else service_key(step)
        names = (name for name in self.generated_handlers if service_key(name) == f"{key}functionhandler")
        return next(names, None)


def read_artifact(path: Path, label: str) -> Artifact:
    with open_archive(path) as archive:
        contents = _Contents(archive, label)
        contract = contents.document(CONTRACT_FILE)
        described = contract | contents.document(PLATFORM_FILE)
        built_for = {key: value for key, value in described.items() if isinstance(value, str)}
        handlers = contents.handlers()
        return Artifact(
            path=path,
            label=label,
            sha256=sha256(path),
            platform=built_for.get("platform"),
            transport=built_for.get("transport"),
            module=built_for.get("module"),
            extensions=frozenset(found[1] for found in contents.matches(_EXTENSION))
            if contents.matches(r"lib/.*\.jar")
            else None,
            has_orchestrator=bool(contents.matches(rf"{CLIENTS_FILE}|.*/PipelineRunResource\.class")),
            checkpoint_classes=tuple(found[1] for found in contents.matches(_CHECKPOINT_CLASS)),
            handlers=handlers,
            profile=contents.profile(),
            properties=tuple(contents.properties()),
            has_yaml_configuration=bool(contents.matches(f"(config/)?{APPLICATION_YAML}")),
            steps=steps_in_contract(contract) or steps_in_definitions(contents.text(DEFINITIONS_FILE)),
            package=built_for.get("pipelineId"),
            is_plugin_host=described.get("pluginHost") is True,
            resources={
                service_key(found[2]): found[1].replace("/", ".")
                for found in contents.matches(_STEP_RESOURCE)
            },
            generated_handlers=contents.generated_handlers(handlers),
            clients=contents.clients(),
            has_tpf=bool(contents.matches(_TPF_JAR)),
            # Of a class in a shared module's jar, only its bean shows here.
            has_probe=bool(contents.matches(r"(.*/)?TpfProbe(_Bean)?\.class")),
            java_version=contents.java_version(),
        )


class _Contents:
    def __init__(self, archive: zipfile.ZipFile, label: str) -> None:
        self._archive = archive
        self._label = label
        self._names = archive.namelist()

    def matches(self, pattern: str) -> list[re.Match[str]]:
        return list(filter(None, map(re.compile(pattern).fullmatch, self._names)))

    def document(self, name: str) -> dict[str, Json]:
        try:
            found = loads(start_of(self._archive, name)) if name in self._names else {}
        except ValueError:
            found = None
        if not isinstance(found, dict):
            raise SetupError(f"{self._label}: {name} is not a JSON object. Build it again.")
        return found

    def text(self, name: str) -> str:
        return start_of(self._archive, name).decode(errors="replace") if name in self._names else ""

    def clients(self) -> tuple[str, ...]:
        keys = self._properties(CLIENTS_FILE).values if CLIENTS_FILE in self._names else ()
        return tuple(
            found[1] for key in keys if (found := re.fullmatch(r"quarkus\.rest-client\.(.+)\.url", key))
        )

    def generated_handlers(self, handlers: tuple[str, ...] | None) -> tuple[str, ...]:
        """Quarkus records no name for a lone handler, so its class tells."""
        names = handlers or (found[1] for found in self.matches(r".*/(\w+FunctionHandler)\.class"))
        return tuple(name for name in names if re.fullmatch(GENERATED_HANDLER, name))

    def own_jars(self) -> list[re.Match[str]]:
        """The team's other modules, such as `common`, are jars of its own Maven group."""
        return [
            jar
            for group in self.matches(r"META-INF/maven/([^/]+)/[^/]+/pom\.properties")
            for jar in self.matches(rf"lib/(?:modified-)?{re.escape(group[1])}\.([^/.]+?)-\d[^/]*\.jar")
        ]

    def java_version(self) -> int:
        heads = (start_of(self._archive, found[0], 8) for found in self.matches(r"(?!META-INF/).*\.class"))
        return max((int.from_bytes(head[6:8]) for head in heads), default=_JAVA_0) - _JAVA_0

    def handlers(self) -> tuple[str, ...] | None:
        """From Quarkus's own record. TPF's roles.json also names classes that were never compiled."""
        if self.matches(_ONE_HANDLER):
            return ()
        strings = self._strings(_SEVERAL_HANDLERS)
        # The strings with dots are the names of classes.
        return tuple(sorted(text for text in strings if re.fullmatch(r"[\w$-]+", text))) or None

    def profile(self) -> str | None:
        strings = self._strings(_RECORDED_DEFAULTS)
        value = dict(pairwise(strings)).get("quarkus.profile", "")
        # A class holds each string once. If the value came earlier, what follows is the next key, with dots.
        return value if re.fullmatch(r"[\w,-]+", value) else None

    def properties(self) -> Iterator[PropertiesFile]:
        """The strongest first."""
        # Lambda unpacks the zip into the working folder, where Quarkus looks for config/.
        for found in self.matches(f"config/{APPLICATION_PROPERTIES}"):
            yield self._properties(found[0], overrides=True)
        for found in self.matches(APPLICATION_PROPERTIES):
            yield self._properties(found[0])
        for jar in self.own_jars():
            with zipfile.ZipFile(io.BytesIO(self._archive.read(jar[0]))) as opened:
                inner = _Contents(opened, f"{self._label}!/{jar[0]}")
                yield from (inner._properties(name[0]) for name in inner.matches(APPLICATION_PROPERTIES))
        yield from (self._properties(name) for name in _WEAKER_PROPERTIES if name in self._names)

    def _properties(self, name: str, overrides: bool = False) -> PropertiesFile:
        with self._archive.open(name) as file:
            return read_properties(file, f"{self._label}!/{name}", overrides)

    def _strings(self, pattern: str) -> list[str]:
        return [
            text
            for found in self.matches(pattern)
            for text in string_literals(start_of(self._archive, found[0]))
        ]
