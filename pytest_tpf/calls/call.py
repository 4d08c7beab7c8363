"""A call to make, as data."""

from dataclasses import dataclass, replace

from pytest_tpf.contract.dependencies import Fault
from pytest_tpf.contract.edits import Edit, Malform, SetHeader
from pytest_tpf.contract.headers import Dispatch
from pytest_tpf.contract.jsonvalue import Json

_LONGEST_SHOWN_VALUE = 80


@dataclass(frozen=True, slots=True)
class Call:
    """One call, on whatever wire. Each `with` method gives a changed copy."""

    # An object, or a list of them for streaming input.
    payload: Json
    # What is special about it, for people. No logic reads this.
    about: str = "a valid call"
    # None gives the call fresh ids and a fresh key.
    dispatch: Dispatch | None = None
    edits: tuple[Edit, ...] = ()
    # The fields of the accepted input that hold an edge value in this call.
    edge_fields: tuple[str, ...] = ()
    # Whether to drop the call, and not give up, if a gateway refuses it or the wire cannot carry it.
    optional: bool = False
    # Whether it is part of a failure that we cause. It is sent only once, and its own failure is no surprise.
    staged: bool = False
    # What to inject into its calls to dependencies.
    fault: Fault | None = None
    # A 5xx that the app is known to give for it, and which so needs no repeat to be believed.
    known_failure: int | None = None
    # Whether it goes without the run's credentials.
    anonymous: bool = False
    # Whether it is worth one of the few calls that a step with side effects may be sent.
    may_act: bool = False
    # Whether the payload was sent before, and so keeps the unique values that it was given then.
    is_resent: bool = False

    def with_payload(self, payload: Json, about: str = "a changed input") -> "Call":
        return replace(self, payload=payload, about=about, is_resent=False)

    def with_header(self, name: str, *values: str | int, note: str = "") -> "Call":
        """Send a header once for each value."""
        texts = tuple(map(str, values))
        about = " and ".join(f"{name}: {_shown(text)}" for text in texts) + (f" ({note})" if note else "")
        return self.with_edit(SetHeader(name, texts), about)

    def without_header(self, *names: str) -> "Call":
        return replace(self, about=f"no {', '.join(names)}", edits=(*self.edits, *map(SetHeader, names)))

    def with_edit(self, edit: Edit, about: str) -> "Call":
        return replace(self, about=about, edits=(*self.edits, edit))

    def with_dispatch(self, dispatch: Dispatch) -> "Call":
        return replace(self, dispatch=dispatch)

    def with_fault(self, fault: Fault, about: str = "") -> "Call":
        return replace(self, fault=fault, staged=True, about=about or f"a call in which {fault}")

    def if_deliverable(self) -> "Call":
        return replace(self, optional=True)

    def sets_header(self, name: str) -> bool:
        return any(isinstance(edit, SetHeader) and edit.name == name for edit in self.edits)

    @property
    def malformation(self) -> str | None:
        """The name of the way in which its request is broken, if it is."""
        return next((edit.name for edit in self.edits if isinstance(edit, Malform)), None)


def _shown(value: str) -> str:
    return f"{len(value):,} characters" if len(value) > _LONGEST_SHOWN_VALUE else value or "(blank)"
