"""Starts another instance of a step's function, for what only a new process can show."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.function import Function

# Each is a JVM, beside those that the run has anyway.
_room, _waiting_room = threading.BoundedSemaphore(2), threading.BoundedSemaphore(6)


@contextmanager
def fresh_instance(step: Endpoint, mostly_waits: bool = False) -> Iterator[Endpoint]:
    """The step on an instance that has been sent nothing, not even a health request. Do not nest it."""
    step.needs_accepted_call()
    # Ends the check, before anything is started, for a step whose calls are rationed.
    step.effects.spend(step.name, is_worth_it=False)
    with _waiting_room if mostly_waits else _room, another_instance(step) as fresh:
        yield fresh


@contextmanager
def another_instance(step: Endpoint, environment: Mapping[str, str] | None = None) -> Iterator[Endpoint]:
    with closing(step.function.target.fresh_instance(environment)) as target:
        step.run.limits.check_running()
        function = Function(target, step.run)
        function.start()
        fresh = Endpoint(step.codec, function, step.settings, step.label)
        fresh.discovered, fresh.unique_fields, fresh.effects = (
            step.discovered,
            step.unique_fields,
            step.effects,
        )
        fresh.pipeline_steps, fresh.witness = step.pipeline_steps, step.witness
        yield fresh
