"""A receiver of Protobuf-over-HTTP on AWS Lambda Powertools, written apart from the reference deployment.

RECEIVER_BINARY=text or unflagged switches its handling of binary bodies off, in the two usual ways.
"""

import base64
import json
import os
import time
import uuid

from aws_lambda_powertools.event_handler import LambdaFunctionUrlResolver, Response
from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import BytesValue
from google.rpc import code_pb2, error_details_pb2, status_pb2

PIPELINE = """
version: 2
appName: Greetings
types:
  Name: {fields: [[name, string], [visits, int64]]}
  Greeting: {fields: [[name, string], [visits, int64], [greeting, string]]}
steps:
  - {name: Greet, cardinality: ONE_TO_ONE, inputTypeName: Name, outputTypeName: Greeting, service: a.Greet}
"""
NUMBERS = {"retry-attempt": 31, "dispatch-ts-epoch-ms": 63, "deadline-epoch-ms": 63}
REQUIRED = ("correlation-id", "execution-id", "idempotency-key", "retry-attempt", "dispatch-ts-epoch-ms")

app = LambdaFunctionUrlResolver()


def protobuf(status, message):
    body = message.SerializeToString()
    match os.environ.get("RECEIVER_BINARY"):
        case "text":
            body = body.decode(errors="replace")
        case "unflagged":
            body = base64.b64encode(body).decode()
    return Response(status, "application/x-protobuf", body)


def failure(status, code, reason):
    message = status_pb2.Status(code=code, message=reason)
    message.details.add().Pack(error_details_pb2.ErrorInfo(reason=code_pb2.Code.Name(code)))
    return protobuf(status, message)


def read_deadline(headers):
    values = {name: headers.get(f"x-tpf-{name}", "").strip() for name in (*REQUIRED, *NUMBERS)}
    if not all(values[name] for name in REQUIRED):
        raise ValueError("a dispatch header is missing")
    if any(
        values[n] and not (values[n].isdigit() and int(values[n]) < 2**bits) for n, bits in NUMBERS.items()
    ):
        raise ValueError("a dispatch header is not a number")
    return int(values["deadline-epoch-ms"] or 2**63)


def read_envelope(event):
    body = base64.b64decode(event.body or "") if event.is_base64_encoded else (event.body or "").encode()
    envelope = json.loads(BytesValue.FromString(body).value.decode())
    if not all(envelope[name].strip() for name in ("traceId", "itemId", "idempotencyKey")):
        raise ValueError("a blank id")
    if not isinstance(envelope["payload"]["name"], str):
        raise TypeError("no name")
    return envelope


@app.post("/")
def greet():
    try:
        deadline = read_deadline(app.current_event.headers)
        envelope = read_envelope(app.current_event)
    except (ValueError, TypeError, KeyError, DecodeError):
        return failure(400, code_pb2.INVALID_ARGUMENT, "the request breaks the contract")
    if deadline <= time.time() * 1000:
        return failure(504, code_pb2.DEADLINE_EXCEEDED, "too late")
    person = envelope["payload"]
    reply = {
        "traceId": envelope["traceId"],
        "itemId": str(uuid.uuid5(uuid.NAMESPACE_URL, envelope["itemId"])),
        "previousItemRef": {"previousItemId": envelope["itemId"]},
        "payloadModel": "Greeting",
        "payloadModelVersion": "v1",
        "idempotencyKey": envelope["idempotencyKey"],
        "payload": {"name": person["name"], "visits": person.get("visits"), "greeting": "Hello"},
    }
    return protobuf(200, BytesValue(value=json.dumps(reply).encode()))


def handler(event, context):
    return app.resolve(event, context)
