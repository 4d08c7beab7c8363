import argparse
import itertools

import pytest

from pytest_tpf.cli import gate, waive
from pytest_tpf.report.stored import render_json


@pytest.fixture
def saved(tmp_path):
    """Writes a report, and gives its path."""
    numbers = itertools.count()

    def save(report):
        path = tmp_path / f"report-{next(numbers)}.json"
        path.write_text(render_json(report))
        return path

    return save


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `gate` or `waive` in an empty folder, and gives the exit code and the output, unfolded."""
    monkeypatch.chdir(tmp_path)
    parser = argparse.ArgumentParser()
    subparsers = parser.add_subparsers()
    gate.add_command(subparsers)
    waive.add_command(subparsers)

    def run(*words):
        args = parser.parse_args(map(str, words))
        return args.run(args), " ".join(capsys.readouterr().out.split())

    return run
