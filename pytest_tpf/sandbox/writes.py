"""What a dependency call wrote, item by item, in one form whatever the batch, and whether a repeat would add to it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from pytest_tpf.contract.dependencies import DependencyCall, Write
from pytest_tpf.contract.jsonvalue import Json, loads, show, walk
from pytest_tpf.contract.values import is_number
from pytest_tpf.sandbox.aws_models import batch_of, header_parameters
from pytest_tpf.settings import Dependency

# What the protocols call their idempotency keys: the IETF's and OASIS's headers, providers' fields, and AWS's.
# TPF's REST client sends its own key to every service, and no provider knows it.
_KEY_FIELD = re.compile(
    "^(?!x-tpf-).*idempoten|deduplication|(paypal|repeatability)-request-id|^client(request)?token$",
    re.IGNORECASE,
)
KEY = "(idempotency key)"
# Metrics, logs and traces are no part of what a step is for.
_TELEMETRY = ("monitoring", "logs", "xray")
# Any other AWS write overwrites what it names.
_APPENDS = re.compile("Send|Publish|Invoke|Start|Put(Events|Record)")
_ADDS = re.compile(r"\bADD\b|list_append|[\w)] ?[+-] ?[\w:#?]", re.IGNORECASE)
# These say where it goes, or what to answer.
_NOT_WRITTEN = re.compile(
    "TableName|QueueUrl|TopicArn|Bucket|Version|Return.*|x-id|Content(Length|MD5|Encoding)|Checksum.*"
)
# These describe the client or the call, and not what it asks for.
_USUAL_HEADER = re.compile(
    "host|date|content-(length|type)|accept.*|.*(user-agent|telemetry|trace).*|baggage|(x-)?b3.*"
    "|x-(tpf|pipeline|stainless)-.*"
)
_ATTRIBUTE_TYPES = {"S", "N", "B", "BOOL", "NULL", "L", "M", "SS", "NS", "BS"}
# No amount or count is this large, and a time in seconds since the epoch is.
_SMALLEST_TIME = 10**9


def http_write(call: DependencyCall, dependency: Dependency | None) -> Write:
    path, query, body = (call.parameters[part] for part in ("path", "query", "body"))
    values = dict(body) if isinstance(body, dict) else {"(body)": body}
    named = ((dependency and dependency.idempotency_key) or "").lower()
    fields = [*call.headers, *((str(at[-1]).lower(), value) for at, value in walk([query, body]))]
    key = next(
        (value for name, value in fields if value and (name == named or _KEY_FIELD.search(name))), None
    )
    values |= {"(path)": path if "*" in call.operation else None, "(query)": query or None, KEY: key}
    values["(headers)"] = {
        name: value for name, value in call.headers if not _USUAL_HEADER.fullmatch(name) and value != key
    }
    overwrites = call.operation.startswith(("PUT", "DELETE"))
    identity = show([path, query]) if overwrites else key and show([path, key])
    return Write(f"{call.dependency} {call.operation}", "", values, identity, has_key=bool(key))


def row_write(call: DependencyCall) -> Write:
    """A row's numbers are what a second UPDATE can add to. Its texts and times it can only overwrite."""
    row = call.parameters
    numbers = [
        value for value in row.values() if is_number(value) and -_SMALLEST_TIME < value < _SMALLEST_TIME
    ]
    return Write(call.name, call.operation, row, show(numbers))


def aws_writes(call: DependencyCall, key_of: Callable[[str], list[str]]) -> Iterator[Write]:
    if call.dependency in _TELEMETRY:
        return
    for verb, item in _items(call):
        place = f"{call.dependency} {item.get('TableName', call.resource)}".strip()
        key = next((value for name, value in item.items() if _KEY_FIELD.search(name)), None)
        values = {
            name: _plain(value) if call.dependency == "dynamodb" else value
            for name, value in item.items()
            if not (_NOT_WRITTEN.fullmatch(name) or _KEY_FIELD.search(name))
        }
        if _APPENDS.match(call.operation):
            # A FIFO queue that is given no id goes by the content.
            identity = show(key or values) if key or call.resource.endswith(".fifo") else None
            yield Write(place, verb, values | {KEY: key}, identity, has_key=identity is not None)
        elif _adds(values):
            yield Write(place, verb, values, key and show([key, values.get("Key")]), has_key=bool(key))
        else:
            row = values.get("Item") or {}
            names = key_of(item["TableName"]) if row and "TableName" in item else []
            address = {name: row.get(name) for name in names} or values.get("Key") or values
            yield Write(
                place, verb, values, show(sorted(address.items()) if isinstance(address, dict) else address)
            )


def _items(call: DependencyCall) -> Iterator[tuple[str, dict[str, Json]]]:
    """Each as the parameters of a call that writes it alone, with that call's verb."""
    verb = re.findall("[A-Z][a-z]+|$", call.operation.removeprefix("Batch"))[0] or call.operation
    batch, parameters = batch_of(call.dependency, call.operation), call.parameters
    name = batch.items if batch else "TransactItems"
    if name not in parameters:
        spelt = header_parameters(call.dependency, call.operation)
        yield (
            verb,
            parameters
            | {
                f"{key} {header.removeprefix(start)}".strip(): value
                for header, value in call.headers
                for start, key in spelt.items()
                if header == start or (start.endswith("-") and header.startswith(start))
            },
        )
        return
    shared = {key: value for key, value in parameters.items() if key != name}
    for entry in batch.entries(parameters) if batch else parameters[name]:
        item = shared | {key: value for key, value in entry.items() if key != "Id"}
        # DynamoDB wraps each in the name of what it does.
        action = next((key for key in item if re.fullmatch("(Put|Update|Delete)(Request)?", key)), None)
        if action and call.dependency == "dynamodb":
            inner = item.pop(action)
            yield action.removesuffix("Request"), item | inner
        elif "ConditionCheck" not in item:
            yield verb, item


def _adds(values: dict[str, Json]) -> bool:
    """Adding to a set a second time changes nothing."""
    expression = str(values.get("UpdateExpression") or values.get("Statement") or "")
    operands = values.get("ExpressionAttributeValues") or {}
    has_number = not operands or any(map(is_number, operands.values()))
    return bool(_ADDS.search(expression)) and (has_number or "list_append" in expression)


def _plain(value: Json) -> Json:
    """DynamoDB's `{"N": "5"}` as 5."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    if len(value) != 1 or (kind := next(iter(value))) not in _ATTRIBUTE_TYPES:
        return {name: _plain(one) for name, one in value.items()}
    with suppress(ValueError, TypeError):
        if kind == "N":
            return loads(value[kind])
    return None if kind == "NULL" else _plain(value[kind]) if kind in ("L", "M") else value[kind]
