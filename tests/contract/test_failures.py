import json

import pytest

from pytest_tpf.contract.function_errors import function_error
from pytest_tpf.contract.status import Status, status_from_json, status_from_protobuf
from support.wiring import field, status_bytes

FULL = Status("NOT_FOUND", "gone", ("ErrorInfo", "RequestInfo", "Help"), "why", "exec-1")


def detail(name, **fields):
    return {"@type": f"type.googleapis.com/google.rpc.{name}", **fields}


def test_a_status_with_details():
    assert (
        status_from_protobuf(status_bytes(5, "gone", ErrorInfo="why", RequestInfo="exec-1", Help="")) == FULL
    )
    for spelling in ("requestId", "request_id"):
        details = [
            detail("ErrorInfo", reason="why"),
            detail("RequestInfo", **{spelling: "exec-1"}),
            detail("Help"),
        ]
        assert status_from_json({"code": 5, "message": "gone", "details": details}) == FULL


def test_a_broken_detail_does_not_spoil_a_status():
    broken = field(3, field(1, b"type.googleapis.com/google.rpc.ErrorInfo") + field(2, b"\xff"))
    assert status_from_protobuf(status_bytes(5, "") + broken) == Status("NOT_FOUND", "", ("ErrorInfo",))
    details = [7, detail("ErrorInfo", reason=["x"]), detail("RequestInfo", requestId="")]
    assert status_from_json({"code": 5, "details": details}) == Status(
        "NOT_FOUND", "", ("ErrorInfo", "RequestInfo")
    )
    assert status_from_json({"code": 5, "details": 7}) == Status("NOT_FOUND")


@pytest.mark.parametrize("data", [b"", status_bytes(0), status_bytes(17), status_bytes()[:-1]])
def test_bytes_that_are_no_failure(data):
    assert status_from_protobuf(data) is None


@pytest.mark.parametrize(
    "value", [[], {}, {"code": 0}, {"code": 404}, {"code": True}, {"code": []}, {"code": 3, "n": 1}]
)
def test_json_that_is_no_failure(value):
    assert status_from_json(value) is None


@pytest.mark.parametrize(
    ("document", "text"),
    [
        ({"errorType": "E", "errorMessage": "no"}, "E: no"),
        (
            {"errorType": "E", "errorMessage": "no", "cause": {"errorType": "C", "stackTrace": []}},
            "E: no; caused by C",
        ),
        (
            dict.fromkeys(["errorType", "errorMessage", "stackTrace", "trace", "cause", "requestId"], "E"),
            "E: E",
        ),
        ({"errorType": "E"}, None),
        ({"errorType": "", "errorMessage": "no"}, None),
        ({"errorType": 1, "errorMessage": "no"}, None),
        ({"errorType": "E", "errorMessage": 1}, None),
        ({"errorType": "E", "errorMessage": "no", "orderId": 1}, None),
        (["errorType"], None),
        ({}, None),
    ],
)
def test_a_function_error(document, text):
    assert function_error(json.dumps(document).encode()) == text


def test_half_a_function_error():
    assert function_error(b'{"errorType":') is None
