"""The Java sources that we ship: the host, the hardening, and the probe in the form that fits an app."""

import re
from importlib.resources import files

HARDENING_FILE = "TpfHardening.java"
PROBE_FILE = "TpfProbe.java"
PROBE_PACKAGE = "tpfprobe"
PROBE_FORMS = ("http", "handler")


def host_sources() -> dict[str, str]:
    """The host and its agent."""
    return java_sources("host", "agent")


def java_sources(*folders: str) -> dict[str, str]:
    """By their files' names."""
    return {
        name: _read(folder, name)
        for folder in folders
        for name in sorted(file.name for file in (files("pytest_tpf.fixtures") / folder).iterdir())
    }


def hardening_source() -> str:
    return _read("harden", HARDENING_FILE)


def probe_source(package: str, form: str) -> str:
    """The one file holds both forms, with comments that mark the lines of each."""
    (other,) = set(PROBE_FORMS) - {form}
    source = re.sub(rf"(?ms)^ *// begin: {other}$.*?// end: {other}\n", "", _read("probe", PROBE_FILE))
    source = re.sub(rf"(?m)^.* // only: {other}\n|^ *// (begin|end): {form}\n| // only: {form}$", "", source)
    return source.replace(f"package {PROBE_PACKAGE};", f"package {package};").replace("\n{\n", " {\n")


def _read(folder: str, name: str) -> str:
    return (files("pytest_tpf.fixtures") / folder / name).read_text(encoding="utf-8")
