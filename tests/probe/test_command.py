import re

import pytest

from pytest_tpf.cli import main
from pytest_tpf.contract import probe as protocol
from pytest_tpf.fixtures.reference import probe_cases


def printed(capsys, *options):
    assert main(["probe", *options]) == 0
    return capsys.readouterr().out


def test_the_default_form_is_a_resource_with_no_lambda_handler(capsys):
    source = printed(capsys)
    assert f'@Path("{protocol.ROUTE}")\npublic class TpfProbe {{' in source
    assert not re.search(r"RequestStreamHandler|amazonaws|Named|// (only|begin|end):", source)


def test_the_handler_form_has_no_route(capsys):
    source = printed(capsys, "--form=handler")
    assert '@Named("probe")' in source
    assert "implements RequestStreamHandler {" in source
    assert not re.search(r"jakarta\.ws|@POST|@Path|// (only|begin|end):", source)


@pytest.mark.parametrize("name", ["VERSION", "MAX_CASES", "MAX_ITEMS", "MAX_SLEEP_MS", "MAX_TEXT"])
def test_both_probes_and_the_suite_have_the_same_limits(capsys, name):
    in_java = int(re.search(rf"int {name} = ([\d_]+);", printed(capsys))[1])
    assert in_java == getattr(probe_cases, name) == getattr(protocol, name, in_java)


def test_it_is_written_into_its_package_and_never_over_a_file(tmp_path, capsys):
    arguments = ["probe", "--package=com.example.orders", str(tmp_path)]
    path = tmp_path / "com/example/orders/TpfProbe.java"
    assert main(arguments) == 0
    assert path.read_text().startswith("package com.example.orders;\n")
    path.write_text("edited")
    assert main(arguments) == 2
    assert "Delete it first" in capsys.readouterr().err
    assert path.read_text() == "edited"


@pytest.mark.parametrize("package", ["", "com..example", "../up", "com.my-team", "com.native", "a;b"])
def test_a_package_that_java_would_refuse_is_refused(capsys, package):
    assert main(["probe", f"--package={package}"]) == 2
    assert "not a Java package name" in capsys.readouterr().err


def test_a_source_root_must_exist(tmp_path, capsys):
    assert main(["probe", str(tmp_path / "TpfProbe.java")]) == 2
    assert "is not a folder" in capsys.readouterr().err
