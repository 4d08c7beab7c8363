"""Servers that are not a deployment, or that stop being one, never pass."""

import itertools
import threading

import pytest

from pytest_tpf.contract.messages import PROTOBUF, SSE, header
from pytest_tpf.errors import SetupError
from support.judging import broken, having, judge, result_of
from support.serving import PIPELINE, ROUTES, answer, reference_app, serving

BRIDGE_500 = answer(500, b'{ "message": "Internal Server Error" }')
IMPOSTORS = {
    "echo": lambda request: answer(200, request.body, header(request.headers, "content-type") or SSE),
    "always 200": lambda request: answer(200, b"{}"),
    "always 200, with text": lambda request: answer(200, b"OK", "text/plain"),
    "always 200, empty": lambda request: answer(200, b"", PROTOBUF),
    "always 400": lambda request: answer(400, b"Invalid request", "text/plain"),
    "always 500": lambda request: answer(500, b"An unexpected error occurred", "text/plain"),
    "always 504": lambda request: answer(504, b"Deadline exceeded", "text/plain"),
    "the bridge's 500": lambda request: BRIDGE_500,
    "a gateway's 403": lambda request: answer(
        403, b'{"Message":null}', x_amzn_errortype="AccessDeniedException"
    ),
    "a redirect": lambda request: answer(307, location="/elsewhere"),
    "a web site": lambda request: answer(200, b"<html><body>Welcome</body></html>", "text/html"),
    "always 404": lambda request: answer(404, b"Not Found", "text/plain"),
}


def verdict_or_refusal(app, **settings):
    with serving(app) as server:
        try:
            return judge(server.url, depth="quick", ready_timeout=0.2, **settings).verdict
        except SetupError:
            return "refused"


@pytest.mark.parametrize("pipeline", [PIPELINE, None], ids=["described", "bare"])
@pytest.mark.parametrize("name", IMPOSTORS)
def test_an_impostor_does_not_pass(name, pipeline):
    assert verdict_or_refusal(IMPOSTORS[name], pipeline=pipeline) != "pass"


@pytest.mark.parametrize("wire", ["rest", "invoke", "envelope-json", "envelope-protobuf"])
@pytest.mark.parametrize("name", ["echo", "always 200", "always 400"])
def test_an_impostor_does_not_pass_on_a_named_wire(name, wire):
    assert verdict_or_refusal(IMPOSTORS[name], wire=wire) != "pass"


def test_a_redirect_is_not_followed():
    with serving(IMPOSTORS["a redirect"]) as server, pytest.raises(SetupError, match="redirect"):
        judge(server.url, pipeline=PIPELINE)
    assert not [request for request in server.seen if request.path == "/elsewhere"]


@pytest.mark.parametrize(
    "refusal",
    [
        answer(403, b'{"message":"Forbidden"}'),
        answer(413),
    ],
    ids=lambda response: str(response.status),
)
def test_the_platforms_refusal_is_never_the_apps(refusal):
    app = reference_app()

    def gateway(request):
        response = app(request)
        return refusal if response.status >= 400 and request.method == "POST" else response

    with serving(gateway) as server:
        report = judge(server.url, "*<issue-invoice>", pipeline=PIPELINE, depth="quick")
    assert report.verdict == "incomplete"
    for requirement in ("deadlines.expired", "headers.negative_numbers", "errors.client_errors"):
        assert result_of(report, requirement, "issue-invoice").outcome in ("error", "unverified")


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("afterwards", "blamed"),
    [
        (BRIDGE_500, set()),
        (answer(400, b"no", "text/plain"), set()),
        (answer(500, b"no", "text/plain"), {"state.keeps_working"}),
    ],
    ids=["bridge", "400", "500"],
)
def test_a_target_that_breaks_halfway_fails_only_if_its_app_crashes(afterwards, blamed, monkeypatch):
    monkeypatch.setattr("pytest_tpf.calls.repeats._PATIENCE_WITH_THE_APP", 0.05)
    app, calls = reference_app(), itertools.count()
    with serving(lambda request: app(request) if next(calls) < 30 else afterwards) as server:
        report = judge(server.url, pipeline=PIPELINE, concurrency=1, timeout=0.5, depth="quick")
    assert report.verdict == ("fail" if blamed else "incomplete")
    assert {result.requirement for result in having(report, "failed")} == blamed


def test_a_target_that_dies_halfway_ends_incomplete():
    app, calls = reference_app(), itertools.count()

    def mortal(request):
        if next(calls) == 50:
            server.close()
        return app(request)

    with serving(mortal) as server:
        report = judge(server.url, pipeline=PIPELINE, timeout=1, depth="quick")
    assert report.verdict == "incomplete"
    assert not broken(report)
    assert any("answered no call" in result.message for result in having(report, "error"))


def test_throttling_that_never_ends_is_incomplete():
    app, calls = reference_app(), itertools.count()
    with serving(lambda request: answer(429) if next(calls) > 10 else app(request)) as server:
        report = judge(server.url + ROUTES["issue-invoice"], timeout=1)
    assert report.verdict == "incomplete"
    assert any("throttling" in result.message for result in having(report, "error"))


def test_a_function_is_left_alone_after_it_times_out():
    app, released = reference_app(), threading.Event()

    def stalling(request):
        if b'"note":""' in request.body:
            released.wait()
        return app(request)

    with serving(stalling) as server:
        report = judge(server.url + ROUTES["issue-invoice"], timeout=1, concurrency=1)
        released.set()
    assert [result.requirement for result in broken(report)] == ["deadlines.bounded"]
    _, second = (at for at, request in enumerate(server.seen) if b'"note":""' in request.body)
    assert len(server.seen[second:]) < 10, "only the control, and the calls that were waiting for it"


def test_a_reply_too_large_for_lambda_is_not_judged():
    app = reference_app()
    huge = answer(200, b" " * 9_000_000)
    with serving(lambda request: huge if request.method == "POST" else app(request)) as server:
        report = judge(server.url + ROUTES["issue-invoice"], "shapes.callable<*")
    assert result_of(report, "shapes.callable").outcome == "error"


@pytest.mark.parametrize(
    ("body", "flaw"),
    [(b"[" * 100_000, "nested deeper"), (b'{"note":"\xff"}', "not UTF-8")],
    ids=["deep", "bytes"],
)
def test_a_reply_that_cannot_be_read_fails(body, flaw):
    app = reference_app()
    with serving(
        lambda request: answer(200, body) if b'"note":""' in request.body else app(request)
    ) as server:
        report = judge(server.url + ROUTES["issue-invoice"], "shapes.*")
    assert flaw in result_of(report, "shapes.reply").findings[0].got


def test_leaving_out_every_step_is_no_pass():
    with serving(reference_app()) as server, pytest.raises(SetupError, match="every step is left out"):
        judge(server.url, pipeline=PIPELINE, steps={name: {"skip": True} for name in ROUTES})
    assert not server.posts
