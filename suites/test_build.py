"""The functions were built and configured as FUNCTION mode needs. These checks call nothing."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from pytest_tpf.api import MUST, SHOULD, Broken, NotApplicable, Unverified, requirement
from pytest_tpf.build.hardening import LEAK
from pytest_tpf.build.packaged import LONGEST_INVOCATION_SECONDS, Packaged
from pytest_tpf.build.properties import Configuration, Unknown, Value, variable_for
from pytest_tpf.contract.shapes import name_key
from pytest_tpf.discovery.build import NEEDS_ZIP, Build, is_local
from pytest_tpf.pipeline.model import QUEUED_KINDS
from pytest_tpf.report.model import Finding

from . import sources

_LAMBDA = "quarkus-amazon-lambda"
_HTTP_BRIDGE = "quarkus-amazon-lambda-http"
_XRAY = "quarkus-amazon-lambda-xray"
_HANDLER = "quarkus.lambda.handler"
_STARTUP_TIMEOUT = "pipeline.health.startup-timeout"
_STEP_URL = r'quarkus\.rest-client\."?(process|observe)-.*\.ur[li]'
_STEP_URL_VARIABLE = r"QUARKUS_REST_CLIENT_+(PROCESS|OBSERVE)_\w+_UR[LI]"
_URLS_UNKNOWN = "the steps' URLs are set on deployment. Give them under [build.environment]."
_NUMBER = r"(\d{1,19}(?:\.\d{1,9})?)"


def _broken(build: Build, read: str, expected: str, got: str, *, suggestive: bool = False) -> Broken:
    finding = Finding(sent=build.masked(f"nothing; read {read}"), expected=expected, got=build.masked(got))
    return Broken([finding], SHOULD if suggestive else None)


def _each(build: Build, judge: Callable[[Packaged], str], functions: Iterable[Packaged] | None = None) -> str:
    """Judge every function. One that breaks outweighs one that cannot be read, and that one a pass."""
    seen: dict[str, list[str]] = {}
    broken: list[Broken] = []
    unread: list[str] = []
    for function in build.functions if functions is None else functions:
        try:
            seen.setdefault(judge(function), []).append(
                function.label + (" (this folder's copy)" if function.presumed else "")
            )
        except Broken as error:
            broken.append(error)
        except (Unknown, Unverified) as why:
            is_another_zip = str(why) == NEEDS_ZIP and build.artifacts
            unread.append(
                f"{function.label} is none of the zips that were read. Name its own."
                if is_another_zip
                else str(why)
            )
    if broken:
        findings = dict.fromkeys(finding for error in broken for finding in error.findings)
        raise Broken(list(findings), SHOULD if all(error.level for error in broken) else None)
    if unread or not seen:
        raise Unverified(build.masked(unread[0]) if unread else NEEDS_ZIP)
    return build.masked("; ".join(f"{what} in {_some(labels)}" for what, labels in seen.items()))


def _some(labels: list[str]) -> str:
    return labels[0] + (f" and {len(labels) - 1} more" if len(labels) > 1 else "")


def _where(function: Packaged, place: str) -> str:
    caveat = " (this folder's copy, which may not be what is deployed)" if function.presumed else ""
    return (place if function.label in place else f"{place}, of {function.label}") + caveat


def _extensions(function: Packaged) -> frozenset[str]:
    if function.artifact is None:
        raise Unverified(NEEDS_ZIP)
    if function.artifact.extensions is None:
        raise Unverified(f"{function.label} holds no jars to read. Name the zip of a JVM build.")
    return function.artifact.extensions


def _orchestrators(build: Build) -> list[Packaged]:
    functions = [function for function in build.functions if function.is_orchestrator is not False]
    if build.functions and not functions and not build.has_orchestrator_target:
        raise NotApplicable("only for an orchestrator, and none of these functions is one")
    return functions


@requirement("build.platform", MUST, source=sources.SUPPORTED, of="build")
def test_platform(build: Build) -> str:
    """The functions are built for the FUNCTION platform, with the REST transport.

    Why: Any other build has no Lambda wiring, and its steps call each other in ways that Lambda cannot serve.

    Fix: Build with -Dtpf.build.platform=FUNCTION -Dtpf.build.transport=REST.
    """

    def judge(function: Packaged) -> str:
        if function.artifact is None:
            raise Unverified(NEEDS_ZIP)
        platform, transport = function.artifact.platform, function.artifact.transport
        if not (platform and transport):
            raise Unverified(f"{function.label} has no META-INF/pipeline/platform.json from TPF's compiler.")
        if (platform, transport) != ("FUNCTION", "REST"):
            read = f"{function.artifact.label}!/META-INF/pipeline/platform.json"
            raise _broken(build, read, "FUNCTION with REST", f"{platform} with {transport}")
        return "FUNCTION with REST"

    pipeline = build.pipeline
    # Build switches override the file, so nothing else that it says is a failure.
    if not build.artifacts and pipeline and (pipeline.platform, pipeline.transport) == ("FUNCTION", "REST"):
        return f"FUNCTION with REST, as {pipeline.source} declares"
    return _each(build, judge)


@requirement("build.no_checkpoints", MUST, source=sources.CHECKPOINTS, of="build")
def test_no_checkpoints(build: Build) -> str:
    """The pipeline neither publishes checkpoints nor subscribes to them.

    Why: Checkpoint handoff does not work in FUNCTION mode, so the next pipeline never gets the work.

    Fix: Remove input.subscription and output.checkpoint, or run this pipeline as COMPUTE with QUEUE_ASYNC.
    """
    expected, pipeline = "no checkpoint handoff", build.pipeline
    for artifact in build.artifacts:
        if artifact.checkpoint_classes:
            raise _broken(build, artifact.label, expected, " and ".join(artifact.checkpoint_classes))
    built = [artifact.label for artifact in build.artifacts if artifact.has_orchestrator]
    if pipeline and pipeline.checkpoints:
        is_the_one = build.is_the_built_pipeline
        if is_the_one or not built:
            got = f"handoff through {', '.join(pipeline.checkpoints)}"
            raise _broken(build, pipeline.source, expected, got, suggestive=not is_the_one)
    if built:
        return f"none in {_some(built)}"
    # Only a pipeline that was read from OpenAPI has schemas, and OpenAPI does not show checkpoints.
    if pipeline is None or pipeline.schemas:
        raise Unverified("no pipeline.yaml was read. Name it with --tpf-pipeline=FILE.")
    return f"none in {pipeline.source}"


@requirement("build.step_kinds", MUST, source=sources.QUEUED_STEPS, of="build")
def test_step_kinds(build: Build) -> str:
    """The pipeline has no command step and no await step.

    Why: They need the QUEUE_ASYNC orchestrator, which TPF supports only as COMPUTE. The pipeline builds for Lambda,
    and then every run fails.

    Fix: Make it an ordinary step with a service of its own, or run this pipeline as COMPUTE with QUEUE_ASYNC.
    """
    pipeline = build.pipeline
    # Only the orchestrator's zip lists every step, and only in releases that write a contract.
    built = [one for one in build.artifacts if one.has_orchestrator and any(step.kind for step in one.steps)]
    read = {one.label: [(step.name, step.kind) for step in one.steps] for one in build.artifacts}
    # OpenAPI does not show a step's kind.
    if pipeline and not pipeline.schemas and (build.is_the_built_pipeline or not built):
        read[pipeline.source] = [(step.name, step.kind) for step in pipeline.steps]
    elif not built and not any(kind in QUEUED_KINDS for steps in read.values() for _, kind in steps):
        raise Unverified("no pipeline.yaml was read. Name it with --tpf-pipeline=FILE.")
    for place, steps in read.items():
        if queued := [f"the {kind} step {name}" for name, kind in steps if kind in QUEUED_KINDS]:
            may_not_be_built = (
                pipeline is not None and place == pipeline.source and not build.is_the_built_pipeline
            )
            suggestive = may_not_be_built or any(map(_asks_for_a_queue, build.functions))
            raise _broken(
                build, place, "only steps that FUNCTION can run", ", ".join(queued), suggestive=suggestive
            )
    return f"none in {_some([one.label for one in built] or list(read)[-1:])}"


def _asks_for_a_queue(function: Packaged) -> bool:
    """Such a team has left TPF's supported path on purpose, and the step may run."""
    with suppress(Unknown):
        mode = function.configuration.get("pipeline.orchestrator.mode")
        return mode is not None and name_key(mode.text) == "queueasync"
    return False


