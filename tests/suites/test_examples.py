"""Generated inputs."""

from contextlib import ExitStack

import pytest

from pytest_tpf.checks.discovery import Discovery
from pytest_tpf.checks.examples import examples
from pytest_tpf.contract.jsonvalue import dumps
from pytest_tpf.settings import Settings
from support.judging import EMPTY_FOLDER


@pytest.mark.parametrize("wire", ["invoke", "envelope-protobuf", "operator"])
def test_a_step_that_borrows_its_inputs_is_sent_those_that_it_would_have_drawn(wire):
    with ExitStack() as stack:
        settings = Settings(target=["reference"], seed=3)
        step = Discovery(settings, EMPTY_FOLDER, stack, print).discover().step("issue-invoice", wire)
        assert step.twin.item != step.item
        borrowed = [dumps(example.item) for example in examples(step)]
        step.twin, step.memo = None, {}
        assert borrowed == [dumps(example.item) for example in examples(step)]
        assert len(borrowed) > 100
