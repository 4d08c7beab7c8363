"""What `--tpf-target=.` makes of a folder, before it starts anything."""

import json
import os
import zipfile
from contextlib import ExitStack, closing

import pytest

from pytest_tpf.build.artifact import read_artifact
from pytest_tpf.calls.run import Run
from pytest_tpf.cli import main
from pytest_tpf.discovery.opening import Opener
from pytest_tpf.discovery.repository import BuiltRepository
from pytest_tpf.discovery.targets import Targets
from pytest_tpf.discovery.zip_environment import as_started, sets_no_read_timeout
from pytest_tpf.errors import SetupError
from pytest_tpf.fixtures.reference import Reference
from pytest_tpf.settings import Settings
from support.calls import free_port, post, started
from support.judging import ask, discovered
from support.running import run_pytest

TPF_JAR = "lib/modified-org.pipelineframework.pipelineframework-26.4.4.jar"
CLIENTS = "META-INF/pipeline/orchestrator-clients.properties"


def pipeline(*steps, platform="FUNCTION", package="a.b", fields=False, more=""):
    listed = "    inputFields: [{name: text, type: String}]\n    outputFields: [{name: text, type: String}]\n"
    rows = (
        f"  - name: {step}\n    cardinality: ONE_TO_ONE\n    inputTypeName: T{at}\n    outputTypeName: T{at + 1}\n"
        + listed * fields
        for at, step in enumerate(steps)
    )
    return f"basePackage: {package}\nplatform: {platform}\ntransport: REST\nsteps:\n{''.join(rows)}{more}"


@pytest.fixture
def module(put):
    """Writes a module whose zip serves these steps, as TPF 26.4.4 records that."""

    def write(name, *steps, entries=()):
        put(f"{name}/pom.xml", "")
        path = put(f"{name}/target/function.zip", "")
        contents = {
            "META-INF/pipeline/platform.json": json.dumps({"module": name}),
            "META-INF/pipeline/step-definitions.txt": "\n".join(
                f"Process{s}Service|a|b|UNARY_UNARY" for s in steps
            ),
            TPF_JAR: "",
            **({} if CLIENTS in entries else {f"a/Process{step}Resource.class": "" for step in steps}),
            **dict(entries),
        }
        with zipfile.ZipFile(path, "w") as archive:
            for entry, content in contents.items():
                archive.writestr(entry, content)
        return path

    return write


@pytest.fixture
def modular(put, module):
    put("pom.xml", "")
    put("config/pipeline.yaml", pipeline("Read Order", "Price Order", "Charge Card"))
    module("reading", "ReadOrder", "PriceOrder")
    module("payments", "ChargeCard")
    names = ("process-read-order", "process-price-order", "process-charge-card", "observe-persistence")
    clients = "".join(f"quarkus.rest-client.{name}.url=https://localhost:8444\n" for name in names)
    properties = (
        'pipeline.defaults.retry-limit=7\npipeline.step."a.Slow".retry-limit=7\n'
        "quarkus.rest-client.process-charge-card.uri=https://live.example.com\n"
    )
    entries = {CLIENTS: clients, "application.properties": properties}
    module("orchestrator-svc", "ReadOrder", "PriceOrder", "ChargeCard", entries=entries)


@pytest.fixture
def read(tmp_path):
    def find(*more, **settings):
        checked = Settings.model_validate({"target": [".", *more], **settings}, context={"folder": tmp_path})
        return BuiltRepository.read(Targets.of(checked), checked, tmp_path)

    return find


def modules_of(built):
    return {step: spec.text.split("/")[0] for step, spec in built.functions.items()}


def test_each_step_gets_the_zip_that_holds_it(modular, read):
    assert modules_of(read()) == {
        "read-order": "reading",
        "price-order": "reading",
        "charge-card": "payments",
        "orchestrator": "orchestrator-svc",
        "probe": "orchestrator-svc",
    }


@pytest.mark.parametrize(
    "mapping",
    [
        "steps:\n  ProcessChargeCardService: {module: other}",
        "steps:\n  process-charge-card: other",
        "modules:\n  other:\n    steps: [charge-card]",
        "defaults: {module: other}",
    ],
)
def test_the_runtime_mapping_chooses_between_two_zips(modular, module, put, read, mapping):
    module("other", "ChargeCard")
    with pytest.raises(SetupError, match=r"other/target/function.zip and payments/\S+ each hold charge-card"):
        read()
    put("config/pipeline.runtime.yaml", mapping)
    assert modules_of(read())["charge-card"] == "other"