@requirement("build.lambda_extension", MUST, source=sources.EXTENSIONS, of="build")
def test_lambda_extension(build: Build) -> str:
    """Each function holds the extension quarkus-amazon-lambda.

    Why: Without it the zip has no handler for Lambda to call.

    Fix: Depend on io.quarkus:quarkus-amazon-lambda in compile scope: -Dtpf.build.lambda.scope=compile.
    """

    def judge(function: Packaged) -> str:
        extensions = _extensions(function)
        if _LAMBDA not in extensions:
            raise _broken(build, f"lib/ of {function.label}", f"a jar of {_LAMBDA}", "none")
        if _HTTP_BRIDGE in extensions:
            return f"{_LAMBDA}, with the HTTP bridge (which is outside TPF's canonical FUNCTION path),"
        return _LAMBDA

    return _each(build, judge)


@requirement("build.handler", MUST, source=sources.HANDLERS, of="build")
def test_handler(build: Build) -> str:
    """Where a function holds several handlers, one of them is chosen.

    Why: Quarkus does not start if none is chosen, or if the name is not that of a handler.

    Fix: Set quarkus.lambda.handler, or QUARKUS_LAMBDA_HANDLER, to the handler's @Named name:
    for a generated one, its class's simple name.
    """

    def judge(function: Packaged) -> str:
        if _extensions(function) & {_HTTP_BRIDGE, "quarkus-amazon-lambda-rest"}:
            return "the gateway bridge is the only handler"
        handlers = function.artifact.handlers if function.artifact else None
        if handlers is None:
            raise Unverified(f"{function.label} has no record of its handlers from Quarkus.")
        if not handlers:
            return "one handler"
        chosen = function.configuration.get(_HANDLER)
        if chosen and chosen.exact in handlers:
            return f"{chosen.text} is chosen"
        got = chosen.shown if chosen and chosen.text else f"none{function.configuration.why_unset(_HANDLER)}"
        if not function.environment_known:
            got += f", unless {variable_for(_HANDLER)} is set. If it is, say so under [build.environment]."
        raise _broken(
            build,
            _where(function, chosen.place if chosen else "the properties"),
            build.masked(f"{_HANDLER} to be one of {', '.join(handlers)}"),
            got,
            suggestive=not function.environment_known,
        )

    return _each(build, judge)


