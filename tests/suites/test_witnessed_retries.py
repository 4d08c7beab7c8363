import pytest

from pytest_tpf.contract.messages import Request
from pytest_tpf.discovery.witnessing import step_call
from pytest_tpf.suites.test_orchestration import PipelineRun


@pytest.mark.parametrize(("has_one_item", "tries"), [(True, 2), (False, 1)])
def test_a_call_with_a_new_body_is_a_retry_only_where_the_step_gets_one_item(has_one_item, tries):
    calls = [step_call("parse", Request("POST", "/", body=body)) for body in (b"1", b"2")]
    assert len(PipelineRun(None, calls, "parse", has_one_item).tries) == tries
