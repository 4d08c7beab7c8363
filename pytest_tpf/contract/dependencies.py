"""What a step did to the world during a call, as the sandbox's gateway saw it."""

from dataclasses import dataclass
from enum import StrEnum

from pytest_tpf.contract.jsonvalue import Json


class Protocol(StrEnum):
    AWS = "aws"
    HTTP = "http"
    POSTGRES = "postgres"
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

    @property
    def name(self) -> str:
        """As in `dynamodb products`."""
        return f"{self.dependency} {self.resource}".strip()
