"""Which AWS operations batch and which page, as botocore's models say, and how to make them do so."""

import functools
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

from pytest_tpf.contract.dependencies import INJECTED, Page
from pytest_tpf.contract.jsonvalue import Json, dumps, loads
from pytest_tpf.contract.messages import Request, Response
from pytest_tpf.sandbox.payloads import form_fields

_ITEM_ERROR = {"Code": "InternalError", "ErrorCode": "InternalFailure"}


@functools.cache
def _loader() -> Any:
    from botocore.loaders import Loader

    return Loader()


@functools.cache
def apis_of(service: str) -> dict[str, Any]:
    """A service signs with a name that its APIs begin with: ses for sesv2, bedrock for bedrock-runtime."""
    names = (name for name in _loader().list_available_services("service-2") if name.startswith(service))
    models = {name: _loader().load_service_model(name, "service-2") for name in names if name != "s3control"}
    return {
        name: model
        for name, model in models.items()
        if model["metadata"].get("signingName", model["metadata"]["endpointPrefix"]) == service
    }


def _operation(service: str, name: str) -> tuple[str, Any] | None:
    from botocore.model import ServiceModel

    found = ((api, model) for api, model in apis_of(service).items() if name in model["operations"])
    operation = next(((api, ServiceModel(model).operation_model(name)) for api, model in found), None)
    return operation if operation and operation[1].input_shape and operation[1].output_shape else None


@functools.cache
def header_parameters(service: str, name: str) -> dict[str, str]:
    """The parameters that go in headers, by the header's name or, as for S3's metadata, by how that starts."""
    found = _operation(service, name)
    spellings = (
        {key: shape.serialization for key, shape in found[1].input_shape.members.items()} if found else {}
    )
    return {
        spelling["name"].lower(): key
        for key, spelling in spellings.items()
        if spelling.get("location") in ("header", "headers")
    }


def _is_json(request: Request) -> bool:
    return request.body.startswith(b"{")


def _with_body(response: Response, body: bytes) -> Response:
    # DynamoDB's clients check the checksum.
    headers = tuple(pair for pair in response.headers if pair[0].lower() != "x-amz-crc32")
    return replace(response, headers=headers, body=body)


@dataclass(frozen=True)
class Batch:
    """An operation that answers 200 though some of its items have failed."""

    operation: str
    # The parameter that holds the items, and the part of the reply that tells of them.
    items: str
    results: str
    # The fields of a failed item's result. None where the reply gives the items themselves back.
    fields: tuple[str, ...] | None = None
    # Where results stand in the items' order: the part of the reply that counts the failed ones.
    count: str = ""

    def entries(self, parameters: Json) -> list[Json]:
        given = parameters.get(self.items)
        if isinstance(given, dict):
            return [{"TableName": table, **one} for table, some in given.items() for one in _listed(some)]
        return given if isinstance(given, list) else []

    def split(self, request: Request) -> tuple[Request | None, Json]:
        """The request less its last item, or None if it has no other; and that item."""
        if not _is_json(request):
            fields = form_fields(request.body.decode())
            ids = [name for name in fields if re.fullmatch(rf"{self.items}\.member\.\d+\.Id", name)]
            kept = {name: value for name, value in fields.items() if not name.startswith(ids[-1][:-2])}
            return replace(request, body=urlencode(kept).encode()) if ids[1:] else None, {
                "Id": fields[ids[-1]]
            }
        body = loads(request.body)
        given = body[self.items]
        if isinstance(given, list):
            last = given.pop()
        else:
            table, some = given.popitem()
            *others, one = _listed(some)
            given |= {table: _relisted(some, others)} if others else {}
            last = {table: _relisted(some, [one])}
        return replace(request, body=dumps(body)) if given else None, last

    def with_failure(self, request: Request, response: Response | None, item: Json) -> Response:
        """`response` is the answer for the other items, if there were any."""
        said = {"Id": item.get("Id"), "SenderFault": False, "Message": INJECTED, "ErrorMessage": INJECTED}
        result = {name: value for name, value in (said | _ITEM_ERROR).items() if name in (self.fields or ())}
        if not _is_json(request):
            name = self.operation
            text = (
                response.body.decode()
                if response
                else f"<{name}Response><{name}Result></{name}Result></{name}Response>"
            )
            member = "".join(
                f"<{key}>{dumps(value).decode().strip(chr(34))}</{key}>" for key, value in result.items()
            )
            text = re.sub(rf"<{self.results} ?/>|<{self.results}>\s*</{self.results}>", "", text)
            failed = f"<{self.results}><member>{member}</member></{self.results}></{name}Result>"
            body = text.replace(f"</{name}Result>", failed).encode()
            return _with_body(response or Response(200, (("Content-Type", "text/xml"),)), body)
        reply = loads(response.body) if response else {}
        reply[self.results] = item if self.fields is None else [*reply.get(self.results, ()), result]
        reply |= {self.count: reply.get(self.count, 0) + 1} if self.count else {}
        empty = Response(200, (("Content-Type", "application/x-amz-json-1.0"),))
        return _with_body(response or empty, dumps(reply))


