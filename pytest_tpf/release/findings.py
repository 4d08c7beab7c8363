"""One finding for each field that has changed: the smallest input, old beside new, and the pattern."""

from collections.abc import Iterator
from contextlib import suppress

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.observation import Observation
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.contract.fields import ITEM_COUNT, Field
from pytest_tpf.contract.jsonvalue import Json, fingerprint
from pytest_tpf.contract.secrets import is_secret_path
from pytest_tpf.contract.values import values_text
from pytest_tpf.core.behaviour import Behaviour, Sample
from pytest_tpf.core.diff import ORDER, PAIRING, STATUS
from pytest_tpf.core.learning import learnt
from pytest_tpf.core.minimise import described, minimise
from pytest_tpf.generate.ids import without_ids
from pytest_tpf.recording.answers import in_words
from pytest_tpf.release.changes import ChangeFinder, Pair
from pytest_tpf.release.comparison import Comparison
from pytest_tpf.release.patterns import how_it_changed, where_it_changed
from pytest_tpf.report.model import Finding
from pytest_tpf.report.redaction import MASK
from pytest_tpf.report.text import counted, some_of

_CALLS_TO_MINIMISE = 30
_NEARLY_ALL = 0.8
_OUTCOMES = {"served": "a success", "refused": "a refusal", "crashed": "a crash", "hidden": "a crash"}


def findings_of(comparison: ChangeFinder, changes: dict[Field, list[Pair]]) -> list[Finding]:
    """Several changes may be to one field, such as to a list's length and its values. The commonest stands for them."""
    by_label: dict[str, list[Field]] = {}
    for field in sorted(changes, key=lambda field: -len(changes[field])):
        label = (
            "(items)"
            if field == ITEM_COUNT
            else "(order)"
            if field == PAIRING
            else field.dotted or "the item"
        )
        by_label.setdefault(f"{comparison.target}: {label}" if comparison.target else label, []).append(field)
    return [
        _finding(comparison, fields[0], changes[fields[0]], _CALLS_TO_MINIMISE // len(by_label)).model_copy(
            update={
                "field": label,
                "fingerprint": fingerprint(
                    [_answers(comparison, one, changes[one]) for one in sorted(fields)]
                ),
            }
        )
        for label, fields in by_label.items()
    ]


