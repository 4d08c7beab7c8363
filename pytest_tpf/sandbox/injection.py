"""One HTTP exchange with a dependency: it is recorded, and the running call's fault is injected into it."""

from collections.abc import Callable
from dataclasses import replace

from pytest_tpf.contract.dependencies import INJECTED, DependencyCall, Fault, FaultKind, Protocol
from pytest_tpf.contract.jsonvalue import dumps
from pytest_tpf.contract.messages import JSON, Request, Response, header
from pytest_tpf.sandbox.aws_models import batch_of, paging_of
from pytest_tpf.sandbox.recorder import Recorder

# The status that HTTP services give, and AWS's status and code. Its SDKs back off for seconds after a 500, and then
# throw what they throw at once after a 501.
_FAILURES = {
    FaultKind.ERROR: (500, 501, "ServiceFailure"),
    FaultKind.DENIED: (401, 403, "AccessDeniedException"),
    FaultKind.REJECTED: (400, 400, "ValidationException"),
    FaultKind.THROTTLE: (429, 429, "ThrottlingException"),
    FaultKind.HANG: (504, 501, "ServiceFailure"),
}


def exchange(
    recorder: Recorder,
    request: Request,
    describe: Callable[[Request], DependencyCall],
    answer: Callable[[Request, DependencyCall], tuple[Response, DependencyCall]],
) -> Response:
    """Raises `ConnectionAbortedError` to lose the reply."""
    record, call = recorder.begin(), describe(request)
    fault = recorder.fault_at(call.site)
    kind = fault.kind if fault else None
    if fault and kind in _FAILURES:
        response = _failure(fault, call, request)
        record(replace(call, status=response.status, error=INJECTED, injected=kind))
        recorder.wait(fault.seconds)
        return response
    if kind is FaultKind.PARTIAL and call.batch_size and (batch := batch_of(call.dependency, call.operation)):
        rest, item = batch.split(request)
        for_rest, served = answer(rest, describe(rest)) if rest else (None, replace(call, status=200))
        record(replace(served, parameters=call.parameters, resource=call.resource, injected=kind))
        return (
            for_rest if for_rest and for_rest.status >= 300 else batch.with_failure(request, for_rest, item)
        )
    if fault and kind is FaultKind.PAGES and (paging := paging_of(call.dependency, call.operation)):
        request = paging.limited(request, fault.page_size)
    if fault:
        recorder.wait(fault.seconds)
    response, call = answer(request, call)
    record(replace(call, injected=kind) if kind else call)
    if kind is FaultKind.LOST:
        raise ConnectionAbortedError
    return response


def _failure(fault: Fault, call: DependencyCall, request: Request) -> Response:
    status, aws_status, code = _FAILURES[fault.kind]
    if call.protocol is not Protocol.AWS:
        return Response(fault.status or status, (("Content-Type", JSON),), dumps({"error": INJECTED}))
    error = f"<Error><Code>{code}</Code><Message>{INJECTED}</Message></Error>"
    if call.dependency == "s3":
        return Response(aws_status, (("Content-Type", "application/xml"),), error.encode())
    if "form-urlencoded" in (header(request.headers, "content-type") or ""):
        return Response(
            aws_status, (("Content-Type", "text/xml"),), f"<ErrorResponse>{error}</ErrorResponse>".encode()
        )
    headers = (("Content-Type", "application/x-amz-json-1.0"), ("x-amzn-ErrorType", code))
    return Response(aws_status, headers, dumps({"__type": code, "message": INJECTED}))
