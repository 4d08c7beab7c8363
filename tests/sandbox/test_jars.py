"""Getting a jar, from build tools that are shell scripts."""

import hashlib

import pytest

from pytest_tpf.errors import SetupError
from pytest_tpf.sandbox.jars import Jar, get_jar

JAR = Jar("org.example", "lib", "1", hashlib.sha256(b"genuine").hexdigest())
# Each puts its text where the last option or the project folder says.
WRAPPERS = {
    "mvnw": 'for last; do :; done; out="${last#*=}"',
    "gradlew": 'grep -q "org.example:lib:1@jar" "$4/build.gradle" && out="$4/out"',
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CACHE_HOME", "GRADLE_USER_HOME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def wrapper(folder, name, text):
    return put(folder / name, f'#!/bin/sh\n{WRAPPERS[name]}\nmkdir "$out"; printf {text} > "$out/lib-1.jar"')


@pytest.mark.parametrize(
    "folder",
    [".m2/repository/org/example/lib/1", ".gradle/caches/modules-2/files-2.1/org.example/lib/1/ab12"],
)
def test_the_builds_own_copy_needs_no_download(home, folder):
    put(home / folder / "lib-1.jar", "genuine")
    put(home / "mvnw", "#!/bin/sh\nexit 1")
    assert get_jar(JAR, home) == b"genuine"


@pytest.mark.parametrize("name", WRAPPERS)
def test_the_wrapper_above_the_zip_is_asked_once(home, name):
    put(home / ".m2/repository/org/example/lib/1/lib-1.jar", "damaged")
    script = wrapper(home / "repository", name, "genuine")
    assert get_jar(JAR, home / "repository/module/target") == b"genuine"
    put(script, "#!/bin/sh\nexit 1")
    assert get_jar(JAR, home / "repository/module/target") == b"genuine"


def test_a_pom_that_maven_cannot_read_does_not_stand_in_the_way(home):
    put(home / "repository/pom.xml", "<project><parent>private</parent></project>")
    script = wrapper(home / "repository", "mvnw", "genuine")
    put(script, script.read_text().replace("\n", "\ntest -e pom.xml && exit 1\n", 1))
    assert get_jar(JAR, home / "repository/target") == b"genuine"


def test_a_jar_with_another_digest_is_never_used(home):
    wrapper(home, "mvnw", "forged")
    with pytest.raises(SetupError, match="another SHA-256"):
        get_jar(JAR, home)
    assert not (home / ".cache/pytest-tpf/lib-1.jar").exists()
    put(home / ".cache/pytest-tpf/lib-1.jar", "forged")
    with pytest.raises(SetupError, match=r"its SHA-256 differs\. Remove it"):
        get_jar(JAR, home)


def test_offline_it_says_what_to_copy_where(home):
    put(home / "mvnw", "#!/bin/sh\nprintf '\\033[0mUnknown host'; exit 1")
    with pytest.raises(
        SetupError, match=f"said: Unknown host.*offline, copy lib-1.jar .* to {home}/.cache/pytest-tpf"
    ):
        get_jar(JAR, home)
    put(home / ".cache/pytest-tpf/lib-1.jar", "genuine")
    assert get_jar(JAR, home) == b"genuine"
