"""Reads pytest-tpf.toml, or [tool.pytest-tpf] in pyproject.toml, and says where a mistake in it is."""

import datetime
import difflib
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, get_args, get_origin

from pydantic import ValidationError

from pytest_tpf.contract.shapes import name_key
from pytest_tpf.errors import SetupError, unknown_name
from pytest_tpf.files import read_text, relative_to, syntax_hint
from pytest_tpf.settings import Section, Settings

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

FILE_NAME = "pytest-tpf.toml"
PYPROJECT_TABLE = ("tool", "pytest-tpf")
MAX_NESTING = 32

Keys: TypeAlias = tuple[str | int, ...]

_EXPECTED = {
    "dict_type": "should be a table",
    "model_type": "should be a table",
    "tuple_type": "should be a list",
    "path_type": "should be a path in quotes",
    "string_type": "should be text in quotes",
    "string_too_short": "should not be blank",
    "missing": "is missing",
}
# What a line that does not parse may hold, and what to do about it.
_SYNTAX_HINTS = {
    r"\r.": "Save it with LF or CRLF line ends.",
    r"\\": "Write a Windows path with / or in 'single quotes'.",
    r"=\s*(?!true|false)[A-Za-z]": "Text goes in quotes, and true and false in lower case.",
    r"^\s*[\w-]+:": "Write key = value.",
}


def load_settings(
    folder: Path, file: Path | None, overrides: Mapping[str, object]
) -> tuple[Settings, Path | None]:
    """The settings, and the file that they came from. `overrides` are the command line's, and win."""
    source = find_settings_file(folder, file)
    # The file is checked by itself, so that an option cannot hide a mistake in it.
    settings = source.settings() if source else Settings()
    if source and settings.against and source.path.parent != folder:
        against = tuple(relative_to(source.path.parent, text) for text in settings.against)
        settings = settings.model_copy(update={"against": against})
    try:
        given = Settings.model_validate(overrides, context={"folder": folder})
    except ValidationError as error:
        first = error.errors()[0]
        raise SetupError(f"--tpf-{str(first['loc'][0]).replace('_', '-')} {_complaint(first)}") from None
    merged = settings.model_copy(update={name: getattr(given, name) for name in overrides})
    return merged, source.path if source else None


