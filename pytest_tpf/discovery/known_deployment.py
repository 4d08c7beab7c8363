"""Opens a deployment whose steps are known already: the release before, or where a finding is replayed."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from pytest_tpf.calls.function import Function
from pytest_tpf.calls.run import Run
from pytest_tpf.contract.shapes import ORCHESTRATOR, WireName
from pytest_tpf.discovery.confining import seal, with_confined_steps
from pytest_tpf.discovery.dictionaries import Zips, dictionaries_of
from pytest_tpf.discovery.layout import Layout, Place
from pytest_tpf.discovery.opening import Opener
from pytest_tpf.discovery.readiness import wait_until_ready
from pytest_tpf.discovery.reference import load_reference, reference_layouts
from pytest_tpf.discovery.repository import BuiltRepository
from pytest_tpf.discovery.targets import Targets
from pytest_tpf.discovery.witnessing import relay
from pytest_tpf.pipeline.model import Pipeline
from pytest_tpf.settings import Settings


class KnownDeployment:
    """A function is started only when a step of it is asked for. Nothing is searched for, and no step is called.

    The settings of `run` must name no witness.
    """

    def __init__(
        self,
        texts: Sequence[str],
        pipeline: Pipeline,
        run: Run,
        folder: Path,
        stack: ExitStack,
        say: Callable[[str], None],
    ) -> None:
        self._opener = Opener(run, folder, stack)
        self._run = run
        self._settings = run.settings
        self._pipeline = pipeline
        self._say = say
        self._zips = Zips(folder, {})
        self._ready: set[Function] = set()
        self._behind_orchestrator: list[Function] = []
        self._layouts: dict[WireName | None, Layout] = {}
        # Its own, where it is a repository.
        self.pipeline: Pipeline | None = None
        self.targets = Targets.of(Settings(target=tuple(texts)))
        if spec := self.targets.reference:
            self._reference = stack.enter_context(closing(load_reference(spec.text)))
        else:
            # Here a file of outputs need not name an orchestrator.
            lenient = run.settings.with_step(ORCHESTRATOR, skip=True)
            self.targets = self.targets.resolved(lenient, pipeline, folder)
            if self.targets.repository:
                self._layouts[None] = self._repository_layout(folder)
            else:
                self._zips = Zips(folder, self.targets.functions)
                self._layouts[None] = self._opener.layout(self.targets.functions, None)
        self._confine()

    def _repository_layout(self, folder: Path) -> Layout:
        """Its zips, as its own pipeline file places them. Its orchestrator calls its own steps, through a witness."""
        assert self.targets.repository
        settings, root = self._settings, (folder / self.targets.repository.text).expanduser().resolve()
        is_its_own = settings.pipeline and settings.pipeline.resolve().is_relative_to(root)
        # An earlier release is meant to be old.
        build = settings.build.model_copy(update={"allow_stale": True})
        own = settings.model_copy(
            update={"build": build, "pipeline": settings.pipeline if is_its_own else None}
        )
        built = BuiltRepository.read(self.targets, own, folder)
        self.pipeline = built.pipeline
        self._zips = Zips(folder, {**built.functions, **self.targets.functions}, built.artifacts)
        layout = self._opener.layout({**built.functions, **self.targets.functions}, built.pipeline)
        if (witness := self._opener.witness) and built.pipeline:
            places = {step: place for step in built.pipeline.steps if (place := layout.own_place(step.name))}
            self._behind_orchestrator = [place.function for place in places.values()]
            relay(witness, {step: place.function for step, place in places.items()})
        return layout

    def place_of(self, step: str, wire: WireName) -> Place | None:
        return self._layout(wire).place_of(step)

    def launch(self, steps: Iterable[tuple[str, WireName]]) -> None:
        """Starts the functions of these steps side by side."""
        functions = {place.function for step, wire in steps if (place := self.place_of(step, wire))}
        self._run.pool.map(lambda function: function.target.launch(), functions)

    def ready_place(self, step: str, wire: WireName) -> Place | None:
        place = self.place_of(step, wire)
        behind = self._behind_orchestrator if step == ORCHESTRATOR else []
        for function in [*behind, place.function] if place else ():
            if function not in self._ready:
                wait_until_ready(function, self._say)
                self._ready.add(function)
        self._confine()
        if place and place.function.target.confinement and step != ORCHESTRATOR:
            self._run.dictionaries |= dictionaries_of(
                self._pipeline, self._zips, self._opener.stored_rows(), only=step
            )
        return place

    def confines(self, step: str) -> bool:
        return self._run.settings.is_confined(step)

    def _confine(self) -> None:
        layout = self._layouts.get(None, Layout())
        self._run.settings = with_confined_steps(self._settings, self._pipeline, layout)
        # By the new release's steps, whose calls the old one gets too.
        seal(self._settings, self._pipeline, layout, is_searched=True)

    def _layout(self, wire: WireName) -> Layout:
        if (spec := self.targets.reference) is None:
            return self._layouts[None]
        if wire not in self._layouts:
            settings = self._settings.model_copy(update={"wire": wire})
            (self._layouts[wire],) = reference_layouts(
                self._reference, spec.text, settings, self._opener, witnessed=False
            )
        return self._layouts[wire]
