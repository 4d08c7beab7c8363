"""A reply in the form in which it is stored and compared."""

from dataclasses import asdict, replace

from pytest_tpf.calls.evidence import summary
from pytest_tpf.calls.masking import masked_by_name, secrets_of
from pytest_tpf.calls.reply import Reply
from pytest_tpf.contract.jsonvalue import Json, mapped_texts, show
from pytest_tpf.contract.messages import DECOMPRESSED
from pytest_tpf.contract.secrets import is_secret_path
from pytest_tpf.recording.model import Answer
from pytest_tpf.report.redaction import MASK, Redactor, clip

MOST_ITEMS = 300
_LONGEST_TEXT = 1000
_HEADERS = ("x-tpf-", "x-sse-", "retry-after", DECOMPRESSED)


def answer_of(reply: Reply, with_framing: bool = False) -> Answer:
    secrets = secrets_of(reply)
    redactor = Redactor([*reply.endpoint.secrets(), *secrets])
    items, trouble = list(reply.items), "; ".join(reply.flaws) or reply.hidden_failure
    count, items = len(items), masked_by_name(items[:MOST_ITEMS])
    text = show(items)
    # One look at the whole is far quicker than one at each text, and most replies hold no secret.
    if secrets or "\\" in text or redactor.text(text) != text:
        items = mapped_texts(items, lambda one, path: MASK if is_secret_path(path) else redactor.text(one))
    is_served = reply.served and (not trouble or reply.is_null_result)
    said = "" if is_served else f"{reply.http} with {trouble}" if reply.succeeded else summary(reply.response)
    return Answer(
        outcome="served"
        if is_served
        else "unreadable"
        if reply.succeeded
        else "refused"
        if reply.refused
        else "crashed",
        http=reply.http,
        media_type=reply.response.media_type,
        items=tuple(items),
        count=count,
        framing=_framing(reply, redactor) if with_framing else None,
        text=clip(redactor.text(said), _LONGEST_TEXT),
        at=reply.recorded.started_at,
    )


def _framing(reply: Reply, redactor: Redactor) -> Json:
    envelopes = [{**envelope, "payload": None} for envelope in reply.envelopes[:MOST_ITEMS]]
    headers = {
        name.lower(): value
        for name, value in redactor.headers(reply.response.headers)
        if name.lower().startswith(_HEADERS)
    }
    status = reply.status and asdict(replace(reply.status, message=""))
    return mapped_texts(
        {"envelope": envelopes, "header": headers, "Status": status}, lambda text, _: redactor.text(text)
    )


def in_words(answer: Answer) -> str:
    if not answer.served:
        return answer.text
    return f"{answer.http} {' '.join(map(show, answer.items[:20])) or 'with no items'}"
