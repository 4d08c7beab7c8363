"""Where a JVM on this machine must behave as Lambda's does."""

import shutil
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from pytest_tpf.errors import SetupError
from pytest_tpf.settings import Jvm
from pytest_tpf.shipped_java import host_sources
from support.calls import started
from support.plain_function import ask

WAYS_THAT_THROW = (
    *("FileWriter", "RandomAccessFile", "createNewFile", "createTempFile", "writeString", "createFile"),
    *("createTempDirectory", "createDirectories", "FileChannel", "AsynchronousFileChannel", "zip", "copy"),
    *("move", "link", "touch", "deleteIfExists"),
)
WAYS_THAT_SAY_NO = ("mkdirs", "delete", "renameTo", "setExecutable", "canWrite", "isWritable")


@pytest.fixture(scope="module")
def function(plain_zip, java_home):
    with started(plain_zip, events="bare", jvm=Jvm(java_home=java_home, memory_mb=512)) as target:
        yield target


@pytest.fixture
def outside_tmp():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        yield Path(name)


def filled(folder):
    folder.mkdir(exist_ok=True)
    (folder / "old.txt").write_text("old")
    return folder


def state_of(folder):
    return {path: (path.stat().st_mode, path.stat().st_mtime_ns) for path in folder.rglob("*")}


@pytest.mark.parametrize("way", WAYS_THAT_THROW + WAYS_THAT_SAY_NO)
def test_only_tmp_can_be_written_to(function, outside_tmp, way):
    root, home = (Path(ask(function, "Jvm.property", name)) for name in ("user.dir", "user.home"))
    for folder in (Path("data"), root / "data", filled(home), filled(outside_tmp)):
        before = state_of(root / folder)
        said = ask(function, "Disk.change", way, folder)
        assert said == "false" if way in WAYS_THAT_SAY_NO else "Read-only file system" in said
        assert state_of(root / folder) == before
    with tempfile.TemporaryDirectory(dir="/tmp") as shared:
        own = Path(ask(function, "Jvm.property", "java.io.tmpdir"), way)
        assert [ask(function, "Disk.change", way, filled(Path(one))) for one in (shared, own)] == ["true"] * 2


def test_a_link_from_tmp_leads_to_no_write_but_can_be_removed(function, outside_tmp):
    folder = Path(ask(function, "Jvm.property", "java.io.tmpdir"), uuid.uuid4().hex)
    folder.mkdir()
    (folder / "old.txt").symlink_to(filled(outside_tmp) / "old.txt")
    assert "Read-only file system" in ask(function, "Disk.change", "writeString", folder)
    assert ask(function, "Disk.change", "delete", folder) == "true"
    assert (outside_tmp / "old.txt").read_text() == "old"


def test_what_changes_no_file_works_anywhere(function):
    assert ask(function, "Disk.leaveAsItIs", "data") == "old"
    assert ask(function, "Disk.write", "/dev/null") == "/dev/null"


def test_it_has_the_options_and_variables_of_lambdas_runtime(function):
    assert [ask(function, "Jvm.isOpen", name) for name in ("java.io", "java.util")] == ["true", "false"]
    assert 0.8 < int(ask(function, "Jvm.heap")) / 2**29 <= 0.85
    assert (ask(function, "Jvm.collector"), ask(function, "Jvm.property", "line.separator")) == ("Copy", "\n")
    assert ask(function, "Jvm.variable", "AWS_EXECUTION_ENV").startswith("AWS_Lambda_java")
    assert ask(function, "Jvm.variable", "AWS_LAMBDA_INITIALIZATION_TYPE") == "on-demand"
    assert ask(function, "Jvm.variable", "_HANDLER").endswith("QuarkusStreamHandler::handleRequest")


def test_only_the_new_instance_gets_its_own_variables(function):
    with closing(function.fresh_instance({"OWN": "1"})) as other:
        other.start()
        assert ask(other, "Jvm.variable", "OWN") == "1" != ask(function, "Jvm.variable", "OWN")


def test_java_tool_options_overrule_the_runtimes(plain_zip):
    options = r"""-XX:+UseParallelGC -Duser.country=DE '-Da=b c' -Dd="e\f g" """
    options += "--add-opens=java.base/java.util=ALL-UNNAMED"
    with started(plain_zip, events="bare", environment={"JAVA_TOOL_OPTIONS": options}) as target:
        assert ask(target, "Jvm.collector").startswith("PS ")
        assert [ask(target, "Jvm.property", name) for name in ("user.country", "a", "d")] == [
            "DE",
            "b c",
            r"e\f g",
        ]
        assert ask(target, "Jvm.isOpen", "java.util") == "true"


def test_an_interrupt_does_not_reach_the_next_call(function):
    assert [ask(function, "Jvm.interrupt") for _ in range(2)] == ["false", "false"]


@pytest.mark.parametrize(
    ("kind", "is_replaced"), [("memory", True), ("stack", True), ("io", True), ("other", False)]
)
def test_a_fatal_error_is_reported_and_ends_the_instance(function, kind, is_replaced):
    before = ask(function, "Jvm.pid")
    assert "Error" in ask(function, "Jvm.fail", kind)
    assert (ask(function, "Jvm.pid") != before) == is_replaced


def test_a_jdk_that_lacks_a_hooks_method_stops_the_run(plain_zip, monkeypatch):
    sources = {name: text.replace("File.mkdir", "File.gone") for name, text in host_sources().items()}
    monkeypatch.setattr("pytest_tpf.targets.jvm.host_jar.host_sources", lambda: sources)
    with pytest.raises(
        SetupError, match=r"agent .* cannot be set up .*: this JDK has no java\.io\.File\.gone"
    ):
        started(plain_zip, events="bare").__enter__()


def test_maven_gets_asm_for_a_machine_that_has_none(plain_zip, monkeypatch, tmp_path):
    assert shutil.which("mvn")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with started(plain_zip, events="bare") as target:
        assert ask(target, "Jvm.pid").isdigit()
    assert (tmp_path / "pytest-tpf/asm-9.9.1.jar").exists()
