"""A reply in the form in which it is stored: with no secret in it, and with no difference hidden."""

import hashlib
from dataclasses import asdict, replace

from pytest_tpf.calls.endpoint import Reply
from pytest_tpf.calls.masking import credentials_in, secrets_of
from pytest_tpf.calls.observation import Activity, Observation, Snapshot
from pytest_tpf.contract.dependencies import FaultKind
from pytest_tpf.contract.fields import ITEM_COUNT
from pytest_tpf.contract.jsonvalue import Json, JsonPath, mapped_texts, show, walk
from pytest_tpf.contract.messages import DECOMPRESSED
from pytest_tpf.contract.secrets import is_secret_path, secret_fields, with_codes_as_text
from pytest_tpf.contract.values import Columns
from pytest_tpf.pipeline.model import Step
from pytest_tpf.recording.model import Answer
from pytest_tpf.report.redaction import MASK, Redactor, clip

_LONGEST_TEXT, _START_OF_A_LONG_TEXT = 2000, 60
# In bytes. A secret's digest shows a change, and is too short to tell what the secret is.
_DIGEST_OF_A_SECRET, _DIGEST_OF_A_LONG_TEXT = 2, 8
_HEADERS = ("x-tpf-", "x-sse-", "retry-after", DECOMPRESSED)
_MOST_ENVELOPES = 300


class StoredObservation(Snapshot):
    def __init__(self, step: Step, payload: Json, answer: Answer) -> None:
        super().__init__(step, payload, answer.outcome, answer.items, answer.text, answer.at, answer.seconds)
        self._count, self._activity = answer.count, answer.activity

    @property
    def activity(self) -> Activity | None:
        return self._activity

    def _read_output(self) -> Columns:
        # Format 1 holds only the first items.
        return super()._read_output() | {ITEM_COUNT: [self._count]}


def answer_of(reply: Reply, salt: str, seen: Observation | None = None, with_framing: bool = False) -> Answer:
    """`seen` is the reply under another call's ids."""
    redactor = Redactor([*reply.endpoint.secrets(), *secrets_of(reply)])
    items = _concealed(list((seen or reply).items), reply, redactor, salt)
    if (done := (seen or reply).activity) and done.writes:
        done = replace(done, writes=_concealed([done.writes], reply, redactor, salt)[0])
    return Answer(
        activity=done,
        outcome=reply.outcome,
        http=reply.http,
        media_type=reply.response.media_type,
        items=tuple(items),
        count=len(items),
        framing=_framing(reply, redactor) if with_framing else None,
        text=clip(redactor.text(reply.text), _LONGEST_TEXT),
        at=reply.at,
        seconds=reply.seconds,
    )


def _concealed(items: list[Json], reply: Reply, redactor: Redactor, salt: str) -> list[Json]:
    """What is masked or cut is followed by a digest of it. The team's secrets may be rotated, so have none."""
    secrets = {text for _, text in secret_fields(items)}
    own = sorted(
        {*reply.endpoint.secrets(), *(text for _, text in reply.sent_secrets)}, key=len, reverse=True
    )
    whole = show(items)
    # One look at the whole is far quicker than one at each text, and most replies hold no secret.
    may_hold_secret = bool(secrets or own) or "\\" in whole or redactor.text(whole) != whole
    masks: dict[str, str] = {}

    def concealed(text: str, path: JsonPath) -> str:
        if may_hold_secret and text not in masks:
            masks[text] = redactor.text(text)
        masked = MASK if text in secrets and is_secret_path(path) else masks.get(text, text)
        for secret in own if masked != text else ():
            text = text.replace(secret, MASK)
        if masked == text and len(text) <= _LONGEST_TEXT:
            return text
        size = _DIGEST_OF_A_LONG_TEXT if masked == text else _DIGEST_OF_A_SECRET
        digest = hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=size, key=salt.encode())
        start = masked if len(masked) <= _LONGEST_TEXT else f"{masked[:_START_OF_A_LONG_TEXT]}…"
        return f"{start}#{digest.hexdigest()}"

    is_plain = not may_hold_secret and len(whole) <= _LONGEST_TEXT
    return items if is_plain else list(mapped_texts(with_codes_as_text(items, secrets), concealed))


def as_in_format_1(reply: Reply, seen: Observation, old: Observation) -> Answer:
    """Format 1 has no digests, and masks a secret inside any text. Where that explains the old text, it stands."""
    secrets = {text for _, text in secret_fields([*reply.sent_items, *seen.items])}
    redactor = Redactor([*reply.endpoint.secrets(), *secrets])
    masked = {
        (path[1:], text) for path, text in walk(list(old.items)) if isinstance(text, str) and MASK in text
    }

    def as_it_was(text: str, path: JsonPath) -> str:
        forms = (
            [MASK]
            if is_secret_path(path)
            else [redactor.text(text), *(text.replace(one, MASK) for one in secrets)]
        )
        return next((form for form in forms if (path[1:], form) in masked), text)

    items = list(seen.items)[: max(len(old.items), 300)]
    items = mapped_texts(with_codes_as_text(items, secrets), as_it_was) if masked else items
    return replace(answer_of(reply, "", seen), items=tuple(items), count=len(seen.items))


def _framing(reply: Reply, redactor: Redactor) -> Json:
    envelopes = [{**envelope, "payload": None} for envelope in reply.envelopes[:_MOST_ENVELOPES]]
    headers = {
        name.lower(): value
        for name, value in redactor.headers(reply.response.headers)
        if name.lower().startswith(_HEADERS)
    }
    status = reply.status and asdict(replace(reply.status, message=""))
    parts = {"envelope": envelopes, "header": headers, "Status": status}
    return mapped_texts(parts, lambda text, _: redactor.text(text))


def conduct_of(reply: Reply) -> dict[str, bool]:
    """What a finding about dependencies may rest on, beside the reply and the writes."""
    fault, log = reply.call.fault, reply.log
    sent = (text for call in reply.dependency_calls for text in credentials_in(call))
    return {
        "whether the fault hit": any(call.injected for call in reply.dependency_calls),
        "whether it waited": bool(fault and fault.kind is FaultKind.HANG and reply.seconds >= fault.seconds),
        "whether it logged a credential": any(text in log for text in sent),
    }


def in_words(answer: Answer | Observation) -> str:
    return answer.text or f"success with {' '.join(map(show, answer.items[:20])) or 'no items'}"
