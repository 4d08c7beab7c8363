"""Mends the answers of a 0.2.0 recording, which has a secret's value masked inside unrelated text too."""

from pytest_tpf.calls.reply import Reply
from pytest_tpf.contract.jsonvalue import mapped_texts, walk
from pytest_tpf.contract.secrets import is_secret_path, secret_fields
from pytest_tpf.recording.answers import answer_of
from pytest_tpf.recording.model import Answer
from pytest_tpf.report.redaction import MASK


def restored(recorded: Answer, reply: Reply) -> Answer:
    """With each text of `reply`, to the same input, where masking it in that way gives what was recorded."""
    if not (secrets := {text for _, text in secret_fields([*reply.sent_items, *reply.items])}):
        return recorded
    shown = {
        (*path[1:], text.replace(secret, MASK)): text
        for path, text in walk(list(answer_of(reply).items))
        if isinstance(text, str) and not is_secret_path(path)
        for secret in secrets
        if secret in text
    }
    items = mapped_texts(recorded.items, lambda text, path: shown.get((*path[1:], text), text))
    return recorded.model_copy(update={"items": tuple(items)})
