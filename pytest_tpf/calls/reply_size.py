"""Tells when a call of ours asked for more than Lambda can return. Its failure then says nothing about the step."""

from decimal import Decimal

from pytest_tpf.calls.reply import RawReply
from pytest_tpf.contract.jsonvalue import walk
from pytest_tpf.contract.messages import ReplyTooLarge

# Lambda returns 6 MB, of which escapes or base64 may take a third.
_SAFE_REPLY_BYTES = 4_000_000


def outgrew_lambda(reply: RawReply, accepted: RawReply | None, most_items: int) -> bool:
    """`most_items` is how many a number in the input may ask for."""
    if isinstance(reply.recorded.no_answer, ReplyTooLarge):
        return True
    if reply.threw or reply.from_platform:
        # Only the Invoke API names the cause. A gateway says 502, as for any crash.
        return b"ResponseSizeTooLarge" in reply.response.body[:1000] or (
            reply.died and _largest_likely_reply(reply, accepted, most_items) > _SAFE_REPLY_BYTES
        )
    return False


def _largest_likely_reply(reply: RawReply, accepted: RawReply | None, most_items: int) -> float:
    """Each item that a step gives may hold all of its input, and any number that we changed may be their count."""
    sent = reply.recorded.request_bytes
    if accepted is None:
        return sent
    grown = accepted.recorded.response_bytes * sent / max(accepted.recorded.request_bytes, 1)
    before = dict(walk(accepted.call.payload))
    counts = [
        value
        for path, value in walk(reply.call.payload)
        if type(value) in (int, Decimal) and value != before.get(path)
    ]
    return max(grown, sent * float(min(max(counts, default=0), most_items)))
