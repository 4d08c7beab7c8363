"""The types that a pipeline.yaml declares, with the protobuf field numbers that TPF gives them."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pytest_tpf.contract.jsonvalue import MAX_DEPTH, loads
from pytest_tpf.errors import SetupError, unknown_name
from pytest_tpf.files import read_text
from pytest_tpf.pipeline.document import Table
from pytest_tpf.pipeline.schemas import declared_pattern
from pytest_tpf.pipeline.types import (
    DISCRIMINATOR,
    SCALAR_KINDS,
    UNKNOWN,
    FieldType,
    PayloadType,
    is_number,
)

_JAVA_TYPES = {
    "string": "String",
    "bool": "Boolean boolean",
    "int32": "Integer int AtomicInteger",
    "int64": "Long long AtomicLong",
    "float32": "Float float",
    "float64": "Double double",
    "decimal": "BigDecimal",
    "uuid": "UUID",
    "timestamp": "Instant OffsetDateTime ZonedDateTime",
    "datetime": "LocalDateTime",
    "date": "LocalDate",
    "duration": "Duration",
    "bytes": "byte[]",
    "currency": "Currency",
    "uri": "URI URL",
    "path": "Path File",
}
_JAVA_KINDS = {java: kind for kind, names in _JAVA_TYPES.items() for java in names.split()}
_FORMS = ("fields", "variants", "wraps", "alias")
_COLUMNS = ("number", "name", "type")

Numbers = dict[str, int]


class Declarations:
    """The named types of one pipeline file."""

    def __init__(self, root: Table, version: int, path: Path) -> None:
        self._version = version
        self._catalog: dict[str, PayloadType] = {}
        self._locked = _read_lock(path.with_suffix(".idl.json")) if version > 1 else {}
        self._declared = {
            name: root.table(section).table(name)
            for section in ("messages", "types", "unions")
            for name in root.table(section)
        }

    def add_inline(self, name: str, step: Table, key: str, first_number: int) -> None:
        """Take a type from a step's inputFields or outputFields. The first definition of a name holds."""
        if step.rows(key, _COLUMNS) and name not in self._declared:
            declaration = self._declared[name] = Table(step.source, step.line)
            declaration.update(fields=step[key], first_number=first_number)

    def field_count(self, name: str) -> int:
        return len(self._declared[name].rows("fields", _COLUMNS)) if name in self._declared else 0

    def resolve(self) -> None:
        """Build every type, once all are declared."""
        for name, declaration in self._declared.items():
            if self._version == 3 and sum(form in declaration for form in _FORMS) != 1:
                raise declaration.error(None, f"the type {name} needs exactly one of: {', '.join(_FORMS)}")
            if stray := [key for key in declaration if key != "reserved" and not declaration.keys() & _FORMS]:
                raise declaration.error(stray[0], unknown_name("key", stray[0], _FORMS))
            if "alias" not in declaration:
                self._catalog[name] = self._build(name, declaration)
        for name, built in self._catalog.items():
            if built.variants:
                self._catalog[name] = replace(built, fields=_union_fields(built.variants))

    def payload(self, name: str, step: Table, key: str, must_exist: bool) -> PayloadType:
        if name in self._declared:
            found = self._named(name, step, key)
            return found.message if found.kind == "message" else PayloadType.unknown(name)
        if must_exist and self._declared and not name.startswith("<"):
            raise step.error(key, unknown_name("type", name, self._declared))
        return PayloadType.unknown(name)

    def _build(self, name: str, declaration: Table) -> PayloadType:
        if "wraps" in declaration:
            low, high = (
                next((declaration[key] for key in keys if is_number(declaration.get(key))), None)
                for keys in (("minimum", "minLength"), ("maximum", "maxLength"))
            )
            wrapped = self._type_at(declaration, "wraps")
            pattern = declared_pattern(declaration) if wrapped.kind == "string" else None
            value = replace(wrapped, number=1, low=low, high=high, pattern=pattern)
            return PayloadType(name, {"value": value}, custom_json=True)
        if "variants" in declaration:
            table = declaration.table("variants")
            variants = {
                key: replace(self._type_at(entry, "type"), number=_number(entry))
                if isinstance(entry, Table)
                else self._type_at(table, key)
                for key, entry in table.items()
            }
            return PayloadType(name, custom_json=True, variants=self._numbered(name, variants, declaration))
        fields: dict[str, FieldType] = {}
        for row in declaration.rows("fields", _COLUMNS):
            field_name = row.text("name")
            if field_name is None:
                raise row.error(None, f"a field of {name} has no name")
            if field_name in fields:
                raise row.error("name", f"{name} has two fields named '{field_name}'")
            fields[field_name] = self._java_field(row) if self._version == 1 else self._field(row)
        return PayloadType(name, self._numbered(name, fields, declaration), described=bool(fields))

    def _field(self, row: Table) -> FieldType:
        repeated = (row.text("repeated") or "false").lower()
        if "type" not in row and repeated not in ("true", "false"):
            found = FieldType("list", item=self._type_at(row, "repeated"))
        elif (row.text("type") or "").lower() == "map":
            key = self._type_at(row, "keyType").kind
            found = FieldType("map", item=self._type_at(row, "valueType"), key=key)
        elif repeated in ("true", "yes", "on"):
            found = FieldType("list", item=self._type_at(row, "type"))
        else:
            found = self._type_at(row, "type")
        return replace(found, number=_number(row), optional=(row.text("optional") or "").lower() == "true")

    def _type_at(self, table: Table, key: str) -> FieldType:
        name = table.text(key)
        if name is None:
            raise table.error(key, f"'{key}' is missing: it names a type")
        return self._named(name, table, key)

    def _named(self, name: str, table: Table, key: str) -> FieldType:
        for _ in range(MAX_DEPTH):
            if name not in self._declared:
                break
            if "alias" not in self._declared[name]:
                return FieldType("message", reference=name, catalog=self._catalog)
            table, key = self._declared[name], "alias"
            name = table.text(key) or ""
        else:
            raise table.error(key, f"the alias {name} leads back to itself, or through {MAX_DEPTH} others")
        if name.lower() in SCALAR_KINDS:
            return FieldType(name.lower())
        # The framework and its connectors define these, outside the file.
        if name == "payload_ref" or name.startswith("<"):
            return UNKNOWN
        raise table.error(key, unknown_name("type", name, [*SCALAR_KINDS, *self._declared]))

    def _java_field(self, row: Table) -> FieldType:
        java = (row.text("type") or "String").replace(" ", "")
        if match := re.fullmatch(r"List<(.+)>", java):
            return FieldType("list", item=self._java_type(match[1]))
        if match := re.fullmatch(r"Map<([^,]+),(.+)>", java):
            return FieldType("map", item=self._java_type(match[2]), key=_JAVA_KINDS.get(match[1], "string"))
        found = self._java_type(java)
        return replace(found, proto=row.text("protoType") or found.proto)

    def _java_type(self, java: str) -> FieldType:
        if java in self._declared:
            return self._named(java, self._declared[java], "type")
        # TPF writes a string for any lower-case type, primitives included, and for a Period.
        as_text = (java[0].islower() and java != "byte[]") or java == "Period"
        return FieldType(_JAVA_KINDS.get(java, "unknown"), proto="string" if as_text else None)

    def _numbered(self, name: str, fields: dict[str, FieldType], declaration: Table) -> dict[str, FieldType]:
        """Version 1 counts on. Later ones take the lock file's number, else the file's, else the lowest
        free one, going through the names in sorted order."""
        if self._version == 1:
            first = declaration.get("first_number")
            numbers = dict(zip(fields, itertools.count(first if isinstance(first, int) else 1)))
        else:
            locked, retired = self._locked.get(name, ({}, []))
            numbers = {key: found.number for key, found in fields.items() if found.number} | locked
            reserved = declaration.table("reserved").get("numbers")
            taken = {*numbers.values(), *retired}
            taken.update(filter(is_number, reserved if isinstance(reserved, list) else ()))
            free = (number for number in itertools.count(1) if number not in taken)
            numbers.update(zip(sorted(fields.keys() - numbers.keys()), free, strict=False))
        return {key: replace(found, number=numbers[key]) for key, found in fields.items()}


