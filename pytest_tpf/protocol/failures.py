"""Calls that are meant to fail, and the failures in the log."""

from collections.abc import Callable
from dataclasses import replace

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract.edits import Malform
from pytest_tpf.contract.messages import PROTOBUF
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.core.edge_inputs import edge_replies
from pytest_tpf.core.team_cases import failing_inputs
from pytest_tpf.protocol.bad_headers import expired_deadline, header_replies
from pytest_tpf.wires.base import Damage

ALIKE_EVEN_IN_STOCK_TPF = {400, 404, 500, 504}
# An HTTP server gives these before the app sees the request.
_TOO_LARGE = (413, 414, 431)


def damages(step: Endpoint) -> list[Damage]:
    found = step.damages(step.accepted.payload)
    if not step.takes_edge_values or step.settings.fields:
        # A null input would run the step without its pinned fields, or a whole pipeline on nothing.
        found = [damage for damage in found if not damage.reads_as_null]
    return step.sample(found, quick=2)


def damaged(step: Endpoint, damage: Damage) -> Call:
    return step.accepted.with_edit(Malform(damage.name), damage.about).if_deliverable()


@shared
def malformed(step: Endpoint) -> list[Reply]:
    return step.call_all(damaged(step, damage) for damage in damages(step))


def malformed_in(step: Endpoint, way: Callable[[Damage], bool]) -> list[Reply]:
    names = {damage.name for damage in damages(step) if way(damage)}
    return [reply for reply in malformed(step) if reply.call.malformation in names]


def _is_apps_failure(reply: Reply) -> bool:
    """What the bridge makes of a failure inside a stream, and a function that dies, are crashes with no envelope."""
    return not (
        reply.succeeded or reply.from_bridge or reply.died or reply.call.anonymous or reply.http in _TOO_LARGE
    )


def _provoked_failures(step: Endpoint) -> list[Reply]:
    replies = [*malformed(step), expired_deadline(step), *header_replies(step), *failing_inputs(step)]
    replies += sorted(edge_replies(step), key=lambda reply: reply.recorded.request_bytes)
    return list(filter(_is_apps_failure, replies))


@shared
def without_status(step: Endpoint) -> list[tuple[Reply, Reply]]:
    """On rest: one failure of each kind, and the same call again from a caller that asks for no Status."""
    if step.wire is not WireName.REST:
        return []
    kinds = {
        (reply.http, bool(reply.recorded.response_bytes)): reply
        for reply in reversed(_provoked_failures(step))
    }
    firsts = step.sample(
        sorted(kinds.values(), key=lambda reply: reply.http in ALIKE_EVEN_IN_STOCK_TPF), quick=1
    )
    plain = (step.accepted_reply.sent_header("accept") or "").removesuffix(f", {PROTOBUF}")
    calls = (
        replace(
            reply.call.with_header("accept", plain),
            about=f"{reply.call.about}, asking for no Status",
            dispatch=None,
            optional=False,
            known_failure=reply.http,
        )
        for reply in firsts
    )
    return list(zip(firsts, step.call_all(calls), strict=True))


def logged_failures(step: Endpoint) -> list[Reply]:
    """Every failure that the app gave in this run. It first provokes some, unless other checks have."""
    provoked = [*_provoked_failures(step), *(plain for _, plain in without_status(step))]
    return list(filter(_is_apps_failure, dict.fromkeys([*provoked, *step.replies])))


def asked_for_status(reply: Reply) -> bool:
    return not reply.call.sets_header("accept")
