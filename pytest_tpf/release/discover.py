"""Finds a deployment, and then each of its steps in the release before."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.discovery.discover import Discovery
from pytest_tpf.errors import SetupError
from pytest_tpf.release.old_release import OldRelease


def with_old_release(
    discovery: Discovery, folder: Path, stack: ExitStack, say: Callable[[str], None]
) -> Deployment:
    settings = discovery.run.settings
    if not settings.against:
        return discovery.discover()
    old = OldRelease(settings.against, folder)
    with _about_the_old_release():
        old.read()

    def announce(calls: int) -> None:
        for line in old.header_lines or [
            f"  and at most {calls:,} to the old release, all of them valid-looking"
        ]:
            say(line)

    deployment = discovery.discover(announce)
    if not settings.dry_run:
        with _about_the_old_release():
            old.find(deployment, discovery.most_calls_to_steps, stack, say)
    return deployment


@contextmanager
def _about_the_old_release() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise SetupError(f"--tpf-against: {error}") from None
