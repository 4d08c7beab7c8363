import hashlib
import zipfile
from types import SimpleNamespace

import pytest

from pytest_tpf.calls.run import Run
from pytest_tpf.discovery.build import find_build
from pytest_tpf.discovery.layout import Layout, Place
from pytest_tpf.discovery.targets import Targets
from pytest_tpf.errors import SetupError
from pytest_tpf.fixtures.reference import FAULTS, Reference
from pytest_tpf.pipeline.reader import read_pipeline
from pytest_tpf.plugin.catalogue import catalogue
from pytest_tpf.settings import Settings
from support.judging import ask, broken, judge, result_of

PIPELINE = Reference().pipeline_file.read_text()
CHECKS = {
    name.removeprefix("build."): check for name, check in catalogue().items() if name.startswith("build.")
}
BUILD_FAULTS = {name: fault for name, fault in FAULTS.items() if fault.breaks.startswith("build.")}
PROPERTIES = "orchestrator-svc/src/main/resources/application.properties"


@pytest.fixture
def built(tmp_path):
    """The Build of the temporary folder. `aws` is what Lambda says of the orchestrator."""

    def find(specs=None, aws=None, sha256=None, **settings):
        layout, pipeline = Layout(), tmp_path / "pipeline.yaml"
        if aws:
            target = SimpleNamespace(label="lambda://run", artifact_sha256=sha256, configuration=aws)
            layout.named["orchestrator"] = Place(SimpleNamespace(target=target))
            specs = {"orchestrator": "lambda://run"}
        declared = read_pipeline(pipeline) if pipeline.exists() else None
        named = [
            f"{step}={text}" if step else text for step, text in (specs or {"build": "function.zip"}).items()
        ]
        checked = Settings.model_validate({"target": named, **settings}, context={"folder": tmp_path})
        return find_build(Run(checked), tmp_path, declared, Targets.of(checked), layout)

    return find


def result(build, name):
    return ask(f"build.{name}", build)


def outcomes(build):
    return {name: result(build, name).outcome for name in CHECKS}


def test_the_reference_passes_whatever_lies_in_the_folder(put, zipped, tmp_path):
    put(PROPERTIES, "pipeline.defaults.retry-limit=-1")
    zipped("target/function.zip", transport="GRPC")
    containers = {"environment": {"QUARKUS_LAMBDA_HANDLER": "other"}}
    report = judge("reference", "build.*", tmp_path, wire="operator", containers=containers)
    assert [each.outcome for each in report.results if each.suite == "build"] == ["passed"] * len(CHECKS)


@pytest.mark.parametrize("fault", BUILD_FAULTS.values(), ids=BUILD_FAULTS)
def test_each_fault_is_caught_at_its_own_level(fault):
    report = judge(f"reference:{fault.name}", "build.*")
    assert result_of(report, fault.breaks) in broken(report)
    assert result_of(report, fault.breaks).level == catalogue()[fault.breaks].level


def test_each_requirement_has_a_fault():
    assert {fault.breaks for fault in BUILD_FAULTS.values()} == {f"build.{name}" for name in CHECKS}


def test_the_reference_removes_its_zip():
    reference = Reference()
    (path,) = reference.build_settings()["artifacts"]
    assert path.is_file()
    reference.close()
    assert not path.parent.exists()


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(SetupError, match="no build to judge"):
        judge("build", folder=tmp_path)
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("main.py", "")
    with pytest.raises(SetupError, match="no jars"):
        judge("build=other.zip", folder=tmp_path)


def test_the_build_alone_finds_the_modules_zips(put, zipped, tmp_path):
    put("b/pom.xml", "")
    zipped("b/target/function.zip", platform="COMPUTE")
    (finding,) = result_of(judge("build", folder=tmp_path), "build.platform").findings
    assert "b/target/function.zip" in finding.sent


def test_a_yaml_that_switches_may_override_is_no_failure(put, built):
    put("pipeline.yaml", PIPELINE.replace("FUNCTION", "COMPUTE").replace("REST", "GRPC"))
    seen = outcomes(built({None: "build"}))
    assert seen.pop("no_checkpoints") == seen.pop("step_kinds") == "passed"
    assert seen.pop("hardening") == "not_applicable"
    assert set(seen.values()) == {"unverified"}


def test_checkpoints_in_a_yaml_for_compute_yield_to_the_zip(put, zipped, built):
    put(
        "pipeline.yaml",
        PIPELINE.replace("FUNCTION", "COMPUTE") + "input:\n  subscription:\n    publication: a\n",
    )
    assert result(built({None: "build"}), "no_checkpoints").outcome == "warned"
    path = zipped()
    assert result(built(), "no_checkpoints").outcome == "passed"
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("a/orchestrator/service/PipelineCheckpointSubscriptionHandler.class", "")
    assert result(built(), "no_checkpoints").outcome == "failed"


