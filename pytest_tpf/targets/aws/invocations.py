"""Reads the Invoke API's answer. AWS and each emulator report a function's failure in their own way."""

import re
from dataclasses import replace

from pytest_tpf.contract.function_errors import function_error
from pytest_tpf.contract.messages import Origin, Response, TimedOut, header
from pytest_tpf.targets.event_target import JSON_HEADERS, returned, threw
from pytest_tpf.targets.http.origins import classify, refusal

_TIMEOUT_TEXT = re.compile(rb"Task timed out after [\d.]+ seconds")
# The runtime or its sandbox failed, and not a handler that had been given the event.
_RUNTIME_FAILURE = re.compile(
    r"(Runtime\.(?!MarshalError|UnmarshalError|HandlerError)|Function\.|Sandbox\.|Extension\.)\w+(:|$)"
    r"|java\.lang\.ClassNotFoundException: Class not found: "
    # ministack gives Runtime.HandlerError for any exception, and tells its own failures only in words.
    r"|Runtime(\.Handler)?Error: Worker (process died|process exited|init failed|returned no response)"
)
_ADVICE = {
    400: "the Invoke API refused the request",
    403: "check the credentials, and that they allow lambda:InvokeFunction",
    404: "there is no such function; check its name, alias and region (the emulator's is named 'function')",
    409: "the function is in a state in which it cannot be invoked",
    500: "Lambda itself had a fault",
    503: "the service is unavailable, or is shutting down",
}


def read_invocation(answer: Response, *, emulated: bool) -> Response:
    """Raises `TimedOut` if the function's own timeout ended it."""
    if answer.origin is Origin.THROTTLE:
        return answer
    flagged = header(answer.headers, "x-amz-function-error") or header(answer.headers, "error-type")
    # Only AWS can be relied on to flag an error.
    error = function_error(answer.body) if flagged or emulated else None
    if error is None and flagged:
        error = f"{flagged}: {answer.body[:500].decode(errors='replace')}"

    timeout = _TIMEOUT_TEXT.search(answer.body[:500])
    # AWS's older form is a document with no errorType; the emulator's is the bare sentence.
    if timeout and b'"stackTrace"' not in answer.body and (flagged or error or timeout.start() == 0):
        raise TimedOut(f"the function's own timeout ended it: {timeout[0].decode()}", by_function=True)
    if error and error.startswith("Sandbox.Timedout"):
        raise TimedOut(f"the function's own timeout ended it: {error[:300]}", by_function=True)
    if error and (answer.status == 502 or _RUNTIME_FAILURE.match(error)):
        cause = f"the function's runtime failed: {error[:1000]}"
        return Response(502, JSON_HEADERS, answer.body, Origin.PLATFORM, cause)
    # Quarkus's mock event server gives 500 for an exception, and 204 for no result.
    if error and answer.status in (200, 500):
        return threw(answer.body, error)
    if answer.status in (200, 204):
        return returned(answer.body or b"null")

    classified = classify(answer.status, answer.headers, answer.body)
    if classified.origin is Origin.THROTTLE:
        # The app's own status would be inside the result.
        return replace(classified, may_be_apps=False)
    if classified.origin is Origin.PLATFORM and answer.status not in _ADVICE:
        return classified
    return refusal(answer, _ADVICE.get(answer.status, "this is not how the Invoke API answers a call"))
