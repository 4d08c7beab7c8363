import io
import zipfile
from dataclasses import replace

import pytest

from pytest_tpf.fixtures.reference.build import Recipe, write_zip


@pytest.fixture
def put(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write


@pytest.fixture
def archive():
    """The bytes of a zip or jar with these entries."""

    def pack(entries):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as opened:
            for name, data in entries.items():
                opened.writestr(name, data)
        return content.getvalue()

    return pack


@pytest.fixture
def zipped(put):
    """Writes the reference's function.zip, with `more` properties and other changes to its recipe."""

    def write(name="function.zip", more="", **changes):
        path, recipe = put(name, ""), Recipe(**changes)
        write_zip(path, replace(recipe, properties=recipe.properties + more))
        return path

    return write
