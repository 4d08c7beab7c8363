import datetime
import hashlib
import json

import pytest

from pytest_tpf.errors import SetupError
from pytest_tpf.fixtures.reference import Reference
from pytest_tpf.pipeline.reader import read_pipeline
from pytest_tpf.report.model import PipelineRecord
from support.reports import finding, report, result, step

HOUR = datetime.timedelta(hours=1)
FIRST, SECOND = result(), result(requirement="bounds.output")


@pytest.fixture
def gate(command, saved):
    return lambda *words: command("gate", *(word if isinstance(word, str) else saved(word) for word in words))


def test_a_complete_pass(gate):
    run = report(FIRST, result("warned", step="ship"), result("unverified", step="pack"))
    code, output = gate(run)
    assert code == 0
    assert output.endswith("No orchestrator was judged. TPF gate: PASS (1 warned, 1 passed, 1 unverified)")
    assert gate(run, "--strict")[0] == 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"missing": [SECOND]}, "lacks 1 of its 2 checks: bounds.output [price]"),
        ({"stopped": "interrupted"}, "stopped: interrupted"),
        ({"results": []}, "No check passed"),
        ({"plan": []}, "is empty"),
        ({"age": 25 * HOUR}, "is too old"),
        ({"age": -HOUR}, "is dated in the future"),
        ({"results": [result("failed")]}, "FAILED errors.malformed [price]"),
        ({"results": [FIRST, result("error", step="ship")]}, "ERROR errors.malformed [ship]"),
        ({"results": [FIRST, result("warned", step="ship")], "strict": True}, "strict"),
    ],
)
def test_a_stored_pass_is_not_believed(gate, changes, cause):
    code, output = gate(report(FIRST, verdict="pass", **changes))
    assert code == 1
    assert cause in output


@pytest.mark.parametrize(
    "edit",
    [
        lambda content: (content["plan"].pop(), content["results"].pop()),
        lambda content: content["results"][1].update(outcome="passed"),
        lambda content: content.update(finished_at="2030-01-01T00:00:00Z"),
        lambda content: content.pop("digest"),
    ],
)
def test_an_edited_report_is_refused(command, saved, edit):
    path = saved(report(FIRST, result("failed", step="ship")))
    content = json.loads(path.read_text())
    edit(content)
    path.write_text(json.dumps(content))
    with pytest.raises(SetupError, match="was changed after it was written"):
        command("gate", path)


def test_the_build_alone_passes_only_when_asked_for(gate):
    build_only = report(result(requirement="build.platform", step="build", wire=None))
    code, said = gate(build_only)
    assert code == 1
    assert "No step was called" in said
    assert gate(build_only, "--require=build")[0] == 0


def test_max_age(gate):
    assert gate(report(FIRST, age=30 * HOUR), "--max-age=2d")[0] == 0
    assert gate(report(FIRST, age=HOUR), "--max-age=30m")[0] == 1
    with pytest.raises(SetupError, match="is not an age"):
        gate(report(FIRST), "--max-age=3")


def test_shards_add_up(gate):
    one, other = report(FIRST, missing=[SECOND]), report(SECOND, missing=[FIRST])
    assert gate(one, other)[1].endswith("TPF gate: PASS (2 passed)")
    assert gate(one, one)[0] == 1


@pytest.mark.parametrize(
    ("changes", "aspect"),
    [
        ({"pipeline": PipelineRecord(name="orders", source="pipeline.yaml", sha256="b" * 64)}, "pipeline"),
        ({"steps": [step(artifact_sha256="c" * 64)]}, "artifact"),
        ({"steps": [step(version="8")]}, "function version"),
        ({"steps": [step(target="https://staging.example.com")]}, "target"),
    ],
)
def test_shards_of_different_things_do_not(gate, changes, aspect):
    code, output = gate(report(FIRST, missing=[SECOND]), report(SECOND, missing=[FIRST], **changes))
    assert code == 1
    assert f"it is of another {aspect}." in output


def test_separate_functions_add_up(gate):
    price = report(FIRST, result("error", step="ship", wire=None))
    ship = report(result(step="ship"), missing=[result(wire=None)])
    assert gate(price)[0] == gate(ship)[0] == 1
    assert gate(price, ship)[1].endswith("TPF gate: PASS (2 passed)")

    part_of_ship = report(result(step="ship"), missing=[result(requirement="bounds.output", step="ship")])
    assert gate(price, part_of_ship)[0] == 1
    assert gate(price, report(result(step="ship"), pipeline=None))[0] == 1


