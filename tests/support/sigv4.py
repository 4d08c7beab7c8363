"""Checks a Signature Version 4 as AWS's documentation describes it, with the standard library alone."""

import hashlib
import hmac
import re
from urllib.parse import quote, unquote


def verified_scope(request, secret):
    """The key id, region and service of a request as a server got it; None if its signature is wrong."""
    headers = {}
    for name, value in request.headers:
        headers.setdefault(name.lower(), []).append(" ".join(value.split()))
    parts = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)",
        headers["authorization"][0],
    )
    key_id, scope, signed, signature = parts.groups()
    if not {"host", *(name for name in headers if name.startswith("x-amz-"))} <= set(signed.split(";")):
        return None
    path, _, query = request.path.partition("?")
    pairs = (pair.partition("=")[::2] for pair in query.split("&") if pair)
    canonical = [
        request.method,
        # Outside S3, the path is encoded a second time.
        quote(path),
        "&".join(map("=".join, sorted([quote(unquote(part), safe="") for part in pair] for pair in pairs))),
        "".join(f"{name}:{','.join(headers[name])}\n" for name in signed.split(";")),
        signed,
        hashlib.sha256(request.body).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{headers['x-amz-date'][0]}\n{scope}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    return (key_id, *scope.split("/")[1:3]) if key.hex() == signature else None
