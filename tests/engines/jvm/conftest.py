import os
import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.java_mutants.building import App
from pytest_tpf.cli import main
from support.maven import built

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A copy of ./function, built by Maven."""
    return built(shutil.copytree(HERE / "function", tmp_path_factory.mktemp("built") / "orders"))


@pytest.fixture(scope="session")
def hardened(tmp_path_factory):
    """The same with ./tpf_fakes, and the Java files that our commands write."""
    folder = shutil.copytree(HERE / "function", tmp_path_factory.mktemp("hardened") / "orders")
    sources = shutil.copytree(HERE / "tpf_fakes", folder / "src/main/java", dirs_exist_ok=True)
    assert main(["harden", str(folder)]) == main(["probe", "--package=org.example", str(sources)]) == 0
    return built(folder, "-Ptpf-fakes")


def installed_jdks():
    """Those in TPF_JDKS, which is a list like PATH, else the default one."""
    return [Path(home) for home in os.environ.get("TPF_JDKS", "").split(os.pathsep) if home] or [None]


@pytest.fixture(scope="session", params=installed_jdks(), ids=lambda home: home.name if home else "jdk")
def java_home(request):
    return request.param


@pytest.fixture(scope="session")
def plain_zip(tmp_path_factory):
    """./plain as a function.zip, with a file data/old.txt in it."""
    root = tmp_path_factory.mktemp("plain") / "root"
    sources = (HERE / "plain").glob("*.java")
    subprocess.run(["javac", "--release", "17", "-d", root, *sources], check=True)
    (root / "data").mkdir()
    (root / "data/old.txt").write_text("old")
    return shutil.make_archive(root.with_name("function"), "zip", root)


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A copy of ./checkout, built by Maven."""
    return built(shutil.copytree(HERE / "checkout", tmp_path_factory.mktemp("built") / "checkout"))


@pytest.fixture(scope="session")
def labels(tmp_path_factory):
    """./stream, built by Maven with the POM of ./function. It is set to log in JSON."""
    folder = tmp_path_factory.mktemp("built") / "labels"
    sources = shutil.copytree(HERE / "stream", folder / "src/main/java/org/example/labels")
    (sources / "pipeline.yaml").rename(folder / "pipeline.yaml")
    (folder / "src/main/resources").mkdir()
    shutil.copy(HERE / "function/pom.xml", folder)
    return built(folder, "-Pjson-logs")


@pytest.fixture(scope="session")
def rules(tmp_path_factory):
    """The app of the mutation benchmark, built by Maven."""
    return App(tmp_path_factory.mktemp("rules"))
