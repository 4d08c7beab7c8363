"""Time and memory with zips on the JDK. Each function gives rows as in `costs`."""

import shutil
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.costs import Row, growth, row
from benchmarks.java_mutants.building import APP, PACKAGE, App
from benchmarks.measuring import Cost, passing, run
from pytest_tpf.pool import side_by_side
from pytest_tpf.sandbox.sandbox import Sandbox
from pytest_tpf.targets.base import TargetOptions
from pytest_tpf.targets.jvm.target import JvmTarget

_PRODUCTS = """insert into products
select 'GEN-' || lpad(n::text, 4, '0'), n % 90 + 0.99, 'home', 50, true from generate_series(0, {} - 1) n;"""
_CLASS = """package org.example.rules;
class Tariff{0} {{
    static int of(String zone, int grams) {{ return zone.equals("ZONE_{0}") && grams > {0} ? {0} : 0; }}
}}"""


def repository(folder: Path, settings: Path | None) -> Iterator[Row]:
    """A team's built repository. Its old build is a copy of it."""
    options = [f"--tpf-target={folder}", *([f"--tpf-settings={settings}"] if settings else [])]
    # The first run on a machine builds the agent.
    passing(*options, "--tpf-depth=quick")
    start = _seconds_to_start(folder)
    with tempfile.TemporaryDirectory() as temporary:
        old = shutil.copytree(folder, Path(temporary, "old"))
        runs = {
            "`quick`": (["--tpf-depth=quick"], "20 s"),
            "with its report": (["--tpf-report=tpf"], "60 s"),
            "against its old build": (["--tpf-report=tpf", f"--tpf-against={old}"], "100 s"),
        }
        for name, (more, goal) in runs.items():
            yield row(f"{folder.name}, {name}", passing(*options, *more).seconds, start, "{:.1f} s", goal)


def _seconds_to_start(folder: Path) -> float:
    with ExitStack() as stack:
        options = TargetOptions(sandbox=stack.enter_context(closing(Sandbox())))
        zips = folder.glob("**/target/function.zip")
        targets = [stack.enter_context(closing(JvmTarget(str(one), options))) for one in zips]
        started = time.perf_counter()
        side_by_side([target.launch for target in targets])
        return time.perf_counter() - started


def scaling() -> Iterator[Row]:
    """The step `price-order` of the mutation benchmark, with more stored rows or more classes."""
    with tempfile.TemporaryDirectory() as temporary:
        app = App(folder := Path(temporary))

        def cost(rows: int = 0, classes: int = 0) -> Cost:
            (seed := folder / "seed.sql").write_text((APP / "seed.sql").read_text() + _PRODUCTS.format(rows))
            (settings := folder / "settings.toml").write_text(f'prepare = ["psql", "-f", "{seed}"]')
            target = f"--tpf-target=price-order={_with_classes(app, classes)}"
            options = (
                f"--tpf-pipeline={APP / 'pipeline.yaml'}",
                f"--tpf-settings={settings}",
                "--tpf-report=tpf",
            )
            done = run("pytest", target, *options)
            # It is no TPF app, and so fails some checks.
            if "branches" not in done.output:
                raise SystemExit(done.output)
            return done

        yield from growth("10,000 stored rows against 1,000", cost(rows=10_000), cost(rows=1000))
        yield from growth("3,000 classes against 300", cost(classes=3000), cost(classes=300))


def _with_classes(app: App, count: int) -> Path:
    """A copy of the built module, with that many more classes of the team's own."""
    module = shutil.copytree(app.folder, Path(tempfile.mkdtemp(dir=app.folder.parent), "app"))
    sources = [module / "src/main/java" / PACKAGE / f"Tariff{number}.java" for number in range(count)]
    for number, source in enumerate(sources):
        source.write_text(_CLASS.format(number))
    if sources:
        subprocess.run(["javac", "-g", "--release", "17", "-d", module / "more", *sources], check=True)
    with zipfile.ZipFile(path := module / "target/function.zip", "a") as archive:
        for file in module.glob("more/**/*.class"):
            archive.write(file, file.relative_to(module / "more"))
    return path
