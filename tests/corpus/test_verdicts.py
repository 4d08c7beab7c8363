"""A sample of the corpus. `python -m benchmarks.corpus` judges all of it."""

import pytest

from benchmarks.corpus.catalog import entries
from benchmarks.corpus.judging import judge_variant
from benchmarks.corpus.kit import PLAIN
from support.judging import having

ENTRIES = {entry.name: entry for entry in entries()}


def judged(name, only="*"):
    return judge_variant(ENTRIES[name].pipeline, ENTRIES[name].variant, only=only)


@pytest.mark.parametrize(
    "name",
    ["seedbank/small-packets-not-screened", "claims/plain", "newsroom/plain"],
)
def test_a_correct_deployment_raises_no_alarm(name):
    report = judged(name)
    assert report.verdict == "pass"
    assert not having(report, "failed", "warned", "error")


@pytest.mark.parametrize(
    ("name", "requirement"),
    [
        ("weather/dollar-in-template", "shapes.ordinary_inputs"),
        ("weather/offset-ignored", "shapes.same_meaning"),
        ("weather/null-unboxed", "shapes.ordinary_inputs"),
        ("weather/buffer-never-cleared", "*"),
        ("weather/cache-key-too-narrow", "state.no_memory"),
        ("weather/last-batch-never-sent", "bounds.parts"),
        ("toolhire/zero-taken-for-empty", "shapes.values_intact"),
        ("toolhire/milliseconds-not-padded", "shapes.values_intact"),
        ("weather/negative-hash-as-index", "shapes.callable"),
        ("seedbank/refusals-open-the-breaker", "state.keeps_working"),
        ("weather/context-never-cleared", "state.no_memory"),
    ],
)
def test_a_public_bug_fails(name, requirement):
    assert having(judged(name, requirement), "failed")


@pytest.mark.parametrize(
    ("name", "requirement", "declaration"),
    [
        ("seedbank/coordinates-swapped", "shapes.values_intact", "keeps"),
        ("weather/flag-never-read", "pipeline.results", "keeps"),
        ("freight/previous-order-id", "state.no_leaks", "stateless"),
    ],
)
def test_what_a_business_rule_could_explain_warns_and_names_its_declaration(name, requirement, declaration):
    report = judged(name, requirement)
    assert not having(report, "failed")
    assert declaration in having(report, "warned")[0].findings[0].got


@pytest.mark.parametrize(
    "name",
    [
        "weather/maximum-starts-above-zero",
        "seedbank/coordinates-swapped",
        "weather/flag-never-read",
        "toolhire/results-paired-as-they-finish",
        "seedbank/validation-errors-never-cleared",
    ],
)
def test_a_bug_that_no_law_settles_fails_the_comparison(name):
    entry = ENTRIES[name]
    report = judge_variant(
        entry.pipeline, entry.variant, only="release.same_results", against=PLAIN, step=entry.variant.step
    )
    assert having(report, "failed")
