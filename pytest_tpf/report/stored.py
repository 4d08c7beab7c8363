"""report.json: writing it, reading it back, and its schema."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pytest_tpf.errors import SetupError
from pytest_tpf.report.model import Report
from pytest_tpf.report.text import visible

FILE_NAME = "report.json"
FORMAT = 1
MAX_REPORT_BYTES = 64 * 1024 * 1024


def render_json(report: Report) -> str:
    content = report.model_dump(mode="json")
    content["digest"] = _digest(json.dumps(content))
    return json.dumps(content, indent=2) + "\n"


def read_report(path: Path) -> Report:
    """Read a report.json, or the one in a folder. One that was changed since it was written is refused."""
    if path.is_dir():
        if not (path / FILE_NAME).exists() and (inner := sorted(path.glob(f"*/{FILE_NAME}"))):
            raise SetupError(
                f"{path} holds no report of its own. Name {' '.join(str(one.parent) for one in inner)}"
            )
        path /= FILE_NAME
    text = _read(path)
    try:
        content = json.loads(text)
        _check_format(path, content)
        report = Report.model_validate(content)
        intact = report.digest == _digest(text)
    except json.JSONDecodeError as error:
        raise SetupError(f"{path}, line {error.lineno}: the report is not valid JSON: {error.msg}") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise SetupError(f"{path} is not a valid report: {place}: {first['msg']}") from None
    except RecursionError:
        raise SetupError(f"{path} is nested too deeply to be a report") from None
    except ValueError:
        raise SetupError(
            f"{path} is not a report: it is not UTF-8, or holds a number that is too long"
        ) from None
    if not intact:
        raise SetupError(
            f"{path} was changed after it was written: its digest does not match. Run pytest again."
        )
    return report


def schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Report.model_json_schema()}


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_REPORT_BYTES:
            raise SetupError(f"the report {path} is larger than the limit of {MAX_REPORT_BYTES // 2**20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"cannot read the report {path}: {error.strerror}") from None


def _check_format(path: Path, content: object) -> None:
    if not isinstance(content, dict) or "format" not in content:
        raise SetupError(f"{path} is not a report of pytest-tpf. Give the folder that --tpf-report named.")
    if content["format"] != FORMAT:
        raise SetupError(
            f"{path} has format {visible(str(content['format'])[:20])}, and this pytest-tpf reads {FORMAT}. "
            "Use the version that wrote it."
        )


def _digest(text: str | bytes) -> str:
    # Taken from the JSON and not the model, so that it also covers fields that a later version adds.
    # Layout does not count, nor whether a tool such as jq has turned 30.0 into 30.
    content = json.loads(text, parse_int=float)
    content.pop("digest", None)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
