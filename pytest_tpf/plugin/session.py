"""Leads a run: discovers the deployment before collection, and ends with the report and the exit code."""

import signal
import threading
from collections.abc import Generator
from contextlib import ExitStack, closing
from types import FrameType

import pytest

from pytest_tpf.discovery.discover import Discovery
from pytest_tpf.errors import SetupError
from pytest_tpf.plugin.ahead import RunAhead
from pytest_tpf.plugin.collection import Collection
from pytest_tpf.plugin.last_report import keeps_last_report
from pytest_tpf.plugin.progress import Progress
from pytest_tpf.plugin.reporting import RunRecord
from pytest_tpf.plugin.running import Running
from pytest_tpf.plugin.terminal import Terminal
from pytest_tpf.recording.recorder import Explorations, explore_for_recording, recording_of
from pytest_tpf.recording.stored import packed
from pytest_tpf.release.discover import with_old_release
from pytest_tpf.report.model import Report, Verdict
from pytest_tpf.report.verdict import nothing_broke
from pytest_tpf.report.writing import append_step_summary, write_reports
from pytest_tpf.settings import Settings

_WHY_STOPPED = {
    pytest.ExitCode.INTERRUPTED: "it was interrupted",
    pytest.ExitCode.INTERNAL_ERROR: "pytest met an internal error",
    pytest.ExitCode.USAGE_ERROR: "pytest refused its command line",
}


class TpfPlugin:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._is_dry_by_option = bool(config.option.tpf_dry_run or config.option.collectonly)
        report = None if keeps_last_report(config.option) else settings.report
        is_dry = settings.dry_run or self._is_dry_by_option
        self._settings = settings.model_copy(update={"dry_run": is_dry, "report": report})
        self._config = config
        self._terminal = Terminal(config)
        config.pluginmanager.register(self._terminal, "tpf-terminal")
        config.pluginmanager.register(Progress(config), "tpf-progress")
        self._stack = ExitStack()
        config.add_cleanup(self._stack.close)
        self.record = RunRecord(self._settings)
        self._explorations: Explorations = {}
        # To be said as the run starts.
        self.notices: list[str] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, object, object]:
        for notice in self.notices:
            self._terminal.say(notice)
        self._stop_on_signals(session)
        try:
            folder = self._config.invocation_params.dir
            discovery = Discovery(self._settings, folder, self._stack, self._terminal.say)
            self.record.run = discovery.run
            self.record.deployment = deployment = with_old_release(
                discovery, folder, self._stack, self._terminal.say
            )
        except SetupError as error:
            self.record.stopped = str(error)
            raise pytest.UsageError(self._terminal.printable(str(error))) from None
        self._terminal.show_steps(deployment)
        ahead = self._stack.enter_context(closing(RunAhead(self._settings.concurrency)))
        self._config.pluginmanager.register(Collection(deployment, self.record), "tpf-collection")
        self._config.pluginmanager.register(Running(self.record, ahead), "tpf-running")
        collected = yield
        if self._settings.dry_run:
            self.record.stopped = self.record.stopped or "it was a dry run"
            self._terminal.show_plan(deployment, self.record.checks_to_run)
        return collected

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        ran = yield
        settings, deployment = self._settings, self.record.deployment
        is_wanted = self.record.is_whole if settings.record is None else settings.record
        if deployment and settings.report and is_wanted and not settings.dry_run:
            self._terminal.say("recording each step, for a later --tpf-against")
            self._explorations = explore_for_recording(deployment)
        return ran

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: pytest.ExitCode) -> None:
        self._stop_calls()
        gave_up = "pytest stopped at a failure" if session.shouldfail and session.items else None
        self.record.stopped = self.record.stopped or _WHY_STOPPED.get(exitstatus) or gave_up
        report = self.record.report()
        exit_code = self._exit_code(report, exitstatus)
        try:
            if self._settings.report:
                recording = recording_of(self.record.deployment, report, self._explorations)
                is_baseline = report.is_comparison_clean and any(
                    step.observations for step in recording.behaviours
                )
                report = report.model_copy(update={"is_baseline": is_baseline})
                content = packed(recording)
                # Rendering the report needs the room.
                del recording
                write_reports(report, self._settings.report, content, self.record.jacoco_xml)
                self._terminal.closing_remark = f"Report: {self._settings.report / 'report.html'}"
            if not self._settings.dry_run:
                append_step_summary(report)
        except SetupError as error:
            self._terminal.closing_remark = f"ERROR: {error}"
            exit_code = pytest.ExitCode.USAGE_ERROR
        session.exitstatus = exit_code
        if self.record.deployment and not self._settings.dry_run:
            self._terminal.report = report

    def _exit_code(self, report: Report, pytests_own: pytest.ExitCode) -> pytest.ExitCode:
        if pytests_own != pytest.ExitCode.OK or report.verdict is Verdict.PASS:
            return pytests_own
        if self._settings.dry_run:
            # A dry_run that was left in the settings file must not turn a CI job green.
            return pytest.ExitCode.OK if self._is_dry_by_option else pytest.ExitCode.NO_TESTS_COLLECTED
        is_filtered = len(report.results) < len(report.plan)
        return pytest.ExitCode.OK if is_filtered and nothing_broke(report) else pytest.ExitCode.TESTS_FAILED

    def _stop_calls(self) -> None:
        if self.record.run:
            self.record.run.limits.stopped.set()

    def _stop_on_signals(self, session: pytest.Session) -> None:
        """No call starts after Ctrl-C. A cancelled CI job still gets its report, and leaves no container behind."""

        def interrupt(number: int, frame: FrameType | None) -> None:
            self._stop_calls()
            # Python drops an exception that is raised while a finalizer runs.
            session.shouldstop = "interrupted"
            raise KeyboardInterrupt

        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._stack.callback(signal.signal, number, signal.signal(number, interrupt))
