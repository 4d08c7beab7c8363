"""The `pytest-tpf` command: what is not a test run."""

import argparse
import importlib
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version

from pytest_tpf.errors import SetupError
from pytest_tpf.report.text import inert

# Never 1, which is an answer: the gate is shut, or a finding still happens.
_ERROR, _INTERRUPTED, _BROKEN_PIPE = 2, 130, 141
# The module that adds each command.
_MODULES = {
    "init": "init",
    "list": "requirements",
    "explain": "requirements",
    "gate": "gate",
    "replay": "replay",
    "waive": "waive",
    "serve": "serve",
    "probe": "probe",
    "harden": "harden",
}


def command_parser(command: str = "") -> argparse.ArgumentParser:
    """Given a command, it loads no other's module: importing is most of the time that a command takes."""
    parser = argparse.ArgumentParser(
        prog="pytest-tpf",
        description="Tools around the checks. To judge a deployment, run: pytest --tpf-target=URL",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('pytest-tpf')}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in [_MODULES[command]] if command in _MODULES else dict.fromkeys(_MODULES.values()):
        importlib.import_module(f"{__name__}.{module}").add_command(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(argv)
    except BrokenPipeError:
        # The reader has what it wanted, as with `| head`. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except SetupError as error:
        message = f"pytest-tpf: {error}"
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:
        message = f"{traceback.format_exc()}pytest-tpf: an internal error ended the command, with no result"
    print("\n".join(map(inert, message.split("\n"))), file=sys.stderr)
    return _ERROR


def _run(argv: Sequence[str] | None) -> int:
    parser = command_parser(next(iter(sys.argv[1:] if argv is None else argv), ""))
    args = parser.parse_args(argv)
    if "run" not in args:
        parser.print_help()
        return _ERROR
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    exit_code: int = args.run(args)
    sys.stdout.flush()
    return exit_code
