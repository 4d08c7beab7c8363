"""`google.rpc.Status`, and the HTTP status that TPF pairs with each code."""

from contextlib import suppress
from dataclasses import dataclass

from google.protobuf.message import DecodeError
from google.rpc import code_pb2, error_details_pb2, status_pb2

from pytest_tpf.contract.jsonvalue import Json

# FAILED_PRECONDITION is 412 in TPF, where Google's own table says 400.
HTTP_FOR_CODE = {
    "CANCELLED": 499,
    "UNKNOWN": 500,
    "INVALID_ARGUMENT": 400,
    "DEADLINE_EXCEEDED": 504,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "PERMISSION_DENIED": 403,
    "RESOURCE_EXHAUSTED": 429,
    "FAILED_PRECONDITION": 412,
    "ABORTED": 409,
    "OUT_OF_RANGE": 400,
    "UNIMPLEMENTED": 501,
    "INTERNAL": 500,
    "UNAVAILABLE": 503,
    "DATA_LOSS": 500,
    "UNAUTHENTICATED": 401,
}
_CODE_NAMES: dict[int, str] = {code_pb2.Code.Value(name): name for name in HTTP_FOR_CODE}


@dataclass(frozen=True)
class Status:
    """A failure. A message whose code is OK, or no code at all, is not read as one."""

    code: str
    message: str = ""
    # The short names of its details, such as "ErrorInfo".
    details: tuple[str, ...] = ()
    # From the ErrorInfo and RequestInfo details, where it has them.
    reason: str | None = None
    request_id: str | None = None

    def __str__(self) -> str:
        return f"Status {self.code}: {self.message}"


def status_from_protobuf(data: bytes) -> Status | None:
    try:
        status = status_pb2.Status.FromString(data)
    except DecodeError:
        return None
    if status.code not in _CODE_NAMES:
        return None
    error, request = error_details_pb2.ErrorInfo(), error_details_pb2.RequestInfo()
    for detail in status.details:
        # TPF's callers never open a detail, so a broken one does not spoil the Status.
        with suppress(DecodeError):
            detail.Unpack(error) or detail.Unpack(request)
    details = tuple(_short_name(detail.type_url) for detail in status.details)
    return Status(
        _CODE_NAMES[status.code], status.message, details, error.reason or None, request.request_id or None
    )


def status_from_json(value: Json) -> Status | None:
    """Read protobuf's JSON form of a Status."""
    if not isinstance(value, dict) or not value.keys() <= {"code", "message", "details"}:
        return None
    code, listed = value.get("code"), value.get("details")
    if type(code) is not int or code not in _CODE_NAMES:
        return None
    details = {
        _short_name(str(detail.get("@type"))): detail
        for detail in (listed if isinstance(listed, list) else ())
        if isinstance(detail, dict)
    }
    request = details.get("RequestInfo", {})
    return Status(
        _CODE_NAMES[code],
        str(value.get("message") or ""),
        tuple(details),
        _text(details.get("ErrorInfo", {}).get("reason")),
        # Protobuf's JSON form allows both spellings.
        _text(request.get("requestId") or request.get("request_id")),
    )


def _short_name(type_url: str) -> str:
    return type_url.rpartition(".")[2]


def _text(value: Json) -> str | None:
    return value if isinstance(value, str) and value else None
