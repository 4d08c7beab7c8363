"""The document that a Lambda runtime returns in place of a result when the function throws."""

from pytest_tpf.contract.jsonvalue import Json, loads

# Everything that the Python, Java and Node runtimes, Quarkus and the emulator put in one.
_KEYS = frozenset({"errorType", "errorMessage", "stackTrace", "trace", "cause", "requestId"})


def function_error(body: bytes) -> str | None:
    """Give "errorType: errorMessage" and its causes, or None if `body` is anything but an error document."""
    if b'"errorType"' not in body:
        return None
    try:
        document = loads(body)
    except ValueError:
        return None
    errors = []
    while _is_error(document):
        errors.append(": ".join(filter(None, (document["errorType"], document.get("errorMessage")))))
        document = document.get("cause")
    return "; caused by ".join(errors) or None


def _is_error(document: Json) -> bool:
    return (
        isinstance(document, dict)
        and document.keys() <= _KEYS
        # Java leaves out a null message, but then there is a stack trace.
        and not document.keys().isdisjoint({"errorMessage", "stackTrace"})
        and isinstance(document.get("errorType"), str)
        and bool(document["errorType"])
        and isinstance(document.get("errorMessage"), str | None)
    )