def test_a_zip_does_not_make_up_for_a_function_missing_from_a_deployment(gate):
    unreached = result("error", step="ship", wire=None)
    ship_zip = report(result(step="ship"), steps=[step("ship", target="ship/function.zip")])
    assert gate(report(FIRST, unreached), ship_zip)[0] == 1
    assert gate(report(FIRST, unreached, steps=[step(target="price/function.zip")]), ship_zip)[0] == 0


def test_nothing_makes_up_for_a_target_that_was_given_and_did_not_answer(gate):
    steps = [step(), step("ship", wire=None, not_called="403")]
    refused = report(FIRST, result("error", step="ship", wire=None), steps=steps)
    assert gate(refused, report(result(step="ship")))[0] == 1


def stage(name, *results, **changes):
    """A report of the stage with this name. Every stage runs the same zip."""
    target = f"https://{name}.example.com"
    steps = [step(each.step, target=target, artifact_sha256="c" * 64) for each in results if each.wire]
    return report(*results, **{"steps": steps} | changes)


SHIP, UNREACHED = result(step="ship"), result("error", step="ship", wire=None)
UNSEEN = result("unverified", "bounds.output")
ANOTHER_PIPELINE = PipelineRecord(name="search", source="pipeline.yaml", sha256="b" * 64)


def test_a_stage_does_not_make_up_for_a_step_that_another_lacks(gate):
    staging = stage("staging", FIRST, UNREACHED)
    assert gate(stage("dev", FIRST, SHIP), staging)[0] == 1
    unreached_price = result("error", wire=None)
    dev = stage("dev", FIRST, UNREACHED), stage("dev", SHIP, unreached_price)
    assert (gate(*dev)[0], gate(*dev, staging)[0]) == (0, 1)


def test_each_stage_needs_all_its_own_shards(gate):
    def shards(name):
        return stage(name, FIRST, missing=[SECOND]), stage(name, SECOND, missing=[FIRST])

    assert gate(*shards("dev"), *shards("staging"))[0] == 0
    code, output = gate(*shards("dev"), shards("staging")[0])
    assert code == 1
    assert "it is of another target" in output


@pytest.mark.parametrize("option", ["--require=bounds", "--strict"])
@pytest.mark.parametrize(
    "other",
    [
        stage("dev", FIRST, SECOND),
        stage("staging", FIRST, SECOND, pipeline=ANOTHER_PIPELINE),
        report(FIRST, SECOND, steps=[step(target="function.zip")]),
    ],
    ids=["stage", "pipeline", "zip"],
)
def test_what_a_stage_left_unverified_stays_so(gate, other, option):
    staging = stage("staging", FIRST, UNSEEN)
    assert (gate(other, option)[0], gate(staging, other)[0], gate(staging, other, option)[0]) == (0, 0, 1)


def test_a_zip_and_its_stage_each_show_what_the_other_cannot(gate):
    def platform(outcome):
        return result(outcome, "build.platform", "build", None)

    zipped = report(FIRST, UNSEEN, platform("passed"), steps=[step(target="function.zip")])
    staging = stage("staging", FIRST, SECOND, platform("unverified"))
    assert gate(zipped, staging, "--require=build,bounds", "--strict")[0] == 0
    assert gate(report(platform("passed")), staging, "--require=build")[0] == 0
    assert gate(report(platform("passed"), pipeline=ANOTHER_PIPELINE), staging, "--require=build")[0] == 1
    assert gate(stage("dev", FIRST, platform("passed")), staging, "--require=build")[0] == 1
    code, output = gate(report(platform("passed")), stage("staging", FIRST, pipeline=ANOTHER_PIPELINE))
    assert code == 1
    assert "No step was called" in output


def test_the_reference_opens_the_gate_only_when_asked_for_and_only_for_itself(gate):
    reference = report(FIRST, SECOND, steps=[step(target="reference")])
    code, output = gate(reference)
    assert code == 1
    assert "says nothing of yours" in output
    assert gate(reference, "--target=reference")[0] == 0
    ours = report(FIRST, UNSEEN, steps=[step(target="function.zip")])
    assert gate(reference, ours, "--target=reference", "--require=bounds")[0] == 1


def test_it_says_what_each_report_is_of(gate):
    noon = datetime.datetime(2020, 5, 4, 14, tzinfo=datetime.timezone(2 * HOUR))
    _, output = gate(stage("staging", FIRST, finished_at=noon))
    assert (
        "report-0.json (1 passed) target https://staging.example.com pipeline orders, from pipeline.yaml "
        f"artifact sha256:{'c' * 64} date 2020-05-04 12:00 UTC"
    ) in output


