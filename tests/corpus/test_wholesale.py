"""Correct steps that are easy to block or accuse pass, alone and against the release before."""

import pytest

from benchmarks.corpus.judging import judge_variant
from benchmarks.corpus.wholesale.correct import CORRECT
from benchmarks.corpus.wholesale.steps import PIPELINE
from benchmarks.mutations.judging import compare_releases
from support.judging import having

pytestmark = pytest.mark.sweep

VARIANTS = {variant.name: variant for variant in CORRECT}
# Replies cannot show whether a swap, a cleared flag or a memory is meant, so the team may be asked to declare it.
MAY_WARN = {
    "parties-swapped-for-a-return",
    "every-shipment-a-return",
    "label-no-longer-awaited",
    "stock-reserved-once-an-order",
    "balance-posted-once-an-order",
}
CHANGING = [
    "stock-reserved-once-an-order",
    "balance-posted-once-an-order",
    "converted-at-todays-rate",
    "signed-offer-expires",
    "charge-id-follows-the-charge",
    "score-with-jitter",
]


def ids(report, *outcomes):
    return [f"{result.requirement}[{result.step}]" for result in having(report, *outcomes)]


@pytest.mark.parametrize("name", VARIANTS)
def test_it_passes_alone(name):
    report = judge_variant(PIPELINE, VARIANTS[name])
    assert ids(report, "failed", "error") == []
    assert name in MAY_WARN or ids(report, "warned") == []
    assert report.verdict == "pass"


@pytest.mark.parametrize("recorded", [False, True], ids=["live", "recorded"])
@pytest.mark.parametrize("name", CHANGING)
def test_it_passes_against_itself(name, recorded):
    variant = VARIANTS[name]
    report = compare_releases(PIPELINE, PIPELINE, variant.step, recorded=recorded, variant=variant)
    assert ids(report, "failed", "error") == []
    assert "release.same_results" in {result.requirement for result in having(report, "passed")}
