"""Finds a deployment, and then each of its steps in the release before."""

import datetime
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from pytest_tpf.calls.outcomes import NotApplicable
from pytest_tpf.calls.subject import preset
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.discovery.dictionaries import match_dictionaries
from pytest_tpf.discovery.discover import Discovery
from pytest_tpf.discovery.known_deployment import KnownDeployment
from pytest_tpf.errors import SetupError
from pytest_tpf.release.baseline import baseline_of
from pytest_tpf.release.changed_code import find_changed_code
from pytest_tpf.release.live_release import find_live, run_beside
from pytest_tpf.release.recorded_release import find_recorded, read_recorded_runs
from pytest_tpf.report.text import some_of


def with_old_release(
    discovery: Discovery, folder: Path, stack: ExitStack, say: Callable[[str], None]
) -> Deployment:
    settings = discovery.run.settings
    if not settings.against:
        return discovery.discover()
    with _about_the_old_release():
        runs = read_recorded_runs(settings.against, folder)

    def announce(calls: int) -> None:
        # So that a comparison with the wrong release is seen.
        for one in runs:
            say(
                f"baseline: {one.path}, recorded {one.report.started_at.astimezone(datetime.UTC):%Y-%m-%d %H:%M} UTC"
            )
        if not runs:
            say(f"  and at most {calls:,} to the old release, none of them malformed")

    deployment = discovery.discover(announce)
    if settings.dry_run:
        return deployment
    assert deployment.pipeline
    deployment.old_reports = [one.report for one in runs]
    with _about_the_old_release():
        if runs:
            found = find_recorded(runs, deployment, deployment.pipeline)
        else:
            run = stack.enter_context(closing(run_beside(deployment.run, discovery.most_calls_to_steps)))
            deployment.run.of_old_release = run
            old = KnownDeployment(settings.against, deployment.pipeline, run, folder, stack, say)
            found = find_live(deployment, old, run)
            find_changed_code(deployment, old)
            match_dictionaries(deployment.run, run)
    for step, baseline in found.items():
        preset(baseline_of, step, baseline)
    if added := [step.name for step, one in found.items() if isinstance(one, NotApplicable)]:
        deployment.notes.append(f"New since the old release, and so not compared: {some_of(added, 12)}.")
    return deployment


@contextmanager
def _about_the_old_release() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise SetupError(f"--tpf-against: {error}") from None
