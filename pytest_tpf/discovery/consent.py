"""Stops a run before it calls a step that may do something irreversible, until the settings decide."""

from collections.abc import Iterable

from pytest_tpf.contract.shapes import ORCHESTRATOR
from pytest_tpf.discovery.layout import Layout
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.acting import calls_are_real, irreversible_action, undeclared_actors
from pytest_tpf.report.text import some_of
from pytest_tpf.settings import Settings
from pytest_tpf.settings_file import FILE_NAME


def require_consent(steps: Iterable[str], layout: Layout, settings: Settings) -> None:
    actors = _reached_actors(steps, layout, settings)
    if not settings.dry_run and (names := list(filter(irreversible_action, actors))):
        raise SetupError(_question(names))


def cautions(steps: Iterable[str], layout: Layout, settings: Settings) -> list[str]:
    """For the header of a run that goes on."""
    actors = _reached_actors(steps, layout, settings)
    stopping = list(filter(irreversible_action, actors))
    lines = ["A real run would stop here:", *_question(stopping).split("\n")] if stopping else []
    if others := [name for name in actors if name not in stopping]:
        lines.append(
            f"may have side effects, judging by the name: {some_of(others, 8)}. "
            "Set side_effects = true or false under [steps.NAME]."
        )
    return lines


def _reached_actors(steps: Iterable[str], layout: Layout, settings: Settings) -> list[str]:
    # The URL of one endpoint reaches a step only once it is known whose it is.
    serves_all = layout.default is not None and not layout.default.route
    return [
        name
        for name in undeclared_actors(steps, settings)
        if calls_are_real(settings, name)
        and (serves_all or layout.own_place(name) or layout.own_place(ORCHESTRATOR))
    ]


def _question(names: list[str]) -> str:
    lines = [f"{name} {irreversible_action(name)}, judging by its name." for name in names]
    lines.append(f"A run calls a step hundreds of times. Say in {FILE_NAME} whether those calls are real:")
    for name in names:
        table = name if name.isascii() else f'"{name}"'
        lines += ["", f"  [steps.{table}]", "  side_effects = true   # at most 15 calls. false: the full run"]
    return "\n".join([*lines, "", "Or, if nothing that this target does is real, add --tpf-harmless."])
