"""What a module's pom.xml says."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

from pytest_tpf.errors import SetupError


class Coordinates(NamedTuple):
    group: str
    artifact: str


class Pom:
    def __init__(self, text: bytes = b"<project/>") -> None:
        self._root = fromstring(text)

    @classmethod
    def of(cls, module: Path) -> "Pom":
        """Empty for a module that Maven does not build."""
        path = module / "pom.xml"
        try:
            return cls(path.read_bytes()) if path.is_file() else cls()
        except (OSError, ParseError, LookupError, ValueError) as error:
            raise SetupError(f"cannot read {path}: {error}") from None

    @property
    def coordinates(self) -> Coordinates:
        group = _text(self._root, "groupId") or _text(self._root, "parent/groupId")
        return Coordinates(group, _text(self._root, "artifactId"))

    @property
    def inherited(self) -> set[str]:
        """The artifact ids of its parent, and of the BOMs that it imports."""
        boms = (one for one in self._root.iterfind(".//{*}dependency") if _text(one, "scope") == "import")
        return {_text(self._root, "parent/artifactId"), *(_text(one, "artifactId") for one in boms)} - {""}

    @property
    def packaged_dependencies(self) -> set[str]:
        return {
            _text(dependency, "artifactId")
            for dependency in _find(self._root, "dependencies/dependency")
            if _text(dependency, "scope") in ("", "compile", "runtime")
        }

    @property
    def source_folders(self) -> list[str]:
        """Those that it names, from the module. One with `includes` may be the whole repository, and is left out."""
        resources = _find(self._root, "build/resources/resource")
        folders = [
            _text(self._root, "build/sourceDirectory"),
            *(_text(one, "directory") for one in resources if one.find("{*}includes") is None),
        ]
        return [re.sub(r"^\$\{(project\.)?basedir}", ".", folder) for folder in folders if folder]

    def has_plugin(self, name: str) -> bool:
        return any(_text(one, "artifactId") == name for one in _find(self._root, "build/plugins/plugin"))


def _find(element: Element, path: str) -> Iterator[Element]:
    """In any XML namespace."""
    return element.iterfind("/".join(f"{{*}}{name}" for name in path.split("/")))


def _text(element: Element, path: str) -> str:
    return next(((found.text or "").strip() for found in _find(element, path)), "")
