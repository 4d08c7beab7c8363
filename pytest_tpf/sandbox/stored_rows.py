"""The sandbox's data, as tables of plain values."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import TypeAlias

from pytest_tpf.contract.dependencies import DependencyCall
from pytest_tpf.contract.jsonvalue import Json, loads, walk

# The rows of each table or bucket.
Tables: TypeAlias = dict[str, list[Json]]

_MOST_ROWS = 200
_TABLES = (
    "select relname, relid::regclass::text from pg_stat_user_tables "
    "where relname !~ '^(flyway_schema_history|databasechangelog.*)$' order by 2"
)


def rows_selected(run: Callable[[str], list[list[str]]]) -> Tables:
    """`run` takes a query to Postgres, which quotes the names."""
    tables: Tables = {}
    for name, quoted in run(_TABLES):
        rows = run(f"select row_to_json(one.*)::text from {quoted} one limit {_MOST_ROWS}")
        with suppress(ValueError):
            tables |= {name: [loads(row) for [row] in rows]} if rows else {}
    return tables


def rows_written(calls: Iterable[DependencyCall]) -> Tables:
    """What these calls put into DynamoDB and S3."""
    tables: Tables = defaultdict(list)
    for call in (one for one in calls if one.is_write and not one.error):
        read = {"dynamodb": _items, "s3": _objects}.get(call.dependency)
        for table, row in read(call) if read and isinstance(call.parameters, dict) else ():
            tables[table] += [row] * (len(tables[table]) < _MOST_ROWS)
    return dict(tables)


def _items(call: DependencyCall) -> Iterator[tuple[str, Json]]:
    """Of a put or an update: alone, in a transaction, or in a batch, which names the table further out."""
    for path, value in [((), call.parameters), *walk(call.parameters)]:
        if isinstance(value, dict) and (item := value.get("Item") or value.get("Key")):
            table = value.get("TableName") or (path[1] if path[:1] == ("RequestItems",) else None)
            if table and isinstance(item, dict):
                yield str(table), _plain({"M": item | value.get("ExpressionAttributeValues", {})})


def _plain(attribute: Json) -> Json:
    match attribute:
        case {"M": dict(inner)}:
            return {name: _plain(one) for name, one in inner.items()}
        case {"L": list(inner)}:
            return list(map(_plain, inner))
        case {"NS": list(inner)}:
            return [_plain({"N": one}) for one in inner]
        case {"N": text}:
            with suppress(ArithmeticError, TypeError):
                return Decimal(text)
        case {"S": value} | {"SS": value}:
            return value
    return None


def _objects(call: DependencyCall) -> Iterator[tuple[str, Json]]:
    """An object's key, with its content if that is JSON."""
    if key := call.parameters.get("Key"):
        body = call.parameters.get("Body")
        yield call.resource, {"key": key, "": body if isinstance(body, dict | list) else None}