@pytest.mark.parametrize(
    ("text", "got"),
    [
        ("quarkus.lambda.handler=PipelineRunFunctionHandler\r\n", None),
        ("quarkus.lambda.handler=PipelineRunFunctionHandler \n", "'PipelineRunFunctionHandler '"),
        (
            "\ufeffquarkus.lambda.handler=",
            "byte order mark hides function.zip!/config/application.properties",
        ),
    ],
)
def test_the_handler_in_a_zips_config_folder_is_read_as_quarkus_reads_it(zipped, built, text, got):
    with zipfile.ZipFile(zipped(properties=""), "a") as archive:
        archive.writestr("config/application.properties", text)
    seen = result(built(build={"environment": {}}), "handler")
    assert seen.outcome == ("failed" if got else "passed")
    assert all(got in finding.got for finding in seen.findings)


@pytest.mark.parametrize("folder", ["config", "src/main/resources/config", "src/main/zip.jvm/config"])
def test_a_modules_config_folder_overrides_its_resources(put, built, folder):
    put(PROPERTIES, "pipeline.defaults.retry-limit=3")
    put(f"orchestrator-svc/{folder}/application.properties", "pipeline.defaults.retry-limit=-1")
    assert result(built({None: "build"}), "retries").outcome == "warned"


def test_the_http_bridge_is_noted_and_needs_no_handler(zipped, built):
    zipped(extensions=["quarkus-amazon-lambda", "quarkus-amazon-lambda-http"], profile="prod")
    noted = result(built(), "lambda_extension")
    assert (noted.outcome, result(built(), "handler").outcome) == ("passed", "passed")
    assert "canonical" in noted.message


@pytest.mark.parametrize(
    ("environment", "outcome"),
    [
        (None, "warned"),
        ({}, "failed"),
        ({"QUARKUS_PROFILE": "lambda"}, "passed"),
        ({"QUARKUS_LAMBDA_HANDLER": "ProcessSplitOrderFunctionHandler"}, "passed"),
        ({"QUARKUS_LAMBDA_HANDLER": "org.example.fulfilment.ProcessSplitOrderFunctionHandler"}, "failed"),
    ],
)
def test_a_handler_is_chosen_by_its_name(zipped, built, environment, outcome):
    zipped(profile="prod")
    assert result(built(build={"environment": environment}), "handler").outcome == outcome


def test_a_zip_that_we_start_is_judged_under_each_steps_environment(zipped, built):
    zipped(profile="prod")
    steps = {"a": {"environment": {"QUARKUS_LAMBDA_HANDLER": "PipelineRunFunctionHandler"}}}
    seen = result(built({"a": "function.zip", "b": "function.zip"}, steps=steps), "handler")
    assert (seen.outcome, [finding.sent[-3:] for finding in seen.findings]) == ("failed", ["(b)"])


@pytest.mark.parametrize(
    ("durations", "outcome"),
    [("30 500ms 2m 1.5s 16m PT30M pt1m30s 0.1h", "passed"), ("0 -1 PT0S 31m 1d P5M PT never 1801", "warned")],
)
def test_startup_timeouts(zipped, built, durations, outcome):
    for duration in durations.split():
        zipped(more=f"pipeline.health.startup-timeout={duration}")
        assert result(built(), "startup_timeout").outcome == outcome, duration


@pytest.mark.parametrize(
    "line",
    [
        "pipeline.defaults.retry-limit=-1",
        "pipeline.defaults.retry-wait-ms=0",
        "pipeline.defaults.max-backoff=30s",
        'pipeline.step."a.B".retry-limit=1000',
    ],
)
def test_retry_settings_that_are_refused_or_endless(zipped, built, line):
    zipped(more=line)
    assert result(built(), "retries").outcome == "warned"


@pytest.mark.parametrize(
    ("properties", "timeout", "outcome"),
    [
        ("", 14, "warned"),
        ("", 15, "passed"),
        ("pipeline.defaults.jitter=true", 15, "warned"),
        ("", None, "unverified"),
    ],
)
def test_tpfs_defaults_wait_14_seconds(zipped, built, properties, timeout, outcome):
    zipped(properties=properties)
    build = built(build={"lambda_timeout": timeout})
    assert (result(build, "retries").outcome, result(build, "lambda_timeout").outcome) == ("passed", outcome)


def test_application_yaml_is_not_taken_for_defaults(zipped, built):
    with zipfile.ZipFile(zipped(), "a") as archive:
        archive.writestr("application.yaml", "")
    assert result(built(), "retries").outcome == "unverified"


def test_named_properties_win_over_the_zips(put, zipped, built):
    zipped()
    put("more.properties", "pipeline.defaults.retry-limit=5")
    assert built(build={"properties": "more.properties", "environment": {}}).retry_limit == 5


