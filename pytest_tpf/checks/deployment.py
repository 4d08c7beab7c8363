"""Everything that a run has found to judge."""

from dataclasses import dataclass, field

from pytest_tpf.checks.endpoint import Endpoint
from pytest_tpf.checks.subject import Subject, UncalledStep
from pytest_tpf.contract.shapes import ORCHESTRATOR, WireName, name_key
from pytest_tpf.errors import SetupError, unknown_name
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.report.model import Outcome
from pytest_tpf.settings import Settings


@dataclass
class Deployment:
    pipeline: Pipeline | None
    settings: Settings
    # The steps in order, then the orchestrator. The reference has each step once for each wire.
    endpoints: list[Endpoint] = field(default_factory=list)
    uncalled: list[UncalledStep] = field(default_factory=list)
    # The probe and the build, by the kind of subject that each is.
    others: dict[str, Subject] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def step(self, name: str, wire: WireName | str | None = None) -> Endpoint:
        """The endpoint of a step, named in any spelling; on the first of its wires unless one is named."""
        for endpoint in self.endpoints:
            if name_key(endpoint.name) == name_key(name) and wire in (None, endpoint.wire):
                return endpoint
        for step in self.uncalled:
            if name_key(step.name) == name_key(name):
                raise SetupError(f"{step.name} cannot be called: {step.reason}")
        raise SetupError(
            unknown_name("step", f"{name}@{wire}" if wire else name, map(self.label, self.endpoints))
        )

    @property
    def orchestrator(self) -> Endpoint:
        return self.step(ORCHESTRATOR)

    @property
    def step_names(self) -> list[str]:
        return [*(endpoint.name for endpoint in self.endpoints), *(step.name for step in self.uncalled)]

    @property
    def has_missing_steps(self) -> bool:
        return any(step.outcome is Outcome.ERROR for step in self.uncalled)

    def subjects(self, kind: str) -> list[Subject]:
        if kind in ("step", ORCHESTRATOR):
            return [endpoint for endpoint in self.endpoints if kind == "step" or endpoint.is_orchestrator]
        return [self.others[kind]] if kind in self.others else []

    def label(self, subject: Subject) -> str:
        on_several_wires = any(e.name == subject.name and e is not subject for e in self.endpoints)
        return f"{subject.name}@{subject.wire}" if on_several_wires else subject.name
