"""No step is made to act on the world more often than the settings allow."""

import json
from contextlib import contextmanager

import pytest

from pytest_tpf.errors import SetupError
from pytest_tpf.options import settings_from_options
from support.judging import discovered, judge, result_of
from support.platforms import THROTTLED_429, answer, behind
from support.running import run_pytest

PIPELINE = """
version: 2
appName: Shop
basePackage: org.example
messages:
  Order: {{fields: [{{number: 1, name: note, type: string}}]}}
  Receipt: {{fields: [{{number: 1, name: note, type: string}}]}}
steps:
  - {{name: {name}, cardinality: {cardinality}, inputTypeName: Order, outputTypeName: Receipt}}
"""
STEP = "charge-payment"
EXAMPLES = "examples.expected"
REFUSAL = answer(400, b'{"code":3,"message":"declined"}')


@pytest.fixture
def shop(tmp_path):
    """Yields a target, and the notes that the step acted on. `refuse` may give the answer, after it has acted."""

    @contextmanager
    def serve(name=STEP, cardinality="ONE_TO_ONE", refuse=lambda note, acted: None):
        (tmp_path / "pipeline.yaml").write_text(PIPELINE.format(name=name, cardinality=cardinality))
        acted = []

        def step(_, request):
            if request.method != "POST" or "pipeline" in request.path:
                return answer(404, b"{}")
            try:
                note = json.loads(request.body)["note"]
            except (ValueError, TypeError, KeyError):
                return REFUSAL
            acted.append(note)
            return refuse(note, acted) or answer(200, json.dumps({"note": note}).encode())

        with behind(step, None) as url:
            yield url, acted

    return serve


def acting(**more):
    return {"wire": "rest", "steps": {STEP: {"side_effects": True, **more}}}


def test_it_stops_before_any_request_and_the_printed_lines_decide_it(shop, tmp_path):
    with shop() as (url, acted):
        run = run_pytest(tmp_path, f"--tpf-target={url}")
        assert (run.exit_code, acted) == (4, [])
        assert "--tpf-harmless" in run.output
        lines = [line for line in run.output.split("\n") if line.startswith("  ")]
        (tmp_path / "pytest-tpf.toml").write_text("\n".join(lines))
        run_pytest(tmp_path, f"--tpf-target={url}")
        assert 0 < len(acted) <= 15


@pytest.mark.parametrize("target", ["{}", STEP + "={}", "orchestrator={}", "{}/api/v1/receipt/"])
def test_it_stops_however_the_step_is_reached(shop, tmp_path, target):
    with shop() as (url, acted), pytest.raises(SetupError, match="charge-payment moves money"):
        judge(target.format(url), folder=tmp_path)
    assert not acted


def test_a_step_that_only_its_target_names_stops_before_a_handler_is_loaded(tmp_path):
    with pytest.raises(SetupError, match="send-receipt sends messages"):
        judge("send-receipt=absent_module:handler", folder=tmp_path)


def test_a_step_that_has_no_target_does_not_stop_the_run(shop, tmp_path):
    with shop("read-order") as (url, acted):
        with (tmp_path / "pipeline.yaml").open("a") as file:
            file.write(
                "  - {name: Refund, cardinality: ONE_TO_ONE, inputTypeName: Receipt, outputTypeName: Order}"
            )
        judge(f"read-order={url}", "none", tmp_path)
        assert acted


def test_a_weaker_sign_is_one_line(shop, tmp_path):
    with shop("store-order") as (url, acted):
        run = run_pytest(tmp_path, f"--tpf-target={url}", "-k=callable")
    assert acted
    assert run.output.count("may have side effects, judging by the name: store-order") == 1


@pytest.mark.parametrize(
    ("name", "cardinality", "settings", "is_limited"),
    [
        (STEP, "ONE_TO_ONE", {"harmless": True}, False),
        (STEP, "ONE_TO_ONE", {"harmless": True, **acting()}, False),
        (STEP, "ONE_TO_ONE", {"steps": {STEP: {"side_effects": False}}}, False),
        (STEP, "SIDE_EFFECT", {}, True),
        ("audit", "SIDE_EFFECT", {}, True),
        ("audit", "SIDE_EFFECT", {"steps": {"audit": {"side_effects": False}}}, False),
    ],
)
def test_what_decides_it(shop, tmp_path, name, cardinality, settings, is_limited):
    with shop(name, cardinality) as (url, acted):
        judge(url, "shapes.*,idempotency.*", tmp_path, **settings)
    assert acted
    assert (len(acted) <= 15) is is_limited


