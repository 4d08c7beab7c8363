"""Builds results and reports for the tests of what is made from them."""

import datetime

from pytest_tpf.contract.requirements import Level
from pytest_tpf.contract.shapes import Shape, WireName
from pytest_tpf.report.model import (
    BROKEN,
    CallSummary,
    Count,
    Coverage,
    CoveredLine,
    ExceptionRecord,
    Exchange,
    FileCoverage,
    Finding,
    Latency,
    Outcome,
    PipelineRecord,
    PlannedCheck,
    Report,
    Result,
    SourceLine,
    StepRecord,
)
from pytest_tpf.report.verdict import verdict

HOSTILE = (
    "</pre></td><script>document.title='owned'</script><img src=x onerror=\"document.title='owned'\">"
    "]]>\x00\x07\x1b[2J\x9b\u202e\u2028\ufffe\ud800\r\n::error::owned\n  ::stop-commands::x\n##[error]owned\n"
    "```\n# owned | [link](x) ![image](x) @someone {{ 7*7 }}"
)


def finding(sent="the body {", fault=None, **changes):
    exchange = Exchange(
        request="POST /api/v1/order\ncontent-type: application/json\n\n{",
        reply="500\ncontent-type: text/plain\n\nAn unexpected error occurred",
        again="curl -X POST http://127.0.0.1:8765/api/v1/order --data-raw '{'",
        logs="first log line\nlast log line\n",
    )
    fields = {"sent": sent, "expected": "400", "got": "500 text/plain", "exchange": exchange}
    return Finding(known_fault=fault, **fields | changes)


def source(number, path="price/src/Prices.java", text=None):
    return SourceLine(path=path, line=number, text=text or f"return {number};")


def line(number, **facts):
    """A changed line, and how much of it ran."""
    return CoveredLine(**dict(source(number)) | facts, is_changed=True)


def exception(number=64, type="java.lang.NullPointerException", **changes):
    return ExceptionRecord(**{"type": type, "message": "no sku", "at": source(number)} | changes)


def coverage(*lines, is_compared=True, path="price/src/Prices.java", steps=("price",)):
    counts = {"lines": Count(reached=999, total=1000), "branches": Count(reached=3, total=4)}
    return Coverage(
        files=[FileCoverage(path=path, steps=steps, listed=lines, **counts)], is_compared=is_compared
    )


def result(outcome="passed", requirement="errors.malformed", step="price", wire="rest", **changes):
    fields = {
        "suite": requirement.partition(".")[0],
        "level": Level.SHOULD if outcome == "warned" else Level.MUST,
        "sentence": "A request that cannot be read is refused with 400.",
        "findings": [finding()] if outcome in BROKEN else [],
        "fix": "Answer 400 when the body does not parse.",
    }
    return Result(requirement=requirement, step=step, wire=wire, outcome=Outcome(outcome), **fields | changes)


def planned(*results):
    return [PlannedCheck(requirement=each.requirement, step=each.step, wire=each.wire) for each in results]


def step(name="price", **changes):
    fields = {
        "shape": Shape.UNARY_UNARY,
        "wire": WireName.REST,
        "target": f"https://{name}.example.com",
        "timeout_seconds": 30,
        "latency": Latency(calls=40, median_ms=21.5, p95_ms=180, max_ms=2400),
    }
    return StepRecord(name=name, **fields | changes)


def report(*results, missing=(), age=datetime.timedelta(0), **changes):
    """A report of `results`, whose plan also holds the `missing` ones."""
    finished = datetime.datetime.now(datetime.UTC) - age
    plan = planned(*results, *missing)
    fields = {
        "tool_version": "0.1.0",
        "started_at": finished - datetime.timedelta(seconds=12),
        "finished_at": finished,
        "seed": 0,
        "depth": "standard",
        "strict": False,
        "stopped": None,
        "pipeline": PipelineRecord(name="orders", source="pipeline.yaml", sha256="a" * 64),
        "steps": [step(name) for name in dict.fromkeys(check.step for check in plan if check.wire)],
    } | changes
    judged = verdict(plan, results, strict=fields["strict"], stopped=fields["stopped"])
    return Report(**{"verdict": judged, "plan": plan, "results": results} | fields)


def hostile_report():
    """Every text that a target or a user can influence holds HOSTILE."""
    exchange = Exchange(
        request=HOSTILE, reply=HOSTILE, again=f"curl '{HOSTILE.replace(chr(39), '')}'", logs=HOSTILE
    )
    bad = Finding(sent=HOSTILE, expected=HOSTILE, got=f"That is usually {HOSTILE}", exchange=exchange)
    calls = [CallSummary(id=HOSTILE, step=name, sent=HOSTILE, got=HOSTILE) for name in (HOSTILE, "idle")]
    others = [
        finding(HOSTILE * 2, calls=calls),
        finding(field=HOSTILE, change=HOSTILE, pattern=HOSTILE, expected=HOSTILE),
    ]
    at = source(1, HOSTILE, HOSTILE)
    others += [finding(exception=exception(type=HOSTILE, message=HOSTILE, at=at), changed_lines=[at])]
    texts = {"message": HOSTILE, "sentence": HOSTILE, "fix": HOSTILE, "waiver": HOSTILE}
    return report(
        *(
            result(outcome, f"errors.{outcome}", HOSTILE, findings=[bad, *others], **texts)
            for outcome in Outcome
        ),
        stopped=HOSTILE,
        coverage=coverage(line(1, path=HOSTILE, text=HOSTILE, ran=False), path=HOSTILE, steps=[HOSTILE]),
        notes=[HOSTILE, "word " * 22 + "::error::wrapped " * 20],
        pipeline=PipelineRecord(name=HOSTILE, source=HOSTILE),
        steps=[
            step(HOSTILE, path=HOSTILE, version=HOSTILE, learnt=[HOSTILE]),
            step("idle", not_called=HOSTILE, fed_by=[HOSTILE, "other"]),
        ],
    )