def _seconds(duration: str) -> float | None:
    """A duration as Quarkus reads it: ISO-8601, with or without its P and T, or seconds, or milliseconds."""
    if plain := re.fullmatch(r"\+?(\d{1,19})(ms)?", duration):
        return int(plain[1]) / (1000 if plain[2] else 1)
    parts = re.fullmatch(
        rf"\+?P?(?:{_NUMBER}D)?T?(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?", duration, re.IGNORECASE
    )
    # In ISO-8601, an M with no T before it is months, which Java refuses.
    if not parts or re.fullmatch(r"P[^T]*[HMS]", duration, re.IGNORECASE):
        return None
    return sum(
        float(part or 0) * unit for part, unit in zip(parts.groups(), (86400, 3600, 60, 1), strict=True)
    )


@requirement("build.startup_timeout", SHOULD, source=sources.BOUNDED_WAITS, of="build")
def test_startup_timeout(build: Build) -> str:
    """pipeline.health.startup-timeout is finite.

    Why: A wait that is longer than any invocation can be ends only when Lambda kills the function.

    Fix: Set it to a duration of 30 minutes or less, such as PT30S, or leave TPF's default of PT5M.
    """

    def judge(function: Packaged) -> str:
        value = function.configuration.get(_STARTUP_TIMEOUT)
        if value is None:
            return "TPF's default of 5 minutes"
        if not 0 < (_seconds(value.text) or 0) <= LONGEST_INVOCATION_SECONDS:
            expected = f"{_STARTUP_TIMEOUT} to be a duration above zero, of 30 minutes at most"
            raise _broken(build, _where(function, value.place), expected, value.shown)
        return value.shown

    return _each(build, judge)


