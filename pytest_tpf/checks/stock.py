"""Recognises the known faults of stock TPF in a reply. Each function gives a fault's id, or None."""

from pytest_tpf.checks.call import Reply
from pytest_tpf.contract.messages import PROTOBUF
from pytest_tpf.contract.shapes import WireName

_UNEXPECTED = b"An unexpected error occurred"
_PLAIN_ERRORS = (_UNEXPECTED, b"Invalid request", b"Deadline exceeded", b"Not Found")


def _on_rest(reply: Reply) -> bool:
    return reply.endpoint.wire is WireName.REST


def _is_catch_all(reply: Reply) -> bool:
    """Whether it is what TPF's exception mapper makes of an exception that it does not know."""
    internal = reply.status is not None and reply.status.reason == "INTERNAL"
    return _on_rest(reply) and reply.http == 500 and (internal or reply.response.body == _UNEXPECTED)


def unreadable_stream(reply: Reply) -> str | None:
    shape, body = reply.endpoint.shape, reply.response.body
    if reply.endpoint.wire is WireName.INVOKE and b"instance of `io.smallrye.mutiny.Multi`" in body:
        return "K2"
    return (
        "K3"
        if _on_rest(reply) and shape.streams_in and shape.streams_out and reply.http == 500 and not body
        else None
    )


def lost_in_stream(reply: Reply) -> str | None:
    return "K10" if _on_rest(reply) and reply.from_bridge and reply.endpoint.shape.streams_out else None


def bad_request_as_500(reply: Reply) -> str | None:
    return "K5" if _is_catch_all(reply) else lost_in_stream(reply)


def ignored_number(reply: Reply) -> str | None:
    return "K6" if _on_rest(reply) and reply.succeeded else None


def no_status(reply: Reply) -> str | None:
    return (
        "K7" if _on_rest(reply) and reply.http == 400 and not reply.response.body else lost_in_stream(reply)
    )


def mislabelled_text(reply: Reply) -> str | None:
    return "K8" if _on_rest(reply) and reply.response.body in _PLAIN_ERRORS else None


def exception_in_status(reply: Reply) -> str | None:
    return "K9" if _is_catch_all(reply) and reply.response.media_type == PROTOBUF else None


def flattened_to_500(reply: Reply) -> str | None:
    return "K11" if _is_catch_all(reply) else None


def refusal_as_500(reply: Reply) -> str | None:
    return "K14" if _is_catch_all(reply) else None