def _answers(comparison: ChangeFinder, field: Field, showing: list[Pair]) -> Json:
    """What a waiver approves: these old answers, and these new ones. Ids, which each run makes anew, are left out."""
    asked = [pair.sample for pair in showing[:: max(len(showing) // 3, 1)][:3]] * (
        not comparison.step.effects
    )
    if any(field not in comparison.differences(pair) for pair in comparison.paired(asked)):
        return "only now and then"
    again = comparison.paired(asked[:1], with_fresh_ids=True)
    own = Behaviour([Sample(showing[0].new, [pair.new for pair in again])])
    if field in comparison.behaviour.unstable | own.unstable:
        return how_it_changed(
            [(pair.old.output.get(field, []), pair.new.output.get(field, [])) for pair in showing]
        )

    def values(seen: Observation) -> str:
        sent = {
            value
            for some in seen.input.values()
            for value in some
            if isinstance(value, str) and len(value) > 6
        }
        output = seen.output.get(_shown_field(field, seen, seen), ()) if seen.outcome == "served" else ()
        return without_ids(str([seen.outcome, *("" if value in sent else str(value) for value in output)]))

    return sorted([values(pair.old), values(pair.new)] for pair in showing)


def _finding(comparison: ChangeFinder, field: Field, showing: list[Pair], calls: int) -> Finding:
    step, differing = comparison.step, set(showing)
    same = [one for one in comparison.pairs if one not in differing and (one.both_served or field == STATUS)]
    total, pair = len(showing) + len(same), showing[0]
    # A real output is shown as it was given.
    if (
        comparison.old_step
        and field not in comparison.behaviour.unstable
        and not (pair.sample.is_real_output or step.effects)
    ):
        pair = _smallest(comparison, field, pair, same, calls)
    if field == STATUS:
        subject, change = (
            "the answer",
            " or ".join(sorted({_OUTCOMES.get(one.new.outcome, "unreadable") for one in showing})),
        )
        was, now = in_words(pair.old), in_words(pair.new)
    else:
        sides = [(one.old.output.get(field, []), one.new.output.get(field, [])) for one in showing]
        is_value = field not in (ORDER, PAIRING) and not field.is_length
        subject = "the order of items or values" if field in (ORDER, PAIRING) else str(field)
        change = how_it_changed(sides) if is_value else "different"
        change += " throughout" * (change == "different" and len(showing) > total * _NEARLY_ALL > 10)
        was, now = _apart(pair, _shown_field(field, pair.old, pair.new, comparison.inexact))
    if comparison.target and field == ITEM_COUNT:
        subject, change = f"its write to {comparison.target}", _how_writes_changed(showing)
        was, now = (
            f"{counted(len(one.items), 'write')} to {comparison.target}" for one in (pair.old, pair.new)
        )
    elif comparison.target:
        subject = f"{subject} in its write to {comparison.target}"
    where = where_it_changed([one.old.input for one in showing], [one.old.input for one in same])
    pattern = f"{step.name}: {subject} is {change} in {len(showing)} of {counted(total, 'call')}"
    update = {"sent": step.masked(_described(comparison, pair)), "change": change}
    pattern = step.masked(f"{pattern}, only where {where}" if where else pattern)
    lines = step.evidence.changed_lines(
        pair.reply, [one.reply for one in showing], [one.reply for one in same]
    )
    return pair.reply.finding(was, now).model_copy(
        update=update | {"pattern": pattern, "changed_lines": lines}
    )


def _how_writes_changed(showing: list[Pair]) -> str:
    counts = [(len(pair.old.items), len(pair.new.items)) for pair in showing]
    if all(now < was for was, now in counts):
        return "incomplete" if any(now for _, now in counts) else "missing"
    if all(now > was for was, now in counts):
        return "repeated" if any(was for was, _ in counts) else "new"
    return "different"


def _shown_field(
    field: Field, old: Observation, new: Observation, ignoring: set[Field] | None = None
) -> Field:
    """For a change of order, the first field that has moved."""
    if field not in (ORDER, PAIRING):
        return field
    was, now = old.output, new.output
    return next((one for one in was if was[one] != now.get(one) and one not in (ignoring or ())), ITEM_COUNT)


def _apart(pair: Pair, field: Field) -> tuple[str, str]:
    """The old and the new values, from the first at which they differ."""
    was, now = pair.old.output.get(field, []), pair.new.output.get(field, [])
    start = next((at for at, (one, other) in enumerate(zip(was, now, strict=False)) if one != other), 0)
    label = f"{field}, from value {start + 1} on," if start else str(field)
    if is_secret_path(field) and not field.is_length and was and now:
        return f"{label} = {MASK}", f"another value in {label}"
    return f"{label} = {values_text(was[start:])}", f"{label} = {values_text(now[start:])}"


def _smallest(comparison: ChangeFinder, field: Field, pair: Pair, same: list[Pair], calls: int) -> Pair:
    """The calls that do not show it go into `same`, since they tell where it begins."""
    assert comparison.old_step
    old_step, space = comparison.old_step, learnt(comparison.old_step).space

    def shows(payload: Json) -> Pair | None:
        olds = old_step.call_all([Call(space.with_fresh_ids(payload), "a varied input", optional=True)])
        for smaller in comparison.paired(list(map(Sample, olds))):
            if field in comparison.differences(smaller):
                return smaller
            same.extend([smaller] * smaller.both_served)
        return None

    return minimise(pair.old.payload, space.base, shows, calls) or pair


def _described(comparison: ChangeFinder, pair: Pair) -> str:
    """The ids that we put into an input's texts are not what is special about it."""
    usual = [comparison.valid_input]
    with suppress(CannotJudge, Unverified):
        usual += [learnt(comparison.old_step).space.base] if comparison.old_step else []
    return min((described(pair.old.payload, one) for one in usual), key=len)


def notes_on(comparison: Comparison) -> Iterator[str]:
    """What has changed without breaking a caller, and what was not compared."""
    label = comparison.step.label
    if added := sorted(map(str, comparison.added)):
        yield f"Compatible: {label} gives the new {'fields' if added[1:] else 'field'} {some_of(added, 12)}."
    if served := list(filter(comparison.is_newly_served, comparison.pairs)):
        example = _described(comparison, served[0])
        inputs = counted(len(served), "input")
        yield f"Compatible: {label} accepts {inputs} that the old release did not, such as {example}."
    if inexact := sorted(map(str, comparison.inexact - comparison.behaviour.clocks)):
        yield f"{label} returns non-deterministic {some_of(inexact, 12)}, so those values were not compared."
    if comparison.step.effects:
        inputs = counted(len(comparison.pairs), "input")
        yield f"{label} has side effects, so it was compared on only {inputs}. Its examples can cover the rest."