@pytest.mark.parametrize(
    ("target", "code"),
    [
        ("https://staging.example.com", 0),
        ("HTTPS://me:hunter2@Staging.example.com/?code=hunter2", 0),
        ("https://stag*", 0),
        ("outputs.json", 0),
        ("https://me:hunter2@dev.example.com?code=hunter2", 1),
        ("https://staging.example.com/prod", 1),
        ("https://staging.example", 1),
    ],
)
def test_a_target_can_be_demanded(gate, tmp_path, target, code):
    outputs = {"price_url": "https://staging.example.com/", "site_url": "https://www.example.com"}
    (tmp_path / "outputs.json").write_text(json.dumps(outputs))
    zipped = report(FIRST, steps=[step(target="function.zip")])
    outcome = gate(stage("staging", FIRST), zipped, f"--target={target}")
    assert outcome[0] == code
    assert "hunter2" not in outcome[1]
    assert gate(zipped, f"--target={target}")[0] == 1
    assert gate(stage("staging", FIRST), stage("prod", FIRST), f"--target={target}")[0] == 1


def test_a_function_is_demanded_by_its_arn(gate):
    arn = "arn:aws:lambda:eu-west-1:123456789012:function:price"
    run = report(FIRST, steps=[step(target=f"lambda://{arn}")])
    assert (gate(run, f"--target={arn}")[0], gate(run, f"--target={arn}-dev")[0]) == (0, 1)


def test_a_pipeline_can_be_demanded(gate):
    file = Reference().pipeline_file
    ours = PipelineRecord(name="orders", source="pipeline.yaml", sha256=read_pipeline(file).sha256)
    assert gate(report(FIRST, pipeline=ours), f"--pipeline={file}")[0] == 0
    assert gate(report(FIRST), f"--pipeline={file}")[0] == 1
    assert gate(report(FIRST, pipeline=None), f"--pipeline={file}")[0] == 1


@pytest.mark.parametrize(("outcome", "code"), [("failed", 1), ("error", 1), ("warned", 1), ("unverified", 0)])
def test_on_overlap_the_worst_that_was_seen_stands(gate, outcome, code):
    reports = report(FIRST, SECOND), report(result(outcome), SECOND)
    assert gate(*reports, "--strict")[0] == gate(*reversed(reports), "--strict")[0] == code


def test_a_waiver_that_has_expired_since_the_run(gate):
    def waived(day):
        return report(SECOND, result("waived", waiver="PAY-12", waiver_expires=day))

    assert gate(waived(datetime.date.max))[0] == 0
    code, output = gate(waived(datetime.date(2020, 1, 1)))
    assert code == 1
    assert "expired on 2020-01-01" in output


@pytest.mark.parametrize(
    ("wanted", "code", "said"),
    [
        ("errors,bounds.output", 0, "PASS"),
        ("errors,bounds", 1, "unverified in bounds.input [price]"),
        ("headers", 1, "none of it was judged"),
        ("erors", 1, "Did you mean 'errors'?"),
        ("", 1, "unknown suite"),
    ],
)
def test_required_suites(gate, wanted, code, said):
    run = report(
        FIRST, SECOND, result("unverified", "bounds.input"), result("not_applicable", "headers.case")
    )
    outcome = gate(run, f"--require={wanted}")
    assert outcome[0] == code
    assert said in outcome[1]


def test_the_artifact_must_be_the_one_that_was_judged(gate, tmp_path):
    (tmp_path / "function.zip").write_bytes(b"PK")
    digest = hashlib.sha256(b"PK").hexdigest()
    judged = report(FIRST, steps=[step(artifact_sha256=digest)])
    other = report(FIRST, steps=[step(artifact_sha256="c" * 64)])
    assert gate(judged, "--artifact=function.zip")[0] == gate(judged, f"--artifact={digest.upper()}")[0] == 0
    assert gate(report(FIRST), "--artifact=function.zip")[0] == 1
    assert gate(judged, other, "--artifact=function.zip")[0] == 1
    with pytest.raises(SetupError, match="neither a SHA-256"):
        gate(judged, "--artifact=gone.zip")


def test_baseline(gate, saved):
    stock = [finding(fault="K5")]
    before = report(
        result("failed", step="mended"),
        result("failed", step="excused"),
        result(step="broke"),
        result("warned", step="worse", findings=stock),
        result(step="gone"),
        age=1000 * HOUR,
    )
    after = report(
        result(step="mended"),
        result("waived", step="excused"),
        result("warned", step="broke"),
        result("warned", step="worse", findings=[*stock, finding()]),
        result("unverified", step="gone"),
    )
    code, output = gate(after, f"--baseline={saved(before)}")
    assert code == 0
    assert (
        "2 new, 1 fixed, 1 no longer checked. new: errors.malformed [broke, worse] "
        "fixed: errors.malformed [mended] no longer checked: errors.malformed [gone]"
    ) in output
