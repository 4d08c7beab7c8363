"""Tells an AWS call by its signature, and reads it with botocore's models."""

import functools
import re
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

from pytest_tpf.contract.dependencies import DependencyCall, Missing, Protocol
from pytest_tpf.contract.jsonvalue import Json
from pytest_tpf.contract.messages import Request, Response, header
from pytest_tpf.sandbox.aws_models import apis_of, batch_of, paging_of
from pytest_tpf.sandbox.payloads import form_fields, payload_of

_SCOPE = re.compile(r"(Credential=[^/,\s]*/\d{8}/)(?:[a-z0-9-]+/)?([a-z0-9-]+)/aws4_request")
# Signed as AWS's own APIs are, but what answers is the team's code or data.
_TEAMS_OWN = ("execute-api", "appsync", "es", "aoss", "vpc-lattice-svcs")
_BUCKET_IN_HOST = re.compile(r"(.+?)\.(s3[.-]|localhost\b)")
_READS = re.compile(
    r"(Batch|Transact|Admin)?(Get|List|Describe|Query|Scan|Head|Select|Search|Lookup|Detect|Analyze|Translate)"
    r"|Decrypt|Encrypt|Sign$|Verify$|Generate|AssumeRole|Converse|InvokeModel"
)
_RESOURCE_PARAMETERS = (
    *("TableName", "Bucket", "QueueUrl", "QueueName", "TopicArn", "StreamName", "DeliveryStreamName"),
    *("SecretId", "FunctionName", "stateMachineArn", "EventBusName", "KeyId", "Name"),
)
# What a deployment provides, as against what a step looks for by its input.
_NOT_PROVIDED = (
    "ResourceNotFoundException",
    "ParameterNotFound",
    "NotFoundException",
    "StateMachineDoesNotExist",
)
_NOT_FOUND = re.compile("NotFound|NoSuch|DoesNotExist|^404$")


def signed_for(request: Request) -> str | None:
    """The AWS service that a request is for."""
    found = _SCOPE.search(header(request.headers, "authorization") or unquote(request.path.partition("?")[2]))
    is_function_url = ".lambda-url." in (header(request.headers, "host") or "")
    return found[2] if found and found[2] not in _TEAMS_OWN and not is_function_url else None


def path_style(request: Request, service: str) -> Request:
    """With S3's bucket in the path, where the SDK has put it in the host's name."""
    found = _BUCKET_IN_HOST.match(header(request.headers, "host") or "") if service == "s3" else None
    return replace(request, path=f"/{found[1]}{request.path}") if found and found[1] != "s3" else request


def aws_call(request: Request, service: str) -> DependencyCall:
    request = path_style(request, service)
    path, _, text = request.path.partition("?")
    query = {name: value for name, value in form_fields(text).items() if not name.startswith("X-Amz-")}
    is_chunked = (header(request.headers, "x-amz-content-sha256") or "").startswith("STREAMING-")
    content = _unchunked(request.body) if is_chunked else request.body
    body = payload_of(content, "" if service == "s3" else header(request.headers, "content-type") or "")
    fields = body if isinstance(body, dict) and service != "s3" else {"Body": body} if body else {}
    parameters = {**query, **fields}
    if target := header(request.headers, "x-amz-target"):
        operation = target.rpartition(".")[2]
    elif path == "/" and "Action" in parameters:
        operation, parameters = str(parameters.pop("Action")), _nested(parameters)
    else:
        operation, in_path = _rest_operation(service, request, path, query)
        parameters = {**in_path, **parameters}
    is_select = str(parameters.get("Statement", "")).lstrip().lower().startswith("select")
    return DependencyCall(
        Protocol.AWS,
        service,
        operation,
        _resource(parameters),
        is_write=not (_READS.match(operation) or is_select or request.method in ("GET", "HEAD")),
        parameters=parameters,
        headers=request.headers,
        batch_size=len(batch.entries(parameters)) if (batch := batch_of(service, operation)) else 0,
    )


def _nested(fields: dict[str, Json]) -> Json:
    """The query protocol's `Entries.member.1.Id`, as the JSON protocols would have it."""
    inner: dict[str, dict[str, Json]] = {}
    for name, value in fields.items():
        first, _, rest = name.partition(".")
        inner.setdefault(first, {})[rest] = value
    found = {name: parts[""] if "" in parts else _nested(parts) for name, parts in inner.items()}
    if found.keys() in ({"member"}, {"entry"}):
        return next(iter(found.values()))
    return list(found.values()) if found and all(map(str.isdecimal, found)) else found


