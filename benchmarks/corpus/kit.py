'''Makes a TPF-like deployment on the rest wire from a pipeline.yaml and one plain function a step.

A pipeline is a subpackage, found by its pipeline.yaml. Its input.json is a valid input, and its steps.py names
the functions:

    def quote_price(manifest: Item) -> Item:
        require(manifest["labels"], "labels is required")         # else 400
        return manifest | {"quoteId": uuid.uuid4()}               # only declared fields are written

    PIPELINE = Pipeline(__file__, {"quote-price": quote_price, ...})

A stream comes in as a list, and goes out as any iterable. Values are None, str, int, float, Decimal (a duration too,
in seconds), bytes, datetime.date, Instant, list and dict. A union's item has its discriminator under "type".
`raise Failure(message, Code.ALREADY_EXISTS)` picks a status, and any other exception is a 500.

Any other module of the subpackage lists variants in CORRECT or BUGS. A factory runs once for each run, so its
locals are that run's state. Calls overlap: guard the state with `locked`. Draw lots with SystemRandom, since
Hypothesis seeds the `random` module of this process.

    BUGS: list[Variant] = []

    @variant(BUGS, "build-manifest", source="https://...")
    def count_never_reset() -> Changes:
        """The count of labels is a field of the bean, and grows from call to call."""
        seen = []

        def build(labels: list[Item]) -> Item:
            seen.extend(labels)
            return build_manifest(labels) | {"labels": len(seen)}

        return Changes(steps={"build-manifest": locked(build)})

`Changes(wrappers={step: wrapper})` and `Changes(gateway=wrapper)` work on HTTP instead: `wrapper(request, app)`
gives the response. `PIPELINE.deploy(variant)` is the `app(request) -> response` that LoopbackServer serves, and
`python -m benchmarks.corpus freight/count-never-reset -v` judges it.
'''

import inspect
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import yaml

from benchmarks.corpus.deployment import (
    EVERY_STEP,
    ORCHESTRATOR,
    Changes,
    Deployment,
    StepFunction,
    current_request,
)
from benchmarks.corpus.failures import Code, Failure
from benchmarks.corpus.values import Instant, Item
from benchmarks.corpus.wire import (
    App,
    Wrapper,
    check_headers,
    edit_reply,
    header,
    items_of,
    media_type,
    refusal,
    reply,
    with_header,
)
from pytest_tpf.contract.messages import Request, Response

__all__ = [
    "EVERY_STEP",
    "ORCHESTRATOR",
    "PLAIN",
    "App",
    "Changes",
    "Code",
    "Failure",
    "Instant",
    "Item",
    "Pipeline",
    "Request",
    "Response",
    "Variant",
    "Wrapper",
    "check_headers",
    "current_request",
    "edit_reply",
    "header",
    "items_of",
    "locked",
    "media_type",
    "refusal",
    "reply",
    "require",
    "variant",
    "with_header",
]

P = ParamSpec("P")
R = TypeVar("R")
Factory = Callable[[], Changes]


@dataclass(frozen=True)
class Variant:
    name: str
    description: str
    # The step that it changes, ORCHESTRATOR or EVERY_STEP.
    step: str
    build: Factory
    # What the team would write in pytest-tpf.toml. It is merged into the pipeline's own.
    settings: Mapping[str, Any] = field(default_factory=dict)
    source: str | None = None
    # Fields that it declares beyond pipeline.yaml's: message -> field -> type.
    adds: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


PLAIN = Variant("plain", "The pipeline as it is written.", EVERY_STEP, Changes)


@dataclass(frozen=True)
class Pipeline:
    # Any file beside the pipeline.yaml.
    beside: str
    functions: Mapping[str, StepFunction]
    settings: Mapping[str, Any] = field(default_factory=dict)

    def definition(self, variant: Variant = PLAIN) -> str:
        """The text of the variant's pipeline.yaml."""
        document = yaml.safe_load(Path(self.beside).with_name("pipeline.yaml").read_text())
        for message, added in variant.adds.items():
            fields = (document.get("messages") or document["types"])[message]["fields"]
            for name, kind in added.items():
                fields.append({"number": len(fields) + 1, "name": name, "type": kind})
        return yaml.safe_dump(document, sort_keys=False)

    def settings_for(self, variant: Variant) -> dict[str, Any]:
        return _merged(self.settings, variant.settings)

    def valid_input(self) -> bytes:
        """JSON that the first step of every variant serves."""
        return Path(self.beside).with_name("input.json").read_bytes()

    def deploy(self, variant: Variant = PLAIN) -> App:
        return Deployment(self.definition(variant), self.functions, variant.build())


def variant(into: list[Variant], step: str, **details: Any) -> Callable[[Factory], Factory]:
    """Lists a factory as a Variant, with its own name and docstring. `details` are settings, source and adds."""

    def add(build: Factory) -> Factory:
        description = " ".join((inspect.getdoc(build) or "").split())
        into.append(Variant(build.__name__.replace("_", "-"), description, step, build, **details))
        return build

    return add


def require(condition: object, message: str) -> None:
    """A business rule: 400 unless it holds."""
    if not condition:
        raise Failure(message)


def locked(function: Callable[P, R]) -> Callable[P, R]:
    """One call at a time. A generator's body would run after the lock is released, so return a list."""
    lock = threading.Lock()

    def in_turn(*args: P.args, **kwargs: P.kwargs) -> R:
        with lock:
            return function(*args, **kwargs)

    return in_turn


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = {key for key in over if isinstance(base.get(key), Mapping) and isinstance(over[key], Mapping)}
    return {**base, **over, **{key: _merged(base[key], over[key]) for key in both}}
