"""The public API: what a team's own tests are written with, and the built-in suites too."""

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.expect import expect
from pytest_tpf.calls.outcomes import Broken, CannotJudge, NotApplicable, Unverified
from pytest_tpf.calls.subject import shared
from pytest_tpf.contract import headers
from pytest_tpf.contract.requirements import Level, Only
from pytest_tpf.contract.shapes import Shape, WireName
from pytest_tpf.core.edge_inputs import inputs
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.generate.strategies import payloads, scalar
from pytest_tpf.plugin.marks import requirement

MUST = Level.MUST
SHOULD = Level.SHOULD

__all__ = [
    "MUST",
    "SHOULD",
    "Broken",
    "Call",
    "CannotJudge",
    "Deployment",
    "Endpoint",
    "NotApplicable",
    "Only",
    "Reply",
    "Shape",
    "Unverified",
    "WireName",
    "expect",
    "headers",
    "inputs",
    "payloads",
    "requirement",
    "scalar",
    "shared",
]
