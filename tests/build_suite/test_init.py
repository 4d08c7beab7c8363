import json
import re

import pytest

from pytest_tpf.cli import main
from pytest_tpf.fixtures.reference import Reference
from pytest_tpf.settings_file import load_settings
from support.running import run_pytest


@pytest.fixture
def repository(put, zipped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put("config/pipeline.yaml", Reference().pipeline_file.read_text())
    put("my äpp/pom.xml", "")
    zipped("my äpp/target/function.zip")
    put("infra/outputs.tf", 'output "a" {\n  value = aws_lambda_function_url.a.function_url\n}\n')
    return tmp_path


def test_it_says_what_it_found_and_a_dry_run_works(repository, capsys):
    assert main(["init"]) == 0
    said = capsys.readouterr().out
    for words in ("config/pipeline.yaml", "split-order", "ProcessSplitOrderFunctionHandler", "-chdir=infra"):
        assert words in said
    run = run_pytest(repository, "--tpf-dry-run")
    assert run.exit_code == 0
    assert "build: 12 build" in run.output


def test_its_suggestions_load_once_they_are_uncommented(repository):
    main(["init"])
    path = repository / "pytest-tpf.toml"
    text = re.sub(r'(?m)^(# )?target = "[^.].*', "", path.read_text("utf-8"))
    path.write_text(re.sub(r"(?m)^# (?![A-Z][a-z])", "", text), "utf-8")
    settings, _ = load_settings(repository, None, {})
    assert settings.target == (".",)
    assert settings.for_step("issue-invoice").side_effects
    assert not settings.for_step("build-manifest").side_effects
    assert settings.for_step("orchestrator").environment == {
        "QUARKUS_LAMBDA_HANDLER": "PipelineRunFunctionHandler"
    }


def test_a_deployment_is_suggested_but_never_made_the_target(repository, put, capsys):
    put("infra/outputs.json", json.dumps({"orchestrator_url": {"value": "https://a.example.com"}}))
    main(["init"])
    assert "pytest --tpf-target=infra/outputs.json" in capsys.readouterr().out
    assert load_settings(repository, None, {})[0].target == ("build",)


@pytest.mark.parametrize(
    ("name", "text"), [("pytest-tpf.toml", "seed = 1\n"), ("pyproject.toml", "[tool.pytest-tpf]\n")]
)
def test_it_leaves_existing_settings_alone(repository, put, name, text):
    path = put(name, text)
    assert main(["init"]) == 2
    assert (list(repository.glob("*.toml")), path.read_text()) == ([path], text)


def test_an_empty_folder_gets_no_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["init"]) == 2
    assert "found no pipeline.yaml" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
