"""What a function.zip that we start is told, beyond the settings. The `build` suite sees none of it."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from pytest_tpf.build.artifact import GENERATED_HANDLER, Artifact
from pytest_tpf.build.packaged import Packaged
from pytest_tpf.build.properties import Configuration, Unknown, variable_for
from pytest_tpf.contract.shapes import PROBE, service_key

_HANDLER = "quarkus.lambda.handler"
# How often it retries stays as it is. Its real waits would outlast the checks' timeout.
_SHORT_WAITS = {"retry-wait-ms": "1", "max-backoff": "2"}


def handler_choice(artifact: Artifact, step: str, environment: Mapping[str, str]) -> dict[str, str]:
    """The step's own handler, unless the settings choose one, or the zip chooses one that the team wrote."""
    handler = artifact.handler_of(step)
    if not handler or variable_for(_HANDLER) in environment:
        return {}
    with suppress(Unknown):
        chosen = _configuration(artifact, environment).get(_HANDLER)
        if chosen and chosen.text and not re.fullmatch(GENERATED_HANDLER, chosen.text) and step != PROBE:
            return {}
    return {variable_for(_HANDLER): handler}


def as_started(artifact: Artifact, environment: Mapping[str, str]) -> Packaged:
    gap = "application.yaml is not read" if artifact.has_yaml_configuration else None
    configuration = replace(_configuration(artifact, environment), gap=gap)
    return Packaged(artifact.label, configuration, artifact, environment_known=True, is_started_here=True)


def quick_recovery(orchestrator: Packaged) -> dict[str, str]:
    """Short waits between retries, and no circuit breaker, which one check's failures would open for the next."""
    defaults, *own = orchestrator.retry_scopes()
    general = {
        f"{defaults}.{name}": value for name, value in (_SHORT_WAITS | {"circuit.enabled": "false"}).items()
    }
    breakers = orchestrator.configuration.keys(r"pipeline\.resilience\.circuit\..+\.enabled")
    # No name in capitals can spell a step's class, and Quarkus takes a property's own name for a variable too.
    return {
        **{variable_for(key): value for key, value in general.items()},
        **{f"{scope}.{name}": value for scope in own for name, value in _SHORT_WAITS.items()},
        **dict.fromkeys(breakers, "false"),
    }


def sets_no_read_timeout(orchestrator: Packaged) -> bool:
    """Under Quarkus's name or MicroProfile's, for any client or profile."""
    configuration, anywhere = orchestrator.configuration, r"(?is).*read.?timeout.*"
    variables = (f"{name}={value}" for name, value in configuration.environment.items())
    return not (
        configuration.gap or configuration.keys(anywhere) or any(re.match(anywhere, one) for one in variables)
    )


def client_urls(artifact: Artifact, steps: Iterable[str], base_url: str, others_url: str) -> dict[str, str]:
    """Points each of an orchestrator's REST clients at `base_url`/STEP, or at `others_url` if it is no step's."""
    names = {service_key(step): step for step in steps}
    configuration, variables = _configuration(artifact, {}), {}
    for client in artifact.clients:
        step = names.get(service_key(client))
        key = f"quarkus.rest-client.{client}"
        # A uri outranks a url.
        for ending in ("url", "uri") if configuration.keys(re.escape(f"{key}.uri")) else ("url",):
            variables[variable_for(f"{key}.{ending}")] = f"{base_url}/{step}" if step else others_url
    return variables


def other_clients(artifact: Artifact, steps: Iterable[str]) -> list[str]:
    """The clients of aspects, such as persistence, which call functions that are no steps."""
    keys = set(map(service_key, steps))
    return [client for client in artifact.clients if service_key(client) not in keys]


def _configuration(artifact: Artifact, environment: Mapping[str, str]) -> Configuration:
    return Configuration(artifact.properties, environment, artifact.profile)
