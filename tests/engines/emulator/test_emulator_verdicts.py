import pytest

from support.agreement import CASES, ENTRY, assert_agreement, reference_environment
from support.judging import broken, judge
from support.running import run_pytest
from support.serving import PIPELINE, STEPS


@pytest.mark.parametrize(("fault", "wire", "verdict"), CASES)
def test_the_verdict_agrees_with_those_by_import_and_by_url(emulator, tmp_path, fault, wire, verdict):
    assert_agreement(emulator(ENTRY, reference_environment(fault, wire)), fault, wire, verdict, tmp_path)


@pytest.mark.parametrize(("fault", "found"), [("", set()), ("K1,K2", {"K1", "K2"})])
def test_native_handlers(emulator, fault, found):
    targets = [f"{step}={emulator(ENTRY, reference_environment(fault, 'invoke', step))}" for step in STEPS]
    report = judge(targets, pipeline=PIPELINE)
    assert report.verdict == ("fail" if found else "pass")
    assert {finding.known_fault for result in broken(report) for finding in result.findings} == found


def test_workers_never_overlap_calls_to_the_emulator(emulator, tmp_path):
    test = "def test_many(tpf_step):\n    assert all(r.served for r in tpf_step.call_all([tpf_step.accepted] * 30))\n"
    (tmp_path / "test_team.py").write_text(test)
    options = (f"--tpf-target={emulator(ENTRY)}", f"--tpf-pipeline={PIPELINE}", "--tpf-depth=quick")
    done = run_pytest(tmp_path, "test_team.py", *options, "-n", "2")
    assert done.exit_code == 0, done.output
