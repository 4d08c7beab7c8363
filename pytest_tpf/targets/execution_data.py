"""Reads JaCoCo's execution data: which probes of which classes were hit."""

import functools
import io
import struct
from collections.abc import Iterator

_HEADER, _SESSION = b"\x01", b"\x10"
_INDEX_BITS = 32


def probe(class_id: int, index: int) -> int:
    """`class_id` is JaCoCo's checksum of the class file, so a class has the same probes in every zip that holds it."""
    return class_id << _INDEX_BITS | index


def class_and_index(probe: int) -> tuple[int, int]:
    return divmod(probe, 1 << _INDEX_BITS)


def probes_in(data: bytes) -> frozenset[int]:
    return _union(tuple(_classes_in(io.BytesIO(data))))


def _classes_in(data: io.BytesIO) -> Iterator[tuple[int, bytes]]:
    """The blocks are those of JaCoCo's ExecutionDataWriter."""

    def skip_text() -> None:
        data.read(int.from_bytes(data.read(2)))

    while kind := data.read(1):
        if kind == _HEADER:
            data.read(4)
        elif kind == _SESSION:
            skip_text()
            data.read(16)
        else:
            (class_id,) = struct.unpack(">q", data.read(8))
            skip_text()
            yield class_id, data.read((_varint(data) + 7) // 8)


def _varint(data: io.BytesIO) -> int:
    (byte,) = data.read(1)
    return byte if byte < 0x80 else byte & 0x7F | _varint(data) << 7


# Most calls take a way that another took, and then share its set.
@functools.lru_cache(maxsize=4096)
def _union(classes: tuple[tuple[int, bytes], ...]) -> frozenset[int]:
    return frozenset(hit for one in classes for hit in _hits(*one))


@functools.lru_cache(maxsize=4096)
def _hits(class_id: int, bits: bytes) -> tuple[int, ...]:
    return tuple(probe(class_id, at) for at in range(len(bits) * 8) if bits[at // 8] >> at % 8 & 1)
