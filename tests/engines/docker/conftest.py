import contextlib
import io
import json
import os
import uuid

import docker
import pytest

from support.dockerd import private_engine
from support.rootfs import SETTINGS, write_rootfs


@pytest.fixture(scope="session")
def engine():
    """A client of the engine at DOCKER_HOST, which is a private one unless that was set already."""
    with contextlib.ExitStack() as stack:
        if not os.environ.get("DOCKER_HOST"):
            host = stack.enter_context(private_engine())
            stack.enter_context(pytest.MonkeyPatch.context()).setenv("DOCKER_HOST", host)
        yield stack.enter_context(contextlib.closing(docker.from_env()))


@pytest.fixture(scope="session")
def base_image(engine, tmp_path_factory):
    """Stands in for AWS's base images. As `containers.java_image`, it runs a zip's function.py."""
    rootfs = tmp_path_factory.mktemp("image") / "rootfs.tar"
    write_rootfs(rootfs)
    name = f"pytest-tpf-base-{uuid.uuid4().hex[:8]}"
    engine.api.import_image_from_file(str(rootfs), repository=name, changes=SETTINGS)
    rootfs.unlink()
    yield name
    engine.images.remove(name, force=True)


@pytest.fixture
def image(engine, base_image):
    """`image("module:function", environment)` builds a handler's image, and gives its docker:// target."""
    names = []

    def build(handler, environment=None, entrypoint=None):
        lines = [f"FROM {base_image}", *([f"ENTRYPOINT {json.dumps(entrypoint)}"] if entrypoint else [])]
        lines += [f"ENV {name}={json.dumps(value)}" for name, value in (environment or {}).items()]
        lines.append(f"CMD {json.dumps([handler.replace(':', '.')])}")
        names.append(f"pytest-tpf-test-{uuid.uuid4().hex[:8]}")
        engine.images.build(fileobj=io.BytesIO("\n".join(lines).encode()), tag=names[-1], rm=True)
        return f"docker://{names[-1]}"

    yield build
    for name in names:
        engine.images.remove(name, force=True)


@pytest.fixture(autouse=True)
def containers(engine, base_image):
    """Lists the containers made from our images, and fails a test that leaves one."""

    def listed():
        return engine.api.containers(all=True, filters={"ancestor": base_image})

    yield listed
    left = listed()
    for container in left:
        engine.api.remove_container(container, force=True)
    assert not left
