"""The order in which checks run, and how many steps are in hand at once."""

import threading
from contextlib import closing
from functools import partial

from pytest_tpf.calls.subject import Subject
from pytest_tpf.contract.requirements import Level, Phase, Requirement
from pytest_tpf.contract.shapes import ORCHESTRATOR
from pytest_tpf.plugin.ahead import RunAhead
from pytest_tpf.plugin.checks import Check


class Step(Subject):
    def __init__(self, name, events):
        super().__init__(name, None)
        self.events = events

    def shelve(self):
        self.events.append((self.name, "shelved"))


def run_checks(names, meanwhile=lambda: None):
    """Each step's checks, one for each phase and given in the wrong order, and what happened in which order."""
    events = []

    def test(step, phase):
        events.append((step.name, phase))
        meanwhile()

    tests = {
        Check(Requirement(f"some.{phase.name}", Level.MUST, phase=phase), step): partial(test, step, phase)
        for step in (Step(name, events) for name in names)
        for phase in (Phase.LAST, Phase.LATE, Phase.FIRST)
    }
    with closing(RunAhead(concurrency=8)) as ahead:
        for future in ahead.start(tests).values():
            future.result(20)
    return list(events)


def test_logs_are_read_after_every_call_and_the_orchestrators_first():
    events = run_checks([*map(str, range(40)), ORCHESTRATOR])
    checks = [event for event in events if event[1] != "shelved"]
    assert [phase is Phase.LAST for _, phase in checks] == [False] * 82 + [True] * 41
    assert checks[82] == (ORCHESTRATOR, Phase.LAST)


def test_a_long_pipeline_has_sixteen_steps_in_hand_at_once():
    events = run_checks(map(str, range(48)), partial(threading.Barrier(16).wait, 20))
    in_hand, most = set(), 0
    for name, what in events:
        (in_hand.discard if what == "shelved" else in_hand.add)(name)
        most = max(most, len(in_hand))
    assert most == 16


def test_a_short_pipeline_shelves_nothing():
    assert "shelved" not in {what for _, what in run_checks(map(str, range(16)))}