@pytest.mark.parametrize(
    ("name", "step"), [("payments", "charge-card"), ("orchestrator-svc", "orchestrator")]
)
def test_a_module_that_is_not_built_stops_the_run(modular, put, read, tmp_path, name, step):
    put("config/pipeline.runtime.yaml", "steps:\n  ProcessChargeCardService: {module: payments}")
    (tmp_path / name / "target/function.zip").unlink()
    with pytest.raises(SetupError, match=f"no function.zip holds {step}.* Build the module {name}"):
        read()
    assert step not in read(steps={step: {"skip": True}}).functions


def test_a_folder_with_nothing_built(put, read):
    put("pipeline.yaml", pipeline("A"))
    with pytest.raises(SetupError, match="Build it for Lambda first"):
        read()


def touch(path):
    later = path.stat().st_mtime + 60
    os.utime(path, (later, later))


@pytest.mark.parametrize(
    "name",
    [
        "payments/src/main/java/A.java",
        "payments/pom.xml",
        "common/src/main/java/A.java",
        "config/pipeline.yaml",
    ],
)
def test_a_zip_that_is_older_than_its_sources(modular, module, put, read, tmp_path, name):
    put("common/pom.xml", "")
    jar = {
        "META-INF/maven/a.b/payments/pom.properties": "",
        "lib/a.b.common-1.0.jar": b"PK\x05\x06" + bytes(18),
    }
    module("payments", "ChargeCard", entries=jar)
    touch(tmp_path / name if (tmp_path / name).exists() else put(name, ""))
    with pytest.raises(SetupError, match=f"function.zip is older than {name}"):
        read()
    assert name in read(build={"allow_stale": True}).notes[0]
    assert name in read("https://steps.example.com").notes[0]


@pytest.mark.parametrize(
    "name", ["payments/src/test/java/A.java", "payments/src/main/.DS_Store", "README.md"]
)
def test_other_changes_leave_a_zip_fresh(modular, put, read, name):
    touch(put(name, ""))
    assert read().notes == []


@pytest.mark.parametrize("entry", ["a/TpfProbe.class", "a/TpfProbe_Bean.class"], ids=["own", "shared module"])
def test_a_teams_own_probe_is_used(modular, module, read, entry):
    module("payments", "ChargeCard", entries={entry: ""})
    assert (modules_of(read())["probe"], read().has_added_probe) == ("payments", False)


def test_beside_a_deployment_it_gives_only_the_build_and_the_probe(modular, read, tmp_path):
    assert list(read("https://steps.example.com").functions) == ["probe"]
    with discovered([".", "lambda://steps"], tmp_path, dry_run=True) as deployment:
        assert {step.function.target.label for step in deployment.endpoints} == {"lambda://steps"}
        assert len(deployment.others["build"].artifacts) == 3
        assert deployment.others["probe"].has_target


@pytest.mark.parametrize(("wire", "is_unused"), [("rest", True), ("invoke", False)])
def test_the_bridges_buffer_is_judged_only_where_a_step_uses_it(modular, tmp_path, wire, is_unused):
    with discovered(".", tmp_path, dry_run=True, steps={"charge-card": {"wire": wire}}) as deployment:
        assert deployment.others["probe"].is_bridge_unused is is_unused


def test_a_remote_steps_url_does_not_make_it_a_deployed_run(modular, put, module, read):
    remote = "  - {name: Score, inputTypeName: T3, outputTypeName: T4, execution: {mode: REMOTE}}\n"
    put("config/pipeline.yaml", pipeline("Read Order", "Price Order", "Charge Card", more=remote))
    assert read("score=http://127.0.0.1:1").is_run_here


def test_the_orchestrator_is_wired_for_the_run_and_build_judges_it_as_it_is(
    modular, read, tmp_path, monkeypatch
):
    given = {}
    monkeypatch.setattr(
        Opener, "adopt", lambda self, target, *more: given.update(target._options.environment)
    )
    built = read()
    with ExitStack() as stack, closing(Run(Settings())) as run:
        opener = Opener(run, tmp_path, stack)
        opener.open_for("orchestrator", built.functions["orchestrator"], built.pipeline)
        for ending in ("URL", "URI"):
            assert (
                given[f"QUARKUS_REST_CLIENT_PROCESS_CHARGE_CARD_{ending}"]
                == f"{opener.witness.server.url}/charge-card"
            )
        assert given["PIPELINE_DEFAULTS_MAX_BACKOFF"] == given['pipeline.step."a.Slow".max-backoff'] == "2"
        assert opener.witness.retry_limit == 7
        monkeypatch.undo()
        with started(given["QUARKUS_REST_CLIENT_OBSERVE_PERSISTENCE_URL"]) as aspect:
            assert aspect.send(post(a=1), 30).body == b'{"a": 1}'
        assert "observe-persistence" in opener.notes[0]
    with discovered(".", tmp_path, dry_run=True, build={"lambda_timeout": 60}) as deployment:
        build = deployment.others["build"]
        assert "120 s" in ask("build.lambda_timeout", build).findings[0].expected
        assert ask("build.step_urls", build).outcome == "unverified"


