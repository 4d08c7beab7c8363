"""Time, calls, CPU and memory. Each function gives rows of: figure, ours, baseline, ratio, goal."""

import json
import statistics
import tempfile
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.measuring import Cost, passing, run, server
from pytest_tpf.fixtures.reference import Reference
from pytest_tpf.report.stored import read_report
from tests.support.calls import free_port

Row = tuple[str, str, str, str, str]

_PIPELINE = f"--tpf-pipeline={Reference().pipeline_file}"
_OPENAPI = Path(__file__).with_name("four-shapes.openapi.json")
_TICKET = "/api/v1/ticket"
_DELAY = 0.05
_REPEATS = 3
_KINDS = {
    "id": "uuid",
    "text": "string",
    "count": "int32",
    "total": "decimal",
    "at": "timestamp",
    "big": "int64",
}


def waiting() -> Iterator[Row]:
    with server("reference", _DELAY) as target:
        alone = [f"--tpf-target={step}={target.url}" for step in Reference().steps]
        whole = [*alone, f"--tpf-target=orchestrator={target.url}"]
        for depth, most in (("standard", "1,200"), ("quick", "200")):
            for name, targets in (("four steps", alone), ("four steps and the orchestrator", whole)):
                report = ["--tpf-report=tpf"] * (depth == "standard")
                passing(*targets, _PIPELINE, f"--tpf-depth={depth}", *report)
                counts = target.counts()
                yield f"Calls: {name}, `{depth}`", f"{counts['calls']:,}", "", "", most
                if depth == "standard":
                    serial = counts["calls"] * _DELAY
                    yield row(f"Waiting: {name}", counts["seconds"], serial, "{:.1f} s", "0.2")
        yield "Calls in flight", str(counts["in_flight"]), "", "", "8"


def row(name: str, ours: float, baseline: float, form: str, goal: str) -> Row:
    ratio = ours / baseline
    return name, form.format(ours), form.format(baseline), f"{ratio:.{2 if ratio < 2 else 1}f}", goal


def cpu_for_each_call() -> Iterator[Row]:
    with server("copy") as target:

        def added(small: Callable[[], Cost], large: Callable[[], Cost]) -> float:
            (less, fewer), (more, many) = (
                (one().cpu_seconds, target.counts()["calls"]) for one in (small, large)
            )
            return float((more - less) / (many - fewer) * 1000)

        def ours(depth: str) -> Callable[[], Cost]:
            options = (
                f"--tpf-target={target.url}{_TICKET}",
                f"--tpf-pipeline={_OPENAPI}",
                f"--tpf-depth={depth}",
            )
            return lambda: passing(*options, "-k", "echo")

        def theirs(examples: int) -> Callable[[], Cost]:
            # Its other checks would fail on this target, and end its run early.
            options = (f"--url={target.url}", f"--include-path={_TICKET}", "--checks=not_a_server_error")
            return lambda: run("schemathesis", "run", _OPENAPI, *options, f"--max-examples={examples}")

        pairs = [
            (added(ours("standard"), ours("deep")), added(theirs(100), theirs(400))) for _ in range(_REPEATS)
        ]
    mine, baseline = map(statistics.median, zip(*pairs, strict=True))
    yield (
        "Client CPU for each added call",
        f"{mine:.2f} ms",
        f"{baseline:.2f} ms",
        f"{mine / baseline:.3f}",
        "0.125",
    )


def start_without_a_target() -> Iterator[Row]:
    # Without Schemathesis's slow plugin the baseline is shorter, and so our share of it larger.
    base = ("-p", "no:schemathesis")
    pairs = [(run("pytest", *base).seconds, run("pytest", *base, "-p", "no:tpf").seconds) for _ in range(60)]
    mine, baseline = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(with_us / without for with_us, without in pairs)
    yield (
        "pytest's start with no target",
        f"{mine * 1000:.0f} ms",
        f"{baseline * 1000:.0f} ms",
        f"{ratio:.3f}",
        "1.02",
    )


def scaling() -> Iterator[Row]:
    """Each large run does ten times the work of its baseline. Both write their reports."""
    with server("copy") as target, tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def cost(steps: int = 1, fields: int = 6, kilobytes: int = 0, option: str = "-q") -> Cost:
            options = [_chain(folder, steps, fields), f"--tpf-report={folder / 'tpf'}", option]
            if kilobytes:
                (file := folder / "input.json").write_text(
                    json.dumps({"text1": "some words" * 100 * kilobytes})
                )
                options.append(f"--tpf-input={file}")
            return passing(f"--tpf-target={target.url}", *options)

        # Left in, the start would hide growth.
        start = min(cost(option="--tpf-dry-run").cpu_seconds for _ in range(2))
        pairs: dict[str, Callable[[], tuple[Cost, Cost]]] = {
            "100 steps against 10": lambda: (cost(steps=100), cost(steps=10)),
            "200 fields against 20": lambda: (cost(fields=200), cost(fields=20)),
            "A 5 MB input against 500 KB": lambda: (cost(kilobytes=5000), cost(kilobytes=500)),
            "`deep` against `standard`": lambda: (cost(3, option="--tpf-depth=deep"), cost(3)),
        }
        for name, measure in pairs.items():
            yield from growth(name, *measure(), start)


