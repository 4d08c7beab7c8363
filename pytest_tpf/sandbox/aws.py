"""The sandbox's AWS: moto, with one region and account, in which queues, topics and buckets appear on first use."""

import json
import os
import re
import sys
import threading
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from urllib.parse import quote, urlencode

from pytest_tpf.contract.dependencies import DependencyCall, Missing
from pytest_tpf.contract.messages import Request, Response
from pytest_tpf.sandbox.aws_calls import error_code, path_style
from pytest_tpf.sandbox.http_services import Forwarder, Unserved
from pytest_tpf.sandbox.processes import Supervised, new_folder
from pytest_tpf.sandbox.services import LocalService

REGION = "us-east-1"
# With a session token, as on Lambda.
DUMMY_KEYS = {
    "AWS_ACCESS_KEY_ID": "sandbox",
    "AWS_SECRET_ACCESS_KEY": "sandbox",
    "AWS_SESSION_TOKEN": "sandbox",
}
_MOTOS_ACCOUNT = "123456789012"
_TOPIC_OWNER = re.compile(rb"((?:^|&)T(?:opic|arget)Arn=arn%3Aaws%3Asns%3A)[\w-]+%3A\d+")
_MOST_UNREAD = 20
_NO_QUEUE = ("QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue")


class LocalAws(LocalService):
    name = "AWS"

    def __init__(self, forwarder: Forwarder) -> None:
        super().__init__()
        self._forwarder = forwarder
        self._url = ""
        # moto's conditional writes are not atomic.
        self._turn = threading.Lock()
        # It imports each service on its first call.
        self._loaded: set[str] = set()
        self._kept_queues: set[str] = set()
        self._unread: Counter[str] = Counter()
        self._keys: dict[str, list[str]] = {}

    def send(self, request: Request, call: DependencyCall, is_seed: bool) -> Response:
        """Raises `Unserved`."""
        self.need()
        request = path_style(request, call.dependency)
        if call.dependency == "sns":
            ours = rf"\g<1>{REGION}%3A{_MOTOS_ACCOUNT}".encode()
            request = replace(request, body=_TOPIC_OWNER.sub(ours, request.body))
        with nullcontext() if call.operation == "ReceiveMessage" else self._turn:
            with nullcontext() if call.dependency in self._loaded else self._warming_up():
                response = self._send(request, call.dependency)
            self._loaded.add(call.dependency)
            if creation := _creation(call, error_code(response)):
                self._send(creation, call.dependency)
                response = self._send(request, call.dependency)
            if call.dependency == "sqs":
                self._keep_short(call, is_seed)
        if response.status >= 500 or (response.status in (404, 405) and b"<!doctype html>" in response.body):
            raise Unserved(Missing.SERVICE, f"moto, the sandbox's AWS, cannot serve {call.operation}")
        return response

    def key_of(self, table: str) -> list[str]:
        """The attributes of a DynamoDB table's key. Empty for a table that is not here."""
        if table not in self._keys and self._url:
            reply = self._send(_json_request("DynamoDB_20120810.DescribeTable", TableName=table), "dynamodb")
            schema = json.loads(reply.body).get("Table", {}).get("KeySchema", ())
            self._keys[table] = [one["AttributeName"] for one in schema]
        return self._keys.get(table, [])

    def _keep_short(self, call: DependencyCall, is_seed: bool) -> None:
        """moto goes through a whole queue for each new message, so one that nothing reads is emptied now and then."""
        if call.operation == "ReceiveMessage" or (is_seed and call.operation.startswith("SendMessage")):
            self._kept_queues.add(call.resource)
        elif call.operation.startswith("SendMessage") and call.resource not in self._kept_queues:
            self._unread[call.resource] += len(call.parameters.get("Entries", [None]))
            if self._unread[call.resource] >= _MOST_UNREAD:
                del self._unread[call.resource]
                self._send(
                    _json_request("AmazonSQS.PurgeQueue", QueueUrl=call.parameters.get("QueueUrl")), "sqs"
                )

    def _send(self, request: Request, service: str) -> Response:
        """Whatever its region and host were, so that `prepare` need not know them."""
        scope = f"AWS4-HMAC-SHA256 Credential=sandbox/20000101/{REGION}/{service}/aws4_request, Signature=0"
        path, _, query = request.path.partition("?")
        query = "&".join(one for one in query.split("&") if not one.startswith("X-Amz-"))
        others = (pair for pair in request.headers if pair[0] not in ("authorization", "user-agent"))
        request = replace(
            request, path=f"{path}?{query}".removesuffix("?"), headers=(*others, ("authorization", scope))
        )
        return self._forwarder.send(request, self._url, keeps_host=False)

    def _start(self) -> None:
        folder = new_folder()
        kept = {
            name: os.environ[name] for name in ("PYTHONPATH", "PYTHONUSERBASE", "HOME") if name in os.environ
        }
        environment = {**kept, **DUMMY_KEYS, "AWS_EC2_METADATA_DISABLED": "true", "TMPDIR": str(folder)}
        environment["MOTO_SQS_ENFORCE_STRICT_QUEUE_PURGE_BEHAVIOUR"] = "false"
        self._child = Supervised(
            [sys.executable, "-m", "pytest_tpf.sandbox.moto_server"], environment, folder
        )
        self._wait_until((folder / "port").exists)
        self._url = f"http://127.0.0.1:{(folder / 'port').read_text()}"


def _json_request(target: str, **parameters: object) -> Request:
    headers = (("content-type", "application/x-amz-json-1.0"), ("x-amz-target", target))
    return Request("POST", "/", headers, json.dumps(parameters).encode())


def _creation(call: DependencyCall, error: str) -> Request | None:
    """The request that makes what a call has missed, where its name is all that there is to know."""
    name, is_fifo = call.resource, call.resource.endswith(".fifo")
    if call.dependency == "s3" and (
        error == "NoSuchBucket" or (call.operation, error) == ("HeadBucket", "404")
    ):
        return Request("PUT", f"/{quote(name)}")
    if call.dependency == "sqs" and error in _NO_QUEUE:
        attributes = {"FifoQueue": "true", "ContentBasedDeduplication": "true"} if is_fifo else {}
        return _json_request("AmazonSQS.CreateQueue", QueueName=name, Attributes=attributes)
    if call.dependency == "sns" and error == "NotFound" and name:
        fields = {"Action": "CreateTopic", "Name": name}
        for number, key in enumerate(("FifoTopic", "ContentBasedDeduplication") if is_fifo else (), 1):
            fields |= {f"Attributes.entry.{number}.key": key, f"Attributes.entry.{number}.value": "true"}
        headers = (("content-type", "application/x-www-form-urlencoded"),)
        return Request("POST", "/", headers, urlencode(fields).encode())
    return None
