"""Builds the app once with Maven, and each mutant with javac alone."""

import shutil
import subprocess
import zipfile
from pathlib import Path

from tests.support.maven import built

APP = Path(__file__).with_name("app")
PACKAGE = "org/example/rules"


class App:
    def __init__(self, folder: Path) -> None:
        """A folder that holds an earlier build is used as it is."""
        self.folder = folder / "app"
        if not self.folder.exists():
            built(shutil.copytree(APP, self.folder))
        self._zip = self.folder / "target/function.zip"
        self.unpacked = folder / "unpacked"
        shutil.unpack_archive(self._zip, self.unpacked)

    def source_of(self, name: str) -> str:
        return (self.folder / "src/main/java" / PACKAGE / f"{name}.java").read_text()

    def with_source(self, name: str, source: str, folder: Path) -> Path | None:
        """A copy of the zip with that class in place of its own. None if it does not compile."""
        (folder / "classes").mkdir(parents=True)
        (file := folder / f"{name}.java").write_text(source)
        path = f"{self.unpacked}:{self.unpacked}/lib/*"
        options = (
            "-J-XX:TieredStopAtLevel=1",
            "-g",
            "-proc:none",
            "--release",
            "17",
            "-d",
            folder / "classes",
        )
        if subprocess.run(
            ["javac", *options, "-cp", path, file], capture_output=True, check=False
        ).returncode:
            return None
        with zipfile.ZipFile(folder / "function.zip", "w") as archive:
            for file in sorted(self.unpacked.rglob("*")):
                entry = file.relative_to(self.unpacked)
                archive.write(own if (own := folder / "classes" / entry).is_file() else file, entry)
        return folder / "function.zip"
