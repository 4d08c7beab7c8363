"""Protobuf descriptors from payload types, and payload types from protoc's descriptors."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.message import DecodeError

from pytest_tpf.errors import SetupError
from pytest_tpf.files import MAX_FILE_BYTES
from pytest_tpf.pipeline.model import Pipeline, Step
from pytest_tpf.pipeline.types import SCALAR_KINDS, UNKNOWN, FieldType, PayloadType

Field = descriptor_pb2.FieldDescriptorProto

_HOW = "Make it with: protoc --include_imports --descriptor_set_out=FILE"
# TPF sends every other scalar kind as a string.
_PROTO_TYPES = {
    **{kind: kind for kind in ("bool", "int32", "int64", "bytes")},
    "float32": "float",
    "float64": "double",
}
_KINDS = {
    **{proto: kind for kind, proto in _PROTO_TYPES.items()},
    "string": "string",
    "sint32": "int32",
    "sfixed32": "int32",
    **dict.fromkeys(("sint64", "sfixed64", "uint32", "fixed32", "uint64", "fixed64"), "int64"),
}
_UNSIGNED = {"uint32": 2**32 - 1, "fixed32": 2**32 - 1, "uint64": 2**63 - 1, "fixed64": 2**63 - 1}


def proto_name(field: Any) -> str:
    """A field's type as a .proto file spells it, or "message" or "enum"."""
    return Field.Type.Name(field.type).removeprefix("TYPE_").lower()


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def is_repeated(field: Any) -> bool:
    # Protobuf 6 brought is_repeated, and 7 took label away.
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == Field.LABEL_REPEATED)


def is_well_known(message: Any) -> bool:
    return bool(message.full_name.startswith("google.protobuf."))


def descriptor_of(type: PayloadType) -> Any:
    if type.descriptor:
        data, full_name = type.descriptor
        return _pool(descriptor_pb2.FileDescriptorSet.FromString(data)).FindMessageTypeByName(full_name)
    pool = descriptor_pool.DescriptorPool()
    try:
        pool.Add(_FileBuilder(type).file)
    except TypeError as error:
        raise SetupError(f"the fields of {type.name} make no valid protobuf message: {error}") from None
    return pool.FindMessageTypeByName("M0")


class _FileBuilder:
    """Only numbers and types reach the wire, so messages and fields get names that cannot clash."""

    def __init__(self, root: PayloadType) -> None:
        self.file = descriptor_pb2.FileDescriptorProto(name="payload.proto", syntax="proto3")
        self.types = [root]
        for position, type in enumerate(self.types):
            self._add_message(type, self.file.message_type.add(name=f"M{position}"))

    def _add_message(self, type: PayloadType, message: Any) -> None:
        members = type.variants or type.fields
        if not members or any(found.number is None for found in members.values()):
            raise _needs_descriptors(f"the protobuf fields of {type.name} are not in the pipeline file")
        if type.variants:
            message.oneof_decl.add(name="variant")
        for position, (name, found) in enumerate(members.items()):
            field = message.field.add(name=f"f{position}", json_name=name, number=found.number)
            place = f"{type.name}.{name}"
            field.label = Field.LABEL_REPEATED if found.kind in ("list", "map") else Field.LABEL_OPTIONAL
            if found.kind == "map":
                entry = message.nested_type.add(name=f"F{position}Entry")
                entry.options.map_entry = True
                for number, key, inner in ((1, "key", FieldType(found.key)), (2, "value", found.element)):
                    self._set_type(
                        entry.field.add(name=key, number=number, label="LABEL_OPTIONAL"), inner, place
                    )
                field.type, field.type_name = Field.TYPE_MESSAGE, f".{message.name}.{entry.name}"
                continue
            self._set_type(field, found.element if found.kind == "list" else found, place)
            if type.variants:
                field.oneof_index = 0
            elif found.kind not in ("list", "message"):
                # A zero that is written out reads the same whether or not the host declares it optional.
                field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
                message.oneof_decl.add(name=f"_f{position}")

    def _set_type(self, field: Any, found: FieldType, place: str) -> None:
        if found.kind == "message":
            if found.message not in self.types:
                self.types.append(found.message)
            field.type, field.type_name = Field.TYPE_MESSAGE, f".M{self.types.index(found.message)}"
            return
        proto = found.proto or (
            _PROTO_TYPES.get(found.kind, "string") if found.kind in SCALAR_KINDS else None
        )
        if proto not in _KINDS:
            raise _needs_descriptors(f"the protobuf type of {place} is not in the pipeline file")
        field.type = Field.Type.Value(f"TYPE_{proto.upper()}")


def _needs_descriptors(cause: str) -> SetupError:
    return SetupError(f"{cause}. Name a descriptor set in the `descriptor_set` setting. {_HOW}")