@requirement("build.retries", SHOULD, source=sources.BOUNDED_WAITS, of="build")
def test_retries(build: Build) -> str:
    """The orchestrator's retry settings are finite.

    Why: Retries that outlast any invocation hide the step's failure behind a timeout, and are billed throughout.

    Fix: Set pipeline.defaults.retry-limit, retry-wait-ms and max-backoff to whole numbers
    whose waits add up to 30 minutes or less.
    """

    def judge(function: Packaged) -> str:
        all_retries = function.retries()
        for retries in all_retries:
            for name in retries.refused:
                value, least = retries.values[name], 0 if name == "retry-limit" else 1
                expected = build.masked(f"{retries.scope}.{name} to be a whole number, {least} or more")
                raise _broken(build, _where(function, value.place), expected, value.shown)
            if retries.seconds > LONGEST_INVOCATION_SECONDS:
                expected = f"waits of {LONGEST_INVOCATION_SECONDS} s at most, Lambda's longest timeout"
                got = f"{retries.seconds:,.0f} s of waits"
                raise _broken(build, _where(function, retries.described), expected, got)
        return f"at most {max(retries.seconds for retries in all_retries):g} s of waits for a call"

    return _each(build, judge, _orchestrators(build))


@requirement("build.lambda_timeout", SHOULD, source=sources.BOUNDED_WAITS, of="build")
def test_lambda_timeout(build: Build) -> str:
    """The orchestrator's Lambda timeout covers its retry budget.

    Why: Otherwise Lambda kills it between two attempts. The caller gets a timeout, not the step's failure,
    and runs it all again.

    Fix: Lower pipeline.defaults.retry-limit or max-backoff, or raise the timeout above the waits
    plus the steps' own time.
    """

    def judge(function: Packaged) -> str:
        all_retries = function.retries()
        if function.timeout is None:
            raise Unverified(
                "the orchestrator's timeout is not known. Give it as lambda_timeout under [build]."
            )
        if any(retries.refused for retries in all_retries):
            raise Unverified("the retry settings give no budget. Fix what build.retries found.")
        longest = max(all_retries, key=lambda retries: retries.seconds)
        if longest.seconds >= function.timeout:
            expected = (
                f"a timeout above the {longest.seconds:g} s that one failing call waits between attempts"
            )
            raise _broken(build, _where(function, longest.described), expected, f"{function.timeout:g} s")
        return f"{function.timeout:g} s for {longest.seconds:g} s of waits"

    return _each(build, judge, _orchestrators(build))


@requirement("build.xray", SHOULD, source=sources.XRAY, of="build")
def test_xray(build: Build) -> str:
    """A function with X-Ray tracing on holds the extension quarkus-amazon-lambda-xray.

    Why: Lambda then traces the invocation, but the function has no X-Ray support to add its own calls to the trace.

    Fix: Depend on io.quarkus:quarkus-amazon-lambda-xray, or turn active tracing off.
    """

    def judge(function: Packaged) -> str:
        if _XRAY in _extensions(function):
            return _XRAY
        if function.tracing is None:
            raise Unverified(
                "whether X-Ray tracing is on is not known. Give tracing = true or false under [build]."
            )
        raise _broken(build, f"lib/ of {function.label}", f"a jar of {_XRAY}, as tracing is on", "none")

    traced = [function for function in build.functions if function.tracing is not False]
    if not traced and (build.functions or build.run.settings.build.tracing is False):
        raise NotApplicable("only where X-Ray tracing is on")
    return _each(build, judge, traced)


