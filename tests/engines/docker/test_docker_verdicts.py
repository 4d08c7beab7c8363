import time

import pytest

from support.agreement import CASES, ENTRY, assert_agreement, reference_environment
from support.judging import broken, having, judge
from support.running import run_pytest
from support.serving import PIPELINE


@pytest.mark.parametrize(("fault", "wire", "verdict"), CASES)
def test_the_verdict_agrees_with_those_by_import_and_by_url(image, tmp_path, fault, wire, verdict):
    assert_agreement(image(ENTRY, reference_environment(fault, wire)), fault, wire, verdict, tmp_path)


def test_the_witness_is_wired_in_and_a_failure_carries_the_containers_logs(image):
    targets = [image(ENTRY), f"orchestrator={image(ENTRY, reference_environment('K12', 'rest'))}"]
    report = judge(targets, "orchestration.*", pipeline=PIPELINE, witness={"retry_limit": 2})
    (result,) = broken(report)
    assert (result.requirement, result.findings[0].known_fault) == ("orchestration.retry_attempt", "K12")
    assert "RequestId" in result.findings[0].exchange.logs
    assert len(having(report, "passed")) == 7


def test_workers_start_a_container_once(image, engine, tmp_path):
    target, since = image(ENTRY), time.time()
    options = (f"--tpf-target={target}", f"--tpf-pipeline={PIPELINE}", "--tpf-depth=quick")
    done = run_pytest(tmp_path, *options, "-n", "2")
    assert done.exit_code == 0, done.output
    assert (
        len(list(engine.events(since=since, until=time.time(), filters={"event": "start"}, decode=True))) == 1
    )
