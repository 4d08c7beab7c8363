import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tpf.contract.jsonvalue import dumps, loads, show, walk
from pytest_tpf.core.minimise import minimise
from pytest_tpf.generate.plausible import plausible_values
from pytest_tpf.generate.sampling import draw
from pytest_tpf.generate.strategies import edge_changes, payloads, scalar, variations
from pytest_tpf.pipeline.conformance import field_mismatches, mismatches
from pytest_tpf.pipeline.types import SCALAR_KINDS, FieldType, PayloadType, is_number
from pytest_tpf.settings import FieldRule as Rule

KINDS = ("uuid", "string", "string", "int32", "int64", "decimal", "timestamp", "bool", "currency", "date")
TEN = PayloadType("Ten", {name: FieldType(kind) for name, kind in zip("abcdefghij", KINDS, strict=True)})
ACCEPTED = plausible_values(TEN, {})[0]
VARIED = variations(ACCEPTED, TEN)


def changed(value):
    return {name for name in ACCEPTED if value.get(name) != ACCEPTED[name]}


def two_field_fault(value):
    return not (value.get("c") or "").strip() and (value.get("d") or 0) < 0


@pytest.fixture(params=[False, True], ids=["yaml", "openapi"])
def either(order, request):
    return replace(order, from_openapi=request.param)


def everything(type, **limits):
    accepted = plausible_values(type, limits.get("rules", {}))[0]
    return [
        *draw(payloads(type, **limits), 0, 60),
        *draw(variations(accepted, type, **limits), 0, 200),
        *({**accepted, path[0]: new} for path, new in edge_changes(accepted, type, **limits)),
    ]


@pytest.mark.parametrize("kind", SCALAR_KINDS)
@given(data=st.data())
@settings(max_examples=30)
def test_scalars_are_well_typed_json(kind, data):
    value = data.draw(scalar(kind))
    assert loads(dumps(value)) == value
    assert field_mismatches(value, FieldType(kind), ()) == []


def test_scalars_hold_real_edges():
    assert 2**53 + 1 in draw(scalar("int64"), 0, 100)
    texts = draw(scalar("string"), 0, 200)
    assert "" in texts
    assert max(map(len, texts)) == 10_000
    assert {"\U0001f600", "\x00"} <= set("".join(texts))


def test_objects_are_well_typed_and_harmless(either):
    values = everything(either)
    assert [problem for value in values for problem in mismatches(value, either)] == []
    texts = " ".join(item for value in values for _, item in walk(value) if isinstance(item, str))
    assert set(re.findall(r"\b\w+\.[a-z]{2,}", texts.lower())) == {"example.com"}
    assert all((value.get("file") or "pytest-tpf").startswith("pytest-tpf") for value in values)
    assert any("id" not in value for value in values)
    assert any(value.get("id", 0) is None for value in values)


def test_rules_and_the_cap_hold(either):
    rules = {
        "id": Rule(pin="00000000-0000-4000-8000-000000000000"),
        "money": Rule(one_of=("USD", "EUR")),
        "note": Rule(min=2, max=9),
        "lines.quantity": Rule(min=50, max=60),
    }
    values = everything(either, rules=rules, largest=20)
    assert {value["id"] for value in values} == {rules["id"].pin}
    assert {value["money"] for value in values} == {"USD", "EUR"}
    assert all(2 <= len(value["note"]) <= 9 for value in values)
    assert {50, 60} <= {line["quantity"] for value in values for line in value["lines"]} <= {*range(50, 61)}
    others = [item for value in values for path, item in walk(value) if path[0] != "lines"]
    assert max(filter(is_number, others)) == 20


def test_edge_changes_spread_over_the_fields():
    changes = edge_changes(ACCEPTED, TEN)
    assert changes[:10] == [((name,), None) for name in TEN.fields]
    assert [path for path, _ in changes[10:20]] == [(name,) for name in TEN.fields]
    assert (("e",), 2**53 + 1) in changes


def test_an_undescribed_type_varies_by_its_accepted_value():
    unknown = PayloadType.unknown("T")
    assert {"n": -1} in draw(variations({"n": 3}, unknown), 0, 30)
    assert draw(variations({}, unknown), 0, 30) == draw(payloads(unknown), 0, 30) == [{}]


@pytest.mark.parametrize("from_openapi", [False, True])
def test_a_hundred_draws_find_a_fault_that_needs_two_fields(from_openapi):
    varied = variations(ACCEPTED, replace(TEN, from_openapi=from_openapi))
    seeds = range(5 if from_openapi else 20)
    runs = [draw(varied, seed, 100) for seed in seeds]
    assert all(any(map(two_field_fault, values)) for values in runs)
    assert Counter(len(changed(value)) for values in runs for value in values).most_common(1)[0][0] == 1


def smallest(failing, calls, asked):
    return minimise(
        failing,
        ACCEPTED,
        lambda one: asked.append(one) or (one if two_field_fault(one) else None),
        calls,
        ids_too=True,
    )


@pytest.mark.parametrize("seed", range(5))
def test_minimising_leaves_only_the_changes_that_matter(seed):
    failing = max(filter(two_field_fault, draw(VARIED, seed, 100)), key=lambda one: len(changed(one)))
    assert changed(smallest(failing, 100, []) or failing) == {"c", "d"}


@pytest.mark.parametrize("max_calls", [0, 3])
def test_minimising_keeps_to_its_calls(max_calls):
    asked = []
    smallest(dict.fromkeys(ACCEPTED), max_calls, asked)
    assert len({show(value) for value in asked}) == len(asked) == max_calls


def test_a_seed_gives_the_same_values_in_threads(either):
    strategy = variations(plausible_values(either, {})[0], either)
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda seed: draw(strategy, seed, 60), [1, 1, -1, 1]))
    assert runs[0] == runs[1] == runs[3] == draw(strategy, 1, 80)[:60] != runs[2]


@settings(max_examples=2)
@given(st.integers())
def test_draw_works_inside_a_property_test(seed):
    assert len({show(value) for value in draw(VARIED, seed, 10)}) == 10


SCRIPT = """
from pytest_tpf.generate import sampling, strategies
from pytest_tpf.pipeline.types import FieldType, PayloadType

fields = {"n": FieldType("int64"), "s": FieldType("string"), "p": FieldType("string", pattern=r"Q\\d{3}\\w.")}
type = PayloadType("T", fields, from_openapi=True)
for strategy in strategies.variations({"n": 1}, type), strategies.payloads(type):
    print(sampling.draw(strategy, 3, 100))
"""
PROJECT = """
import hypothesis
NUMBERS, TEXTS = [1234, 56789, 31, 42], ["www.example.org", b"abc"]
hypothesis.settings.register_profile("loud", verbosity=hypothesis.Verbosity.debug, max_examples=1, phases=[])
hypothesis.settings.load_profile("loud")
"""


def test_a_seed_gives_the_same_values_in_any_project(tmp_path):
    (tmp_path / "project.py").write_text(PROJECT)

    def run(script, **environment):
        command = [sys.executable, "-B", "-c", script]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout

    plain = run(SCRIPT, PYTHONHASHSEED="1")
    assert run(f"import project\n{SCRIPT}", CI="true", PYTHONHASHSEED="2") == plain
    assert len(plain.splitlines()) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["project.py"]
