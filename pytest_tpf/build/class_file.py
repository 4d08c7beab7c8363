"""Reads a Java class file, as chapter 4 of the JVM specification lays it out. Nothing in it is run."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

Constant = str | int | Decimal

STATIC, SYNTHETIC, ENUM = 0x8, 0x1000, 0x4000
_MAGIC = 0xCAFEBABE
# The tags of the constant pool, and the layout of each but text.
_TEXT, _INT, _FLOAT, _LONG, _DOUBLE, _CLASS, _STRING, _HANDLE, _DYNAMIC = 1, 3, 4, 5, 6, 7, 8, 15, 18
_LAYOUTS = (
    {_INT: "i", _FLOAT: "f", _LONG: "q", _DOUBLE: "d", _HANDLE: "BH"}
    | dict.fromkeys((_CLASS, _STRING, 16, 19, 20), "H")
    | dict.fromkeys((9, 10, 11, 12, 17, _DYNAMIC), "HH")
)
# The opcodes whose operands are read, and the layout of every opcode's.
_BIPUSH, _SIPUSH, _LDC, _TABLESWITCH, _LOOKUPSWITCH, _INVOKEDYNAMIC, _WIDE = 16, 17, 18, 170, 171, 186, 196
_IINC = 132
_PUSHED = {at + 3: at for at in range(-1, 6)} | {9: 0, 10: 1, 14: 0, 15: 1}
_OPERANDS = (
    {_BIPUSH: "b", _SIPUSH: "h", _IINC: "2x", 185: "H2x", _INVOKEDYNAMIC: "H2x", 197: "3x"}
    | {_LDC: "B", 19: "H", 20: "H", 200: "4x", 201: "4x"}
    | dict.fromkeys((*range(21, 26), *range(54, 59), 169, 188), "x")
    | dict.fromkeys((*range(153, 169), 189, 192, 193, 198, 199), "2x")
    | dict.fromkeys((*range(178, 185), 187), "H")
)
# The bytes that say where a type annotation is, for those of a field, a return type and a parameter.
_TARGET_SIZES = {0x00: 1, 0x01: 1, 0x10: 2, 0x11: 2, 0x12: 2, 0x13: 0, 0x14: 0, 0x15: 0, 0x16: 1, 0x17: 2}
_OF_ITS_TYPE = (0x13, 0x14)


class DamagedClass(ValueError):
    pass


class Reference(NamedTuple):
    """A field or method that an instruction names. With no name, the class that it creates."""

    owner: str
    name: str = ""
    descriptor: str = ""


@dataclass(frozen=True)
class Annotation:
    # As jakarta/validation/constraints/Min.
    type: str
    values: Mapping[str, Any]
    # 1 on the elements of a `List<@Size(max = 3) String>`.
    depth: int = 0


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def read(self, layout: str) -> tuple[Any, ...]:
        try:
            values = struct.unpack_from(f">{layout}", self.data, self.at)
        except struct.error:
            raise DamagedClass("it is cut short") from None
        self.at += struct.calcsize(f">{layout}")
        return values

    def number(self, layout: str = "H") -> int:
        return int(self.read(layout)[0])

    def counted(self, layout: str = "H") -> bytes:
        return bytes(self.read(f"{self.number(layout)}s")[0])


class _Pool:
    def __init__(self, reader: _Reader) -> None:
        self.entries: dict[int, tuple[Any, ...]] = {}
        count, index = reader.number(), 1
        while index < count:
            tag = reader.number("B")
            if tag != _TEXT and tag not in _LAYOUTS:
                raise DamagedClass(f"it has a constant of the unknown kind {tag}")
            self.entries[index] = (
                (tag, reader.counted()) if tag == _TEXT else (tag, *reader.read(_LAYOUTS[tag]))
            )
            index += 2 if tag in (_LONG, _DOUBLE) else 1

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        if index not in self.entries:
            raise DamagedClass(f"it lacks the constant {index}")
        return self.entries[index]

    def text(self, index: int) -> str:
        """That text, or the one that the class or string there names."""
        tag, value, *_ = self[index]
        data = value if tag == _TEXT else self[value][1]
        if not isinstance(data, bytes):
            raise DamagedClass(f"its constant {index} is no text")
        # Java's UTF-8 has its own NUL, and spells each half of a surrogate pair alone.
        with suppress(UnicodeError):
            halves = data.replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
            return halves.encode("utf-16", "surrogatepass").decode("utf-16")
        return data.decode(errors="replace")

    def constant(self, index: int) -> Constant | None:
        tag, value, *_ = self[index]
        if tag in (_FLOAT, _DOUBLE):
            number = Decimal(f"{value:.7g}" if tag == _FLOAT else repr(value))
            return number if number.is_finite() else None
        return value if tag in (_INT, _LONG) else self.text(index) if tag in (_TEXT, _STRING) else None

    def reference(self, index: int) -> Reference:
        _, owner, *rest = self[self[index][2]] if self[index][0] == _HANDLE else self[index]
        if not rest:
            return Reference(self.text(owner))
        return Reference(self.text(owner), *map(self.text, self[rest[0]][1:]))


class _Attributed:
    def __init__(self, pool: _Pool, reader: _Reader) -> None:
        self._pool = pool
        self._attributes = {pool.text(reader.number()): reader.counted("I") for _ in range(reader.number())}

    def _table(self, name: str) -> Iterator[_Reader]:
        """The attribute's reader, once for each of its entries."""
        reader = _Reader(self._attributes.get(name, b"\0\0"))
        return (reader for _ in range(reader.number()))

    def _text(self, name: str) -> str | None:
        return self._pool.text(_Reader(self._attributes[name]).number()) if name in self._attributes else None

    @cached_property
    def annotations(self) -> list[Annotation]:
        """Its own, and those on its type or return type."""
        names = ("RuntimeVisibleAnnotations", "RuntimeInvisibleAnnotations")
        found = [self._annotation(reader) for name in names for reader in self._table(name)]
        for reader in self._table("RuntimeVisibleTypeAnnotations"):
            target = reader.number("B")
            reader.read(f"{_TARGET_SIZES.get(target, 0)}x")
            depth = reader.number("B")
            reader.read(f"{2 * depth}x")
            if (one := self._annotation(reader, depth)) not in found and target in _OF_ITS_TYPE:
                found.append(one)
        return found

    def _annotation(self, reader: _Reader, depth: int = 0) -> Annotation:
        type = self._pool.text(reader.number())[1:-1]
        values = {self._pool.text(reader.number()): self._element(reader) for _ in range(reader.number())}
        return Annotation(type, values, depth)

    def _element(self, reader: _Reader) -> object:
        tag = chr(reader.number("B"))
        if tag == "@":
            return self._annotation(reader)
        if tag == "[":
            return [self._element(reader) for _ in range(reader.number())]
        # An enum's constant comes after its type.
        return self._pool.constant(reader.number("2xH" if tag == "e" else "H"))


