"""Reads a committed change as Postgres's `test_decoding` plugin prints it."""

import re
from contextlib import suppress
from dataclasses import replace

from pytest_tpf.contract.dependencies import DependencyCall, Protocol
from pytest_tpf.contract.jsonvalue import Json, loads
from pytest_tpf.sandbox.payloads import compact
from pytest_tpf.sandbox.writes import row_write

_NAME = r'"(?:[^"]|"")*"|[^\s".:\[]+'
_CHANGE = re.compile(rf"table ((?:(?:{_NAME})(?:\.|, )?)+): (INSERT|UPDATE|DELETE|TRUNCATE):(.*)", re.DOTALL)
_COLUMN = re.compile(rf"({_NAME})\[.+?\]:(?:B?'([^']*(?:''[^']*)*)'|(\S+))")
# The server's time zone is UTC, unless a session sets its own.
_TIMESTAMP = re.compile(r"\A(\d{4}-\d\d-\d\d) (\d\d:\d\d:[\d.]+)(\+00)?\Z")


def row_call(line: str) -> DependencyCall | None:
    """None for a line that is no change, such as BEGIN."""
    if not (found := _CHANGE.fullmatch(line)):
        return None
    table, operation, columns = found.groups()
    # An update that changes the key lists the old key first, which the new one then replaces.
    row = {_unquoted(one[1]): _value(one[2], one[3]) for one in _COLUMN.finditer(columns)}
    name = re.sub(_NAME, lambda part: _unquoted(part[0]), re.sub(r"(^|, )public\.", r"\1", table))
    call = DependencyCall(Protocol.POSTGRES, "postgres", operation, name, True, compact(row))
    return replace(call, writes=(row_write(call),))


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name


def _value(quoted: str | None, bare: str) -> Json:
    if quoted is not None:
        return _TIMESTAMP.sub(
            lambda time: f"{time[1]}T{time[2]}{'Z' * bool(time[3])}", quoted.replace("''", "'")
        )
    with suppress(ValueError):
        return loads(bare)
    return bare
