"""`pytest-tpf harden`. tests/engines/jvm runs the Java itself."""

import re
from pathlib import Path

import pytest

from pytest_tpf.cli import main
from pytest_tpf.contract.headers import NUMERIC_HEADERS
from pytest_tpf.contract.known_faults import KNOWN_FAULTS

BEANS = "src/main/resources/META-INF/beans.xml"
JANDEX = "<build><plugins><plugin><artifactId>jandex-maven-plugin</artifactId></plugin></plugins></build>"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")


def module(folder, *packages, pom="", code="import org.pipelineframework.mapper.Mapper;"):
    for package in packages:
        save(f"{folder}/src/main/java/{package}/A.java", code)
    save(
        f"{folder}/pom.xml",
        '\ufeff<project xmlns="http://maven.apache.org/POM/4.0.0"><parent><artifactId>shop</artifactId></parent>'
        f"<artifactId>shop-{Path(folder).name}</artifactId>{pom}</project>",
    )


def needs(name, scope="compile"):
    dependency = f"<dependency><artifactId>shop-{name}</artifactId><scope>{scope}</scope></dependency>"
    return f"<dependencies>{dependency}</dependencies>"


def written():
    return [path.as_posix() for path in Path().rglob("TpfHardening.java")]


@pytest.mark.parametrize(
    ("packages", "chosen"),
    [
        (["com/acme/shop/dto", "com/acme/shop/steps/price"], "com/acme/shop"),
        (["com/acme/shop"], "com/acme/shop"),
        (["com/acme/shop/dto", "com/vendor/x", "."], "com/vendor/x"),
        (["shop", "org/vendor"], "shop"),
    ],
)
def test_the_file_goes_into_the_apps_own_package(packages, chosen, capsys):
    module(".", *packages)
    assert main(["harden"]) == 0
    assert written() == [f"src/main/java/{chosen}/TpfHardening.java"]
    assert Path(*written()).read_text().startswith(f"package {chosen.replace('/', '.')};\n")
    assert str(Path(*written())) in capsys.readouterr().out


def test_it_says_what_is_removed_and_what_remains(capsys):
    module(".", "com/acme")
    main(["harden"])
    removed, remaining = capsys.readouterr().out.split("These remain")
    assert " ".join(re.findall(r"K\d+", removed.partition("removes")[2])) == "K3 K5 K6 K7 K8 K9 K10 K11 K14"
    assert " ".join(re.findall(r"(?m)^  (K\d+)", remaining)) == "K1 K2 K3 K4 K12 K13 K15"
    assert "K3   An orchestrator still cannot call a many-to-many step.\n" in remaining


def test_the_java_and_the_contract_agree():
    module(".", "com/acme")
    main(["harden"])
    java = Path(*written()).read_text()
    claimed = {fault.id for fault in KNOWN_FAULTS.values() if fault.removed_by_harden}
    assert set(re.findall(r"\bK\d+\b", java)) == claimed
    limits = {"Integer": 2**31 - 1, "Long": 2**63 - 1}
    checked = re.findall(r'checkNumber\(headers, "(.+)", (\w+)\.MAX_VALUE', java)
    assert {name: limits[type] for name, type in checked} == NUMERIC_HEADERS


def test_every_fault_has_a_workaround():
    for fault in KNOWN_FAULTS.values():
        assert fault.workaround.endswith(".")
        assert ("pytest-tpf harden" in fault.workaround) is fault.removed_by_harden


@pytest.mark.parametrize("index", ["beans", "jandex"])
def test_a_module_that_every_function_shares_gets_the_file(index):
    module("shop")
    module("shop/model", "com/acme/model", pom=JANDEX if index == "jandex" else "")
    if index == "beans":
        save(f"shop/model/{BEANS}")
    for name in ("charge-svc", "orchestrator-svc"):
        module(f"shop/{name}", "com/acme/svc", pom=needs("model") + JANDEX)
    module("shop/tools", "com/acme/tools", code="class A {}")
    assert main(["harden", "shop"]) == 0
    assert written() == ["shop/model/src/main/java/com/acme/model/TpfHardening.java"]


@pytest.mark.parametrize(
    ("model", "second"),
    [("", needs("model")), (JANDEX, ""), (JANDEX, needs("model", "test"))],
    ids=["not indexed", "not shared", "for tests only"],
)
def test_a_file_that_would_miss_a_function_is_not_written(model, second, capsys):
    module(".")
    module("model", "com/acme/model", pom=model)
    module("charge", "com/acme/charge", pom=needs("model"))
    module("ship it", "com/acme/ship", pom=second)
    assert main(["harden"]) == 2
    assert "\n  pytest-tpf harden 'ship it'" in capsys.readouterr().err
    assert written() == []
    assert main(["harden", "ship it"]) == 0
    assert written() == ["ship it/src/main/java/com/acme/ship/TpfHardening.java"]


def test_nothing_is_overwritten(capsys):
    module(".", "com/acme")
    main(["harden"])
    first, moved = Path(*written()), Path("src/main/java/com/acme/web/TpfHardening.java")
    moved.parent.mkdir()
    moved.write_bytes(first.read_text().replace("com.acme;", "com.acme.web;").replace("\n", "\r\n").encode())
    first.unlink()
    assert main(["harden"]) == 0
    assert "is up to date" in capsys.readouterr().out
    edited = moved.read_bytes().replace(b"422", b"418")
    moved.write_bytes(edited)
    assert main(["harden"]) == 2
    assert "left alone" in capsys.readouterr().err
    assert (written(), moved.read_bytes()) == ([moved.as_posix()], edited)


def test_the_file_that_leaks_is_named_as_such(capsys):
    module(".", "com/acme")
    save("src/main/java/com/acme/TpfHardening.java", "public class TpfHardening {}")
    assert main(["harden"]) == 2
    assert "0.2.0 wrote, which shows callers the text of exceptions" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("prepare", "folder", "cause"),
    [
        (lambda: None, "absent", "absent is not a folder"),
        (lambda: module(".", "com/acme", code="class A {}"), ".", "no TPF app was found"),
        (lambda: module(".", "."), ".", "has no Java package"),
        (lambda: (module("a", "x/a", pom="<"), module("b", "x/b")), ".", f"cannot read {Path('a/pom.xml')}"),
    ],
)
def test_a_folder_that_will_not_do_is_named_with_the_cause(prepare, folder, cause, capsys):
    prepare()
    assert main(["harden", folder]) == 2
    assert cause in capsys.readouterr().err
    assert written() == []
