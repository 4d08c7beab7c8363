"""Runs each requirement's test, and tells the report and pytest how it ended."""

import datetime
import os
import time
import traceback
from collections.abc import Generator
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import pytest

from pytest_tpf.calls.log import calling_for
from pytest_tpf.calls.outcomes import Broken, CannotJudge, NotApplicable, Unverified
from pytest_tpf.contract.requirements import Phase
from pytest_tpf.plugin.ahead import RunAhead
from pytest_tpf.plugin.checks import Check
from pytest_tpf.plugin.collection import CHECK, is_built_in
from pytest_tpf.plugin.own_output import mask, redactor_for
from pytest_tpf.plugin.progress import IS_REPEAT, OUTCOME
from pytest_tpf.plugin.reporting import RunRecord
from pytest_tpf.report.grouping import cause_of
from pytest_tpf.report.model import Outcome, Result
from pytest_tpf.report.redaction import Redactor
from pytest_tpf.report.terminal import problem_lines
from pytest_tpf.report.verdict import failing_outcomes
from pytest_tpf.report.waivers import waived

_STARTED = pytest.StashKey[Future[str]]()
_RESULT = pytest.StashKey[Result]()
_MAY_NOT_RUN = {"skip", "skipif", "xfail"}


class Running:
    def __init__(self, record: RunRecord, ahead: RunAhead) -> None:
        self._record = record
        self._settings = record.settings
        self._ahead = ahead
        self._item_started_at = time.time()
        self._causes_told: set[object] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if self._settings.dry_run:
            return True
        option = session.config.option
        is_debugged = any(
            getattr(option, name, False) for name in ("usepdb", "trace", "setuponly", "setupplan")
        )
        if not (session.testsfailed or is_debugged):
            # A team's tests run in their place, with their own output, fixtures and order. The log's readers follow.
            has_own_tests = not all(map(is_built_in, session.items))
            self._start(session, {Phase.FIRST, Phase.LATE} if has_own_tests else set(Phase))
        return None

    def _start(self, session: pytest.Session, phases: set[Phase]) -> None:
        items = {
            item.stash[CHECK]: item
            for item in session.items
            if isinstance(item, pytest.Function)
            and is_built_in(item)
            and item.stash[CHECK].requirement.phase in phases
            and _MAY_NOT_RUN.isdisjoint(marker.name for marker in item.iter_markers())
        }
        tests = {check: partial(item.obj, check.subject) for check, item in items.items()}
        for check, future in self._ahead.start(tests).items():
            items[check].stash[_STARTED] = future

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._item_started_at = time.time()
        with calling_for(item.name.partition("[")[0]):
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if _STARTED not in item.stash:
            self._ahead.wait()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        check, test = pyfuncitem.stash.get(CHECK, None), pyfuncitem.obj
        if check is None:
            return (yield)

        def judged(**arguments: object) -> None:
            __tracebackhide__ = True
            started = pyfuncitem.stash.get(_STARTED, None)
            try:
                remark = started.result() if started else check.run(partial(test, **arguments))
            except (Exception, SystemExit, pytest.fail.Exception) as error:
                if isinstance(error, pytest.exit.Exception | pytest.xfail.Exception):
                    raise
                result = pyfuncitem.stash[_RESULT] = _located(
                    self._result_of(check, error), pyfuncitem, error
                )
                if self._fails_the_test(result) or pyfuncitem.get_closest_marker("xfail"):
                    raise
                if isinstance(error, Unverified | NotApplicable):
                    pytest.skip(result.message)
            else:
                pyfuncitem.stash[_RESULT] = check.result(Outcome.PASSED, check.subject.masked(remark))

        pyfuncitem.obj = judged
        try:
            return (yield)
        finally:
            pyfuncitem.obj = test

    def _result_of(self, check: Check, error: BaseException) -> Result:
        if isinstance(error, AssertionError | pytest.fail.Exception) and not isinstance(error, Broken):
            return check.broke_with(self._redactor().text(str(error)) or "a failed assertion")
        return check.result_of(error)

    def _redactor(self) -> Redactor:
        assert self._record.deployment
        return redactor_for(self._record.deployment, self._item_started_at)

    def _as_reported(self, result: Result) -> Result:
        return waived(result, self._settings.waivers, datetime.date.today())

    def _fails_the_test(self, result: Result) -> bool:
        return self._as_reported(result).outcome in {Outcome.ERROR, *failing_outcomes(self._settings.strict)}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        check = item.stash.get(CHECK, None)
        if check and (call.when == "call" or not report.passed):
            self._note_result(check, item, call, report)
        if report.sections or (report.longrepr and not (is_built_in(item) and hasattr(report, OUTCOME))):
            mask(report, self._redactor())
        return report

    def _note_result(
        self, check: Check, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
    ) -> None:
        error = call.excinfo.value if call.excinfo else None
        result = item.stash.get(_RESULT, None) if call.when == "call" else None
        if result is None:
            result = _without_result(check, error)
        elif not hasattr(report, "wasxfail") and (
            error is None or report.skipped or _is_outcome(error, item)
        ):
            reported = self._as_reported(result)
            setattr(report, OUTCOME, reported.outcome.value)
            setattr(report, IS_REPEAT, cause_of(reported) in self._causes_told)
            self._causes_told.add(cause_of(reported))
            if report.failed and error and not item.config.option.fulltrace:
                report.longrepr = "\n".join(line.text for line in problem_lines(result)[1:]).lstrip()
        if call.when != "teardown" or not self._record.has_broken(check):
            self._record.add_result(result)


def _without_result(check: Check, error: BaseException | None) -> Result:
    """The test was not run, or a fixture failed. Neither may count as a pass, nor let the verdict be one."""
    if error is None or isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
        reason = f" ({error})" if error and str(error) else ""
        return check.result(Outcome.ERROR, check.subject.masked(f"its test was skipped{reason}"))
    cause = getattr(error, "argname", None) and f"there is no fixture named {vars(error)['argname']}"
    return check.result(
        Outcome.ERROR, check.subject.masked(f"a fixture of its test failed: {cause or error!r}")
    )


def _is_outcome(error: BaseException, item: pytest.Item) -> bool:
    """Whether it says all that there is to say. A team's own failures keep pytest's traceback."""
    return isinstance(error, CannotJudge | Unverified) or (
        isinstance(error, AssertionError) and is_built_in(item)
    )


def _located(result: Result, item: pytest.Function, error: BaseException) -> Result:
    """With the line of the test's own file at which it ended, and the node id that runs it again."""
    if result.outcome not in (Outcome.FAILED, Outcome.WARNED, Outcome.ERROR):
        return result
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if Path(frame.f_code.co_filename) == item.path]
    node_id = item.nodeid
    if not is_built_in(item):
        path = os.path.relpath(item.path, item.config.invocation_params.dir)
        node_id = f"{Path(path).as_posix()}::{node_id.partition('::')[2]}"
    line = lines[0] if lines else (item.location[1] or 0) + 1
    return result.model_copy(update={"test": node_id, "location": f"{node_id.partition('::')[0]}:{line}"})