def find_settings_file(folder: Path, file: Path | None) -> "SettingsFile | None":
    if file is not None:
        return SettingsFile.read(folder / file)
    if (folder / FILE_NAME).exists():
        return SettingsFile.read(folder / FILE_NAME)
    pyproject = folder / "pyproject.toml"
    if pyproject.is_file():
        source = SettingsFile.read(pyproject)
        return source if _at(source.document, PYPROJECT_TABLE) is not None else None
    return None


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    text: str
    document: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "SettingsFile":
        return cls.parse(path, read_text(path, "settings file"))

    @classmethod
    def parse(cls, path: Path, text: str) -> "SettingsFile":
        try:
            source = cls(path, text, tomllib.loads(text))
        except tomllib.TOMLDecodeError as error:
            raise SetupError(_syntax_message(path, text, error)) from None
        except (RecursionError, ValueError):
            raise SetupError(f"{path}: a value is too long, or nested too deeply") from None
        tools = source.document.get("tool")
        for name in tools if isinstance(tools, dict) else ():
            if name != PYPROJECT_TABLE[1] and name_key(name) in ("pytesttpf", "tpf"):
                raise source._error(("tool", name), f"write [tool.{name}] as [tool.pytest-tpf]", table=())
        return source

    @property
    def table(self) -> tuple[str, ...]:
        """Where in the document our settings are."""
        only_tools = list(self.document) == ["tool"] and _at(self.document, PYPROJECT_TABLE) is not None
        return PYPROJECT_TABLE if only_tools or self.path.name == "pyproject.toml" else ()

    def settings(self) -> Settings:
        values = self._normalised(_at(self.document, self.table) or {}, Settings, ())
        try:
            settings = Settings.model_validate(values, context={"folder": self.path.parent})
        except ValidationError as error:
            first = error.errors()[0]
            # pydantic ends the location with a type's name where a value may have several.
            keys = tuple(first["loc"])
            while first["type"] != "missing" and _at(values, keys) is None:
                keys = keys[:-1]
            raise self._error(keys, f"{_dotted(keys)} {_complaint(first)}") from None
        spellings: dict[str, str] = {}
        for name in settings.steps:
            other = spellings.setdefault(name_key(name), name)
            if other != name:
                raise self._error(("steps", name), f"'{other}' and '{name}' are one step. Keep one of them.")
        return settings

    def line_of(self, keys: Keys) -> int | None:
        """The line of a key, or else of the nearest thing that holds it.

        tomllib keeps no positions. So we write the line number into each mention of the key, and parse again.
        """
        if not keys:
            return None
        *parents, key = keys
        if isinstance(key, int):
            item = _at(self.document, keys)
            if isinstance(item, dict) and item and (line := self._marked_line(keys, next(iter(item)))):
                return line
        elif line := self._marked_line(tuple(parents), key):
            return line
        return self.line_of(tuple(parents))

    def _marked_line(self, parents: Keys, key: str) -> int | None:
        spelt = "[-_]".join(map(re.escape, re.split("[-_]", key)))
        mention = re.compile(rf"""(?<![\w-]){spelt}(?=["']?[ \t]*[=.\]])""")
        lines = enumerate(self.text.split("\n"), start=1)
        marked = "\n".join(mention.sub(f"tpf-line-{number}", line) for number, line in lines)
        try:
            table = _at(tomllib.loads(marked), parents)
        except tomllib.TOMLDecodeError:
            return None
        names = table if isinstance(table, dict) else ()
        return min(
            (int(found[1]) for name in names if (found := re.fullmatch(r"tpf-line-(\d+)", name))),
            default=None,
        )

    def _error(self, keys: Keys, message: str, table: Keys | None = None) -> SetupError:
        line = self.line_of((*(self.table if table is None else table), *keys))
        return SetupError(f"{self.path}{f', line {line}' if line else ''}: {message}")

    def _normalised(self, value: object, kind: object, keys: Keys) -> object:
        """The value with settings' names in snake case. Names that the user chose are left as they are."""
        if len(keys) > MAX_NESTING:
            raise self._error(keys[:1], f"{keys[0]} is nested more than {MAX_NESTING} deep")
        if isinstance(value, datetime.date | datetime.time):
            # A pinned date is sent as JSON, which has only text for it.
            return value.isoformat()
        inner = next((each for each in get_args(kind) if _is_section(each)), None)
        if isinstance(value, list):
            return [self._normalised(item, inner, (*keys, index)) for index, item in enumerate(value)]
        if isinstance(value, bool) and re.search(r"\b(int|float)\b", str(kind)):
            raise self._error(keys, f"{_dotted(keys)} should be a number")
        if not isinstance(value, dict):
            return value
        if get_origin(kind) is tuple and inner:
            raise self._error(
                keys, f"{_dotted(keys)} is a list: start each entry with [[{_dotted((*self.table, *keys))}]]"
            )
        section = kind if _is_section(kind) else None if get_origin(kind) is dict else inner
        if section is None:
            return {name: self._normalised(item, inner, (*keys, name)) for name, item in value.items()}
        return self._normalised_section(value, section, keys)

    def _normalised_section(self, table: dict[str, object], section: Any, keys: Keys) -> dict[str, object]:
        values: dict[str, object] = {}
        for given, value in table.items():
            name, place = given.replace("-", "_"), (*keys, given)
            if name not in section.model_fields:
                raise self._error(place, _unknown_setting(given, section, keys))
            if name in values:
                raise self._error(place, f"{_dotted(place)} is given twice, in two spellings")
            values[name] = self._normalised(value, section.model_fields[name].annotation, place)
        return values


def _is_section(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def _at(value: Any, keys: Keys) -> Any:
    """What lies at `keys`, however the file spells them; None if nothing does."""
    for key in keys:
        if isinstance(value, dict) and isinstance(key, str):
            value = value.get(key, value.get(key.replace("_", "-")))
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return None
    return value


def _dotted(keys: Keys) -> str:
    return "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".") or "it"


def _unknown_setting(name: str, section: type[Section], keys: Keys) -> str:
    if keys and name.replace("-", "_") in Settings.model_fields:
        return f"'{name}' is not a setting of {_dotted(keys)}. Move it above the first [table] of settings."
    respelt = [field for field in section.model_fields if name_key(field) == name_key(name)]
    if respelt:
        message = f"unknown setting '{name}'. Did you mean '{respelt[0]}'?"
    else:
        message = unknown_name("setting", name, section.model_fields)
    return f"in {_dotted(keys)}, {message}" if keys else message


def _complaint(error: "ErrorDetails") -> str:
    """What is wrong with a value. It never quotes the value, which may be a secret in the wrong place."""
    kind = error["type"]
    if kind in ("enum", "literal_error"):
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        nearest = difflib.get_close_matches(str(error["input"]).lower(), choices, n=1)
        return f"should be one of: {', '.join(choices)}." + (
            f" Did you mean '{nearest[0]}'?" if nearest else ""
        )
    if kind.startswith("date_"):
        return "should be a date, written as 2030-01-31"
    if kind == "value_error":
        return f"is wrong: {error['ctx']['error']}"
    return _EXPECTED.get(kind) or re.sub(r"^(Input|String) |, unable to .*", "", error["msg"])


def _syntax_message(path: Path, text: str, error: tomllib.TOMLDecodeError) -> str:
    cause, _, position = str(error).rpartition(" (at ")
    found = re.match(r"line (\d+)", position)
    number = int(found[1]) if found else text.rstrip().count("\n") + 1
    line = text.split("\n")[number - 1]
    return f"{path}, line {number}: not valid TOML: {cause}.{syntax_hint(line, _SYNTAX_HINTS)}"