def error_code(response: Response) -> str:
    if response.status < 400:
        return ""
    found = re.search(rb'"__type": ?"([^"]+)"|<Code>([^<]+)<', response.body)
    code = (found[1] or found[2]).decode() if found else header(response.headers, "x-amzn-errortype")
    return (code or str(response.status)).rpartition("#")[2]


def with_outcome(call: DependencyCall, response: Response) -> DependencyCall:
    code, reply = error_code(response), call.reply
    if code in _NOT_PROVIDED and not call.is_real:
        return replace(
            call, error=code, missing=Missing.TABLE if call.dependency == "dynamodb" else Missing.RESOURCE
        )
    if not (code or call.is_real or call.is_write) and (paging := paging_of(call.dependency, call.operation)):
        call = replace(call, page=paging.page(call.parameters, response))
    if code or call.dependency != "dynamodb" or call.is_write or not isinstance(reply, dict):
        return replace(call, error=code, found_nothing=bool(_NOT_FOUND.search(code)))
    several = reply.get("Responses", [])
    has_data = reply.keys() - {
        "Items",
        "Count",
        "ScannedCount",
        "ConsumedCapacity",
        "Responses",
        "UnprocessedKeys",
    }
    has_items = (
        reply.get("Items")
        or reply.get("Count")
        or any(several.values() if isinstance(several, dict) else several)
    )
    return replace(call, found_nothing=not (has_data or has_items))


def _resource(parameters: Mapping[str, Json]) -> str:
    """The last part of its URL or ARN. A batch or a transaction may have several."""
    if isinstance(batch := parameters.get("RequestItems"), dict):
        return ", ".join(batch)
    if isinstance(items := parameters.get("TransactItems"), list):
        actions = (action for item in items if isinstance(item, dict) for action in item.values())
        return ", ".join(dict.fromkeys(_resource(action) for action in actions if isinstance(action, dict)))
    if isinstance(entries := parameters.get("Entries"), list):
        parameters = {**next((one for one in entries if isinstance(one, dict)), {}), **parameters}
    given = next((str(parameters[name]) for name in _RESOURCE_PARAMETERS if name in parameters), "")
    return re.split("[:/]", given)[-1] if given.startswith(("arn:", "http:", "https:")) else given


def _unchunked(body: bytes) -> bytes:
    """The content of an upload in `aws-chunked` encoding."""
    content, start = bytearray(), 0
    head = re.compile(rb"([0-9a-fA-F]+)[^\r]*\r\n")
    while (found := head.match(body, start)) and (size := int(found[1], 16)):
        content += body[found.end() : found.end() + size]
        start = found.end() + size + 2
    return bytes(content)


def _rest_operation(
    service: str, request: Request, path: str, query: Mapping[str, Json]
) -> tuple[str, dict[str, str]]:
    given = {*query, *(name for name, _ in request.headers)}
    for name, method, pattern, needed in _rest_routes(service):
        if method == request.method and needed <= given and (found := pattern.fullmatch(path)):
            return name, {key: unquote(value) for key, value in found.groupdict().items()}
    return request.method, {"path": path}


@functools.cache
def _rest_routes(service: str) -> list[tuple[str, str, re.Pattern[str], set[str]]]:
    """The most specific first: each with the query parameters and headers that it cannot do without."""
    routes = []
    for model in apis_of(service).values():
        for name, operation in model["operations"].items():
            uri, _, fixed = operation["http"]["requestUri"].partition("?")
            shape = model["shapes"].get(operation.get("input", {}).get("shape"), {})
            members = (shape["members"][member] for member in shape.get("required", ()))
            needed = {*form_fields(fixed)} | {
                member["locationName"].lower() if member["location"] == "header" else member["locationName"]
                for member in members
                if member.get("location") in ("header", "querystring")
            }
            pattern = re.sub(
                r"\{(\w+)(\+?)\}", lambda part: f"(?P<{part[1]}>{'.+' if part[2] else '[^/]+'})", uri
            )
            routes.append((name, operation["http"]["method"], re.compile(f"{pattern.rstrip('/')}/?"), needed))
    return sorted(routes, key=lambda route: -len(route[3]))
