import json
from contextlib import suppress
from dataclasses import replace

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tpf.contract.jsonvalue import replaced, walk
from pytest_tpf.contract.shapes import Shape
from pytest_tpf.errors import SetupError
from pytest_tpf.generate.plausible import plausible_values
from pytest_tpf.pipeline.openapi import combined, parse_openapi, with_types_from
from pytest_tpf.pipeline.reader import read_pipeline
from support.shared import SHARED, needs_shared


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def post(tag, taken, given):
    def content(name):
        return {"content": {"application/json": {"schema": ref(f"{name}Dto")}}}

    return {"post": {"tags": [tag], "requestBody": content(taken), "responses": {"200": content(given)}}}


def document(paths, **schemas):
    plain = {f"{name}Dto": {"properties": {name.lower(): {"type": "string"}}} for name in "ABCD"}
    return {"openapi": "3.1.0", "paths": paths, "components": {"schemas": plain | schemas}}


def parse(document):
    return parse_openapi(json.dumps(document).encode(), "the document")


ONE = {"/api/v1/b": post("Process One Resource", "A", "B")}


@needs_shared
def test_the_recorded_document_agrees_with_its_pipeline_file():
    data = (SHARED / "recordings/four-shapes.openapi.json").read_bytes()

    def summary(pipeline):
        return [
            (s.name, s.shape, s.routes[0], s.input.name, {k: f.kind for k, f in s.output.fields.items()})
            for s in pipeline.steps
        ]

    expected = summary(read_pipeline(SHARED / "pipelines/four-shapes.yaml"))
    assert summary(parse_openapi(data, "json")) == expected
    assert summary(parse_openapi(yaml.safe_dump(json.loads(data), sort_keys=False).encode(), "y")) == expected


@needs_shared
def test_an_orchestrators_document_fills_the_types_that_it_has():
    openapi = read_pipeline(SHARED / "recordings/search.orchestrator.openapi.json")
    assert (openapi.steps, openapi.orchestrator.shape) == ((), Shape.UNARY_UNARY)
    filled = with_types_from(read_pipeline(SHARED / "pipelines/search-names-only.26.4.yaml"), openapi)
    first = filled.steps[0]
    assert (first.input.name, first.input.fields["docId"].kind) == ("CrawlRequest", "uuid")
    assert not first.output.described
    assert filled.orchestrator.output.described


def test_only_step_routes_are_steps():
    others = {
        "/api/v1/b/persistence": post("Persistence B Side Effect Resource", "B", "B"),
        "/api/v1/cache-b-side-effect/process": post("Cache B Side Effect Resource", "B", "B"),
        "/api/v1/refunds": post("Refund Resource", "A", "B"),
        "/pipeline/ingest": post("Pipeline Run Resource", "A", "B"),
        "//example.com/api/v1/b": post("Process KnownDeployment Resource", "A", "B"),
        "/../api/v1/b": post("Process Above Resource", "A", "B"),
    }
    assert [step.name for step in parse(document(others | ONE)).steps] == ["one"]


def test_documents_combine_in_flow_order():
    parts = [
        {"/api/v1/c": post("Process Three Resource", "B", "C")},
        {"/api/v1/process-two/process": post("Process Two Resource", "B", "B")},
        ONE,
        ONE,
    ]
    assert [s.name for s in combined([parse(document(p)) for p in parts]).steps] == ["one", "two", "three"]


def test_a_confirmed_route_comes_first(read):
    named = read("steps: [{name: Process One, cardinality: ONE_TO_ONE, input: A, output: B}]")
    legacy = parse(document({"/api/v1/process-one/process": ONE["/api/v1/b"]}))
    assert with_types_from(named, legacy).steps[0].routes == ("/api/v1/process-one/process", "/api/v1/b/")
    assert with_types_from(named, replace(legacy, steps=())).steps[0].routes == named.steps[0].routes


SCHEMAS = {
    "ADto": {
        "allOf": [ref("BDto")],
        "properties": {
            "remote": {"$ref": "https://example.com/schema.json"},
            "loop": ref("Loop"),
            "again": {"anyOf": [ref("ADto"), {"type": "null"}]},
            "size": {"type": ["integer", "null"], "format": "int32", "minimum": 5},
            "state": {"type": "string", "enum": ["NEW", "OLD"]},
            "own": ref("Currency"),
            "rows": {"type": "array", "items": ref("CDto"), "minItems": 3},
        },
    },
    "Loop": ref("Loop"),
    "Currency": {"properties": {"code": {"type": "string"}}},
}


def test_schemas():
    type = parse(document(ONE, **SCHEMAS)).steps[0].input
    kinds = " ".join(field.kind for field in type.fields.values())
    assert kinds == "string unknown unknown message int32 enum message list"
    first = plausible_values(type, {})[0]
    assert (first["size"], first["state"], len(first["rows"])) == (5, "NEW", 3)


@pytest.mark.parametrize(
    "data", [b"", b"<html>", b"[]", b'{"message": "Forbidden"}', b"\xff\x00", b"[" * 9999], ids=len
)
def test_what_is_no_document_is_refused(data):
    with pytest.raises(SetupError, match="the reply"):
        parse_openapi(data, "the reply")


def test_lists_that_would_multiply_stay_small():
    loop = {"type": "array", "minItems": 9, "items": {"additionalProperties": ref("Loop")}}
    huge = {"type": "array", "minItems": 2**62, "items": {"type": "boolean"}}
    type = parse(document(ONE, Loop=loop, ADto={"properties": {"a": ref("Loop"), "b": huge}})).steps[0].input
    assert 0 < len(json.dumps(plausible_values(type, {}))) < 10_000


WHOLE = document(ONE, **SCHEMAS)


@settings(max_examples=300)
@given(
    st.sampled_from([path for path, _ in walk(WHOLE)]),
    st.sampled_from([None, [], {}, 7, -1, 2**62, "x", [[]], [{}], True, ref("ADto"), {"items": ref("Loop")}]),
)
def test_a_damaged_document_is_read_or_refused(path, junk):
    with suppress(SetupError):
        for step in parse(replaced(WHOLE, path, junk)).steps:
            assert plausible_values(step.input, {})[-1] == {}
