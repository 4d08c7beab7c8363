import pytest

from pytest_tpf.contract.messages import JSON, Origin, Request, Response
from pytest_tpf.wires.base import Reading
from support.wiring import DISPATCH, reply, wire


def test_the_event_is_the_payload_alone():
    expected = Request("POST", "/price", (("content-type", JSON),), b'{"n":1}')
    assert wire("invoke").request({"n": 1}, DISPATCH) == expected


@pytest.mark.parametrize(
    "response",
    [
        Response(200, (), b"{}", Origin.FUNCTION_ERROR),
        reply({}, status=502),
        reply({"errorType": "E", "errorMessage": "no"}),
    ],
)
def test_a_failure(response):
    assert wire("invoke").read(response) == Reading(False)


def test_the_wrong_cardinality():
    assert wire("invoke").read(reply([{}])) == Reading(True, flaws=("an array where one object is due",))
    assert wire("invoke", "UNARY_STREAMING").read(reply({})).flaws == ("one value where an array is due",)
