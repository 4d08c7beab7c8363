"""No field's name decides a verdict. `python -m benchmarks.corpus --renamed` tries the whole corpus."""

import re

import pytest
from google.rpc.status_pb2 import Status

from benchmarks.corpus.catalog import entries
from benchmarks.corpus.definition import read_definition
from benchmarks.corpus.judging import judge_variant, verdict_of
from benchmarks.corpus.kit import Request, items_of
from benchmarks.corpus.renaming import Renamed

pytestmark = pytest.mark.sweep

ENTRIES = {entry.name: entry for entry in entries()}


def post(pipeline, body, accept="*/*"):
    headers = (("content-type", "application/json"), ("accept", accept))
    return pipeline.deploy()(Request("POST", "/pipeline/run", headers, body))


@pytest.mark.parametrize("name", [name for name in ENTRIES if name.endswith("/plain")])
def test_a_renamed_pipeline_serves_its_input_and_shows_no_name(name):
    renamed = Renamed(ENTRIES[name].pipeline)
    declared = {
        field for fields in read_definition(renamed.definition())[1].messages.values() for field in fields
    }
    assert all(re.fullmatch(r"f\d+", field) for field in declared)
    (result,) = items_of(post(renamed, renamed.valid_input()))
    assert result.keys() <= declared


def test_refusals_and_settings_are_renamed_too():
    claims = ENTRIES["claims/plain"]
    renamed = Renamed(claims.pipeline)
    assert post(renamed, b'{"f8": "x"}').body == b"f8 is not a valid int64"
    refusal = post(renamed, b'{"f8": "x"}', "application/x-protobuf")
    assert Status.FromString(refusal.body).message == "f8 is not a valid int64"
    assert list(renamed.settings_for(claims.variant)["steps"]["register-claim"]["fields"]) == ["f10"]


@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("wholesale/every-shipment-a-return", "shapes.values_intact"),
        ("wholesale/label-no-longer-awaited", "shapes.values_intact"),
        ("freight/previous-order-id", "state.*"),
        ("seedbank/coordinates-swapped", "shapes.values_intact"),
        ("weather/flag-never-read", "shapes.values_intact"),
        ("weather/maximum-starts-above-zero", "shapes.values_intact"),
        ("weather/context-never-cleared", "state.*"),
    ],
)
def test_the_verdict_is_the_same_under_any_names(name, only):
    entry = ENTRIES[name]
    own, renamed = (
        verdict_of(judge_variant(pipeline, entry.variant, only=only, give_input=True))
        for pipeline in (entry.pipeline, Renamed(entry.pipeline))
    )
    assert own == renamed != "incomplete"
