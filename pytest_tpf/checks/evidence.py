"""Turns calls into text for people. Secrets are masked first, so that clipping cannot split one."""

from pytest_tpf.checks.line import Line
from pytest_tpf.contract.function_errors import function_error
from pytest_tpf.contract.messages import PROTOBUF, Headers, Request, Response
from pytest_tpf.contract.status import status_from_protobuf
from pytest_tpf.report.model import Exchange, Finding
from pytest_tpf.report.redaction import Redactor, clip

_LINE_LIMIT = 300
_BODY_LIMIT = 4000
# More of a body than this is never shown, so it need not be searched for secrets.
_READ_LIMIT = 64_000


def make_finding(
    line: Line,
    sent: str,
    expected: str,
    got: str | None,
    request: Request,
    response: Response | None,
    known: str | None = None,
) -> Finding:
    again, secrets, logs = line.evidence(request)
    redactor = Redactor(secrets)

    def shown(text: str, limit: int = _LINE_LIMIT) -> str:
        return clip(redactor.text(text), limit)

    def transcript(start: str, headers: Headers, body: str) -> str:
        head = "".join(f"{name}: {clip(value, _LINE_LIMIT)}\n" for name, value in redactor.headers(headers))
        return f"{start}\n{clip(head, _BODY_LIMIT)}\n{shown(body, _BODY_LIMIT)}"

    exchange = Exchange(
        request=transcript(f"{request.method} {request.path or '/'}", request.headers, _text(request.body)),
        reply=transcript(str(response.status), response.headers, _body(response)) if response else "",
        again=again,
        logs=redactor.text(logs[-_READ_LIMIT:])[-_BODY_LIMIT:],
    )
    got = got or (summary(response) if response else "no answer")
    return Finding(
        sent=shown(sent), expected=shown(expected), got=shown(got), known_fault=known, exchange=exchange
    )


def masked(line: Line, text: str) -> str:
    return clip(Redactor(line.secrets()).text(text), _LINE_LIMIT)


def summary(response: Response) -> str:
    """A response in one line, not yet masked or clipped."""
    if failure := function_error(response.body):
        return f"a function error, {failure}"
    body = _body(response) if response.body else "with no body"
    return " ".join(filter(None, (str(response.status), response.media_type, " ".join(body.split()))))


def _body(response: Response) -> str:
    status = status_from_protobuf(response.body) if response.media_type == PROTOBUF else None
    return str(status)[:_READ_LIMIT] if status else _text(response.body)


def _text(body: bytes) -> str:
    return body[:_READ_LIMIT].decode(errors="backslashreplace")
