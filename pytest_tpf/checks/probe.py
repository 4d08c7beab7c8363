"""The probe."""

from pytest_tpf.checks.layout import Function
from pytest_tpf.checks.pool import Pool
from pytest_tpf.checks.subject import Subject
from pytest_tpf.contract.shapes import PROBE
from pytest_tpf.settings import Settings


class Probe(Subject):
    def __init__(self, function: Function | None, pool: Pool, run_settings: Settings) -> None:
        super().__init__(PROBE, run_settings)
