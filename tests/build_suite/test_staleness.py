"""Which changes make a zip out of date, in the layouts that teams have."""

import os
import time

import pytest

from pytest_tpf.build.artifact import read_artifact
from pytest_tpf.build.staleness import why_stale

BUILT_AT = time.time() + 3600
COMPILED = "svc/target/maven-status/maven-compiler-plugin/compile/default-compile/inputFiles.lst"
BOM = "<dependencyManagement><dependencies><dependency><artifactId>bom</artifactId><scope>import</scope>"
BOM += "</dependency></dependencies></dependencyManagement>"
RESOURCES = """<build><sourceDirectory>code</sourceDirectory><resources>
    <resource><directory>${project.basedir}/../rates</directory></resource>
    <resource><directory>..</directory><includes><include>LICENSE</include></includes></resource>
    <resource><directory>../target/certs</directory></resource>
</resources></build>"""


def pom(name, parent="parent", more=""):
    return (
        f'<project xmlns="http://maven.apache.org/POM/4.0.0"><parent><groupId>com.shop</groupId>'
        f"<artifactId>{parent}</artifactId></parent><artifactId>{name}</artifactId>{more}</project>"
    )


def stamp(path, seconds_after_the_build):
    os.utime(path, (BUILT_AT + seconds_after_the_build,) * 2)


@pytest.fixture
def layout(put, archive):
    def write(path, jars, files):
        for name, text in files.items():
            put(name, text)
        libraries = {f"lib/{name}": archive(dict.fromkeys(inside, "")) for name, inside in jars.items()}
        (path := put(path, "")).write_bytes(archive(libraries))
        stamp(path, 0)
        return read_artifact(path, "the zip")

    return write


@pytest.fixture
def maven(layout):
    jars = {
        "com.shop.shop-model-1.0.jar": [],
        "modified-com.shop.libs.money-1.0-SNAPSHOT.jar": [],
        "com.shop.pricing_2.13-1.0.jar": ["shop/Price.class"],
        "software.amazon.awssdk.utils-2.1.jar": ["module-info.class", "software/Utils.class"],
    }
    files = {
        "pom.xml": pom("aggregator", "none"),
        "poms/parent/pom.xml": pom("parent", "grandparent", BOM),
        "poms/grandparent/pom.xml": pom("grandparent", "none"),
        "poms/bom/pom.xml": pom("bom", "none"),
        "poms/for-models/pom.xml": pom("for-models"),
        "svc/pom.xml": pom("svc", more=RESOURCES),
        "common/pom.xml": pom("shop-model", "for-models"),
        "libs/java/core/money/pom.xml": pom("money", more="<groupId>com.shop.libs</groupId>"),
        "pricing/pom.xml": pom("pricing_${scala.version}"),
        "utils/pom.xml": pom("utils"),
        "other-svc/pom.xml": pom("other-svc"),
        "other-svc/target/function.zip": "",
        "template/pom.xml": "<project>{{#if",
    }
    return layout("svc/target/function.zip", jars, files)


@pytest.fixture
def gradle(layout):
    jars = {"shop.common-1.0.jar": [], "shop.texts.jar": [], "shop.renamed.jar": ["shop/Price.class"]}
    return layout("svc/build/function.zip", jars, {"settings.gradle.kts": "", "svc/build.gradle.kts": ""})


@pytest.fixture
def after_changing(put, tmp_path):
    def why(name, artifact, folder="."):
        stamp(tmp_path / name if (tmp_path / name).exists() else put(name, ""), 60)
        return why_stale(artifact, tmp_path / folder, tmp_path / "config/pipeline.yaml")

    return why


@pytest.mark.parametrize("folder", [".", "svc"])
@pytest.mark.parametrize(
    "name",
    [
        "common/src/main/java/A.java",
        "common/src/main/resources/rates.csv",
        "common/pom.xml",
        "libs/java/core/money/src/main/proto/money.proto",
        "pricing/src/main/java/shop/Price.java",
        "pom.xml",
        "poms/parent/pom.xml",
        "poms/grandparent/pom.xml",
        "poms/bom/pom.xml",
        "poms/for-models/pom.xml",
        ".mvn/maven.config",
        "config/pipeline.runtime.yaml",
        "svc/code/A.java",
        "rates/vat.csv",
    ],
)
def test_what_a_maven_zip_is_built_from(maven, after_changing, name, folder):
    why = after_changing(name, maven, folder)
    assert why.startswith("the zip is older than ")
    assert why.endswith(name.removeprefix(f"{folder}/"))


@pytest.mark.parametrize(
    "name",
    [
        "other-svc/src/main/java/shop/Price.java",
        "other-svc/pom.xml",
        "utils/src/main/java/shop/Tool.java",
        "utils/src/main/java/module-info.java",
        "common/src/test/java/A.java",
        "target/certs/key.jks",
        "tpf/report.json",
    ],
)
def test_what_a_maven_zip_is_not_built_from(maven, after_changing, name):
    assert after_changing(name, maven) is None


@pytest.mark.parametrize(
    "name",
    [
        "common/src/main/java/A.java",
        "libs/texts/src/main/resources/de.properties",
        "pricing/src/main/java/shop/Price.java",
        "build.gradle",
        "settings.gradle.kts",
        "gradle.properties",
        "gradle/libs.versions.toml",
        "buildSrc/src/main/kotlin/conventions.gradle.kts",
    ],
)
def test_what_a_gradle_zip_is_built_from(gradle, after_changing, name):
    assert after_changing(name, gradle) == f"the zip is older than {name}"


@pytest.mark.parametrize(
    "name", ["tools/src/main/java/shop/Tool.java", "buildSrc/build/a.jar", "buildSrc/.gradle/lock", ".gradle"]
)
def test_what_a_gradle_zip_is_not_built_from(gradle, after_changing, name):
    assert after_changing(name, gradle) is None


def test_a_pom_outside_the_checkout_is_not_its_own(gradle, put, after_changing):
    put("svc/.git/HEAD", "")
    assert after_changing("pom.xml", gradle, "svc") is None


def test_a_deleted_class(maven, put, after_changing):
    put(COMPILED, "C:\\ci\\svc\\src\\main\\java\\shop\\web\\Filter.java\r\n")
    source = put("svc/src/main/java/shop/web/Filter.java", "")
    assert after_changing("svc/src/main/java/shop/web", maven) is None
    source.unlink()
    assert after_changing("svc/src/main/java/shop/web", maven).endswith("than svc/src/main/java/shop/web")


def test_a_new_zip_with_a_shared_modules_old_jar(maven, put, tmp_path):
    stamp(put("common/src/main/java/A.java", ""), -60)
    stamp(jar := put("common/target/shop-model-1.0.jar", ""), -120)
    why = why_stale(maven, tmp_path, None)
    assert why == "the zip holds a jar that is older than common/src/main/java/A.java"
    stamp(jar, -30)
    assert why_stale(maven, tmp_path, None) is None