@pytest.mark.parametrize(
    ("entries", "environment", "is_default"),
    [
        ({"application.properties": "quarkus.rest-client.connect-timeout=1"}, {}, True),
        ({"application.properties": "%prod.quarkus.rest-client.read-timeout=600000"}, {}, False),
        ({"application.properties": "process-a/mp-rest/readTimeout=600000"}, {}, False),
        ({"application.yaml": ""}, {}, False),
        ({}, {"QUARKUS_REST_CLIENT_READ_TIMEOUT": "600000"}, False),
        ({}, {"JAVA_TOOL_OPTIONS": "-Dquarkus.rest-client.read-timeout=600000"}, False),
    ],
)
def test_a_read_timeout_that_may_be_the_teams_is_never_shortened(module, entries, environment, is_default):
    artifact = read_artifact(module("orchestrator-svc", entries=entries), "function.zip")
    assert sets_no_read_timeout(as_started(artifact, environment)) is is_default


# With a URL in its environment, a step can reach something real.
WAY_OUT = {"environment": {"PROVIDER": "https://stage.test"}}
WAY_OUT_TOML = '[steps.charge-card]\nenvironment = { PROVIDER = "https://stage.test" }\n'


@pytest.mark.parametrize(
    ("steps", "takes_them"),
    [
        ({}, True),
        ({"charge-card": {"side_effects": True}}, True),
        ({"charge-card": {"side_effects": True, **WAY_OUT}}, False),
        ({"orchestrator": {"edge_values": False}}, False),
    ],
)
def test_edge_values_for_the_orchestrator(modular, tmp_path, steps, takes_them):
    with discovered(".", tmp_path, dry_run=True, steps=steps) as deployment:
        assert deployment.orchestrator.takes_edge_values is takes_them


@pytest.mark.parametrize(
    ("settings", "is_rationed"),
    [
        ({}, False),
        ({"steps": {"read-order": WAY_OUT}}, False),
        ({"steps": {"orchestrator": WAY_OUT}}, True),
        ({"containers": WAY_OUT}, True),
        ({"containers": WAY_OUT, "harmless": True}, False),
        ({"containers": WAY_OUT, "dependencies": {"pay": {"address": "stage.test"}}}, False),
        ({"containers": {"run_zips": True}}, True),
        ({"dependencies": {"pay": {"address": "pay.test", "forward": "https://stage.test"}}}, True),
    ],
)
def test_a_step_with_side_effects_is_rationed_only_where_it_can_reach_something_real(
    modular, tmp_path, settings, is_rationed
):
    steps = {"charge-card": {"side_effects": True}, **settings.get("steps", {})}
    with discovered(".", tmp_path, dry_run=True, **{**settings, "steps": steps}) as deployment:
        assert bool(deployment.step("charge-card").effects) is is_rationed


def test_a_deployed_orchestrator_would_call_the_real_step(modular, tmp_path):
    targets = ["charge-card=payments/target/function.zip", f"orchestrator=http://127.0.0.1:{free_port()}"]
    with pytest.raises(SetupError, match="charge-card moves money"), discovered(targets, tmp_path):
        pass


def test_each_step_of_one_zip_gets_its_own_handler(put, zipped, tmp_path):
    put("pipeline.yaml", Reference().pipeline_file.read_text())
    zipped("target/function.zip")
    with discovered(".", tmp_path, dry_run=True) as deployment:
        chosen = {e.name: e.function.target._options.environment for e in deployment.endpoints}
    assert chosen["split-order"] == {"QUARKUS_LAMBDA_HANDLER": "ProcessSplitOrderFunctionHandler"}
    assert chosen["orchestrator"] == {"QUARKUS_LAMBDA_HANDLER": "PipelineRunFunctionHandler"}


