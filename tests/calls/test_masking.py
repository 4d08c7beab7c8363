"""What is written of a step's secrets, and of the text around them."""

import gzip
import json
import re
import uuid

import pytest

from pytest_tpf.contract.secrets import is_secret_name, variable_for
from pytest_tpf.recording.stored import packed, read_recording
from pytest_tpf.report.writing import write_reports
from support.judging import broken, judge, keep_recording, result_of
from support.platforms import answer, behind

SECRETS = {
    "apiKeys": ["first-key-4711", "second-key-4712"],
    "passwords": ["sunshine"],
    "privateKeyPem": "MIIEvQIBADANBg",
    "connectionString": "Server=db7;Uid=shop",
    "cardNumber": 4111111111111111,
    "cvv2": "q7z",
    "otp": "48291307",
    "database": "postgres://shop:hunter22@db.example.com/shop",
}
PIECES = ["key-471", "sunshine", "MIIEvQ", "Server=db7", "4111111111111111", "q7z", "48291307", "hunter22"]
PIPELINE = "steps: [{name: Check, cardinality: ONE_TO_ONE, inputTypeName: A, outputTypeName: B}]"


@pytest.mark.parametrize(
    "name",
    [
        *list(SECRETS)[:-1],
        "API_KEY",
        "accesstoken",
        "refreshTokens",
        "secretKeyBase64",
        "otpCode",
        "card_no",
        "dbPwd",
    ],
)
def test_names_of_secrets(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "tokens",
        "tokensHash",
        "tokenCount",
        "idempotencyKey",
        "keys",
        "publicKey",
        "shipping",
        "span",
        "hotpot",
        "code",
    ],
)
def test_names_of_other_things(name):
    assert not is_secret_name(name)


def test_each_secret_of_a_list_has_its_own_variable():
    assert [variable_for(("apiKeys", at)) for at in range(2)] == ["TPF_API_KEYS", "TPF_API_KEYS_2"]


@pytest.fixture
def step(tmp_path):
    def serve(result, given):
        (tmp_path / "pipeline.yaml").write_text(PIPELINE)
        (tmp_path / "in.json").write_text(json.dumps(given))

        def app(_, request):
            if request.method != "POST" or "pipeline" in request.path:
                return answer(404, b"{}")
            return answer(200, json.dumps(result()).encode())

        return behind(app, None)

    return serve


def options(folder):
    return {"folder": folder, "input": folder / "in.json", "wire": "rest", "depth": "quick"}


def written(folder):
    return "".join(
        (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()
        for path in folder.iterdir()
    )


@pytest.mark.parametrize("given", [SECRETS, {}], ids=["sent and echoed", "issued"])
def test_no_secret_is_written(step, tmp_path, given):
    result = SECRETS | {"message": "48291307 is the code for sunshine"}
    with step(lambda: result, given | {"n": 1}) as url:
        report = keep_recording(url, tmp_path / "out", "deadlines.*", **options(tmp_path))
    assert broken(report)
    text = written(tmp_path / "out")
    assert "*** is the code for ***" in text
    assert [piece for piece in PIECES if piece in text] == []


@pytest.mark.parametrize("name", ["topToken", "otp"])
def test_a_piece_of_an_id_is_not_masked_in_the_id(step, tmp_path, name):
    def result():
        made = str(uuid.uuid4())
        return {"id": made, name: made.split("-")[2]}

    with step(result, {"n": 1}) as url:
        keep_recording(url, tmp_path / "out", **options(tmp_path))
    (behaviour,) = read_recording(tmp_path / "out")[1].behaviours
    items = [item for one in behaviour.observations for answer in one.answers for item in answer.items]
    assert {(uuid.UUID(item["id"]).version, item[name][:-4]) for item in items} == {(4, "***#")}


def test_a_word_that_is_only_called_a_token_stays_in_other_text(step, tmp_path):
    with step(lambda: {"topToken": "pipeline", "title": "the pipeline"}, {"n": 1}) as url:
        keep_recording(url, tmp_path / "out", **options(tmp_path))
    assert '"the pipeline"' in written(tmp_path / "out")


def in_format_1(recording):
    text = gzip.decompress(packed(recording.model_copy(update={"recording_format": 1})))
    return re.sub(rb"(?<=\*\*\*)#\w{4}", b"", text)


def test_a_recording_from_before_a_name_was_masked_shows_no_change(step, tmp_path):
    with step(lambda: {"cardNumber": "4111111111111111"}, {"n": 1}) as url:
        keep_recording(url, tmp_path / "old", **options(tmp_path))
        report, recording = read_recording(tmp_path / "old")
        unmasked = in_format_1(recording).replace(b"***", b"4111111111111111")
        write_reports(report, tmp_path / "old", gzip.compress(unmasked))
        report = judge(url, "release.same_results<*", against=str(tmp_path / "old"), **options(tmp_path))
    assert result_of(report, "release.same_results", "check").outcome == "passed"


@pytest.mark.parametrize(("new_id", "outcome"), [("a1-4d46-b2", "passed"), ("a1-4d47-b2", "failed")])
def test_a_recording_with_a_masked_piece_of_an_id_is_still_compared(step, tmp_path, new_id, outcome):
    result = {"id": "a1-4d46-b2", "topToken": "4d46"}
    with step(lambda: result, {"n": 1}) as url:
        keep_recording(url, tmp_path / "old", **options(tmp_path))
        report, recording = read_recording(tmp_path / "old")
        damaged = in_format_1(recording).replace(b"-4d46-", b"-***-")
        write_reports(report, tmp_path / "old", gzip.compress(damaged))
        result["id"] = new_id
        report = judge(url, "release.same_results<*", against=str(tmp_path / "old"), **options(tmp_path))
    assert result_of(report, "release.same_results", "check").outcome == outcome
