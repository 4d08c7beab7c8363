"""What is read from classes that javac has compiled."""

import shutil
import subprocess
import zipfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from random import Random

import pytest

from pytest_tpf.build.artifact import read_artifact
from pytest_tpf.build.class_file import ClassFile, DamagedClass
from pytest_tpf.build.constraints import narrowed
from pytest_tpf.build.own_classes import OwnClass, own_classes
from pytest_tpf.build.step_code import classes_of, constants_in
from pytest_tpf.pipeline.types import FieldType, PayloadType

TEXT = FieldType("string")
TRIP = PayloadType(
    "TripDto",
    {
        "from": TEXT,
        "cabin": TEXT,
        "budget": FieldType("decimal"),
        "day": FieldType("date"),
        "names": FieldType("list", item=TEXT),
        "nights": FieldType("int32"),
    },
)


def classes_in(path):
    return own_classes(read_artifact(Path(path), "function.zip"))


@pytest.fixture(scope="module")
def classes(rules, tmp_path_factory):
    root = tmp_path_factory.mktemp("classes") / "root"
    source = Path(__file__).with_name("classes") / "ProcessBookTripService.java"
    libraries = rules.unpacked / "lib" / "*"
    subprocess.run(
        ["javac", "-encoding", "UTF-8", "-proc:none", "-cp", libraries, "-d", root, source], check=True
    )
    return classes_of(
        "book-trip", "Trip", classes_in(shutil.make_archive(root.with_name("function"), "zip", root))
    )


def test_a_zip_alone_gives_the_classes_that_its_sources_do(rules, tmp_path):
    path = rules.folder / "target/function.zip"
    with_sources, alone = classes_in(path), classes_in(shutil.copy(path, tmp_path))
    assert {one.source for one in with_sources} == set(rules.folder.glob("src/**/*.java"))
    assert [one.name for one in alone] == [one.name for one in with_sources]
    with zipfile.ZipFile(path) as archive:
        others = {name for name in archive.namelist() if name.endswith(".class")}
    others -= {f"{one.name}.class" for one in alone}
    assert any(name.startswith("io/quarkus/") for name in others)
    assert any(name.startswith("org/example/") for name in others)


def test_constraints_narrow_the_type(classes):
    fields = narrowed(TRIP, classes).fields
    assert fields["from"].pattern == "[A-Z]{3}"
    assert fields["cabin"].choices == ("ECONOMY", "first")
    assert (fields["budget"].low, fields["budget"].high) == (Decimal("0.01"), Decimal("9999.99"))
    assert (fields["names"].low, fields["names"].high, fields["names"].element.high) == (1, 9, 20)
    assert (fields["nights"].low, fields["nights"].high) == (3, 28)
    assert fields["day"].choices[0] == "2099-01-15"


def test_constants_are_those_of_the_steps_rules(classes):
    found = constants_in(classes)
    assert set(found.compared) == {"Köln 😀", "LHR"}
    assert set(found.texts) == {"ZZ", "2031-02-03", "ECONOMY", "FIRST"}
    assert (list(found.parts), list(found.patterns)) == (["ZZ"], ["X\\d+"])
    large = {number for number in found.numbers if number not in (-1, 0, 1, 2)}
    assert large == {5_000_000_000, 70_000, 17, 7, 1400, Decimal("12.50"), Decimal("0.85")}
    assert not found.reads_clock


def test_a_damaged_class_stops_nothing(classes):
    random, read = Random(0), 0
    for one in classes * 200:
        data = bytearray(one.data[: random.choice([None, None, None, random.randrange(len(one.data))])])
        for _ in range(2 * bool(data)):
            data[random.randrange(len(data))] = random.randrange(random.choice([20, 256]))
        with suppress(DamagedClass):
            damaged = [OwnClass(one.name, bytes(data), one.source_name, None, ClassFile(bytes(data)))]
            constants_in(damaged)
            read += narrowed(TRIP, damaged).fields.keys() == TRIP.fields.keys()
    assert read > 100
