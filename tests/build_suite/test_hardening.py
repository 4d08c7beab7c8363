"""A run warns of the hardening file that leaks, wherever it lies."""

import pytest

from pytest_tpf.fixtures.reference import Reference
from pytest_tpf.report.model import Outcome
from pytest_tpf.shipped_java import hardening_source
from support.judging import judge, result_of

OLD, NEW = "public class TpfHardening {}", hardening_source()
CLASS, BEAN = "a/TpfHardening.class", "a/TpfHardening_Bean.class"
EITHER = pytest.mark.parametrize(("text", "outcome"), [(OLD, "warned"), (NEW, "passed")], ids=["old", "new"])


@pytest.fixture
def in_zip(archive, tmp_path):
    def result(entries):
        (tmp_path / "function.zip").write_bytes(archive({"lib/empty.jar": "", **entries}))
        return result_of(judge("build=function.zip", "build.hardening*", tmp_path), "build.hardening")

    return result


@EITHER
def test_in_a_functions_own_module(in_zip, text, outcome):
    assert in_zip({CLASS: text, BEAN: ""}).outcome == outcome


@EITHER
def test_in_a_shared_modules_jar(in_zip, archive, text, outcome):
    assert in_zip({BEAN: "", "lib/any-name.jar": archive({CLASS: text})}).outcome == outcome


def test_a_new_copy_does_not_hide_an_old_one(in_zip):
    (finding,) = in_zip({CLASS: NEW, "b/TpfHardening.class": OLD}).findings
    assert "b/TpfHardening.class in function.zip" in finding.sent


@EITHER
def test_in_the_sources_where_no_zip_is_read(put, tmp_path, text, outcome):
    put("pipeline.yaml", Reference().pipeline_file.read_text())
    put("common/pom.xml", "")
    put("common/src/main/java/a/TpfHardening.java", text)
    assert result_of(judge("build", "build.hardening*", tmp_path), "build.hardening").outcome == outcome


def test_an_app_without_it(in_zip):
    assert in_zip({"a/MyTpfHardening.class": OLD}).outcome == Outcome.NOT_APPLICABLE
