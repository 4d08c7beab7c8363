"""Whether the answers of a replay are those of the finding, but for times and fresh ids."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from pytest_tpf.contract.fields import Field
from pytest_tpf.contract.jsonvalue import Json, show, walk
from pytest_tpf.pipeline.types import UUID_PATTERN
from pytest_tpf.recording.model import Answer

_TIME = re.compile(r"\d\d:\d\d:\d\d|(?<![\d.])[12]\d{9}(\d{3}|\.\d+)?(?!\d)")
_OPAQUE = re.compile(rf"{UUID_PATTERN}|[0-9a-f]{{24,}}")
# In a failure's text: line numbers, durations, and the ids of the call and of the platform's request.
_HAS_A_DIGIT = re.compile(r"[\w.-]*\d[\w.-]*")


def texts_by_field(items: Iterable[Json]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for path, value in walk(list(items)):
        if not isinstance(value, dict | list):
            texts[Field.at(path).dotted].append(show(value))
    return texts


def _written(answer: Answer) -> dict[str, list[str]]:
    """Under the names that findings give them."""
    found: dict[str, list[str]] = {}
    for target, writes in answer.activity.writes.items() if answer.activity else ():
        found |= {f"{target}: {name}": texts for name, texts in texts_by_field(writes).items()}
        found[f"{target}: (items)"] = [str(len(writes))]
    return found


def likeness(
    calls: Sequence[tuple[Json, Answer, Collection[str]]],
    counts_write: Callable[[str], bool] = lambda name: False,
) -> list[dict[str, object]]:
    """What counts of each answer, given its payload and its step's noisy fields.

    Noise is numbered as it first appears. So two charges with different ids stay unlike one that is answered twice.
    """
    numbers: dict[str, int] = {}
    sent = show([payload for payload, _, _ in calls])

    def numbered(text: str) -> str:
        return f"#{numbers.setdefault(text, len(numbers))}"

    def stable(text: str, is_noise: bool) -> str:
        if _TIME.search(text) and (is_noise or text not in sent):
            # Two calls may or may not fall in one second, so only the form of a time counts.
            return re.sub(r"\d+", "0", re.sub(r"\.\d+", "", text))
        return numbered(text) if is_noise or (_OPAQUE.search(text) and text not in sent) else text

    return [
        {
            "the status": (answer.outcome, answer.http),
            "the Content-Type": answer.media_type,
            "the failure's text": _HAS_A_DIGIT.sub("#", answer.text),
            "the number of items": answer.count,
        }
        | {
            name: sorted(stable(text, name in noise) for text in texts)
            for name, texts in sorted(texts_by_field([*answer.items, answer.framing or {}]).items())
        }
        | {
            name: sorted(stable(text, False) for text in texts)
            for name, texts in sorted(_written(answer).items())
            if counts_write(name)
        }
        for _, answer, noise in calls
    ]
