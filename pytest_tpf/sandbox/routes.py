"""Which dependency of the settings, if any, an address belongs to."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from pytest_tpf.settings import Dependency

_URL = re.compile(r"""([a-z][a-z0-9+.-]*)://([^\s/?#;"']+)""", re.IGNORECASE)
_USUAL_PORTS = {
    "http": 80,
    "https": 443,
    "ws": 80,
    "wss": 443,
    "postgres": 5432,
    "postgresql": 5432,
    "mysql": 3306,
    "mariadb": 3306,
    "sqlserver": 1433,
    "redis": 6379,
    "rediss": 6379,
    "mongodb": 27017,
    "amqp": 5672,
    "amqps": 5671,
}


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        host, _, port = text.rpartition(":")
        return cls(_normal(host), int(port))

    def __str__(self) -> str:
        """As `address` would name it."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port in (80, 443) else f"{host}:{self.port}"


@dataclass(frozen=True)
class Route:
    address: Address
    # Its name under [dependencies], or else its address.
    name: str
    dependency: Dependency | None = None


def matches(pattern: str, text: str) -> bool:
    """`*` stands for any text."""
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL))


class Routes:
    """Of one function. A URL in its environment is passed on as it is, unless a dependency has that address."""

    def __init__(self, dependencies: Mapping[str, Dependency], environment: Iterable[str] = ()) -> None:
        declared = [(name, one) for name, one in dependencies.items() if one.address]
        self._declared = sorted(declared, key=lambda pair: "*" in (pair[1].address or ""))
        self._named = {address: scheme for text in environment for scheme, address in _urls_in(text)}

    def find(self, address: Address) -> Route:
        for name, dependency in self._declared:
            host, port = re.split(r":(?=\d+$)", dependency.address or "")[0], _port_of(dependency)
            if matches(_normal(host), address.host) and port in (None, address.port):
                return Route(address, name, dependency)
        if scheme := self._named.get(address):
            # Its TLS is left whole, since the app may have its own CA or client certificate for it.
            host = f"[{address.host}]" if ":" in address.host else address.host
            url = f"{'http' if scheme == 'http' else 'tcp'}://{host}:{address.port}"
            return Route(address, str(address), Dependency.model_construct(forward=url))
        return Route(address, str(address))

    @property
    def ways_out(self) -> list[Route]:
        """Those that lead to something that is not ours."""
        forwarded = [Route(Address("", 0), name, one) for name, one in self._declared if one.forward]
        named = [route for route in map(self.find, self._named) if route.name == str(route.address)]
        return [*forwarded, *named]


def _port_of(dependency: Dependency) -> int | None:
    found = re.search(r":(\d+)$", dependency.address or "")
    return int(found[1]) if found else None


def _normal(host: str) -> str:
    host = host.lower().strip("[]").removesuffix(".")
    return "localhost" if host in ("127.0.0.1", "::1", "0.0.0.0") else host


def _urls_in(text: str) -> Iterable[tuple[str, Address]]:
    for scheme, authority in _URL.findall(text):
        # A database's URL may list several hosts.
        for one in authority.rpartition("@")[2].split(","):
            with suppress(ValueError):
                url = urlsplit(f"//{one}")
                if url.hostname and (port := url.port or _USUAL_PORTS.get(scheme.lower())):
                    yield scheme.lower(), Address(_normal(url.hostname), port)