def _pool(files: descriptor_pb2.FileDescriptorSet) -> Any:
    pool = descriptor_pool.DescriptorPool()
    for file in files.file:
        pool.Add(file)
    return pool


def with_descriptor_set(pipeline: Pipeline, path: Path) -> Pipeline:
    """Take each step's messages from a FileDescriptorSet, by name. Other types stay as they are."""
    data, messages = _read_messages(path)
    ends = [*pipeline.steps, *filter(None, [pipeline.orchestrator])]
    names = {type.name for step in ends for type in (step.input, step.output)}
    if names.isdisjoint(message.name for message in messages):
        raise SetupError(f"the descriptor set {path} has none of the messages {', '.join(sorted(names))}")

    def described(type: PayloadType) -> PayloadType:
        matches = [message for message in messages if message.name == type.name]
        if len(matches) > 1:
            full_names = " and ".join(message.full_name for message in matches)
            raise SetupError(
                f"the descriptor set {path} has both {full_names}. Make one with only the step's."
            )
        if not matches:
            return type
        return replace(_TypeReader().read(matches[0], type), descriptor=(data, matches[0].full_name))

    def step_described(step: Step) -> Step:
        return replace(step, input=described(step.input), output=described(step.output))

    return replace(
        pipeline,
        steps=tuple(map(step_described, pipeline.steps)),
        orchestrator=pipeline.orchestrator and step_described(pipeline.orchestrator),
    )


def _read_messages(path: Path) -> tuple[bytes, list[Any]]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise SetupError(
                f"the descriptor set {path} is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"
            )
        files = descriptor_pb2.FileDescriptorSet.FromString(data)
        pool = _pool(files)
    except OSError as error:
        raise SetupError(f"cannot read the descriptor set {path}: {error.strerror}") from None
    except (DecodeError, TypeError) as error:
        raise SetupError(f"{path} is not a whole descriptor set ({error}). {_HOW}") from None

    def nested(messages: Mapping[str, Any]) -> Iterator[Any]:
        for message in messages.values():
            yield message
            yield from nested(message.nested_types_by_name)

    tops = [pool.FindFileByName(file.name).message_types_by_name for file in files.file]
    found = [message for top in tops for message in nested(top)]
    # The well-known and google.rpc messages come in with imports, and may share a name with the team's.
    return data, [message for message in found if not message.full_name.startswith("google.")]


def payload_name(field: Any, names: Mapping[str, object]) -> str:
    """What a protobuf field is called in JSON: as among `names`, where one differs only in case and `_`."""
    if field.json_name in names:
        return str(field.json_name)
    plain = field.name.replace("_", "").lower()
    return next((name for name in names if name.replace("_", "").lower() == plain), str(field.json_name))


class _TypeReader:
    """Reads types from descriptors, keeping what the pipeline file knows better: which strings are UUIDs."""

    def __init__(self) -> None:
        self.catalog: dict[str, PayloadType] = {}
        self.unread: list[tuple[Any, PayloadType]] = []

    def read(self, root: Any, declared: PayloadType) -> PayloadType:
        self.unread.append((root, declared))
        while self.unread:
            message, known = self.unread.pop()
            if message.full_name in self.catalog:
                continue
            members = known.variants or known.fields
            named = {payload_name(field, members): field for field in message.fields}
            fields = {name: self._field(field, members.get(name, UNKNOWN)) for name, field in named.items()}
            self.catalog[message.full_name] = (
                replace(known, variants=fields) if known.variants else PayloadType(message.name, fields)
            )
        return self.catalog[root.full_name]

    def _field(self, field: Any, known: FieldType) -> FieldType:
        if is_map(field):
            key, value = (field.message_type.fields_by_name[name] for name in ("key", "value"))
            found = FieldType("map", item=self._single(value, known.element), key=_KINDS[proto_name(key)])
        elif is_repeated(field):
            found = FieldType("list", item=self._single(field, known.element))
        else:
            found = self._single(field, known)
        return replace(found, number=field.number)

    def _single(self, field: Any, known: FieldType) -> FieldType:
        if field.enum_type:
            return FieldType("enum", choices=tuple(value.name for value in field.enum_type.values))
        if message := field.message_type:
            if is_well_known(message):
                if message.file.name.endswith("wrappers.proto"):
                    return self._single(message.fields[0], known)
                return FieldType("timestamp") if message.name == "Timestamp" else UNKNOWN
            self.unread.append(
                (message, known.message if known.kind == "message" else PayloadType(message.name))
            )
            return FieldType("message", reference=message.full_name, catalog=self.catalog)
        proto = proto_name(field)
        if proto == "string" and known.kind in SCALAR_KINDS and known.kind not in _PROTO_TYPES:
            return known
        return FieldType(_KINDS[proto], low=0 if proto in _UNSIGNED else None, high=_UNSIGNED.get(proto))
