"""A pipeline's steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pytest_tpf.contract.shapes import ORCHESTRATOR, RUN_PATH, Shape, WireName
from pytest_tpf.pipeline.types import PayloadType

# These need the QUEUE_ASYNC orchestrator.
QUEUED_KINDS = ("command", "await")


@dataclass(frozen=True)
class Remote:
    """What is declared of a step with `execution.mode: REMOTE`."""

    wire: WireName
    operator_id: str | None = None


@dataclass(frozen=True)
class Step:
    # As `slug` spells it.
    name: str
    shape: Shape
    input: PayloadType
    output: PayloadType
    # Where the `rest` wire may serve it, the likeliest first.
    routes: tuple[str, ...] = ()
    # Why there is nothing to call, as in "an await step has no endpoint".
    no_endpoint: str | None = None
    remote: Remote | None = None
    # How long TPF waits for a remote step, where `execution.timeoutMs` says.
    timeout_ms: int | None = None
    kind: str = "internal"
    # Whether its cardinality is SIDE_EFFECT.
    is_side_effect: bool = False


@dataclass(frozen=True)
class Pipeline:
    name: str
    # The file or URL that it was read from.
    source: str
    sha256: str | None
    steps: tuple[Step, ...]
    # The run endpoint, as a step from the first input to the last output. None if it cannot be known.
    orchestrator: Step | None = None
    platform: str | None = None
    transport: str | None = None
    # The checkpoint publications and subscriptions that it declares, as they are written.
    checkpoints: tuple[str, ...] = ()
    # Every object schema of its OpenAPI documents, by name.
    schemas: Mapping[str, PayloadType] = field(default_factory=dict, hash=False, repr=False)
    # Its `basePackage`.
    package: str | None = None

    @property
    def step_names(self) -> list[str]:
        return [step.name for step in self.steps]

    @property
    def all_steps(self) -> list[Step]:
        """The steps, then the orchestrator's run endpoint."""
        return [*self.steps, *filter(None, [self.orchestrator])]


def orchestrator_of(steps: Sequence[Step]) -> Step:
    """The run endpoint that TPF generates for these steps: the last change of cardinality sets its output."""
    streams_out = False
    for step in steps:
        if step.shape is not Shape.UNARY_UNARY:
            streams_out = step.shape.streams_out
    shape = Shape.of(steps[0].shape.streams_in, streams_out)
    return Step(ORCHESTRATOR, shape, steps[0].input, steps[-1].output, (RUN_PATH,))
