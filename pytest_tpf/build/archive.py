"""Opens a function.zip within stated limits, before anything in it is unpacked."""

import hashlib
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

from pytest_tpf.errors import SetupError
from pytest_tpf.files import MAX_FILE_BYTES

# Lambda's own limit on a function's unzipped size.
MAX_UNZIPPED_BYTES = 250 * 1024 * 1024
MAX_ENTRIES = 60_000

_LIMIT = f"the limit of {MAX_UNZIPPED_BYTES // 2**20} MiB"
_END_RECORD = struct.Struct("<4s6xH10x")
_LONGEST_COMMENT = 0xFFFF


@contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """A zip whose names stay inside its folder and whose sizes are bounded.

    Damage that shows while it is read, inside the `with`, is a `SetupError` too.
    """
    try:
        if path.stat().st_size > MAX_UNZIPPED_BYTES:
            raise SetupError(f"{path} is larger than {_LIMIT}")
        _check_count(path, _stated_entries(path))
        archive = zipfile.ZipFile(path)
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise SetupError(f"{path} is not a zip file, or is cut short. Build it again.") from None
    with archive:
        _check_entries(path, archive.infolist())
        try:
            yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise SetupError(f"{path} is damaged: {error}. Build it again.") from None


def start_of(archive: zipfile.ZipFile, name: str, size: int = MAX_FILE_BYTES) -> bytes:
    with archive.open(name) as file:
        return file.read(size)


def jars_in(archive: zipfile.ZipFile) -> Iterator[zipfile.ZipFile]:
    """Its libraries, each read only when its turn comes. One that is no jar holds no classes."""
    for name in archive.namelist():
        if name.startswith("lib/") and name.endswith(".jar"):
            content = io.BytesIO(archive.read(name))
            with suppress(zipfile.BadZipFile):
                yield zipfile.ZipFile(content)


def sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None


def _stated_entries(path: Path) -> int:
    """The count in the zip's last record. zipfile would first build an object for every entry."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _END_RECORD.size - _LONGEST_COMMENT))
        tail = file.read()
    start = tail.rfind(b"PK\x05\x06")
    return _END_RECORD.unpack_from(tail, start)[1] if 0 <= start <= len(tail) - _END_RECORD.size else 0


def _check_count(path: Path, entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise SetupError(f"{path} holds more than the limit of {MAX_ENTRIES:,} entries")


def _check_entries(path: Path, entries: list[zipfile.ZipInfo]) -> None:
    _check_count(path, len(entries))
    # zipfile gives no more of an entry than its stated size, so the stated sizes can be trusted.
    if sum(entry.file_size for entry in entries) > MAX_UNZIPPED_BYTES:
        raise SetupError(f"{path} unzips to more than {_LIMIT}, which is Lambda's too")
    for entry in entries:
        # A Windows path knows both separators, and drives.
        name = PureWindowsPath(entry.filename)
        if name.anchor or ".." in name.parts:
            raise SetupError(f"{path} has an entry outside its own folder: {entry.filename[:200]!r}")
        encrypted = entry.flag_bits & 1
        if encrypted or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise SetupError(f"{path}: {entry.filename[:200]!r} is encrypted, or not compressed with deflate")