@pytest.mark.parametrize(
    ("in_file", "options", "is_harmless"),
    [
        ('target = "."', {}, True),
        ('target = "."', {"target": ["."]}, True),
        ('target = "build"', {"target": ["."]}, True),
        ('target = "."', {"target": ["lambda://live"]}, False),
        ('target = "."', {"target": ["lambda://test"], "harmless": True}, True),
    ],
)
def test_the_file_vouches_only_for_its_own_target(tmp_path, in_file, options, is_harmless):
    (tmp_path / "pytest-tpf.toml").write_text(f"harmless = true\n{in_file}")
    assert settings_from_options(options, tmp_path).harmless is is_harmless


@pytest.mark.parametrize("settings", [{}, acting()])
def test_harmless_does_not_cover_a_deployed_old_release(shop, tmp_path, settings):
    with shop() as (url, _), shop() as (old, acted):
        report = judge(url, "release.*", tmp_path, harmless=True, against=old, **settings)
    assert not acted
    assert "may be production" in result_of(report, "release.same_results", STEP).message


@pytest.mark.parametrize("refusal", [answer(429, b'{"error":"slow down"}'), REFUSAL])
@pytest.mark.parametrize("after", [0, 3])
def test_a_refusal_that_may_follow_an_effect_is_counted(shop, tmp_path, refusal, after):
    with shop(refuse=lambda _, acted: len(acted) > after and refusal) as (url, acted):
        report = judge(url, folder=tmp_path, timeout=2, **acting())
    assert after < len(acted) <= min(15, report.calls)
    assert report.verdict != "pass"


def test_a_call_that_lambda_throttled_is_sent_again(shop, tmp_path):
    with (
        shop(refuse=lambda _, acted: len(acted) < 3 and THROTTLED_429) as (url, _),
        discovered(url, tmp_path, **acting()) as deployment,
    ):
        assert deployment.step(STEP).accepted_reply.served


def examples(count, wrong=()):
    return [
        {"input": {"note": f"n{n}"}, "expect": {"note": "other" if n in wrong else f"n{n}"}}
        for n in range(count)
    ]


@pytest.mark.parametrize(
    ("count", "wrong", "outcome"),
    [
        (8, range(8), "failed"),
        (12, [11], "failed"),
        (12, [], "passed"),
        (20, [3], "failed"),
        (20, [], "error"),
    ],
)
def test_examples_come_first_and_each_is_sent_once(shop, tmp_path, count, wrong, outcome):
    with shop() as (url, acted):
        report = judge(url, folder=tmp_path, **acting(examples=examples(count, wrong)))
    assert result_of(report, EXAMPLES, STEP).outcome == outcome
    assert len(acted) <= 15
    assert acted.count("n1") == 1


def test_examples_that_are_all_refused_fail(shop, tmp_path):
    with shop(refuse=lambda *_: REFUSAL) as (url, acted):
        report = judge(url, folder=tmp_path, **acting(examples=examples(8)))
    assert len(result_of(report, EXAMPLES, STEP).findings) == 8
    assert len(acted) <= 15


@pytest.mark.parametrize(
    ("count", "served", "outcome"),
    [(10, "", "unverified"), (10, "bad9", "failed"), (20, "bad2", "failed"), (20, "", "error")],
)
def test_failing_inputs_come_first(shop, tmp_path, count, served, outcome):
    failing = [{"note": f"bad{n}"} for n in range(count)]
    with shop(refuse=lambda note, _: note.startswith("bad") and note != served and REFUSAL) as (url, acted):
        report = judge(url, folder=tmp_path, **acting(failing_inputs=failing))
    assert result_of(report, "errors.no_false_success", STEP).outcome == outcome
    assert {f"bad{n}" for n in range(10)} <= set(acted)
    assert len(acted) <= 15
