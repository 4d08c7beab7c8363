import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks import costs, java_costs, noise, verdicts, versus

FIGURES = {**costs.FIGURES, "java": java_costs.scaling}
_VERDICTS = {"faults": verdicts.faults, "clean": verdicts.clean}


def _costs(names: Iterable[str], repository: Path | None, settings: Path | None) -> Iterator[tuple[str, ...]]:
    yield "Figure", "pytest-tpf", "Baseline", "Ratio", "Goal: at most"
    if repository:
        yield from java_costs.repository(repository.resolve(), settings and settings.resolve())
    for name in names:
        yield from FIGURES[name]()


def _print_table(rows: Iterable[tuple[str, ...]]) -> None:
    for number, cells in enumerate(rows):
        print(f"| {' | '.join(cells)} |", flush=True)
        if number == 0:
            print("|---" * len(cells) + "|")
    print()


def main() -> None:
    parts = [*FIGURES, "versus", *_VERDICTS, "noise"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Prints tables in Markdown.")
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(parts)} (default: all of them)")
    parser.add_argument("--seeds", type=int, default=50, help="for noise (default: 50)")
    parser.add_argument("--sample", type=int, metavar="N", help="for versus: only N faults, chosen by a seed")
    parser.add_argument("--repository", type=Path, metavar="DIR", help="time the runs on a built repository")
    parser.add_argument("--settings", type=Path, metavar="FILE", help="the settings for that repository")
    arguments = parser.parse_args()
    chosen = arguments.parts or ([] if arguments.repository else parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    if arguments.sample is not None and arguments.sample < 1:
        parser.error("--sample must be at least 1")
    if (figures := [name for name in chosen if name in FIGURES]) or arguments.repository:
        _print_table(_costs(figures, arguments.repository, arguments.settings))
    if "versus" in chosen:
        _print_table(versus.rows(arguments.sample))
    for name in filter(_VERDICTS.__contains__, chosen):
        _print_table(_VERDICTS[name]())
    if "noise" in chosen:
        _print_table(noise.rows(arguments.seeds))


if __name__ == "__main__":
    main()
