"""Recognises the known faults of stock TPF in a reply. Each function gives a fault's id, or None."""

import re

from pytest_tpf.calls.endpoint import Reply
from pytest_tpf.contract.messages import JSON, NDJSON, SSE
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.core.edge_inputs import edge_replies
from pytest_tpf.wires.streams import EMPTY_EVENT

_UNEXPECTED = b"An unexpected error occurred"


def _on_rest(reply: Reply) -> bool:
    return reply.endpoint.wire is WireName.REST


def _is_catch_all(reply: Reply) -> bool:
    """Whether it is what TPF's exception mapper makes of an exception that it does not know."""
    internal = reply.status is not None and reply.status.reason == "INTERNAL"
    return _on_rest(reply) and reply.http == 500 and (internal or reply.response.body == _UNEXPECTED)


def lost_in_stream(reply: Reply) -> str | None:
    return "K10" if _on_rest(reply) and reply.from_bridge and reply.endpoint.shape.streams_out else None


def cause_lost(reply: Reply) -> str | None:
    """A 5xx that may well have been an honest refusal, before the framework lost its cause."""
    endpoint = reply.endpoint
    if (thrown := reply.exception) and thrown.is_refusal is False:
        return None
    if not (endpoint.is_orchestrator and _is_catch_all(reply) and reply.status):
        return lost_in_stream(reply)
    # The orchestrator's message quotes the status that the step gave.
    if re.search(r"\b4\d\d$", reply.status.message):
        return "K14"
    streaming = [step for step in endpoint.pipeline_steps if step.shape.streams_out and step.discovered.reply]
    is_seen_in_a_step = any(lost_in_stream(other) for step in streaming for other in edge_replies(step))
    return "K10" if is_seen_in_a_step and reply.status.message.endswith("500") else None


def dropped_after_empty_event(reply: Reply) -> str | None:
    return "K15" if any(flaw.startswith(EMPTY_EVENT) for flaw in reply.flaws) else None


def bad_request_as_500(reply: Reply) -> str | None:
    return "K5" if _is_catch_all(reply) else lost_in_stream(reply)


def ignored_number(reply: Reply) -> str | None:
    return "K6" if _on_rest(reply) and reply.succeeded else None


def no_status(reply: Reply) -> str | None:
    return (
        "K7" if _on_rest(reply) and reply.http == 400 and not reply.response.body else lost_in_stream(reply)
    )


def mislabelled_text(reply: Reply) -> str | None:
    return "K8" if _on_rest(reply) and reply.response.media_type in (JSON, SSE, NDJSON) else None


def exception_in_status(reply: Reply) -> str | None:
    """The message of a refusal that the step chose to give is the team's own."""
    reason = reply.status and reply.status.reason
    return "K9" if _on_rest(reply) and reason and (reason == "INTERNAL" or reply.call.malformation) else None


def flattened_to_500(reply: Reply) -> str | None:
    return "K11" if _is_catch_all(reply) else None


def refusal_as_500(reply: Reply) -> str | None:
    return "K14" if _is_catch_all(reply) else None
