"""JaCoCo and each call's own log, in a function of the JDK alone."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from pytest_tpf.contract.messages import TimedOut
from pytest_tpf.settings import Jvm
from pytest_tpf.targets.base import MAX_CALL_LOG_BYTES, TargetOptions
from pytest_tpf.targets.jvm.changed_lines import compare_builds
from support.calls import opened, started

HERE = Path(__file__).parent
PRICES = (HERE / "rules/Prices.java").read_text()


def module(folder, source=PRICES):
    """The zip of a built module, in which Prices is the team's only class."""
    file = folder / "src/main/java/plain/Prices.java"
    file.parent.mkdir(parents=True)
    file.write_text(source)
    (folder / "pom.xml").write_text("<project><artifactId>prices</artifactId></project>")
    library = [HERE / "plain/Context.java", HERE / "plain/QuarkusStreamHandler.java"]
    subprocess.run(["javac", "-g", "--release", "17", "-d", folder / "classes", file, *library], check=True)
    return shutil.make_archive(folder / "target/function", "zip", folder / "classes")


def ask(target, *words, timeout=60):
    return target.invoke("\n".join(("Prices." + words[0], *words[1:])).encode(), timeout)


@pytest.fixture(scope="module")
def prices_zip(tmp_path_factory):
    return module(tmp_path_factory.mktemp("prices"))


@pytest.fixture(scope="module")
def prices(prices_zip, java_home):
    with started(prices_zip, events="bare", jvm=Jvm(java_home=java_home)) as target:
        # Loads the class.
        ask(target, "shipping", "1")
        yield target


def test_each_call_has_the_probes_of_its_own_way_through_the_code(prices):
    plain, gold, alike = (
        ask(prices, "discount", *given).coverage for given in (("X", "500"), ("GOLD", "500"), ("Y", "7"))
    )
    assert plain == alike
    assert plain - gold
    assert gold - plain
    assert plain | gold <= prices.code.hit


def test_another_instance_gives_the_same_probes(prices):
    with closing(prices.fresh_instance()) as other:
        ask(other, "shipping", "1")
        assert ask(other, "vowels", "tea").coverage == ask(prices, "vowels", "tea").coverage != frozenset()


def test_each_call_has_its_own_log(prices):
    assert [ask(prices, "say", text, "1").log for text in ("one", "two")] == ["one\n", "two\n"]
    assert ask(prices, "shipping", "1").log == ""


def test_of_a_flood_whole_lines_from_both_ends_are_kept(prices):
    log = ask(prices, "say", "a-secret", "100000").log
    assert len(log) < MAX_CALL_LOG_BYTES + 10
    assert set(log.splitlines()) == {"a-secret", "[...]"}


def test_a_call_that_hangs_keeps_its_log(prices_zip):
    with started(prices_zip, events="bare") as target, pytest.raises(TimedOut) as timed_out:
        ask(target, "hang", "waiting", timeout=2)
    assert timed_out.value.log == "waiting\n"


def edited(*edits):
    source = PRICES
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    return source


def texts(lines, source):
    return sorted(source.splitlines()[line.number - 1].strip() for line in lines)


def test_only_lines_that_do_something_else_have_changed(prices_zip, tmp_path):
    source = edited(
        ("public class Prices {", "public class Prices {\n// A comment.\n"),
        ("total", "sum"),
        ("int floor =", "int unused = 7;\nint floor ="),
        ("Math.min(floor, 1)", "Math.min(unused, 1)"),
        ("public static int shipping", "static Runnable first = () -> {};\npublic static int shipping"),
        ("System.err.println(text);", ""),
    )
    new, old = (opened(file, TargetOptions()).code for file in (module(tmp_path, source), prices_zip))
    compare_builds([new], [old])
    assert texts(new.changes.lines, source) == [
        "Thread.sleep(Long.MAX_VALUE);",
        "int unused = 7;",
        "return Math.min(unused, 1);",
        "static Runnable first = () -> {};",
    ]
    assert "System.err.println(text);" in texts(old.changes.lines, PRICES)


def test_a_calls_probes_tell_which_changed_lines_it_ran(prices_zip, tmp_path):
    source = edited(("total / 10", "total / 20"), ("valueOf(50)", "valueOf(60)"), ('"aeiou"', '"aeiouy"'))
    with started(module(tmp_path, source), events="bare") as target:
        compare_builds([target.code], [opened(prices_zip, TargetOptions()).code])

        def ran(*words):
            return texts(target.code.changes.lines_run(ask(target, *words).coverage), source)

        ask(target, "say", "the class is loaded", "1")
        assert ran("discount", "GOLD", "100") == []
        assert ran("discount", "GOLD", "101") == ["return total / 20;"]
        assert ran("shipping", "1") == ["private static final Integer FREE_FROM = Integer.valueOf(60);"]
        assert ran("vowels", "yes") == ['.filter(letter -> "aeiouy".contains(letter))']
