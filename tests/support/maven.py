"""Builds a Quarkus function."""

import shutil
import subprocess


def built(folder, *more):
    # The goals alone, since the lifecycle's other plugins would have to be downloaded too.
    goals = ("compiler:compile", "quarkus:build")
    shutil.copytree(folder / "src/main/resources", folder / "target/classes")
    options = ("--batch-mode", "--quiet", "-Dquarkus.analytics.disabled=true", "-Dmaven.artifact.threads=16")
    command = ["mvn", *options, *more, *goals]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder
