"""What stands for a step that has no match in the release before, and what a match tells of its wire."""

from typing import TypeAlias

from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.outcomes import Broken, CannotJudge, NotApplicable, Unverified
from pytest_tpf.contract.shapes import WireName
from pytest_tpf.release.baseline import Baseline
from pytest_tpf.report.model import Finding
from pytest_tpf.report.text import some_of
from pytest_tpf.wires import WIRES

ADDED = "the old release has no such step"

Found: TypeAlias = dict[Endpoint, Baseline | Exception]


def new_step(step: Endpoint, removed: list[str], is_old_pipeline_known: bool = True) -> Exception:
    """It may be an old step under another name. One that gives what it takes can stand between any two."""
    is_between = step.input_type.name == step.output_type.name
    if step.is_orchestrator or (not removed and (is_old_pipeline_known or is_between)):
        return NotApplicable(ADDED)
    instead = f", and only it has {some_of(removed, 6)}" if removed else ", or has it under another name"
    advice = (
        f"If it was renamed, compare with a recording, or give its old URL as --tpf-against={step.name}=URL."
    )
    got = f"{ADDED}{instead}. {advice}"
    pattern = f"{step.name}: the step is new, and was compared with nothing"
    return Broken(
        [
            Finding(
                sent="",
                expected="a step to compare with",
                got=got,
                field="(step)",
                change="new",
                pattern=pattern,
            )
        ]
    )


def uncompared(step: Endpoint, why: str) -> Exception:
    """No release passes with a step that nothing has checked. An orchestrator's logic is in its steps."""
    is_covered = (
        step.is_orchestrator
        or (step.settings.acts and step.settings.examples)
        or step.discovered.reply is None
    )
    return Unverified(why) if is_covered else CannotJudge(f"it was not compared: {why}")


def has_guessed_wire(new: Endpoint) -> bool:
    is_named = new.run.settings.wire_of(new.name) or new.function.target.bare_events
    return isinstance(new.discovered.obstacle, CannotJudge) and not is_named


def settle_wire(new: Endpoint, wire: WireName) -> None:
    """A step that has begun to refuse every ordinary input does not show its wire, but its old release does."""
    if has_guessed_wire(new) and wire is not WireName.INVOKE:
        new.codec, new.wire = WIRES[wire](new.codec.step, new.path), wire
