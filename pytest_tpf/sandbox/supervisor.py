"""Runs a command until it ends or our stdin does, so that nothing outlives a run that is killed.

Arguments: the signal that stops the command, a folder to remove afterwards, and the command.
It is run as a script, and imports only the standard library.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_SECONDS_TO_STOP = 5


def main(stop: int, folder: str, command: list[str]) -> int:
    # Postgres refuses to run as root, so whoever owns the folder runs it.
    owner = os.stat(folder)  # noqa: PTH116 - pathlib takes longer to import than all the rest
    user, group = (None, None) if owner.st_uid == os.getuid() else (owner.st_uid, owner.st_gid)
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            process_group=0,
            user=user,
            group=group,
            extra_groups=[] if user else None,
        )
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127

    def end_with_stdin() -> None:
        os.read(0, 1)
        with suppress(OSError):
            os.killpg(process.pid, stop)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_STOP)
        process.kill()

    threading.Thread(target=end_with_stdin, daemon=True).start()
    code = process.wait()
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    return code


if __name__ == "__main__":
    try:
        sys.exit(main(int(sys.argv[1]), sys.argv[2], sys.argv[3:]))
    finally:
        shutil.rmtree(sys.argv[2], ignore_errors=True)
