"""A certificate for whichever host a function asks for. Only the agent trusts them."""

import ssl
import threading
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import trustme


class Certificates:
    def __init__(self) -> None:
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._issued: set[bytes] = set()
        self._lock = threading.Lock()

    @cached_property
    def _authority(self) -> "trustme.CA":
        import trustme

        return trustme.CA(organization_name="pytest-tpf sandbox")

    def context_for(self, host: str) -> ssl.SSLContext:
        """Raises ValueError for a name that no certificate can hold."""
        with self._lock:
            if host not in self._contexts:
                # A client may call loopback by either name.
                leaf = self._authority.issue_cert(*([host, "127.0.0.1"] if host == "localhost" else [host]))
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.set_alpn_protocols(["http/1.1", "postgresql"])
                leaf.configure_cert(context)
                self._issued.add(ssl.PEM_cert_to_DER_cert(leaf.cert_chain_pems[0].bytes().decode()))
                self._contexts[host] = context
            return self._contexts[host]

    def has_issued(self, der: bytes) -> bool:
        return der in self._issued
