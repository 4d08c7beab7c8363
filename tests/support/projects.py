"""Small deployments, and a team's folder in which pytest and pytest-tpf judge them as they do for a user."""

import json
from collections.abc import Callable
from contextlib import ExitStack, chdir
from dataclasses import dataclass, field, replace
from itertools import count

import pytest
import tomlkit
import yaml

from benchmarks.corpus.deployment import Deployment
from benchmarks.corpus.kit import ORCHESTRATOR, Changes, Code, Failure
from pytest_tpf.cli import main
from pytest_tpf.targets.http.server import LoopbackServer


@dataclass(frozen=True)
class Step:
    name: str
    function: Callable
    takes: str
    gives: str
    cardinality: str = "ONE_TO_ONE"
    # Stands between a request and the step, as a key store does.
    wrapper: Callable | None = None


@dataclass(frozen=True)
class Release:
    """A type is written as "orderId:string lines:Line[]". `settings` are the team's, by step."""

    types: dict
    steps: tuple
    settings: dict = field(default_factory=dict)
    has_orchestrator: bool = False

    def definition(self):
        steps = [
            {
                "name": step.name.replace("-", " ").title(),
                "cardinality": step.cardinality,
                "inputTypeName": step.takes,
                "outputTypeName": step.gives,
            }
            for step in self.steps
        ]
        messages = {name: {"fields": _fields(text)} for name, text in self.types.items()}
        document = {"version": 2, "appName": "Small", "transport": "REST", "platform": "FUNCTION"}
        return yaml.safe_dump(document | {"messages": messages, "steps": steps}, sort_keys=False)

    def app(self):
        wrappers = {step.name: step.wrapper for step in self.steps if step.wrapper}
        wrappers |= {} if self.has_orchestrator else {ORCHESTRATOR: _not_found}
        functions = {step.name: step.function for step in self.steps}
        return Deployment(self.definition(), functions, Changes(wrappers=wrappers))

    def with_settings(self, step, **settings):
        return replace(self, settings=self.settings | {step: settings})


def one_step(function, takes, gives, cardinality="ONE_TO_ONE", wrapper=None, **types):
    """A release whose only step is called quote."""
    step = Step("quote", function, "Order", "Quote", cardinality, wrapper)
    return Release({**types, "Order": takes, "Quote": gives}, (step,))


def _fields(text):
    pairs = (word.split(":") for word in text.split())
    return [
        {"number": number, "name": name, "type": kind.removesuffix("[]"), "repeated": kind.endswith("[]")}
        for number, (name, kind) in enumerate(pairs, 1)
    ]


def _not_found(request, app):
    raise Failure("Not Found", Code.NOT_FOUND)


class Run:
    """What one run left in its report's folder."""

    def __init__(self, folder):
        self.folder = folder
        self.report = json.loads((folder / "report.json").read_text("utf-8"))
        self.verdict = self.report["verdict"]

    def results(self, requirement, step):
        return [r for r in self.report["results"] if (r["requirement"], r["step"]) == (requirement, step)]

    def outcome(self, requirement="release.same_results", step="quote"):
        (result,) = self.results(requirement, step)
        return result["outcome"]

    def changed_fields(self, step="quote"):
        """The fields that a failed comparison names."""
        failed = (r for r in self.results("release.same_results", step) if r["outcome"] == "failed")
        return {finding["field"] for result in failed for finding in result["findings"]}

    def having(self, *outcomes):
        """The ids of the requirements with any of these outcomes."""
        return {result["requirement"] for result in self.report["results"] if result["outcome"] in outcomes}


class Project(ExitStack):
    """Servers run until it is closed. The settings file keeps its waivers from run to run."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.settings_file, self._runs = folder, folder / "pytest-tpf.toml", count(1)
        self.settings_file.touch()

    def serve(self, release):
        return self.enter_context(LoopbackServer(release.app())).url

    def judge(self, release, against=None, only="", **settings):
        """`against` is a URL or a report's folder, and `only` is pytest's -k."""
        (self.folder / "pipeline.yaml").write_text(release.definition())
        return self.judge_target(self.serve(release), against, only, steps=release.settings, **settings)

    def judge_target(self, target, against=None, only="", **settings):
        waivers = tomlkit.parse(self.settings_file.read_text()).unwrap().get("waivers", [])
        self.settings_file.write_text(tomlkit.dumps(settings | ({"waivers": waivers} if waivers else {})))
        report = self.folder / f"run-{next(self._runs)}"
        options = [f"--tpf-target={target}", f"--tpf-report={report}", "-k", only]
        options += [f"--tpf-against={against}"] if against else []
        with chdir(self.folder), pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
            pytest.main(["-p", "tpf", "-p", "no:cacheprovider", "-q", *options])
        return Run(report)

    def baseline(self, release, how):
        """What --tpf-against takes: the release itself if `how` is "live", or else its recording."""
        if how == "live":
            return self.serve(release)
        return self.judge(release, only="callable", record=True).folder

    def compare(self, release, against, **settings):
        return self.judge(release, against, only="same_results", **settings)

    def tool(self, *arguments):
        """The exit code of a pytest-tpf command."""
        with chdir(self.folder):
            return main([str(argument) for argument in arguments])


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as project:
        yield project
