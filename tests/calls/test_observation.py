"""A result is read as if its call had had another call's ids."""

import pytest

from pytest_tpf.calls.observation import Snapshot
from pytest_tpf.contract.shapes import Shape
from pytest_tpf.pipeline.model import Step
from pytest_tpf.pipeline.types import PayloadType

STEP = Step("greet", Shape.UNARY_UNARY, PayloadType.unknown("a"), PayloadType.unknown("b"))


def greeting(name, code):
    reply = {"text": f"Dear {name[:6]} of {code}", "code": code}
    return Snapshot(STEP, {"name": name, "code": code}, "served", [reply])


@pytest.mark.parametrize("code", ["DE", "TQA", "tqab"])
def test_an_input_that_is_the_same_in_both_calls_stays_though_a_new_id_starts_like_it(code):
    first, twin = greeting("Tqyzyzyzyz Ada", code), greeting("Tqabcdefgh Ada", code)
    assert twin.with_ids_of(first).items == first.items
