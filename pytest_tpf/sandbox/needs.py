"""Says what the sandbox lacked for some calls, and what to write so that it has it."""

import re
import shlex
from collections.abc import Iterable, Sequence

import tomlkit

from pytest_tpf.contract.dependencies import DependencyCall, Missing, Protocol
from pytest_tpf.contract.jsonvalue import walk

_MOST_NAMED, _MOST_STUBS = 3, 8
_PREPARE = 'prepare = ["./seed.sh"]'


def lack_of(call: DependencyCall) -> str:
    """To follow the word "it". `call` missed something, or found nothing."""
    service = "Postgres" if call.protocol is Protocol.POSTGRES else call.dependency
    match call.missing:
        case Missing.STUB:
            return f"sent {call.operation} to {call.dependency}, which has no stub for it"
        case Missing.TABLE:
            return f"used the {service} table {call.resource}, which does not exist"
        case Missing.RESOURCE:
            return f"called {call.operation} on {call.name}, which does not exist"
        case Missing.FORWARD:
            return f"connected to {call.address}, which the sandbox cannot serve: {call.error}"
        case Missing.PERMISSION:
            return f"{call.error.removeprefix('it ')}. Say whether that is real: see side_effects and --tpf-harmless"
        case Missing.SERVICE:
            return f"could not use {call.dependency}: {call.error}"
    return f"found nothing in {service} {call.resource}".rstrip() + f" with {call.operation}"


def lacks(calls: Iterable[DependencyCall]) -> str:
    texts = list(dict.fromkeys(map(lack_of, calls)))
    more = f"; and {len(texts) - _MOST_NAMED} more" if texts[_MOST_NAMED:] else ""
    return "; ".join(texts[:_MOST_NAMED]) + more


def remedies(calls: Sequence[DependencyCall]) -> str:
    """Settings to paste, and the lines of a `prepare` script. Empty where there are none."""
    commands = list(dict.fromkeys(filter(None, map(_command, calls))))
    unserved = [call for call in calls if call.missing in (Missing.STUB, Missing.FORWARD)]
    names = list(dict.fromkeys(call.dependency for call in unserved))[:_MOST_STUBS]
    settings = [_PREPARE] if commands else []
    settings += [_table([call for call in unserved if call.dependency == name]) for name in names]
    parts = {"In pytest-tpf.toml:": "\n\n".join(settings), "In seed.sh:": "\n".join(commands)}
    return "\n".join(f"{title}\n{re.sub(r'(?m)^(?=.)', '  ', text)}" for title, text in parts.items() if text)


def _table(calls: Sequence[DependencyCall]) -> str:
    first = calls[0]
    if is_new := first.dependency == first.address:
        lines = [f"[dependencies.{re.sub(r'[^A-Za-z0-9]+', '-', first.address).strip('-')}]"]
        lines.append(f"address = {_quoted(first.address)}")
    else:
        lines = [f"# Under [dependencies.{tomlkit.key(first.dependency).as_string()}]:"]
    if first.missing is Missing.FORWARD:
        return "\n".join([*lines, 'forward = "tcp://127.0.0.1:PORT"  # your own test server'])
    requests = list(dict.fromkeys(call.operation for call in calls if call.missing is Missing.STUB))
    replies = [f"  {{ request = {_quoted(request)}, body = {{}} }}," for request in requests[:_MOST_STUBS]]
    note = "put what it answers in each body" if is_new else "add these, with what it answers in each body"
    return "\n".join([*lines, f"replies = [  # {note}", *replies, "]"])


def _quoted(text: str) -> str:
    return tomlkit.string(text).as_string()


def _command(call: DependencyCall) -> str:
    name = shlex.quote(call.resource)
    if call.protocol is Protocol.POSTGRES and (call.missing is Missing.TABLE or call.found_nothing):
        sql = (
            f"create table {call.resource} (...)"
            if call.missing
            else f"insert into {call.resource} values (...)"
        )
        return f"psql -c {shlex.quote(sql)}"
    if call.missing is Missing.TABLE:
        key = _key_of(call) or {"KEY": "S"}
        schema = (
            f"AttributeName={one},KeyType={kind}" for one, kind in zip(key, ("HASH", "RANGE"), strict=False)
        )
        types = (f"AttributeName={one},AttributeType={kind}" for one, kind in key.items())
        options = ["--key-schema", *schema, "--attribute-definitions", *types]
        return f"aws dynamodb create-table --table-name {name} --billing-mode PAY_PER_REQUEST {shlex.join(options)}"
    if not (call.missing is Missing.RESOURCE or call.found_nothing):
        return ""
    return {
        "dynamodb": f"aws dynamodb put-item --table-name {name} --item file://item.json",
        "s3": f"aws s3 cp FILE {shlex.quote(f's3://{call.resource}/KEY')}",
        "secretsmanager": f"aws secretsmanager create-secret --name {name} --secret-string VALUE",
        "ssm": f"aws ssm put-parameter --name {name} --type String --value VALUE",
    }.get(call.dependency, f"aws {call.dependency} ...  # what {call.operation} needs")


def _key_of(call: DependencyCall) -> dict[str, str]:
    """Each attribute's type. A lookup tells a table's key, and PutItem does not."""
    keys = (key for path, key in walk(call.parameters) if path[-1] == "Key" or path[-2:] == ("Keys", 0))
    key = next(keys, None)
    return {name: "".join(value) for name, value in key.items()} if isinstance(key, dict) else {}
