"""Holds a run through a real engine to the same run by import and by URL."""

from support.judging import judge
from support.serving import PIPELINE, reference_app, serving

ENTRY = "pytest_tpf.fixtures.reference.entry:handler"
# A fault, the wire that shows it, and the verdict.
CASES = [
    ("", "rest", "pass"),
    ("ignores-deadline,collects-first-128,K5,K6,K10", "rest", "fail"),
    ("", "envelope-protobuf", "pass"),
    ("base64-reply", "envelope-protobuf", "fail"),
]


def reference_environment(fault, wire, step=""):
    return {"TPF_REFERENCE_FAULT": fault, "TPF_REFERENCE_WIRE": wire, "TPF_REFERENCE_STEP": step}


def outcomes(report):
    return {(r.requirement, r.step, r.wire): r.outcome for r in report.results if r.step != "build"}


def assert_agreement(target, fault, wire, verdict, folder):
    """`target` runs the reference with that fault on that wire."""
    module = f"imported_{folder.name}"
    source = f"from pytest_tpf.fixtures.reference import Reference\nhandler = Reference({fault!r}).handler({wire!r})"
    (folder / f"{module}.py").write_text(source)
    with serving(reference_app(fault, wire)) as server:
        reports = [
            judge(one, folder=folder, pipeline=PIPELINE) for one in (target, f"{module}:handler", server.url)
        ]
    assert [report.verdict for report in reports] == [verdict] * 3
    assert outcomes(reports[0]) == outcomes(reports[1]) == outcomes(reports[2])