class Member(_Attributed):
    """A field or a method."""

    def __init__(self, pool: _Pool, reader: _Reader) -> None:
        self.access = reader.number()
        self.name, self.descriptor = map(pool.text, reader.read("HH"))
        super().__init__(pool, reader)

    @property
    def signature(self) -> str:
        """Its descriptor, with the arguments of generic types."""
        return self._text("Signature") or self.descriptor

    @property
    def value(self) -> Constant | None:
        """That of a constant field."""
        data = self._attributes.get("ConstantValue")
        return self._pool.constant(_Reader(data).number()) if data else None

    @property
    def code(self) -> bytes:
        reader = _Reader(self._attributes.get("Code", bytes(8)))
        return reader.counted("4xI")


class ClassFile(_Attributed):
    """Raises `DamagedClass`, also from what it reads later."""

    def __init__(self, data: bytes) -> None:
        reader = _Reader(data)
        if reader.number("I4x") != _MAGIC:
            raise DamagedClass("it is no class file")
        pool = _Pool(reader)
        self.access, this, parent = reader.read("HHH")
        # As com/shop/Order$Line.
        self.name = pool.text(this)
        self.parent = pool.text(parent) if parent else None
        self.interfaces = [pool.text(reader.number()) for _ in range(reader.number())]
        self.fields = [Member(pool, reader) for _ in range(reader.number())]
        self.methods = [Member(pool, reader) for _ in range(reader.number())]
        super().__init__(pool, reader)

    @property
    def source_file(self) -> str | None:
        """Its name alone, as Order.java."""
        return self._text("SourceFile")

    def operands(self, method: Member) -> Iterator[Constant | Reference]:
        """In order: the constants that the method loads or switches on, and what it reads, calls or creates."""
        reader = _Reader(method.code)
        while reader.at < len(reader.data):
            opcode = reader.number("B")
            if opcode in _PUSHED:
                yield _PUSHED[opcode]
            elif opcode in (_TABLESWITCH, _LOOKUPSWITCH):
                yield from _cases(opcode, reader)
            elif opcode == _WIDE:
                reader.read("4x" if reader.number("B") == _IINC else "2x")
            elif operands := reader.read(_OPERANDS.get(opcode, "")):
                yield from [operands[0]] if opcode in (_BIPUSH, _SIPUSH) else self._named(operands[0])

    def _named(self, index: int) -> Iterator[Constant | Reference]:
        tag, first, *_ = self._pool[index]
        if tag == _DYNAMIC:
            # A lambda's body, or the recipe of a concatenation.
            arguments = (one for one in self._bootstrap_arguments.get(first, ()) if self._pool[one][0] != tag)
            yield from (operand for one in arguments for operand in self._named(one))
        elif tag in (_CLASS, 9, 10, 11, _HANDLE):
            yield self._pool.reference(index)
        elif (constant := self._pool.constant(index)) is not None:
            yield constant

    @cached_property
    def _bootstrap_arguments(self) -> dict[int, tuple[int, ...]]:
        entries = enumerate(self._table("BootstrapMethods"))
        return {at: reader.read(f"{reader.number('2xH')}H") for at, reader in entries}


def _cases(opcode: int, reader: _Reader) -> Iterator[int]:
    reader.read(f"{-reader.at % 4 + 4}x")
    if opcode == _LOOKUPSWITCH:
        yield from (reader.number("i4x") for _ in range(reader.number("i")))
    else:
        low, high = reader.read("ii")
        reader.read(f"{4 * max(high - low + 1, 0)}x")
        yield from range(low, high + 1)


def string_literals(data: bytes) -> list[str]:
    """Those of a class, in the order of its constant pool. A damaged class has none."""
    try:
        pool = _Pool(_Reader(data[8:]))
        return [pool.text(index) for index, entry in pool.entries.items() if entry[0] == _STRING]
    except DamagedClass:
        return []
