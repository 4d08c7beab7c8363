"""Which function serves which step."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tpf.checks.line import Budget, Line
from pytest_tpf.contract.shapes import WireName, name_key, slug, split_named
from pytest_tpf.errors import SetupError
from pytest_tpf.settings import Settings
from pytest_tpf.targets.base import Target, TargetOptions
from pytest_tpf.targets.opening import is_plain_url, open_target, split_endpoint


@dataclass
class Function:
    line: Line
    # The route that its URL ended in, if the user named one endpoint and not a whole function.
    route: str | None = None
    by_url: bool = False
    # Whether its health check says that it is TPF. Known once it is ready.
    runs_tpf: bool = False


@dataclass
class Layout:
    """One deployment of a pipeline. The reference has one for each wire."""

    # The function of every step that has none of its own.
    default: Function | None = None
    named: dict[str, Function] = field(default_factory=dict)
    wire: WireName | None = None
    # Whether it is meant to hold only some steps, so that the others are not missed.
    partial: bool = False
    # Whether every step is known to be at its own route, and none at its function's bare URL.
    at_routes: bool = False

    def own_function(self, step: str) -> Function | None:
        return next(
            (function for name, function in self.named.items() if name_key(name) == name_key(step)), None
        )

    def function_of(self, step: str) -> Function | None:
        return self.own_function(step) or self.default

    @property
    def functions(self) -> list[Function]:
        return [*filter(None, [self.default]), *self.named.values()]


def target_specs(settings: Settings) -> dict[str | None, str]:
    """The target of each step that has one; None stands for the others."""
    given = [split_named(option) for option in settings.target]
    given += [(slug(name), step.target) for name, step in settings.steps.items() if step.target is not None]
    specs: dict[str | None, str] = {}
    for name, spec in given:
        if any(name_key(name or "") == name_key(earlier or "") for earlier in specs):
            raise SetupError(
                f"{name} is given two targets"
                if name
                else "two targets name no step. Say which step each is for: --tpf-target=STEP=TARGET"
            )
        specs[name] = spec.strip()
    for name, step in settings.steps.items():
        # A step that is started, signed or called in its own way needs the shared target opened for itself.
        is_named = any(name_key(name) == name_key(other or "") for other in specs)
        if None in specs and not is_named and (step.environment or step.auth or step.events):
            specs[slug(name)] = specs[None]
    return specs


class Opener:
    """Opens each function once, however many steps it serves, and closes them all with the run."""

    def __init__(self, settings: Settings, folder: Path, budget: Budget, stack: ExitStack) -> None:
        self._settings = settings
        self._folder = folder
        self._budget = budget
        self._stack = stack
        self._opened: list[tuple[str, TargetOptions, Line]] = []

    def options(self, step: str | None, environment: Mapping[str, str] | None = None) -> TargetOptions:
        settings, own = self._settings, self._settings.for_step(step or "")
        wire = own.wire or settings.wire
        return TargetOptions(
            auth=own.auth or settings.auth,
            containers=settings.containers,
            events=own.events or settings.events or ("bare" if wire is WireName.INVOKE else None),
            environment={**(environment or {}), **own.environment},
            folder=self._folder,
            timeout=own.timeout or settings.timeout,
        )

    def open(self, spec: str, options: TargetOptions) -> Function:
        address, route = split_endpoint(spec)
        line = next((line for *opened, line in self._opened if opened == [address, options]), None)
        if line is None:
            line = self.adopt(open_target(address, options)).line
            self._opened.append((address, options, line))
        return Function(line, route, is_plain_url(spec))

    def adopt(self, target: Target, lane: object = None) -> Function:
        self._stack.callback(target.close)
        return Function(Line(target, self._budget, lane))