@requirement("build.step_urls", MUST, source=sources.STEP_CLIENTS, of="build")
def test_step_urls(build: Build) -> str:
    """The deployed orchestrator has a URL for each step.

    Why: TPF's generated default is on localhost, where a Lambda function finds no step, so every run fails.

    Fix: Set QUARKUS_REST_CLIENT_PROCESS_<STEP>_URL in the orchestrator's environment, to that step's function.
    """

    def judge(function: Packaged) -> str:
        if function.artifact is None:
            raise Unverified(NEEDS_ZIP)
        configuration, is_known = function.configuration, function.environment_known
        if function.is_started_here:
            deployed = build.run.settings.build.environment
            configuration, is_known = replace(configuration, environment=deployed or {}), deployed is not None
        clients = function.artifact.clients
        unset = {client: url for client in clients if (url := _local_default(configuration, client))}
        if unset and not is_known:
            raise Unverified(_URLS_UNKNOWN)
        if unset:
            # An aspect's client is called only where the aspect applies.
            suggestive = not any(client.startswith("process-") for client in unset)
            failures = [
                _broken(
                    build,
                    _where(function, url.place),
                    f"{variable_for(f'quarkus.rest-client.{client}.url')} to be set",
                    f"{url.shown}, which is the function's own host",
                )
                for client, url in unset.items()
            ]
            raise Broken([one.findings[0] for one in failures], SHOULD if suggestive else None)
        return f"{len(clients)} set" if clients else "no generated client"

    return _each(build, judge, _orchestrators(build))


def _local_default(configuration: Configuration, client: str) -> Value | None:
    """A client's URL, if it is on loopback and no variable chose that. Quarkus has several names for the setting."""
    spelling = re.compile(rf".*{re.escape(name_key(client))}(restclient)?(mprest)?ur[li]")
    names = (*configuration.keys(r".*(rest-client|mp-rest).*"), *configuration.environment)
    urls = [url for name in names if spelling.fullmatch(name_key(name)) and (url := configuration.get(name))]
    given = [url for url in urls if url.text]
    return given[0] if given and all(is_local(url.text) and not url.secret for url in given) else None


def _is_in_the_clear(url: str) -> bool:
    return url.lower().startswith("http://") and not is_local(url)


@requirement("build.https", SHOULD, source=sources.PROTOBUF_OVER_HTTP, of="build")
def test_https(build: Build) -> str:
    """Every target and step URL off loopback is https.

    Why: Over plain HTTP, anyone on the path can read payloads, and change the dispatch headers that steps trust.

    Fix: Use https:// for the target, and in quarkus.rest-client.*.url and QUARKUS_REST_CLIENT_*_URL.
    """
    places = [f"the target {label}" for label in build.urls if _is_in_the_clear(label)]
    seen, unread = len(build.urls), []
    for function in build.functions:
        configuration = function.configuration
        variables = [name for name in configuration.environment if re.fullmatch(_STEP_URL_VARIABLE, name)]
        keys = {variable_for(key): key for key in (*variables, *configuration.keys(_STEP_URL))}
        if function.is_orchestrator and configuration.gap and not variables:
            unread.append(configuration.gap)
        for key in keys.values():
            try:
                url = configuration.get(key)
            except Unknown as why:
                unread.append(str(why))
                continue
            if url and _is_in_the_clear(url.text):
                places.append(_where(function, url.place if key in variables else f"{key} ({url.place})"))
            elif url and not function.environment_known and is_local(url.text):
                # No Lambda finds a step there, so the real URL is in an environment that we have not seen.
                unread.append(_URLS_UNKNOWN)
            seen += url is not None
    if places:
        findings = [
            _broken(build, place, "https://", "http://, off loopback").findings[0] for place in places
        ]
        raise Broken(findings)
    if unread:
        raise Unverified(build.masked(unread[0]))
    if not seen and any(function.artifact for function in build.functions):
        raise NotApplicable("no target is a URL, and these functions name no step's URL")
    if not seen:
        raise Unverified(NEEDS_ZIP)
    return f"{seen} read, each https or on loopback"


@requirement("build.hardening", SHOULD, source=sources.PLAIN_ERRORS, of="build")
def test_hardening(build: Build) -> str:
    """An app's TpfHardening.java is not the one that pytest-tpf 0.2.0 wrote.

    Why: That one shows callers the text of exceptions, such as an internal host or a URL with its key.

    Fix: Delete the file, run `pytest-tpf harden`, redo any edits of your own, then build and deploy.
    """
    if not build.hardening:
        raise NotApplicable("no TpfHardening is in the zips or sources that were read")
    if old := [copy.label for copy in build.hardening if not copy.is_current]:
        raise _broken(build, _some(old), "the file that `pytest-tpf harden` writes now", LEAK)
    return build.masked(f"up to date: {_some([copy.label for copy in build.hardening])}")
