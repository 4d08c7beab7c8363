"""Everything that a run can be told, from the command line or the settings file.

The docstrings of the sections and their fields are the text of docs/settings.md. A field that is also an option has
its text in the option's help.
"""

import datetime
import os
import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from pytest_tpf.contract.shapes import WireName, name_key


def _beside_settings_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


def _program_beside_settings_file(words: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    """A program with no slash in its name is looked for on PATH."""
    return (
        (str(_beside_settings_file(Path(words[0]), info).absolute()), *words[1:])
        if words and "/" in words[0]
        else words
    )


def _method_and_path(text: str) -> str:
    if not re.fullmatch(r"([A-Z]+|\*) [/*]\S*", text):
        raise ValueError('give a method and a path, as in "POST /v1/charges"')
    return text


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


FilePath = Annotated[Path, AfterValidator(_beside_settings_file)]
FilePaths = Annotated[tuple[FilePath, ...], BeforeValidator(_listed)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Command = Annotated[Texts, AfterValidator(_program_beside_settings_file)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Seconds = Annotated[float, Field(gt=0, le=3600)]
HostAndPort = Annotated[str, StringConstraints(pattern=r"^\S+:\d{1,5}$")]
EventForm = Literal["v2", "v1", "bare"]


class Depth(StrEnum):
    QUICK = "quick"
    STANDARD = "standard"
    DEEP = "deep"


# About how many calls go to the thresholds and boundaries of one step's logic.
EXPLORATION_CALLS = {Depth.QUICK: 40, Depth.STANDARD: 200, Depth.DEEP: 1200}
# The most that follow its coverage, in the sandbox.
GUIDED_CALLS = {Depth.QUICK: 200, Depth.STANDARD: 3000, Depth.DEEP: 20_000}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class FieldRule(Section):
    """What may be sent in one field, which is named as `sourceUrl` or by a path such as `"lines.quantity"`.

    A rule holds in every call, also over your own input and the previous step's output, and the field is never null
    or left out. The witness applies it to the orchestrator's calls too. Without a witness, the orchestrator is
    unverified if a run would break a later step's rule.

    Pin any field that names a real thing, such as an address or an account. Generated addresses are under
    `example.com`, but a step may still try to reach them.
    """

    pin: Any = None
    """Always this value."""
    env: Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")] | None = None
    """Always the value of this environment variable: a pin that is a secret."""
    one_of: tuple[Any, ...] = ()
    """One of these values."""
    unique: Annotated[str, StringConstraints(pattern=r"\{\}")] | None = None
    """A value that no call or run has sent before: `"E2E-{}"`, or `"{}"` for a uuid or an integer. A retry keeps
    its own."""
    min: int | float | None = None
    """The smallest number, or the shortest text or list."""
    max: int | float | None = None
    """The largest number, or the longest text or list."""

    @property
    def choices(self) -> tuple[Any, ...]:
        """The only values allowed; empty for a range."""
        if self.env:
            return (os.environ.get(self.env, ""),)
        return self.one_of if self.pin is None else (self.pin,)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        ranged = self.min is not None or self.max is not None
        if [self.pin is not None, bool(self.env), bool(self.unique), bool(self.one_of), ranged].count(
            True
        ) != 1:
            raise ValueError("give one of: pin, env, unique, one_of, or min and max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is greater than max")
        return self


def pinned(values: dict[str, Any]) -> dict[str, FieldRule]:
    return {name: FieldRule(pin=value) for name, value in values.items()}


class Auth(Section):
    """Credentials for the targets. `https://user:password@host` is sent as Basic authentication."""

    sigv4: bool | None = None
    """Sign calls, with credentials from the standard AWS chain. Default: only the Invoke API on AWS."""
    region: str | None = None
    """The region to sign for. Default: from an AWS host name, else the configured region."""
    service: Literal["lambda", "execute-api"] | None = None
    """`lambda` or `execute-api`, to sign for. Default: from an AWS host name, else `execute-api`."""
    profile: str | None = None
    """The AWS profile. Default: `AWS_PROFILE`."""
    headers: dict[str, str] = {}
    """For each header, the environment variable that holds its whole value, `Bearer ` included."""
    ca_bundle: FilePath | None = None
    """A PEM file of the only CAs to trust. Default: `SSL_CERT_FILE`, else certifi's."""
    client_cert: FilePath | None = None
    """A PEM file with the client certificate."""
    client_key: FilePath | None = None
    """A PEM file with its key, which has no passphrase. Default: in the certificate's file."""


class Example(Section):
    """A case of your own. It needs no old release, and serves as the step's valid input."""

    name: Words | None = None
    """What a finding calls it."""
    input: Any
    """A table, or a list of tables for a stream."""
    expect: Any
    """A table of fields that every item must have, a list of tables for the items in any order, an HTTP status, or
    `"refused"` for any 4xx. Fields that are not listed may hold anything."""

    @model_validator(mode="after")
    def _has_known_forms(self) -> Self:
        def is_tables(value: object) -> bool:
            return all(isinstance(one, dict) for one in (value if isinstance(value, list) else [value]))

        if not is_tables(self.input):
            raise ValueError("input should be a table, or a list of tables")
        is_status = self.expect == "refused" or (type(self.expect) is int and 200 <= self.expect <= 599)
        if not (is_status or is_tables(self.expect)):
            raise ValueError(
                'expect should be a table of fields, a list of those, an HTTP status or "refused"'
            )
        return self


class StepSettings(Section):
    """NAME is a step in any spelling, or `orchestrator`."""

    target: str | None = None
    """The function that serves this step. Default: the run's."""
    wire: WireName | None = None
    """The wire of this step. Default: the run's."""
    events: EventForm | None = None
    """The form of its events. Default: the run's."""
    path: Annotated[str, StringConstraints(pattern=r"^/[!-~]*$")] | None = None
    """Where it is served. Default: TPF's route."""
    input: FilePath | None = None
    """A JSON file with a valid input. No other is tried in its place. Default: found."""
    failing_inputs: tuple[dict[str, Any], ...] = ()
    """Field values that, put into the valid input, cause a non-retryable (412) or temporary (503) failure. The `errors`
    suite then judges those failures too, and fails a success."""
    skip: bool = False
    """Never call it. It counts as unverified. The orchestrator would run it, so that is left out too, unless the
    witness proxy stubs the step or the orchestrator has `skip = false`."""
    timeout: Seconds | None = None
    """Seconds for one call. Default: the run's."""
    max_items: PositiveInt | None = None
    """How many items it gives, or keeps, by design. Truncation below that fails."""
    edge_values: bool | None = None
    """Whether to send it generated inputs and long streams. Default: on for a step, off for a deployed
    orchestrator."""
    side_effects: bool = False
    """It charges, mails or ships, so a retry must not repeat that. Outside the sandbox it gets at most 15 calls that
    can take effect. Default: whether its cardinality is `SIDE_EFFECT`. If its name says that it does, a run outside the
    sandbox stops until this is set."""
    count_effects: Texts = ()
    """A command that prints how many side effects it has had, as a list of words. It implies `side_effects`."""
    best_effort: Texts = ()
    """The dependencies, tables, queues or paths whose writes it may lose or repeat, such as analytics or a cache."""
    stateless: bool | None = None
    """Whether its result depends on its input alone. `false` allows totals and rankings. Default: an unclear case is a
    warning."""
    one_per_item: bool | None = None
    """Whether it gives exactly one item for each that it takes. `false` allows dropping and merging. Default: an
    unclear case is a warning."""
    keeps: Texts = ()
    """The fields that pass through it unchanged."""
    volatile: Texts = ()
    """The outputs, and the fields of its writes, that may differ between releases or retries, such as a version.
    Only their type is compared."""
    fields: dict[str, FieldRule] = {}
    examples: tuple[Example, ...] = ()
    auth: Auth | None = None
    """Its own credentials, with the keys of `[auth]`. Default: the run's."""
    environment: dict[str, str] = {}
    """Variables for its zip, image or handler."""

    @property
    def acts(self) -> bool:
        return self.side_effects or bool(self.count_effects)


class Waiver(Section):
    """Lets a failure or a warning through, and keeps it in the report."""

    requirement: Words
    """A requirement, a pattern such as `bounds.*`, or a known fault such as `K3`."""
    step: Annotated[tuple[Words, ...], Field(min_length=1), BeforeValidator(_listed)] = ("*",)
    """A step in any spelling, a pattern, or a list of those."""
    field: Words | None = None
    """For a change from the old release: only in this field."""
    change: Words | None = None
    """And only a change of this kind, such as `"1.1 times the old"`."""
    fingerprint: Words | None = None
    """And only these answers. `pytest-tpf waive` writes it."""
    reason: Words
    """Why, such as a ticket's number."""
    expires: datetime.date | None = None
    """The last day on which it holds, in the machine's time zone. Default: never."""


class Containers(Section):
    """For images, and for zips that run in Docker."""

    java_image: str = "public.ecr.aws/lambda/java:21"
    """The image in which a zip runs."""
    environment: dict[str, str] = {}
    """Variables for every image and zip, also on the JDK."""
    run_zips: bool | None = None
    """Run each `function.zip` in Docker, and not on the JDK. Default: only if `java_image` is given."""

    @property
    def takes_zips(self) -> bool:
        return "java_image" in self.model_fields_set if self.run_zips is None else self.run_zips


class Jvm(Section):
    """For zips that run on your JDK."""

    java_home: FilePath | None = None
    """A JDK, 17 or later and no older than the zip's classes. Default: `JAVA_HOME`, else the `java` on `PATH`."""
    memory_mb: Annotated[int, Field(ge=128, le=10_240)] = 1024
    """The function's memory size. As on Lambda, the heap gets about 85% of it."""
    start_timeout: Seconds = 120
    """Seconds to wait for an instance to start."""
    coverage: bool = True
    """Whether JaCoCo measures which lines and branches of your own classes the calls reach."""


class StubReply(Section):
    """A stubbed reply. The first that matches a request answers it."""

    request: Annotated[str, AfterValidator(_method_and_path)]
    """A method and a path, in which `*` stands for any text: `"GET /v1/customers/*"`. The query counts only if this
    has a `?`."""
    status: Annotated[int, Field(ge=200, le=599)] = 200
    """The HTTP status."""
    body: Any = None
    """Text is sent as it is, and anything else as JSON."""
    headers: dict[
        Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")],
        Annotated[str, StringConstraints(pattern=r"^([!-~]([ -~]*[!-~])?)?$")],
    ] = {}
    """Headers of the reply, such as a `Content-Type`."""


class Dependency(Section):
    """A service that steps call from [the sandbox](sandbox.md). AWS and Postgres need none of this."""

    address: str | None = None
    """A host, or `host:port`, as the app has it. `*` stands for any text in the host."""
    listen: HostAndPort | None = None
    """In place of `address`, for a function that the run does not start: `HOST:PORT`, at which you point the step."""
    forward: str | None = None
    """Your own mock or test system, which gets the requests that no reply fits: an `http://` or `https://` URL. For
    another protocol, `tcp://HOST:PORT`."""
    reads: tuple[Annotated[str, AfterValidator(_method_and_path)], ...] = ()
    """Requests that only read, despite their method: `"POST /v1/search"`."""
    idempotency_key: Words | None = None
    """The header or field by which it knows a repeated request, if that is not called an idempotency key."""
    replies: tuple[StubReply, ...] = ()

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.address is None) == (self.listen is None):
            raise ValueError("give one of address and listen")
        if not re.fullmatch(r"([\w*.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?", self.address or self.listen or ""):
            raise ValueError("the address should be a host or host:port, with no scheme or path")
        host = r"([\w.-]+|\[[\da-fA-F:]+\])"
        port = r":([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
        form = rf"https?://{host}({port})?(/[\w./~%-]*)?|tcp://{host}{port}"
        if self.forward is not None and not re.fullmatch(form, self.forward, re.ASCII):
            raise ValueError(
                "forward should be an http:// or https:// URL with no user or query, or tcp://HOST:PORT"
            )
        if self.replies and (self.forward or "").startswith("tcp:"):
            raise ValueError("replies are for HTTP, which is not read on its way to tcp://")
        return self


class WitnessSettings(Section):
    """The witness is a proxy between the orchestrator and its steps."""

    listen: HostAndPort | None = None
    """`HOST:PORT` to listen on, for an orchestrator that you start yourself."""
    retry_limit: Annotated[int, Field(ge=0)] | None = None
    """The orchestrator's `pipeline.defaults.retry-limit`. Default: from the build."""


class BuildSettings(Section):
    """What the `build` suite reads, and what it cannot learn from any file."""

    artifacts: FilePaths = ()
    """`function.zip` files to read, beside any that are targets."""
    properties: FilePaths = ()
    """Properties files to lay over those in the zips. The files of one folder are one module's."""
    profile: str | None = None
    """The Quarkus profile that the functions run under. `QUARKUS_PROFILE` wins. Default: the one that each zip was
    built under."""
    lambda_timeout: Seconds | None = None
    """The orchestrator's Lambda timeout, in seconds. Default: what AWS says of a `lambda://` target."""
    tracing: bool | None = None
    """Whether Lambda's active tracing is on. Default: what AWS says of a `lambda://` target."""
    environment: dict[str, str] | None = None
    """The variables of the deployed functions. An empty table says that there are none. They are read, and never
    passed to a function. Default: what AWS says of a `lambda://` target."""
    allow_stale: bool = False
    """Run a repository's zips though their sources are newer, as after a checkout that only changed the files'
    times."""


class Settings(Section):
    """These stand at the top, above the first table."""

    target: Texts = ()
    pipeline: FilePath | None = None
    descriptor_set: FilePath | None = None
    """A protobuf descriptor set with the messages of the `operator` wire. Default: built from the pipeline."""
    wire: WireName | None = None
    events: EventForm | None = None
    """`v2`, `v1` or `bare`: the form of the events for an invoked function. Default: detected."""
    input: FilePath | None = None
    report: FilePath | None = None
    against: Texts = ()
    record: bool | None = None
    """Whether a run with a report records how each step behaves, for a later `--tpf-against`. Default: unless the
    run is filtered."""
    seed: int = 0
    depth: Depth = Depth.STANDARD
    strict: bool = False
    harmless: bool = False
    dry_run: bool = False
    requirements: FilePaths = ()
    """Files or folders with requirements of your own, which then run with no path on the command line."""

    timeout: Seconds = 30
    """Seconds for one call, from the name look-up to the last byte. After a call that times out twice, the function
    is sent nothing more."""
    ready_timeout: Seconds = 30
    """Seconds to wait for a function to answer at all."""
    max_calls: PositiveInt | None = None
    """The cap on calls. Reaching it makes the run incomplete. Calls that AWS says it throttled, and those that
    an orchestrator makes, do not count. Default: it grows with the steps and the depth, and is printed at the start."""
    explore_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 60
    """The longest that a step is sent [inputs from its own code](inputs.md). It stops sooner once its coverage no
    longer grows."""
    concurrency: Annotated[int, Field(ge=1, le=64)] = 8
    """The most calls in flight."""
    max_stream_items: Annotated[int, Field(ge=4, le=100_000)] = 1000
    """The longest stream to send or ask for. For a step that gives a stream it is also the largest number that is
    generated, since a number may be a count."""
    max_request_bytes: Annotated[int, Field(ge=1000)] = 1_000_000
    """The largest body to send, unless the step's valid input needs more."""
    correlation_prefix: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._:-]{1,64}$")] = "pytest-tpf-"
    """Starts the correlation id, execution id and key of each call, to mark test traffic. The `invoke` wire has no
    headers to mark."""

    prepare: Command = ()
    """A command, as a list of words, that fills [the sandbox's](sandbox.md) AWS and Postgres before the functions
    start."""

    steps: dict[str, StepSettings] = {}
    dependencies: dict[str, Dependency] = {}
    auth: Auth = Field(default_factory=Auth)
    containers: Containers = Field(default_factory=Containers)
    jvm: Jvm = Field(default_factory=Jvm)
    witness: WitnessSettings = Field(default_factory=WitnessSettings)
    build: BuildSettings = Field(default_factory=BuildSettings)
    waivers: tuple[Waiver, ...] = ()
    # Found out by the run, and never set by a user.
    _confined: frozenset[str] = frozenset()

    @property
    def is_recorded(self) -> bool:
        return bool(self.report) and self.record is not False

    def for_step(self, name: str) -> StepSettings:
        key = name_key(name)
        return next((step for given, step in self.steps.items() if name_key(given) == key), StepSettings())

    def is_confined(self, step: str) -> bool:
        """Whether the sandbox keeps it from everything real."""
        return name_key(step) in self._confined

    def with_confined(self, steps: Iterable[str]) -> "Settings":
        copy = self.model_copy()
        copy._confined = frozenset(map(name_key, steps))
        return copy

    def wire_of(self, step: str | None) -> WireName | None:
        return self.for_step(step or "").wire or self.wire

    def with_step(self, name: str, **values: object) -> "Settings":
        """A copy in which one step's settings have these values, which are not checked."""
        spelling = next((given for given in self.steps if name_key(given) == name_key(name)), name)
        step = self.for_step(name).model_copy(update=values)
        return self.model_copy(update={"steps": {**self.steps, spelling: step}})
