"""A private Docker engine, in network and mount namespaces of its own. It needs root."""

import contextlib
import ctypes
import json
import os
import subprocess
import tempfile
from pathlib import Path

from support.calls import wait_until
from support.engines import engine_file

_CLONE_NEWNET = 0x40000000
_PREPARE = 'ip link set lo up && mount -t tmpfs tmpfs /run && mount -t tmpfs tmpfs /opt && exec "$@"'


@contextlib.contextmanager
def private_engine():
    """Yields its DOCKER_HOST. Meanwhile this thread, and all that it starts, is on the engine's network."""
    programs = engine_file("docker/usr")
    cgroup = f"pytest-tpf-{os.getpid()}"
    # Not under pytest's tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="dockerd-") as name:
        folder = Path(name)
        log = folder / "log"
        (folder / "config.json").write_text(json.dumps({"deprecated-key-path": f"{folder}/key.json"}))
        command = [
            *("unshare", "--net", "--mount", "sh", "-c", _PREPARE, "sh", programs / "sbin/dockerd"),
            f"--host=unix://{folder}/socket",
            f"--config-file={folder}/config.json",
            f"--data-root={folder}/data",
            f"--exec-root={folder}/exec",
            f"--pidfile={folder}/pid",
            f"--cgroup-parent={cgroup}",
            *("--iptables=false", "--ip-masq=false", "--ip-forward=false", "--ip=127.0.0.1"),
        ]
        path = f"{programs}/sbin:{programs}/bin:{os.environ['PATH']}:/usr/sbin:/sbin"
        with log.open("wb") as output:
            engine = subprocess.Popen(
                command, env={"PATH": path}, stdout=output, stderr=output, start_new_session=True
            )
        try:
            wait_until(lambda: engine.poll() is not None or "API listen" in log.read_text())
            assert engine.poll() is None, log.read_text()
            with _on_network_of(engine.pid):
                yield f"unix://{folder}/socket"
        finally:
            engine.terminate()
            engine.wait(60)
            for left in Path("/sys/fs/cgroup").glob(f"**/{cgroup}"):
                with contextlib.suppress(OSError):
                    left.rmdir()


@contextlib.contextmanager
def _on_network_of(pid):
    with Path("/proc/thread-self/ns/net").open() as ours, Path(f"/proc/{pid}/ns/net").open() as theirs:
        _enter(theirs)
        try:
            yield
        finally:
            _enter(ours)


def _enter(namespace):
    # os.setns needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot enter the network namespace")
