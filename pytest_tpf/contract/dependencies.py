"""What a step did to the world during a call, as the sandbox's gateway saw it."""

from dataclasses import dataclass
from enum import StrEnum

from pytest_tpf.contract.jsonvalue import Json


class Protocol(StrEnum):
    AWS = "aws"
    HTTP = "http"
    POSTGRES = "postgres"
    # An orchestrator's call to one of its steps.
    STEP = "step"
    # Bytes that the gateway does not read.
    TCP = "tcp"
    UDP = "udp"
    UNIX = "unix"
    # These two can reach anything, unseen.
    PROCESS = "process"
    NATIVE = "native"


class Missing(StrEnum):
    """What the sandbox lacked to serve a call."""

    STUB = "stub"
    # A place to pass on what is neither HTTP nor Postgres.
    FORWARD = "forward"
    TABLE = "table"
    # Anything else that `prepare` can create, such as a secret.
    RESOURCE = "resource"
    # The service is down, or cannot do this.
    SERVICE = "service"
    # Leave to run code that the sandbox cannot confine.
    PERMISSION = "permission"


class FaultKind(StrEnum):
    """Each value completes a sentence that starts with the call."""

    ERROR = "fails"
    DENIED = "is denied"
    REJECTED = "is rejected"
    THROTTLE = "is throttled"
    HANG = "hangs"
    LOST = "takes effect, and its reply is lost"
    PARTIAL = "fails for one item of its batch"
    # These two change nothing that the step may rely on.
    SLOW = "is slow"
    PAGES = "answers in smaller pages"


# The text of an injected error, which can be told wherever it turns up.
INJECTED = "pytest-tpf injected this failure"


@dataclass(frozen=True, slots=True)
class Site:
    """The calls that are alike but for their data."""

    dependency: str
    operation: str = ""
    resource: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.dependency, self.resource, self.operation)))


@dataclass(frozen=True, slots=True)
class Fault:
    """What the gateway does to the calls at one site, during one call to the step."""

    kind: FaultKind
    site: Site
    # It lets `after` of them pass, and then hits `times`.
    times: int = 1
    after: int = 0
    # How long a hang or a delay lasts.
    seconds: float = 0
    # In place of the usual one for its kind.
    status: int | None = None
    page_size: int = 1

    def __str__(self) -> str:
        is_counted = self.kind is FaultKind.PARTIAL and self.times > 1
        which = f"call {self.after + 1} of " if self.after else ""
        return f"{which}{self.site} {self.kind}" + f", {self.times} times" * is_counted


@dataclass(frozen=True, slots=True)
class Write:
    """One row, message, object or request that has taken effect, alone or in a batch."""

    # The table, queue or request, and for a store what was done there: `postgres orders`, `INSERT`.
    place: str
    verb: str
    values: Json
    # Two writes to one place with the same identity have the effect of one. None if each adds to the last.
    identity: str | None = None
    # Whether that is an idempotency key, and not the address of what it overwrites.
    has_key: bool = False

    @property
    def target(self) -> str:
        return f"{self.place} {self.verb}".strip()


@dataclass(frozen=True, slots=True)
class Page:
    """The reply to a read that AWS may split."""

    items: int
    has_more: bool
    # Whether the caller asked for at most so many.
    has_limit: bool


@dataclass(frozen=True, slots=True)
class DependencyCall:
    """Nothing in it is masked. `dependency`, `operation` and `resource` hold no credentials."""

    protocol: Protocol
    # An AWS service, `postgres`, a name under [dependencies], or else an address.
    dependency: str
    # `PutItem`, `INSERT`, or `POST /v1/customers/*/charges` with a star for what looks like an id.
    operation: str
    # The table, queue, bucket or topic.
    resource: str = ""
    # Whether it changes something, or would have if it had been served.
    is_write: bool = False
    # An AWS operation's parameters, a committed row, a query's `sql`, or a request's `path`, `query` and `body`.
    parameters: Json = None
    headers: tuple[tuple[str, str], ...] = ()
    # The HTTP status, and the body of the reply.
    status: int | None = None
    reply: Json = None
    # An AWS error's code, a Postgres error's message, or why the sandbox could not serve it.
    error: str = ""
    # A lookup that matched no row, item or object.
    found_nothing: bool = False
    missing: Missing | None = None
    # Where the app was connecting to.
    address: str = ""
    # Whether it left the sandbox.
    is_real: bool = False
    # It began after the reply to the call before, and so is not the work of the call that carries it.
    is_late: bool = False
    writes: tuple[Write, ...] = ()
    # The items of a batch that can fail one by one.
    batch_size: int = 0
    page: Page | None = None
    injected: FaultKind | None = None

    @property
    def site(self) -> Site:
        return Site(self.dependency, self.operation, self.resource)

    @property
    def name(self) -> str:
        """As in `dynamodb products`."""
        return f"{self.dependency} {self.resource}".strip()
