"""A step's own protobuf messages, to and from the JSON that the `rest` wire carries."""

import base64
import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from pytest_tpf.contract.jsonvalue import Json, JsonPath, dotted, loads, show
from pytest_tpf.pipeline.descriptors import (
    descriptor_of,
    is_map,
    is_repeated,
    is_well_known,
    payload_name,
    proto_name,
    with_descriptor_set,
)
from pytest_tpf.pipeline.types import DISCRIMINATOR, NUMBER_KINDS, UNKNOWN, FieldType, PayloadType, is_number

__all__ = ["MessageCodec", "message_codec", "with_descriptor_set"]


class MessageCodec:
    def __init__(self, type: PayloadType) -> None:
        self._type = type
        self._class = message_factory.GetMessageClass(descriptor_of(type))

    def encode(self, value: Json) -> bytes:
        """Null fields and unknown fields are left out. Raises ValueError if the value does not fit."""
        message = self._class()
        try:
            json_format.ParseDict(_to_proto_json(value, message.DESCRIPTOR, self._type, ()), message)
        except (json_format.ParseError, ArithmeticError) as error:
            raise ValueError(f"the value does not fit {self._type.name}: {error}") from None
        return message.SerializePartialToString(deterministic=True)

    def decode(self, data: bytes) -> Json:
        """Unset fields are null. Raises ValueError if the bytes are no protobuf message."""
        try:
            return _from_message(self._parsed(data), self._type)
        except json_format.Error as error:
            raise ValueError(f"not a {self._type.name} message: {error}") from None

    def unknown_fields(self, data: bytes) -> bool:
        """Whether the bytes hold a field number or wire type that this message does not have."""
        message = self._parsed(data)
        size = len(message.SerializePartialToString())
        message.DiscardUnknownFields()
        return len(message.SerializePartialToString()) != size

    def mistyped_fields(self, data: bytes) -> list[str]:
        """The declared fields that the bytes hold in another wire type. Protobuf sets those aside as unknown."""
        return list(dict.fromkeys(_mistyped(self._parsed(data), self._type)))

    def _parsed(self, data: bytes) -> Any:
        try:
            return self._class.FromString(data)
        except DecodeError:
            raise ValueError(f"the bytes cannot be parsed as a {self._type.name} message") from None


def message_codec(type: PayloadType) -> MessageCodec:
    """Raises SetupError if the type's field numbers are unknown."""
    return MessageCodec(type)


def _mistyped(message: Any, type: PayloadType) -> Iterator[str]:
    members = type.variants or type.fields
    set_aside: Any = UnknownFieldSet(message)
    numbers = {unknown.field_number for unknown in set_aside}
    for field in message.DESCRIPTOR.fields:
        name, value = payload_name(field, members), getattr(message, field.name)
        # A newer value of a closed enum is set aside too.
        if field.number in numbers and not field.enum_type:
            yield name
        found = members.get(name, UNKNOWN)
        if is_repeated(field):
            parts, found = value.values() if is_map(field) else value, found.element
        else:
            parts = [value] if field.message_type and message.HasField(field.name) else []
        for part in (part for part in parts if isinstance(part, Message)):
            yield from (f"{name}.{inner}" for inner in _mistyped(part, _message_type(found)))


def _message_type(found: FieldType) -> PayloadType:
    return found.message if found.kind == "message" else PayloadType.unknown("message")


