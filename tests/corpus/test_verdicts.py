"""A sample of the corpus. `python -m benchmarks.corpus` judges all of it."""

import datetime
import os

import pytest

from benchmarks.corpus.catalog import entries
from benchmarks.corpus.judging import judge_variant
from benchmarks.corpus.kit import PLAIN
from benchmarks.mutations.judging import compare_releases
from support.judging import having, result_of

pytestmark = pytest.mark.sweep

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


@pytest.mark.parametrize("name", ["freight/loyalty-discount", "wholesale/balance-posted-once-an-order"])
def test_a_result_that_follows_a_customers_history_passes_against_itself(name):
    entry = ENTRIES[name]
    report = judge_variant(entry.pipeline, entry.variant, against=entry.variant, step=entry.variant.step)
    assert not having(report, "failed", "error")


@pytest.mark.parametrize(
    ("name", "seed"),
    [("short-passages-merged", 1), ("repeated-text-dropped", 1), ("embargoed-and-blank-dropped", 2)],
)
def test_a_value_that_goes_with_a_merged_or_dropped_item_is_not_lost(name, seed):
    entry = ENTRIES[f"newsroom/{name}"]
    report = judge_variant(entry.pipeline, entry.variant, seed, step="tag-passages")
    assert result_of(report, "shapes.values_intact", "tag-passages").outcome == "passed"


def test_a_field_that_a_rule_blanks_is_no_sign_of_a_cache():
    report = judged("seedbank/wild-sites-blurred", "state.no_memory")
    assert result_of(report, "state.no_memory", "register-lot").outcome == "passed"


def test_like_items_that_are_counted_once_are_no_overflow():
    assert not having(judged("freight/counts-distinct-barcodes", "shapes.values_intact"), "failed")


@pytest.mark.parametrize("turn", range(2))
def test_todays_correct_deployments_pass_alone_and_against_themselves(turn):
    """Each day has its own, so that every one comes up in time. Give TPF_CORPUS_DAY to repeat a day."""
    day = int(os.environ.get("TPF_CORPUS_DAY", datetime.date.today().toordinal()))
    correct = [entry for entry in ENTRIES.values() if entry.correct]
    entry = correct[(2 * day + turn) % len(correct)]
    report = judge_variant(entry.pipeline, entry.variant, against=entry.variant, step=entry.variant.step)
    # A deployed old release of a step with side effects is not called.
    wrong = [
        one for one in having(report, "failed", "error") if "a call to it has side effects" not in one.message
    ]
    assert not wrong, f"{entry.name}, on day {day}"


@pytest.mark.parametrize(
    "name",
    ["claims/frequent-claimants-referred", "newsroom/thirty-at-random", "newsroom/scores-cached-by-text"],
)
def test_what_varies_only_for_some_inputs_passes_against_its_recording(name):
    pipeline, variant = ENTRIES[name].pipeline, ENTRIES[name].variant
    report = compare_releases(pipeline, pipeline, variant.step, recorded=True, variant=variant)
    assert not having(report, "failed", "error")
