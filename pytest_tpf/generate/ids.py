"""The ids that we put into inputs. Each is new, so one that shows in another call's reply can be traced to its own."""

import re
import secrets
import string
import uuid

from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.pipeline.types import UUID_PATTERN

# It survives a change of letter case.
TRACER = re.compile(rf"{UUID_PATTERN}|tq[a-z]{{8}}|(?<![\d.])73(\d{{10}}|\d{{7}})(?![\d.])", re.IGNORECASE)

# Strategies give these placeholders, so that a seed always draws the same. Each becomes a new id when it is sent.
WORD, DIGITS, NUMBER, UUID = "tqaaaaaaaa", "730000000000", 730_000_000, "00000000-0000-4000-8000-000000000000"
_PLACEHOLDERS = {WORD, DIGITS, str(NUMBER), UUID}


def shared_by_items(value: Json) -> Json:
    """With a placeholder that becomes the same id wherever it stands in one payload."""

    def shared(found: re.Match[str]) -> str:
        last = "b" if found[0][-1].isalpha() else "1"
        return found[0][:-1] + last if found[0].lower() in _PLACEHOLDERS else found[0]

    return TRACER.sub(shared, value) if isinstance(value, str) else NUMBER + 1 if value == NUMBER else value


def without_ids(text: str, any_long_number: bool = False) -> str:
    return TRACER.sub("", re.sub(r"\b\d{9}\b", "", text) if any_long_number else text)


class Tracers:
    """Makes ids, and remembers them. They are new in each run, since a step may remember the last run's."""

    def __init__(self) -> None:
        self._made: set[str] = set()

    def within(self, text: str) -> set[str]:
        # Each pattern starts with a literal, which makes this many times quicker than TRACER on a long text.
        text = text.lower()
        uuids = (
            text[max(found.start() - 13, 0) : found.start() + 23]
            for found in re.finditer("-4[0-9a-f]{3}(?=-)", text)
        )
        numbers = re.findall(r"73(?<![\d.]73)\d{7}(?:\d{3})?(?![\d.])", text)
        return self._made.intersection([*uuids, *numbers, *re.findall("tq[a-z]{8}", text)])

    def renewed(self, value: Json, renewals: dict[str, str]) -> Json:
        """`value` with a new id for each that it holds. `renewals` keeps equal ids equal, but for placeholders."""

        def new_id(found: re.Match[str]) -> str:
            old = found[0].lower()
            new = self._like(old) if old in _PLACEHOLDERS else renewals.setdefault(old, self._like(old))
            return "".join(
                one.upper() if was.isupper() else one for one, was in zip(new, found[0], strict=True)
            )

        if type(value) is int:
            return int(TRACER.sub(new_id, str(value)))
        return TRACER.sub(new_id, value) if isinstance(value, str) else value

    def _like(self, old: str) -> str:
        if "-" in old:
            new = str(uuid.uuid4())
        elif old.isdecimal():
            new = f"73{secrets.randbelow(10 ** (len(old) - 2)):0{len(old) - 2}}"
        else:
            number = secrets.randbits(64)
            new = "tq" + "".join(string.ascii_lowercase[number // 26**place % 26] for place in range(8))
        if new in self._made:
            return self._like(old)
        self._made.add(new)
        return new


def with_new_digits(text: str) -> str:
    """A reference such as ORD-10442 keeps its form."""
    return re.sub(r"\d+(?=\D*$)", lambda run: "".join(secrets.choice("123456789") for _ in run[0]), text)
