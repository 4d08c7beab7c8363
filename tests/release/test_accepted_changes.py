"""An accepted change approves those answers against that baseline, and nothing else. Nor is a failed run a baseline."""

import re
import shlex

import pytest

from support.quotes import BULK_DISCOUNT, EVERY_PRICE_WRONG, HUNDREDFOLD, PLAIN, quoting

both_ways = pytest.mark.parametrize("how", ["live", "recorded"])
DEEPER_DISCOUNT = quoting(lambda quote: {"price": quote["price"] - 3 * max(0, quote["quantity"] - 9)})


def accept(project, run):
    assert run.having("failed")
    assert project.tool("waive", run.folder, "--reason=PAY-77") == 0


@both_ways
@pytest.mark.parametrize(
    "other", [EVERY_PRICE_WRONG, DEEPER_DISCOUNT], ids=["every price", "the same prices"]
)
def test_other_answers_against_the_same_baseline_fail(project, other, how):
    baseline = project.baseline(PLAIN, how)
    accept(project, project.compare(BULK_DISCOUNT, baseline))
    assert project.compare(BULK_DISCOUNT, baseline).outcome() == "waived"
    assert project.compare(other, baseline).changed_fields() == {"price"}


@both_ways
def test_the_same_answers_against_another_baseline_fail(project, how):
    accept(project, project.compare(BULK_DISCOUNT, project.baseline(PLAIN, how)))
    assert project.compare(BULK_DISCOUNT, project.baseline(DEEPER_DISCOUNT, how)).changed_fields() == {
        "price"
    }


@both_ways
@pytest.mark.parametrize(
    ("second", "third"),
    [(BULK_DISCOUNT, EVERY_PRICE_WRONG), (HUNDREDFOLD, quoting(lambda q: {"price": q["price"] * 10_000}))],
    ids=["every price", "the same factor again"],
)
def test_the_next_release_is_not_covered(project, second, third, how):
    accept(project, project.compare(second, project.baseline(PLAIN, how)))
    assert project.compare(third, project.baseline(second, how)).changed_fields() == {"price"}


def with_examples(prices):
    examples = [
        {"name": name, "input": {"name": "Ada", "quantity": quantity}, "expect": {"price": price}}
        for name, quantity, price in (("ten", 10, 49), ("twenty", 20, 98))
    ]
    release = quoting(lambda quote: {"price": prices.get(quote["quantity"], quote["price"])})
    return release.with_settings("quote", examples=examples)


@pytest.mark.parametrize("prices", [{10: 48, 20: 0}, {10: 0}], ids=["another example", "another answer"])
def test_waiving_an_example_leaves_the_examples_on(project, prices):
    def judged(prices):
        return project.judge(with_examples(prices), only="examples")

    accept(project, judged({10: 48}))
    assert judged({10: 48}).outcome("examples.expected") == "waived"
    assert judged(prices).outcome("examples.expected") == "failed"


@both_ways
def test_a_run_whose_comparison_failed_is_no_baseline(project, how):
    failed = project.judge(HUNDREDFOLD, project.baseline(PLAIN, how))
    assert failed.changed_fields() == {"price"}
    again = project.judge(HUNDREDFOLD, failed.folder, record=False)
    assert project.tool("gate", again.folder) != 0


def test_a_run_whose_change_was_accepted_is_a_baseline(project):
    first = project.baseline(PLAIN, "recorded")
    accept(project, project.compare(HUNDREDFOLD, first))
    accepted = project.judge(HUNDREDFOLD, first)
    assert project.tool("gate", accepted.folder) == 0
    assert project.tool("gate", project.judge(HUNDREDFOLD, accepted.folder, record=False).folder) == 0


def test_the_fix_is_a_command_that_shows_what_it_accepts(project, capsys):
    run = project.compare(HUNDREDFOLD, project.baseline(PLAIN, "live"))
    (failure,) = run.results("release.same_results", "quote")
    command = shlex.split(re.search(r"pytest-tpf (waive .* --reason=TEXT)", failure["fix"])[1])
    capsys.readouterr()
    assert project.tool(*command) == 0
    (change,) = failure["findings"]
    assert f"    old  {change['expected']}\n    new  {change['got']}\n" in capsys.readouterr().out
