"""A difference counts only when it follows the calls, time after time, beside a control."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pytest_tpf.calls.observation import Observation
from pytest_tpf.contract.fields import Field
from pytest_tpf.core.diff import STATUS, diff

Seen = TypeVar("Seen", bound=Observation)

# No counter, rota or coin keeps in step with this order.
_ORDER_OF_REPEATS = (1, 0, 0, 1, 0, 1, 1, 0, 0, 1)


@dataclass(frozen=True)
class Difference(Generic[Seen]):
    """Each side's calls. The last of them gave the result that differs."""

    control: Sequence[Seen]
    case: Sequence[Seen]
    fields: list[Field]


def confirm(
    control: Callable[[], Sequence[Seen]],
    case: Callable[[], Sequence[Seen]],
    ignoring: Collection[Field] = (),
    seen: tuple[Sequence[Seen], Sequence[Seen]] | None = None,
) -> Difference[Seen] | None:
    """Two ways to send the same content, and the fields in which each of them gives its own answer every time.

    Each makes some calls, of which the last is compared. `seen` is a first round that was made already.
    """
    sides = seen or (control(), case())
    results = sides[0][-1], sides[1][-1]
    fields = diff(results[0], results[1].with_ids_of(results[0]), ignoring)
    for side in _ORDER_OF_REPEATS:
        if not fields:
            return None
        moved = diff(results[side], (control, case)[side]()[-1].with_ids_of(results[side]))
        resized = any(field == STATUS or field.is_length for field in moved if field not in ignoring)
        fields = [] if resized else [field for field in fields if field not in moved]
    return Difference(*sides, fields) if fields else None