def _number(row: Table) -> int | None:
    text = row.text("number")
    if text is not None and not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise row.error("number", f"a field number must be a positive whole number, not '{text}'")
    return int(text) if text else None


def _union_fields(variants: Mapping[str, FieldType]) -> dict[str, FieldType]:
    fields: dict[str, FieldType] = {}
    for variant in variants.values():
        if variant.kind == "message" and not variant.message.variants:
            for name, found in variant.message.fields.items():
                unnumbered = replace(found, number=None)
                fields[name] = unnumbered if fields.get(name, unnumbered) == unnumbered else UNKNOWN
    return fields | {DISCRIMINATOR: FieldType("enum", choices=tuple(variants))}


def _read_lock(path: Path) -> dict[str, tuple[Numbers, list[int]]]:
    """Each type's field numbers and retired numbers, from the lock file that TPF keeps beside the YAML."""
    if not path.is_file():
        return {}
    try:
        lock = loads(read_text(path, "IDL lock file"))
        return {
            name: (
                {
                    member.get("discriminator") or member["name"]: int(member["number"])
                    for member in [*entry.get("fields", ()), *entry.get("variants", ())]
                },
                [int(number) for number in entry.get("reservedNumbers", ())],
            )
            for section in ("messages", "unions", "types")
            for name, entry in (lock.get(section) or {}).items()
        }
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise SetupError(f"{path} is not an IDL lock file as TPF writes it: {error}") from None
