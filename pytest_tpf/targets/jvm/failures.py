"""Why a call failed, from that call's own log."""

from collections.abc import Callable, Collection

from pytest_tpf.contract.code import Thrown
from pytest_tpf.contract.messages import Origin, Response
from pytest_tpf.contract.status import HTTP_FOR_CODE
from pytest_tpf.targets.code import Code
from pytest_tpf.targets.jvm.stack_traces import Throwable, traces_in

# What Quarkus REST logs of a failure inside a stream, before the bridge logs that the connection closed.
_IN_STREAM = "impossible to send it to client"
# The root causes that TPF's ProtobufHttpStatusMapper answers with a 4xx, and the one that brings its own code.
_REFUSALS = {
    "java.lang.IllegalArgumentException",
    "jakarta.ws.rs.NotFoundException",
    "org.pipelineframework.cache.CacheMissException",
    "org.pipelineframework.cache.CachePolicyViolation",
}
_FINAL = "org.pipelineframework.step.NonRetryableException"
_WITH_CODE = "io.grpc.StatusRuntimeException"
# Quarkus has mappers of its own for these.
_MAPPED_BY_QUARKUS = {"jakarta.ws.rs.WebApplicationException", "jakarta.validation.ValidationException"}


def thrown_in(response: Response, code: Code, lineage: Callable[[str], Collection[str]]) -> Thrown | None:
    """`lineage` gives a class and its superclasses, or nothing if they cannot be had."""
    has_crashed = response.status >= 500 or response.origin is Origin.FUNCTION_ERROR
    if not (has_crashed or response.status >= 400) or not (traces := traces_in(response.log)):
        return None
    hidden = [one for one in traces if _IN_STREAM in one[0].lead and response.origin is Origin.BRIDGE]
    # An earlier one may have been caught.
    chain = (hidden or traces)[-1]
    own = (tuple(code.lines_at(one.frames)) for one in reversed(chain))
    frames = next(filter(None, own), ())
    code.in_stack_traces.update(frames)
    if not (frames or has_crashed):
        return None
    is_refusal = _is_refusal(chain, code, lineage) if hidden else None
    return Thrown(chain[-1].type, chain[-1].message, frames, is_refusal)


def _is_refusal(chain: list[Throwable], code: Code, lineage: Callable[[str], Collection[str]]) -> bool | None:
    lineages = [set(lineage(one.type)) for one in chain]
    root, every = lineages[-1], set().union(*lineages)
    if root & _REFUSALS or _FINAL in every:
        return True
    if not all(lineages) or every & {*_MAPPED_BY_QUARKUS, *code.mapped_exceptions}:
        return None
    return _WITH_CODE in root and HTTP_FOR_CODE.get(chain[-1].message.partition(":")[0], 500) < 500
