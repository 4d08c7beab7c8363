"""Steps and orchestrators that behave unlike the reference, honestly or not."""

import json
import re
import uuid
from dataclasses import replace

import httpx
import pytest

from pytest_tpf.contract.headers import FAIL_ON_CUE
from pytest_tpf.contract.messages import NDJSON, SSE, header
from support.calls import free_port
from support.judging import broken, judge, result_of
from support.serving import answer, serving

PIPELINE = """
version: 2
appName: Odd
types:
  Item: {fields: [[name, string], [host, string]]}
  Out: {fields: [[name, string]]}
steps:
  - {name: Work, cardinality: %s, inputTypeName: Item, outputTypeName: Out}
"""


def ok(value):
    return answer(200, json.dumps(value).encode())


def judged(tmp_path, logic, only, cardinality="ONE_TO_ONE", pipeline=PIPELINE, **step_settings):
    def app(request):
        if not request.path.startswith("/api/v1/item" if cardinality == "ONE_TO_MANY" else "/api/v1/out"):
            return answer(404)
        try:
            return logic(json.loads(request.body), request)
        except (ValueError, TypeError, KeyError):
            return answer(400)

    (tmp_path / "pipeline.yaml").write_text(pipeline % cardinality)
    with serving(app) as server:
        return judge(server.url, f"{only}<*", tmp_path, wire="rest", steps={"work": step_settings}), server


def test_a_step_that_needs_two_items_is_found(tmp_path):
    report, _ = judged(
        tmp_path,
        lambda items, _: ok(items[1:][0] if items[1:] else items["x"]),
        "shapes.callable",
        "MANY_TO_ONE",
    )
    assert result_of(report, "shapes.callable").outcome == "passed"


@pytest.mark.parametrize("status", [404, 204])
def test_a_step_that_finds_nothing_asks_for_an_input(tmp_path, status):
    report, _ = judged(tmp_path, lambda item, _: answer(status), "shapes.*")
    assert not broken(report)
    assert "--tpf-input=work=" in result_of(report, "shapes.callable").message


def test_an_apps_own_wording_of_504_is_no_timeout(tmp_path):
    def logic(item, request):
        is_late = int(header(request.headers, "x-tpf-deadline-epoch-ms")) < int(
            header(request.headers, "x-tpf-dispatch-ts-epoch-ms")
        )
        return answer(504, b'{"message":"Gateway Timeout"}') if is_late else ok(item)

    assert result_of(judged(tmp_path, logic, "deadlines.expired")[0], "deadlines.expired").outcome == "passed"


def test_an_input_that_is_declared_to_fail_must_fail(tmp_path):
    def logic(item, _):
        return ok({} if item["name"] == "down" else {"name": item["name"]})

    report, _ = judged(tmp_path, logic, "errors.no_false_success", failing_inputs=[{"name": "down"}])
    assert [result.outcome for result in broken(report)] == ["failed"]


def test_a_result_that_holds_other_callers_data_fails(tmp_path):
    names = []

    def logic(item, _):
        names.append(item["name"])
        return ok({"name": " ".join(names)})

    assert result_of(judged(tmp_path, logic, "state.*")[0], "state.no_leaks").outcome == "failed"


def test_deduplicating_on_part_of_the_key_fails(tmp_path):
    keys = set()

    def logic(item, request):
        key = header(request.headers, "x-tpf-idempotency-key")[:64]
        is_new = key not in keys
        keys.add(key)
        return ok({"name": item["name"] if is_new else None})

    assert [result.outcome for result in broken(judged(tmp_path, logic, "idempotency.isolation")[0])] == [
        "failed"
    ]


def test_items_that_must_differ_get_no_made_up_hosts(tmp_path):
    (tmp_path / "in.json").write_text('[{"host": "example.com"}, {"host": "example.org"}]')

    def logic(items, _):
        return (
            ok({"count": len(items)}) if len({item["host"] for item in items}) == len(items) else answer(400)
        )

    report, server = judged(tmp_path, logic, "bounds.input", "MANY_TO_ONE", input=tmp_path / "in.json")
    assert result_of(report, "bounds.input").outcome == "passed"
    hosts = {host.decode() for sent in server.posts for host in re.findall(rb'"host":"(.*?)"', sent.body)}
    assert len(hosts) > 128
    assert all(f".{host}".endswith((".example.com", ".example.org")) for host in hosts)


FAN_OUT = """
version: 2
appName: Fan
types:
  Item: {fields: [[name, string]]}
  Part: {fields: [[name, string]]}
  Out: {fields: [[name, string]]}
steps:
  - {name: Split, cardinality: ONE_TO_MANY, inputTypeName: Item, outputTypeName: Part}
  - {name: Price, cardinality: ONE_TO_ONE, inputTypeName: Part, outputTypeName: Out}
"""


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    """An empty 500 may be the platform's, so each of this orchestrator's failures is tried again."""
    monkeypatch.setattr("pytest_tpf.suites.test_orchestration._FIRST_PAUSE", 0.001)