def test_the_zips_choose_among_pipeline_files(modular, put, read):
    put("config/pipeline.yaml", pipeline("Read Order", "Price Order", "Charge Card", "Archive"))
    put("config/pipeline.small.yaml", pipeline("Read Order"))
    put("config/pipeline.aws.yaml", pipeline("Read Order", "Price Order", "Charge Card", platform="COMPUTE"))
    put("azure-pipelines.yml", "steps:\n  - script: ./mvnw package\n")
    choice = read().choice
    assert choice.pipeline.source.endswith("pipeline.aws.yaml")
    assert choice.reason == "of 3 pipeline files, since its steps are those in the zips"


def test_fields_come_from_a_file_beside_it_of_the_same_package(modular, put, tmp_path):
    put("config/pipeline.a.yaml", pipeline("X", "Y", "Z", "W", package="other", fields=True))
    put("config/pipeline.full.yaml", pipeline("Read Order", "Archive", fields=True))
    with discovered(".", tmp_path, dry_run=True) as deployment:
        assert [list(step.input.fields) for step in deployment.pipeline.steps] == [
            ["text"],
            ["text"],
            ["text"],
        ]
        assert not deployment.pipeline.steps[-1].output.described


def test_a_broken_default_file_is_not_passed_over(modular, put, read):
    put("config/pipeline.other.yaml", pipeline("Read Order", "Price Order", "Charge Card"))
    put("config/pipeline.yaml", "steps: [")
    with pytest.raises(SetupError, match=r"pipeline\.yaml, line \d+: not valid YAML"):
        read()


def test_a_broken_file_of_another_module_is(modular, put, read):
    put("reports/pipeline.yaml", "steps: [")
    assert read().is_run_here


def test_a_dry_run_points_out_steps_that_may_act(modular, put, tmp_path):
    put("pytest-tpf.toml", WAY_OUT_TOML)
    assert (
        "A real run would stop here:\ncharge-card moves money"
        in run_pytest(tmp_path, "--tpf-target=.", "--tpf-dry-run", JAVA_HOME="absent").output
    )
    put("pytest-tpf.toml", f"{WAY_OUT_TOML}side_effects = false\n")
    run = run_pytest(tmp_path, "--tpf-target=.", "--tpf-dry-run")
    assert (run.exit_code, "would stop" in run.output) == (0, False)


def test_a_zip_that_may_charge_is_not_started(modular, put, tmp_path):
    put("pytest-tpf.toml", WAY_OUT_TOML)
    run = run_pytest(tmp_path, "--tpf-target=.", JAVA_HOME=str(tmp_path))
    assert (run.exit_code, "charge-card moves money" in run.output, "JAVA_HOME" in run.output) == (
        4,
        True,
        False,
    )


def test_no_jdk_is_one_message(modular, tmp_path):
    run = run_pytest(tmp_path, "--tpf-target=.", "--tpf-harmless", JAVA_HOME=str(tmp_path))
    assert (run.exit_code, run.output.count("there is none: JAVA_HOME is")) == (4, 1)


class TestInit:
    @pytest.fixture(autouse=True)
    def in_the_folder(self, put, tmp_path, monkeypatch):
        put("pom.xml", "")
        monkeypatch.chdir(tmp_path)

    def test_it_takes_the_file_for_lambda_and_says_why(self, put, capsys):
        put("config/pipeline.yaml", pipeline("A", "B", platform="COMPUTE"))
        put("config/pipeline.lambda.yaml", pipeline("A"))
        assert main(["init"]) == 0
        said = capsys.readouterr().out
        assert "config/pipeline.lambda.yaml\n" in said
        assert "since it says platform FUNCTION" in said

    def test_it_asks_where_nothing_tells(self, put, capsys, tmp_path):
        for name in ("a", "b"):
            put(f"{name}-svc/pipeline.yaml", pipeline(name))
        assert main(["init"]) == 2
        assert "--pipeline=FILE:\n  a-svc/pipeline.yaml (FUNCTION: a)\n  b-svc/" in capsys.readouterr().err
        assert not list(tmp_path.glob("*.toml"))
        assert main(["init", "--pipeline=b-svc/pipeline.yaml"]) == 0

    def test_it_says_what_cannot_run_on_lambda(self, put, capsys):
        put("pipeline.yaml", pipeline("A", platform="COMPUTE", more="  - {name: Write, kind: command}\n"))
        main(["init"])
        said = capsys.readouterr().out
        assert "is for COMPUTE with REST" in said
        assert "write is of the kind command" in said

    def test_in_a_module_it_points_to_the_repository(self, modular, tmp_path, monkeypatch, capsys):
        monkeypatch.chdir(tmp_path / "payments")
        assert main(["init"]) == 2
        assert f"payments is one module of the pipeline in {tmp_path}" in capsys.readouterr().err
