"""What a run prints."""

import os
from collections import Counter, defaultdict
from collections.abc import Generator

import pytest

from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.probe import Probe
from pytest_tpf.contract.jsonvalue import show
from pytest_tpf.contract.shapes import PROBE
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.plugin.checks import Check
from pytest_tpf.report.annotations import annotations
from pytest_tpf.report.measures import cost
from pytest_tpf.report.model import Report
from pytest_tpf.report.terminal import summary_lines
from pytest_tpf.report.text import counted, inert, some_of

# More rows than this would push the verdict's reasons off the screen.
_MOST_STEPS_LISTED = 8


class Terminal:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_brief = config.get_verbosity() < 1
        self.report: Report | None = None
        self.closing_remark: str | None = None

    @staticmethod
    def printable(text: str) -> str:
        return "\n".join(map(inert, text.split("\n")))

    def say(self, text: str) -> None:
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.ensure_newline()
            # pytest knows that a line of progress marks is open only if it began with a file's name.
            if self._config.get_terminal_writer().width_of_current_line:
                reporter.write("\n")
            reporter.write_line(inert(text))

    def show_steps(self, deployment: Deployment) -> None:
        is_dry = deployment.run.settings.dry_run
        rows = [_row(endpoint, is_dry) for endpoint in deployment.endpoints]
        rows += [(step.name, step.shape or "?", "-", "not called") for step in deployment.uncalled]
        if self._is_brief and not is_dry and len(rows) > _MOST_STEPS_LISTED:
            names = dict.fromkeys(deployment.step_names)
            self.say(f"{counted(len(names), 'step')}: {some_of(names, 4)}")
            return
        widths = [max((len(row[column]) for row in rows), default=0) for column in range(3)]
        for *cells, rest in rows:
            self.say("  " + "  ".join([*map(str.ljust, cells, widths), rest]))

    def show_plan(self, deployment: Deployment, checks: list[Check]) -> None:
        suites: dict[str, Counter[str]] = defaultdict(Counter)
        for check in checks:
            suites[check.subject.label][check.requirement.suite] += 1
        self.say("TPF plan (a dry run: no step was run, and there is no verdict)")
        idle = {step.name: step.reason for step in deployment.uncalled}
        if isinstance(probe := deployment.others.get(PROBE), Probe) and not probe.has_target:
            idle[PROBE] = "it has no target, so its requirements are unverified"
        for label, counts in suites.items():
            if label not in idle:
                self.say(f"  {label}: {', '.join(f'{count} {suite}' for suite, count in counts.items())}")
        for label, reason in idle.items():
            self.say(f"  {label}: not called: {reason}")
        for endpoint in deployment.endpoints[:1]:
            self.say(
                f"The first input for {endpoint.name}: {endpoint.masked(show(endpoint.discovered.first_guess))}"
            )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        # After pytest's own, so that the verdict comes last.
        yield
        if self.report:
            if os.environ.get("GITHUB_ACTIONS") == "true":
                terminalreporter.write("".join(f"\n{command}" for command in annotations(self.report)) + "\n")
            terminalreporter.write_sep("=", "TPF FUNCTION contract")
            for text, style in summary_lines(self.report, self._is_brief):
                markup = {"light" if style == "dim" else style: True} if style else {}
                terminalreporter.write_line(text, **markup)
            hint = "Run with -v for details." if self._is_brief else None
            self.say(f"Cost: {cost(self.report)}.")
            if remarks := [remark for remark in (hint, self.closing_remark) if remark]:
                self.say(" ".join(remarks))


def _row(endpoint: Endpoint, is_dry: bool) -> tuple[str, str, str, str]:
    base, mark, query = endpoint.function.target.label.partition("?")
    is_url = base.startswith("http") and not base.endswith("/invocations")
    address = f"{base.rstrip('/')}{endpoint.path}{mark}{query}" if is_url else f"{base} {endpoint.path}"
    if is_dry:
        is_named = endpoint.run.settings.wire_of(endpoint.name)
        return endpoint.name, endpoint.shape, endpoint.wire + ("" if is_named else " (assumed)"), address
    found = f"input: {endpoint.discovered.source}" if endpoint.discovered.reply else "no call was accepted"
    return endpoint.name, endpoint.shape, endpoint.wire, f"{address.strip()}  ({found})"
