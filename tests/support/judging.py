"""Runs the engine in this process, without pytest around it, which is quicker."""

from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from pytest_tpf.discovery.discover import Discovery
from pytest_tpf.plugin.ahead import RunAhead
from pytest_tpf.plugin.catalogue import built_in_tests
from pytest_tpf.plugin.checks import Check, subjects_of
from pytest_tpf.plugin.reporting import RunRecord
from pytest_tpf.recording.recorder import explore_for_recording, recording_of
from pytest_tpf.recording.stored import packed
from pytest_tpf.release.discover import with_old_release
from pytest_tpf.report.model import BROKEN, Outcome
from pytest_tpf.report.writing import write_reports
from pytest_tpf.settings import Settings

EMPTY_FOLDER = Path(__file__).parent
TESTS = {requirement.id: (requirement, test) for requirement, test in built_in_tests()}


def _ignore(text):
    pass


@contextmanager
def discovered(target, folder=EMPTY_FOLDER, **settings):
    with ExitStack() as stack:
        settings = Settings.model_validate({"target": target, **settings})
        yield with_old_release(Discovery(settings, folder, stack, _ignore), folder, stack, _ignore)


def judge(target, only="*", folder=EMPTY_FOLDER, **settings):
    """The report of a run. `only` is a pattern for `requirement[step]`, with < > for the brackets."""
    with discovered(target, folder, **settings) as deployment:
        return judge_deployment(deployment, only)


def keep_recording(target, into, only="none", folder=EMPTY_FOLDER, steps_named="*", **settings):
    """Leaves a report's folder, with the recording of the steps that a pattern names, and gives the report."""
    with discovered(target, folder, report=into, **settings) as deployment:
        report = judge_deployment(deployment, only)
        named = [one for one in deployment.endpoints if fnmatch(one.name, steps_named)]
        chosen = replace(deployment, endpoints=named)
        write_reports(report, into, packed(recording_of(deployment, report, explore_for_recording(chosen))))
        return report


def judge_deployment(deployment, only="*"):
    record, chosen = RunRecord(deployment.run.settings), {}
    record.deployment, record.run = deployment, deployment.run
    for one, test in TESTS.values():
        for subject in subjects_of(one, deployment):
            record.add_to_plan(check := Check(one, subject))
            label = f"{one.id}<{subject.label}>"
            if not check.exemption and any(fnmatch(label, pattern) for pattern in only.split(",")):
                chosen[check] = partial(test, subject)
    with closing(RunAhead(record.settings.concurrency)) as ahead:
        for check, future in ahead.start(chosen).items():
            record.add_result(_result(check, future.result))
    return record.report()


def ask(requirement_id, subject):
    """The result of one requirement."""
    requirement, test = TESTS[requirement_id]
    check = Check(requirement, subject)
    return _result(check, partial(check.run, partial(test, subject)))


def first_broken(requirement_id, deployment):
    """Asks one subject after another, and no more than it takes."""
    requirement = TESTS[requirement_id][0]
    subjects = [one for one in subjects_of(requirement, deployment) if not Check(requirement, one).exemption]
    # The last step is the simplest, and an orchestrator the slowest.
    subjects.sort(key=lambda subject: subject.name != "issue-invoice")
    results = (ask(requirement_id, subject) for subject in subjects)
    return next((result for result in results if result.outcome in BROKEN), None)


def _result(check, outcome):
    try:
        return check.result(Outcome.PASSED, outcome())
    except Exception as error:
        return check.result_of(error)


def having(report, *outcomes):
    return [result for result in report.results if result.outcome in outcomes]


def broken(report):
    return having(report, "failed", "warned")


def result_of(report, requirement, step=None):
    (result,) = [r for r in report.results if r.requirement == requirement and step in (None, r.step)]
    return result


def outcomes(report):
    return {result.key: result.outcome for result in report.results}