def orchestrated(tmp_path, parts, drops_failures=False, trips=False):
    """Judges an orchestrator that never retries. The witness stands in for its steps."""
    port, tripped = free_port(), []

    def run(request):
        if request.path != "/pipeline/run":
            return answer(404)
        if tripped:
            return answer(503)
        forwarded = {name: value for name, value in request.headers if name.startswith("x-tpf")}
        client.post("/split/api/v1/item/", content=request.body, headers=forwarded)
        replies = [
            client.post("/price/api/v1/out/", json={"name": name}, headers=forwarded) for name in parts
        ]
        served = [reply for reply in replies if reply.is_success]
        if len(served) < len(replies) and not (drops_failures and served):
            tripped.extend([True] * trips)
            return answer(500)
        return replace(answer(200, media_type=SSE), body=b"".join(b"data:%s\n\n" % r.content for r in served))

    (tmp_path / "pipeline.yaml").write_text(FAN_OUT)
    with serving(run) as server, httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
        witness = {"listen": f"127.0.0.1:{port}", "retry_limit": 0}
        report = judge(
            f"orchestrator={server.url}", "orchestration.*", tmp_path, witness=witness, depth="quick"
        )
    return {r.requirement.partition(".")[2]: r.outcome for r in report.results if r.suite == "orchestration"}


@pytest.mark.parametrize(("drops", "outcome"), [(False, "passed"), (True, "failed")])
def test_an_orchestrator_that_drops_one_failed_item_fails(tmp_path, drops, outcome):
    assert orchestrated(tmp_path, "abc", drops_failures=drops)["failure_reported"] == outcome


def test_items_that_are_alike_are_not_taken_for_retries(tmp_path):
    assert set(orchestrated(tmp_path, "aaa").values()) == {"passed", "unverified"}


def test_an_open_circuit_breaker_shows_nothing(tmp_path):
    outcomes = orchestrated(tmp_path, "abc", trips=True)
    assert {outcomes[name] for name in ("retry_limit", "no_rerun", "failure_reported")} == {"unverified"}


@pytest.mark.parametrize(("is_checked", "outcome"), [(True, "passed"), (False, "failed")])
def test_a_call_without_the_credentials_must_be_refused(tmp_path, is_checked, outcome):
    def app(request):
        if is_checked and not header(request.headers, "authorization"):
            return answer(401)
        return ok({"name": "a"}) if request.path.startswith("/api/v1/out") else answer(404)

    (tmp_path / "pipeline.yaml").write_text(PIPELINE % "ONE_TO_ONE")
    with serving(app) as server:
        report = judge(server.url.replace("//", "//team:a-password@"), "access.*", tmp_path, wire="rest")
    assert result_of(report, "access.credentials").outcome == outcome


def test_a_step_that_splits_one_text_and_copies_another_gets_one_long_text_at_a_time(tmp_path):
    long_fields = set()

    def logic(item, _):
        long_fields.add(tuple(name for name in ("name", "note") if item[name].count("\u20ac") > 1000))
        parts = [{"name": item["note"]}] * (1 + len(item["name"]) // 4000)
        return answer(200, "".join(f"data: {json.dumps(part)}\n\n" for part in parts).encode(), SSE)

    report, _ = judged(
        tmp_path, logic, "shapes.ordinary_inputs", "ONE_TO_MANY", PIPELINE.replace("host", "note")
    )
    assert result_of(report, "shapes.ordinary_inputs").outcome == "passed"
    assert long_fields == {(), ("name",), ("note",)}


@pytest.mark.parametrize(("replays", "outcome"), [(False, "passed"), (True, "failed")])
def test_an_echo_of_the_key_is_no_replay_but_a_stored_id_is(tmp_path, replays, outcome):
    stored = {}

    def logic(item, request):
        key = header(request.headers, "x-tpf-idempotency-key")
        return ok({"name": stored.setdefault(key, str(uuid.uuid4())) if replays else key})

    report, _ = judged(tmp_path, logic, "idempotency.retry")
    assert result_of(report, "idempotency.retry").outcome == outcome


@pytest.mark.parametrize(("status", "outcome"), [(412, "passed"), (200, "failed")])
def test_a_failed_input_stream_must_not_end_as_an_empty_success(tmp_path, monkeypatch, status, outcome):
    def app(request):
        if header(request.headers, FAIL_ON_CUE):
            return answer(status, b"", NDJSON)
        try:
            names = [json.loads(line)["name"] for line in request.body.splitlines()]
        except (ValueError, TypeError, KeyError):
            return answer(400)
        return answer(200, "".join(json.dumps({"name": name}) + "\n" for name in names).encode(), NDJSON)

    monkeypatch.setattr("pytest_tpf.targets.base.Target.can_fail_on_cue", lambda *_: True)
    (tmp_path / "pipeline.yaml").write_text(PIPELINE % "MANY_TO_MANY")
    with serving(app) as server:
        report = judge(server.url, "errors.no_false_success<*", tmp_path, wire="rest")
    assert result_of(report, "errors.no_false_success", "work").outcome == outcome


def test_a_hidden_failure_on_an_everyday_input_is_no_pass(tmp_path):
    def logic(item, _):
        if "'" in item["note"]:
            return answer(500, b'{ "message": "Internal Server Error" }')
        return answer(200, f"data: {json.dumps({'name': item['note']})}\n\n".encode(), SSE)

    report, _ = judged(
        tmp_path, logic, "shapes.ordinary_inputs", "ONE_TO_MANY", PIPELINE.replace("host", "note")
    )
    result = result_of(report, "shapes.ordinary_inputs")
    assert (result.outcome, result.findings[0].known_fault) == ("warned", "K10")


@pytest.mark.parametrize(("filled", "outcome"), [(["other"], "warned"), (["name", "other"], "passed")])
def test_a_value_that_lands_in_another_field(tmp_path, filled, outcome):
    pipeline = PIPELINE.replace("[[name, string]]}", "[[name, string], [other, string]]}")
    report, _ = judged(
        tmp_path,
        lambda item, _: ok(dict.fromkeys(filled, item["name"])),
        "pipeline.results",
        pipeline=pipeline,
    )
    assert result_of(report, "pipeline.results").outcome == outcome
