"""[[steps.X.examples]]"""

import pytest

from pytest_tpf.errors import SetupError
from pytest_tpf.report.rows import finding_rows
from pytest_tpf.settings_file import load_settings
from support.judging import ask, discovered

ORDER = {"orderId": "3f2b8c1e-5d4a-4e6f-9a7b-0c1d2e3f4a5b", "quantity": 2, "unitPrice": 1.25, "note": "hi"}


def judged(step, input, expect, wire="rest", **settings):
    steps = {step: {"examples": [{"input": input, "expect": expect}], **settings}}
    with discovered("reference", wire=wire, steps=steps) as deployment:
        return ask("examples.expected", deployment.step(step))


@pytest.mark.parametrize(
    ("step", "change", "expect", "got"),
    [
        ("orchestrator", {}, {"amount": 2.5, "parcelCount": 2}, None),
        ("orchestrator", {}, {"amount": 2.6, "parcelCount": 2}, "amount = 2.50"),
        ("split-order", {}, {"note": "hi"}, None),
        ("split-order", {}, [{"note": "hi"}, {"unitPrice": "1.250"}], None),
        ("split-order", {}, [{"note": "hi"}, {"note": "ho"}], 'note = "hi"'),
        ("split-order", {}, [{"note": "hi"}], "2 items"),
        ("split-order", {"labels": {"delivery": "download"}}, {"note": "hi"}, "0 items"),
        ("split-order", {"quantity": 0}, 400, None),
        ("split-order", {"quantity": 0}, {"status": 400}, None),
        ("split-order", {"quantity": 0}, {"note": "hi"}, "400"),
        ("split-order", {}, "refused", "200"),
    ],
)
def test_an_example_holds_or_says_what_it_got(step, change, expect, got):
    result = judged(step, ORDER | change, expect)
    assert result.outcome == ("failed" if got else "passed")
    assert all(finding.got.startswith(got) for finding in result.findings)


def test_a_refusal_is_one_on_invoke_too():
    assert judged("split-order", ORDER | {"quantity": 0}, 400, "invoke").outcome == "passed"


def test_a_unique_field_may_be_expected_back():
    assert (
        judged("split-order", ORDER, {"note": "hi"}, fields={"note": {"unique": "E2E-{}"}}).outcome
        == "passed"
    )


def test_an_example_of_the_whole_pipeline_is_the_first_steps_input():
    steps = {"orchestrator": {"examples": [{"input": ORDER, "expect": 200}]}}
    with discovered("reference", wire="rest", steps=steps) as deployment:
        assert deployment.step("split-order").item["note"] == "hi"


@pytest.mark.parametrize(
    ("input", "expect", "fields", "words"),
    [
        (ORDER | {"quantty": 1}, 200, {}, "Did you mean 'quantity'"),
        (ORDER, {"notes": "hi"}, {}, "Did you mean 'note'"),
        ([ORDER], 200, {}, "takes one object"),
        (ORDER, 200, {"note": {"pin": "x"}}, "note is ruled out"),
    ],
)
def test_a_mistake_is_told_before_any_call(input, expect, fields, words):
    with pytest.raises(SetupError, match=words):
        judged("split-order", input, expect, fields=fields)


def test_an_expectation_of_no_known_form_names_its_line(tmp_path):
    (tmp_path / "pytest-tpf.toml").write_text('\n[[steps.a.examples]]\ninput = { x = 1 }\nexpect = "ok"\n')
    with pytest.raises(SetupError, match=r"line 3: .*expect should be"):
        load_settings(tmp_path, None, {})


def test_a_failed_example_is_named_and_speaks_of_no_old_release():
    (finding,) = judged("split-order", ORDER, {"note": "ho"}).findings
    rows = [("sent", "example 1"), ("expected", 'note = "ho"'), ("got", 'note = "hi"')]
    assert finding_rows(finding, 200) == rows
