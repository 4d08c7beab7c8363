"""Tells each zip of two builds which of its lines differ from the other build's."""

from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.discovery.known_deployment import KnownDeployment
from pytest_tpf.errors import SetupError
from pytest_tpf.targets.code import Code
from pytest_tpf.targets.jvm.changed_lines import compare_builds


def find_changed_code(deployment: Deployment, old: KnownDeployment) -> None:
    new_codes: list[Code] = []
    old_codes: list[Code] = []
    for step in deployment.endpoints:
        if not ((code := step.function.target.code) and code.is_measured):
            continue
        new_codes.append(code)
        place = old.place_of(step.name, step.wire)
        if place and (theirs := place.function.target.code) and theirs.classes:
            old_codes.append(theirs)
        elif place or not old.targets.repository:
            deployment.notes.append(
                f"The changed lines are not known: the old {step.name} is no zip of your classes."
            )
            return
    try:
        if new_codes:
            compare_builds(list(dict.fromkeys(new_codes)), list(dict.fromkeys(old_codes)))
    except SetupError as error:
        deployment.notes.append(f"The changed lines are not known: {error}")
