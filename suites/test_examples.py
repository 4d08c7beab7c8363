"""The team's own cases, written in the settings file."""

from collections.abc import Iterator

from pytest_tpf.api import MUST, Broken, Call, Endpoint, Only, Reply, WireName, requirement
from pytest_tpf.contract.jsonvalue import Json, JsonPath, dotted, fingerprint, mapped_texts, show, walk
from pytest_tpf.contract.values import meaning
from pytest_tpf.core.team_cases import sent_in_turn
from pytest_tpf.discovery.examples import answered_examples
from pytest_tpf.generate.examples import expected_status, items_in
from pytest_tpf.generate.ids import without_ids
from pytest_tpf.pipeline.types import FieldType
from pytest_tpf.report.model import Finding
from pytest_tpf.report.text import counted
from pytest_tpf.settings import Example

from . import sources


@requirement(
    "examples.expected",
    MUST,
    source=sources.TEAM,
    only=Only(lambda step: step.settings.examples, "steps with [[steps.X.examples]], and the orchestrator"),
)
def test_expected(step: Endpoint) -> str:
    """Each of the team's examples gives the fields or the status that it expects.

    Why: The team knows what its business rules must give, and no contract does.

    Fix: Fix the step, or the example if the rule has changed.
    """
    examples, answered = dict(enumerate(step.settings.examples, start=1)), answered_examples(step)
    calls = {
        number: Call(step.payload_of(items_in(one.input)), one.name or f"example {number}")
        for number, one in examples.items()
        if number not in answered
    }
    # In turn, since a later example may rest on an earlier one.
    replies, unsent = sent_in_turn(step, calls.values())
    answered |= zip(calls, replies, strict=False)
    if findings := [
        _waivable(found, examples[n], n)
        for n in sorted(answered)
        if (found := _miss(examples[n], answered[n]))
    ]:
        raise Broken(findings)
    if unsent:
        raise unsent
    return f"{counted(len(examples), 'example')} held"


def _waivable(finding: Finding, example: Example, number: int) -> Finding:
    """A waiver accepts this answer to this example, and no other."""
    seen = fingerprint([items_in(example.input), without_ids(finding.expected), without_ids(finding.got)])
    name = example.name or f"example {number}"
    return finding.model_copy(
        update={"field": name, "fingerprint": seen, "pattern": f"{name} gives {finding.got}"}
    )


def _miss(example: Example, reply: Reply) -> Finding | None:
    step = reply.endpoint
    if (status := expected_status(example, step.output_type)) is not None:
        return (
            None
            if _has_status(reply, status)
            else reply.finding("a refusal" if isinstance(status, str) else str(status))
        )
    # A field that is unique was sent with another value, and so comes back with that.
    given = dict(walk(items_in(example.input)))
    renewed = {given[path]: sent for path, sent in walk(reply.sent_items) if isinstance(given.get(path), str)}
    expected = mapped_texts(items_in(example.expect), lambda text, _: renewed.get(text, text))
    if not reply.served or (reply.flaws and not reply.is_null_result):
        return reply.finding(f"success, with {show(expected[0] if len(expected) == 1 else expected)}")
    items, found = list(reply.items), step.output_type.as_field()
    if not isinstance(example.expect, list):
        expected *= len(items) or 1
    if len(expected) != len(items):
        return reply.finding(counted(len(expected), "item"), counted(len(items), "item"))
    if not (unmatched := _unmatched(expected, items, found)):
        return None
    wanted, item = unmatched
    wrong = list(_differences(wanted, item, found, ()))
    return reply.finding(
        ", ".join(f"{dotted(path)} = {show(value)}" for path, value, _ in wrong),
        ", ".join(f"{dotted(path)} = {show(value)}" for path, _, value in wrong),
    )


def _has_status(reply: Reply, status: int | str) -> bool:
    if isinstance(status, str):
        # TPF's bridge hides a refusal behind its own 500 (K10).
        return reply.refused or reply.from_bridge
    if reply.endpoint.wire is WireName.INVOKE:
        return reply.served == (status < 300)
    return reply.http == status and (status >= 300 or reply.served)


def _unmatched(expected: list[Json], items: list[Json], found: FieldType) -> tuple[Json, Json] | None:
    """An expected item that no item of its own matches, in any order, and the nearest that is left."""
    misses = [[len(list(_differences(wanted, item, found, ()))) for item in items] for wanted in expected]
    owners: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for item in (item for item, count in enumerate(misses[wanted]) if not count and item not in tried):
            tried.add(item)
            if item not in owners or place(owners[item], tried):
                owners[item] = wanted
                return True
        return False

    left = [wanted for wanted in range(len(expected)) if not place(wanted, set())]
    if not left:
        return None
    nearest = min(set(range(len(items))) - owners.keys(), key=misses[left[0]].__getitem__)
    return expected[left[0]], items[nearest]


def _differences(
    wanted: Json, got: Json, found: FieldType, path: JsonPath
) -> Iterator[tuple[JsonPath, Json, Json]]:
    """Fields that the example does not name may hold anything."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        for name, value in wanted.items():
            yield from _differences(value, got.get(name), found.child(name), (*path, name))
    elif isinstance(wanted, list) and isinstance(got, list) and len(wanted) == len(got):
        for index, pair in enumerate(zip(wanted, got, strict=True)):
            yield from _differences(*pair, found.element, (*path, index))
    elif meaning(wanted, found.kind) != meaning(got, found.kind) or isinstance(wanted, bool) != isinstance(
        got, bool
    ):
        yield path, wanted, got