def _listed(some: Json) -> list[Json]:
    """One table's part of a DynamoDB batch: a list of writes, or keys to read."""
    return list(some.get("Keys", ()) if isinstance(some, dict) else some)


def _relisted(some: Json, items: list[Json]) -> Json:
    return {**some, "Keys": items} if isinstance(some, dict) else items


@functools.cache
def batch_of(service: str, name: str) -> Batch | None:
    if not (found := _operation(service, name)):
        return None
    sent, got = found[1].input_shape, found[1].output_shape.members
    count = next((key for key, shape in got.items() if shape.type_name == "integer" and "Failed" in key), "")
    for items in sent.required_members:
        shape = sent.members[items]
        for results, given in got.items():
            if given.name == shape.name and shape.type_name == "map" and results.startswith("Unprocessed"):
                return Batch(name, items, results)
            fields = tuple(getattr(getattr(given, "member", None), "members", ()))
            has_ids = "Id" in fields and "Id" in getattr(getattr(shape, "member", None), "members", ())
            if shape.type_name == "list" and _ITEM_ERROR.keys() & fields and (has_ids or count):
                return Batch(name, items, results, fields, count)
    return None


@dataclass(frozen=True)
class Paging:
    """The parameter that limits a page, and the parts of the reply that hold its items and lead to the next."""

    limit: str
    is_in_query: bool
    items: str
    next_page: str

    def page(self, parameters: Json, response: Response) -> Page:
        body, has_limit = response.body, self.limit in parameters
        if body.startswith(b"{"):
            reply = loads(body)
            count = max(len(reply.get(self.items) or ()), reply.get("ScannedCount") or 0)
            return Page(count, bool(reply.get(self.next_page)), has_limit)
        count = max(body.count(f"<{self.items}>".encode()), body.count(b"<member>"))
        return Page(count, bool(re.search(rf"<{self.next_page}>(?!<|false<)".encode(), body)), has_limit)

    def limited(self, request: Request, size: int) -> Request:
        if self.is_in_query:
            path, _, query = request.path.partition("?")
            kept = [one for one in query.split("&") if one and one.partition("=")[0] != self.limit]
            return replace(request, path=f"{path}?{'&'.join([*kept, f'{self.limit}={size}'])}")
        if _is_json(request):
            return replace(request, body=dumps(loads(request.body) | {self.limit: size}))
        return replace(
            request, body=urlencode(form_fields(request.body.decode()) | {self.limit: size}).encode()
        )


@functools.cache
def paging_of(service: str, name: str) -> Paging | None:
    from botocore.exceptions import DataNotFoundError

    with suppress(DataNotFoundError, KeyError):
        if found := _operation(service, name):
            paginator = _loader().load_service_model(found[0], "paginators-1")["pagination"][name]
            spelling = found[1].input_shape.members[paginator["limit_key"]].serialization
            items, token = (
                one if isinstance(one, str) else one[0]
                for one in (paginator["result_key"], paginator.get("more_results", paginator["output_token"]))
            )
            is_in_query = spelling.get("location") == "querystring"
            return Paging(spelling.get("name", paginator["limit_key"]), is_in_query, items, token)
    return None
