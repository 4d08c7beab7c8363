"""A sandbox that is reached through `listen`, and clients for it."""

from contextlib import closing, contextmanager

import botocore.config
import botocore.session

from pytest_tpf.contract.messages import Response
from pytest_tpf.sandbox.recorder import injecting
from pytest_tpf.sandbox.sandbox import Sandbox
from pytest_tpf.settings import Settings
from support.calls import free_port


@contextmanager
def listening(prepare=(), **dependency):
    """Gives the port, and the recorder of the calls that arrive there."""
    port = free_port()
    dependencies = {"provider": {"listen": f"127.0.0.1:{port}", **dependency}}
    with closing(Sandbox(Settings(prepare=prepare, dependencies=dependencies))) as sandbox:
        yield port, sandbox.listen()


def aws_client(service, port, region="eu-west-1"):
    config = botocore.config.Config(
        retries={"total_max_attempts": 1}, proxies={}, signature_version="s3v4" if service == "s3" else None
    )
    url = f"http://127.0.0.1:{port}"
    return botocore.session.Session().create_client(service, region, endpoint_url=url, config=config)


def outline(calls):
    return [(call.name, call.operation, "write" if call.is_write else "read") for call in calls]


def during(sandbox, work, fault=None):
    """What `work` gives, and the calls that it made."""
    given = []
    with injecting(fault), sandbox[1].during_call():
        response = sandbox[1].credited(lambda: given.append(work()) or Response(200))
    return given[0], response.dependency_calls


def written(calls):
    return [write for call in calls for write in call.writes]