def _to_proto_json(value: Json, descriptor: Any, type: PayloadType, path: JsonPath) -> Json:
    """Protobuf's own JSON form of a payload, which its library then checks and converts."""
    if not isinstance(value, dict):
        raise ValueError(f"{dotted(path) or 'the value'} must be a {type.name} object")
    if type.variants:
        variant = value.get(DISCRIMINATOR)
        if variant is not None and variant not in list(type.variants):
            raise ValueError(f"{type.name} has no variant {show(variant)}")
        value = {variant: value}
    members = type.variants or type.fields
    converted = {}
    for field in descriptor.fields:
        name = payload_name(field, members)
        item, found, place = value.get(name), members.get(name, UNKNOWN), (*path, name)
        if item is None:
            continue
        if is_map(field) and isinstance(item, dict):
            inner = field.message_type.fields_by_name["value"]
            item = {key: _to_single(each, inner, found.element, (*place, key)) for key, each in item.items()}
        elif is_repeated(field) and isinstance(item, list):
            item = [_to_single(each, field, found.element, (*place, i)) for i, each in enumerate(item)]
        elif is_repeated(field):
            raise ValueError(f"{dotted(place)} must be a {found.kind}")
        else:
            item = _to_single(item, field, found, place)
        converted[field.json_name] = item
    return converted


def _to_single(value: Json, field: Any, found: FieldType, path: JsonPath) -> Json:
    if field.message_type and not is_well_known(field.message_type):
        return _to_proto_json(value, field.message_type, _message_type(found), path)
    proto = proto_name(field)
    if proto == "string" and is_number(value) and found.kind == "duration":
        return f"PT{Decimal(value):f}S"
    if proto == "string" and isinstance(value, int | Decimal):
        return show(value)
    if proto == "float" and is_number(value):
        # Rounded first, or the largest Float as Java prints it would be too large.
        return struct.unpack("<f", struct.pack("<f", float(value)))[0]
    if proto == "bytes":
        try:
            base64.b64decode(value, validate=True)
        except (ValueError, TypeError):
            raise ValueError(f"{dotted(path)} must be base64 text") from None
    return _with_floats(value)


def _with_floats(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    return float(value) if isinstance(value, Decimal) else value


def _from_message(message: Any, type: PayloadType) -> Json:
    members = type.variants or type.fields
    value: Json = {}
    for field in message.DESCRIPTOR.fields:
        name = payload_name(field, members)
        item, found = getattr(message, field.name), members.get(name, UNKNOWN)
        if is_map(field):
            inner = field.message_type.fields_by_name["value"]
            value[name] = {
                key if isinstance(key, str) else show(key): _from_single(item[key], inner, found.element)
                for key in sorted(item)
            }
        elif is_repeated(field):
            value[name] = [_from_single(each, field, found.element) for each in item]
        elif field.has_presence and not message.HasField(field.name):
            value[name] = None
        else:
            value[name] = _from_single(item, field, found)
    if type.variants:
        chosen = [(name, item) for name, item in value.items() if isinstance(item, dict)]
        return {**chosen[0][1], DISCRIMINATOR: chosen[0][0]} if chosen else {}
    return value


def _from_single(value: Any, field: Any, found: FieldType) -> Json:
    if field.message_type:
        if not is_well_known(field.message_type):
            return _from_message(value, _message_type(found))
        if field.message_type.file.name.endswith("wrappers.proto"):
            return _from_single(value.value, field.message_type.fields[0], found)
        return loads(json_format.MessageToJson(value))
    if field.enum_type:
        known = field.enum_type.values_by_number.get(value)
        return known.name if known else value
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float):
        return _from_float(value, single=proto_name(field) == "float")
    if isinstance(value, str) and found.kind != "string":
        if found.kind in (*NUMBER_KINDS, "bool"):
            with suppress(ValueError):
                return parsed if isinstance(parsed := loads(value), int | Decimal) else value
        # Java's mappers write an unset UUID or time as the empty string.
        return value or None
    return value


def _from_float(value: float, single: bool) -> Json:
    if not math.isfinite(value):
        return str(Decimal(value))
    if single:
        # The fewest digits that give the same 32 bits, as Java prints a Float.
        for digits in range(1, 10):
            with suppress(OverflowError):
                if struct.pack("<f", float(text := f"{value:.{digits}g}")) == struct.pack("<f", value):
                    return Decimal(repr(float(text)))
    return Decimal(repr(value))
