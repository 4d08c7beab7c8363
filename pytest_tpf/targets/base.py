"""What every way of reaching a function offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_tpf.contract.messages import Request, Response
from pytest_tpf.settings import Auth, Containers, EventForm, Jvm

if TYPE_CHECKING:
    from pytest_tpf.sandbox.agent_link import Confinement
    from pytest_tpf.sandbox.sandbox import Sandbox
    from pytest_tpf.targets.code import Code

# Lambda returns at most 6 MiB in one piece.
MAX_REPLY_BYTES = 8 * 1024 * 1024

# Where `pytest-tpf serve` listens, and so where curl lines point for a function that has no URL.
SERVE_PORT = 8765

# What `start` asks. Any answer will do.
HEALTH_REQUEST = Request("GET", "/q/health/live")

# How much of a function's output `logs` keeps.
MAX_LOG_CHARACTERS = 16_000
# And how much of what one call prints is kept with its response.
MAX_CALL_LOG_BYTES = 256_000


@dataclass(frozen=True)
class TargetOptions:
    auth: Auth = field(default_factory=Auth)
    containers: Containers = field(default_factory=Containers)
    jvm: Jvm = field(default_factory=Jvm)
    # The form of event to send a function that is invoked; None detects it.
    events: EventForm | None = None
    # Added to the environment of a function that we start.
    environment: Mapping[str, str] = field(default_factory=dict)
    # Where relative paths and modules are looked for.
    folder: Path = Path()
    timeout: float = 30
    # Whether a function that we start must reach loopback servers of ours, at `host_name_for(spec)`.
    calls_host: bool = False
    # Added to the events that detect the form. A native handler takes those for calls, and runs its step.
    pins: dict[str, Any] = field(default_factory=dict, compare=False)
    # What `pytest-tpf serve` must be given to start the same function, if that is not its label.
    served_as: str | None = field(default=None, compare=False)
    # For a zip on the JDK. With none it gets an empty one of its own.
    sandbox: "Sandbox | None" = field(default=None, compare=False)


class Target(ABC):
    """One function. Making one sends nothing and starts nothing. `send` is called from many threads."""

    # Safe to print: it holds no credentials and no query values.
    label: str
    # Whether a call may overlap another. `send` enforces it; callers may use it to avoid queueing.
    one_at_a_time = False
    # Whether the function takes bare events, and so only the `invoke` wire. Known after `start`.
    bare_events = False
    # The artifact's SHA-256 in hex, and the function's version, where known.
    artifact_sha256: str | None = None
    version: str | None = None
    # The longest that an instance has taken to start, where that can be seen.
    cold_start_ms: float | None = None
    # The milliseconds that Lambda billed for each call that `start` made.
    billed_at_start: tuple[int, ...] = ()
    # Whether it is a URL that we call with credentials, and so one that an anonymous call can test.
    has_credentials = False
    # Whether an ALB is in front. Unless it has multi-value headers, only the last of a repeated header arrives.
    drops_repeated_headers = False
    # Whether each response has its own call's `log`.
    has_call_logs = False
    # Whether `fresh_instance` works.
    has_fresh_instances = False
    # Whether the run can do without it, so that it is started only when a check needs it.
    starts_on_first_use = False
    # What it may reach, if it runs in a sandbox.
    confinement: "Confinement | None" = None

    @property
    def code(self) -> "Code | None":
        """The team's own classes, if it is a zip that runs on the JDK."""
        return None

    @property
    def clock_offset(self) -> float:
        """Seconds by which the server's clock is ahead of ours. 0 when that is under 5 s, or unknown."""
        return 0.0

    def launch(self) -> None:  # noqa: B027 - most targets are not ours to start
        """Do the part of `start` that is slow and makes no call, so that several can do it side by side."""

    def start(self) -> int:
        """Start the function if it is ours to start, and learn its form of event. Return the calls made.

        Raises `Unreachable` while it is not up yet, and is then called again.
        """
        return 0

    @abstractmethod
    def send(self, request: Request, timeout: float, *, anonymous: bool = False) -> Response:
        """Make exactly one call, which ends within `timeout` seconds. Raises `NoAnswer`.

        Where the target `has_credentials`, an anonymous call goes without them.
        """

    def fresh_instance(self, environment: Mapping[str, str] | None = None) -> "Target":
        """Another instance of this started function, as after a cold start: starting it sends it nothing.

        `environment` is added to that of a zip on the JDK.
        """
        raise NotImplementedError

    def can_fail_on_cue(self, step: str) -> bool:
        """Whether it heeds the header FAIL_ON_CUE for this step."""
        return False

    @abstractmethod
    def reproduce(self, request: Request, *, anonymous: bool = False) -> str:
        """A shell command that repeats the call. It holds no secret."""

    def secrets(self) -> Iterable[str]:
        """Every credential that has been sent so far, so that an echo of one can be masked."""
        return ()

    def logs(self) -> str:
        """The end of what the function has printed, where we can see it."""
        return ""

    def configuration(self) -> Mapping[str, Any] | None:
        """What Lambda's GetFunctionConfiguration says, where we may ask. It runs nothing."""
        return None

    def close(self) -> None:  # noqa: B027 - most targets hold nothing
        """Release everything. Safe to call twice, and before `start`."""