def test_the_repository_is_only_presumed_to_be_what_is_deployed(put, built):
    put(PROPERTIES, "pipeline.defaults.retry-limit=1000")
    specs = {None: "https://a.example.com"}
    assert result(built(specs), "retries").outcome == "unverified"
    put("pipeline.yaml", PIPELINE)
    build = built(specs, build={"environment": {}})
    assert "may not be what is deployed" in result(build, "retries").findings[0].sent
    assert build.retry_limit is None


@pytest.mark.parametrize(
    ("url", "outcome"),
    [
        ("http://me:hunter2@a.example.com/?k=hunter2", "warned"),
        ("http://[::1]:1", "passed"),
        ("https://a.example.com", "passed"),
    ],
)
def test_targets_are_https_off_loopback(built, url, outcome):
    seen = result(built({None: url}), "https")
    assert seen.outcome == outcome
    assert "hunter2" not in seen.model_dump_json()


def test_generated_localhost_urls_prove_nothing(zipped, built):
    zipped(properties="quarkus.rest-client.process-a.url=https://localhost:8444")
    assert result(built(), "https").outcome == "unverified"


def test_aws_gives_the_timeout_tracing_and_environment_but_no_value_is_shown(zipped, built):
    path, asked = zipped(extensions=["quarkus-amazon-lambda"]), []
    variables = {
        "PIPELINE_DEFAULTS_RETRY_LIMIT": "20",
        "PIPELINE_HEALTH_STARTUP_TIMEOUT": "hunter2",
        "QUARKUS_LAMBDA_HANDLER": "hunter2",
        "QUARKUS_REST_CLIENT_PROCESS_SPLIT_ORDER_URL": "http://hunter2.example.com",
    }

    def aws():
        asked.append(1)
        return {"Timeout": 3, "TracingConfig": {"Mode": "Active"}, "Environment": {"Variables": variables}}

    build = built(
        aws=aws, sha256=hashlib.sha256(path.read_bytes()).hexdigest(), build={"artifacts": "function.zip"}
    )
    assert not asked
    seen = {name: result(build, name) for name in CHECKS}
    assert {name for name in seen if seen[name].findings} == {
        "handler",
        "startup_timeout",
        "lambda_timeout",
        "xray",
        "https",
    }
    assert "hunter2" not in "".join(each.model_dump_json() for each in seen.values())
    assert (build.retry_limit, len(asked)) == (20, 1)


def test_a_zip_does_not_speak_for_a_function_that_runs_other_code(zipped, built):
    zipped()
    build = built(aws=lambda: {"Timeout": 30}, sha256="0" * 64, build={"artifacts": "function.zip"})
    assert "none of the zips" in result(build, "lambda_extension").message
    assert build.retry_limit is None


def test_a_dry_run_does_not_ask_aws(built):
    assert built(aws=lambda: pytest.fail("asked"), dry_run=True).retry_limit is None


COMMAND_STEP = "  - {name: Post Invoice, kind: command}\n"


@pytest.mark.parametrize(
    ("platform", "more", "outcome"),
    [
        ("FUNCTION", "", "failed"),
        ("FUNCTION", "pipeline.orchestrator.mode=queue-async", "warned"),
        # The orchestrator's contract shows that this file is not the one that was built.
        ("COMPUTE", "", "passed"),
    ],
)
def test_a_command_step_in_the_pipeline_file(put, zipped, built, platform, more, outcome):
    put("pipeline.yaml", PIPELINE.replace("FUNCTION", platform) + COMMAND_STEP)
    zipped(more=more)
    assert result(built(), "step_kinds").outcome == outcome


@pytest.mark.parametrize(
    ("environment", "more", "outcome"),
    [
        (None, "", "unverified"),
        ({}, "", "failed"),
        ({"QUARKUS_REST_CLIENT_PROCESS_ARCHIVE_ALL_URL": "https://a.example.com"}, "", "failed"),
        ({}, "quarkus.rest-client.process-archive.url=${ARCHIVE:http://localhost:8080}", "failed"),
        ({"QUARKUS_REST_CLIENT_PROCESS_ARCHIVE_URL": "https://a.example.com"}, "", "passed"),
        ({"QUARKUS_REST_CLIENT__PROCESS_ARCHIVE__URI": "https://a.example.com"}, "", "passed"),
        ({"QUARKUS_REST_CLIENT_PROCESS_ARCHIVE_URL": "http://127.0.0.1:9100"}, "", "passed"),
        (None, 'quarkus.rest-client."a.ProcessArchiveRestClient".url=https://a.example.com', "passed"),
    ],
)
@pytest.mark.parametrize("specs", [None, {"orchestrator": "function.zip"}], ids=["read", "started"])
def test_a_step_url_that_is_left_on_localhost(zipped, built, specs, environment, more, outcome):
    zipped(more=more, steps={"Archive": "internal"})
    assert result(built(specs, build={"environment": environment}), "step_urls").outcome == outcome