def growth(name: str, large: Cost, base: Cost, start: float = 0) -> Iterator[Row]:
    yield row(f"{name}: CPU", large.cpu_seconds - start, base.cpu_seconds - start, "{:.1f} s", "11")
    yield row(f"{name}: memory", large.megabytes, base.megabytes, "{:.0f} MB", "300 MB")


def dependency_calls() -> Iterator[Row]:
    """An echoing step that reads from a stubbed service."""

    def cost(calls: int) -> Cost:
        port = free_port()
        with server(f"reading:{port}:{calls}") as target, tempfile.TemporaryDirectory() as temporary:
            (settings := Path(temporary, "settings.toml")).write_text(
                f'[dependencies.rates]\nlisten = "127.0.0.1:{port}"\n'
                'replies = [{ request = "GET /rates/*", body = {} }]'
            )
            options = (_chain(settings.parent, 1, 6), f"--tpf-settings={settings}", "--tpf-report=tpf")
            return passing(f"--tpf-target={target.url}", *options)

    yield from growth("30 dependency calls for each call against 3", cost(30), cost(3))


def reference() -> Iterator[Row]:
    seconds = statistics.median(passing("--tpf-target=reference").seconds for _ in range(_REPEATS))
    yield row("`pytest --tpf-target=reference`", seconds, _seconds_to_import_pytest(), "{:.1f} s", "10 s")


def _seconds_to_import_pytest() -> float:
    return statistics.median(run("python", "-c", "import pytest").seconds for _ in range(_REPEATS))


def commands() -> Iterator[Row]:
    """On a pipeline of ten steps. The baseline is Python importing pytest."""
    with server("copy") as target, tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        judged = (f"--tpf-target={target.url}", _chain(folder, steps=10, fields=6))
        recorded = passing(*judged, f"--tpf-report={folder / 'old'}")
        compared = passing(*judged, f"--tpf-report={folder / 'new'}", f"--tpf-against={folder / 'old'}")
        yield row("`--tpf-against`: CPU", compared.cpu_seconds, recorded.cpu_seconds, "{:.1f} s", "")
        results = read_report(folder / "old").results
        case = next(call.id for result in results for finding in result.findings for call in finding.calls)
        (package := folder / "src/main/java/org/example").mkdir(parents=True)
        (package / "Step.java").write_text("import org.pipelineframework.service.ReactiveService;")
        (folder / "pom.xml").write_text("<project/>")
        arguments = {
            "gate": [folder / "old"],
            "init": [f"--pipeline={folder / 'pipeline.yaml'}"],
            "harden": [folder],
            "list": [],
            "replay": [folder / "old", case, f"--target={target.url}"],
        }
        baseline = _seconds_to_import_pytest()
        for name, given in arguments.items():
            costs = [run("pytest-tpf", name, *given) for _ in range(_REPEATS)]
            # The finding happens again, for which `replay` exits with 1.
            if costs[0].exit_code != (name == "replay"):
                raise SystemExit(costs[0].output)
            seconds = statistics.median(cost.seconds for cost in costs)
            yield row(
                f"`pytest-tpf {name}`", seconds, baseline, "{:.2f} s", "" if name == "replay" else "0.5 s"
            )


def _chain(folder: Path, steps: int, fields: int) -> str:
    """Writes a pipeline of one-to-one steps, and gives the option that names it."""
    kinds = zip(range(fields), cycle(_KINDS.items()))
    declared = ", ".join(f"[{name}{number}, {kind}]" for number, (name, kind) in kinds)
    types = "".join(f"  Type{number}: {{fields: [{declared}]}}\n" for number in range(steps + 1))
    step = "  - {{name: Step{0}, cardinality: ONE_TO_ONE, inputTypeName: Type{0}, outputTypeName: Type{1}}}\n"
    chain = "".join(step.format(number, number + 1) for number in range(steps))
    (file := folder / "pipeline.yaml").write_text(
        f"version: 2\nappName: Chain\ntypes:\n{types}steps:\n{chain}"
    )
    return f"--tpf-pipeline={file}"


FIGURES = {
    "waiting": waiting,
    "cpu": cpu_for_each_call,
    "start": start_without_a_target,
    "scaling": scaling,
    "dependencies": dependency_calls,
    "commands": commands,
    "reference": reference,
}
