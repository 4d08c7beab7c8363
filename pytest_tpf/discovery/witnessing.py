"""The witness: the gateway of an orchestrator, whose dependencies are its steps."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint
from pytest_tpf.calls.function import Function
from pytest_tpf.calls.log import Case, calling_for
from pytest_tpf.calls.repeats import Repeater, gateways_wording
from pytest_tpf.contract.dependencies import DependencyCall, Protocol
from pytest_tpf.contract.jsonvalue import dumps, loads
from pytest_tpf.contract.messages import JSON, NDJSON, SSE, NoAnswer, Request, Response
from pytest_tpf.contract.shapes import Shape, WireName
from pytest_tpf.generate.plausible import plausible_values
from pytest_tpf.pipeline.model import Pipeline, Step
from pytest_tpf.sandbox.injection import exchange
from pytest_tpf.sandbox.payloads import digest_of
from pytest_tpf.sandbox.recorder import Recorder
from pytest_tpf.targets.base import HEALTH_REQUEST
from pytest_tpf.targets.http.server import LoopbackServer
from pytest_tpf.wires.streams import json_lines

# These describe the hop to the witness, not the call.
_NOT_PASSED_ON = {"host", "content-length", "accept-encoding"}


class Witness:
    def __init__(self, host: str = "127.0.0.1", port: int = 0) -> None:
        self.server = LoopbackServer(self._handle, host, port)
        self.recorder = Recorder()
        # In the pipeline's order: each step's routes, and what answers there.
        self.steps: dict[str, tuple[tuple[str, ...], Callable[[Request], Response]]] = {}
        self.retry_limit: int | None = None
        self.has_default_read_timeout = False

    def _handle(self, request: Request) -> Response:
        name, slash, rest = request.path.lstrip("/").partition("/")
        path, (routes, answer) = slash + rest, self.steps.get(name, ((), passed_back))
        if (
            (name in self.steps or not self.steps)
            and request.method == "GET"
            and path.startswith("/q/health")
        ):
            # An orchestrator may start beside its steps, but is not called until they have been waited for.
            return passed_back(request)
        # Nothing else is passed on, since calls to a step go out with the run's credentials.
        if request.method != "POST" or path.rstrip("/") not in (route.rstrip("/") for route in routes):
            return Response(404, (("content-type", "text/plain"),), b"the witness serves no such route")

        def answered(request: Request, call: DependencyCall) -> tuple[Response, DependencyCall]:
            return (response := answer(request)), replace(call, status=response.status)

        headers = tuple(pair for pair in request.headers if pair[0].lower() not in _NOT_PASSED_ON)
        onward = replace(request, path=path, headers=headers)
        return exchange(self.recorder, onward, partial(step_call, name), answered)


def step_call(step: str, request: Request) -> DependencyCall:
    """Its body is in the step's own log."""
    return DependencyCall(
        Protocol.STEP, step, "", parameters=digest_of(request.body), headers=request.headers
    )


def step_url_variables(steps: Iterable[str], base_url: str) -> dict[str, str]:
    """The environment that makes a TPF orchestrator call its steps through the witness."""
    # TPF names a step's REST client after its service, and does not say "process" twice.
    clients = {step: step.removeprefix("process-").upper().replace("-", "_") for step in steps}
    return {
        f"QUARKUS_REST_CLIENT_PROCESS_{client}_URL": f"{base_url}/{step}" for step, client in clients.items()
    }


def passed_back(request: Request) -> Response:
    """Stands in for the function of an aspect, which is healthy, and gives back the item that it is shown."""
    return Response(200, (("content-type", JSON),), request.body or b'{"status":"UP","checks":[]}')


def connect(witness: Witness, pipeline: Pipeline, endpoints: Iterable[Endpoint]) -> None:
    """Pass each step's calls on to its function, and stand in for a step that this run does not call."""
    reached = {endpoint.name: endpoint for endpoint in endpoints if endpoint.wire is WireName.REST}
    for step in pipeline.steps:
        endpoint = reached.get(step.name)
        if endpoint and endpoint.effects and endpoint.discovered.reply:
            # Its one real answer stands for the rest, so that no run of the orchestrator makes it act.
            witness.steps[step.name] = (step.routes or (endpoint.path,), partial(_replayed, endpoint))
        elif endpoint and not endpoint.effects:
            witness.steps[step.name] = (step.routes or (endpoint.path,), partial(_passed_on, endpoint))
        elif not step.no_endpoint:
            witness.steps[step.name] = (step.routes, partial(_stood_in, step))


def relay(witness: Witness, functions: Mapping[Step, Function]) -> None:
    """Pass each step's calls on as they are, where no step has been searched for."""
    for step, function in functions.items():
        timeout = function.run.settings.for_step(step.name).timeout or function.run.settings.timeout
        witness.steps[step.name] = (step.routes, partial(function.target.send, timeout=timeout))


def _passed_on(endpoint: Endpoint, request: Request) -> Response:
    """With the step's pins applied. A call that the platform loses is repeated here, unseen by the orchestrator."""
    function = endpoint.function
    if endpoint.settings.fields:
        request = replace(request, body=_ruled_body(endpoint, request))
    with calling_for("orchestrator"):
        case = endpoint.run.log.new_case(endpoint.label)
    send = partial(function.relay, case, request, endpoint.timeout)
    health = partial(function.relay, Case(f"{case.id}/control"), HEALTH_REQUEST, endpoint.timeout)
    control = health if function.answers_health else None
    suspect = partial(gateways_wording, function, endpoint.codec)
    recorded = Repeater(function, send, endpoint.timeout, control, suspect).answer()
    if recorded.response is None:
        raise recorded.no_answer or NoAnswer()
    return recorded.response


def _ruled_body(endpoint: Endpoint, request: Request) -> bytes:
    is_lines = endpoint.shape is Shape.STREAMING_STREAMING
    payload = [loads(line) for line in json_lines(request.body)] if is_lines else loads(request.body)
    ruled = endpoint.ruled(payload)
    return request.body if ruled == payload else endpoint.request_for(Call(ruled)).body


def _replayed(endpoint: Endpoint, request: Request) -> Response:
    return endpoint.accepted_reply.response


def _stood_in(step: Step, request: Request) -> Response:
    item = dumps(plausible_values(step.output, {})[0])
    media_type, body = {
        Shape.UNARY_STREAMING: (SSE, b"data:%s\n\n" % item),
        Shape.STREAMING_STREAMING: (NDJSON, item + b"\n"),
    }.get(step.shape, (JSON, item))
    return Response(200, (("content-type", media_type), ("x-sse-content-type", JSON)), body)
