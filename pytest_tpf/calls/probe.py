"""The way to a team's probe: a function that runs cases through its runtime's bridge."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from pytest_tpf.calls.evidence import Evidence
from pytest_tpf.calls.function import Function
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.repeats import Repeater
from pytest_tpf.calls.run import Run
from pytest_tpf.calls.subject import Subject, shared
from pytest_tpf.contract import probe as protocol
from pytest_tpf.contract.headers import CORRELATION_ID
from pytest_tpf.contract.messages import JSON, Origin, Request, Response, TimedOut
from pytest_tpf.contract.probe import Case, CaseResult
from pytest_tpf.contract.shapes import PROBE
from pytest_tpf.errors import SetupError
from pytest_tpf.report.model import Finding

NO_PROBE = (
    "this needs the probe. Add --tpf-target=. in the built repository; or add the file from `pytest-tpf probe` "
    "to your app, and give --tpf-target=probe=URL."
)
_DEPLOY = "Deploy the file from `pytest-tpf probe`, and give that function's address."


class Unanswered(CannotJudge):
    """The call timed out or broke, or the platform answered it."""


class Probe(Subject):
    def __init__(self, run: Run, function: Function | None = None, route: str | None = None) -> None:
        super().__init__(PROBE, run)
        self._function = function
        # Whether we added the probe ourselves, to an app whose steps never pass through the bridge.
        self.is_bridge_unused = False
        self._paths = [route] if route else _paths(function) if function else []
        self.queue = function if function and function.target.one_at_a_time else self

    @property
    def has_target(self) -> bool:
        return self._function is not None

    def secrets(self) -> list[str]:
        return list(self._function.target.secrets()) if self._function else []

    def request_id(self, name: str) -> str:
        return f"{self.run.settings.correlation_prefix}{name}"

    def needs_answer(self) -> None:
        """End the check, with the cause, unless a probe answers."""
        _path(self)

    def try_cases(self, cases: Sequence[Case]) -> list[CaseResult]:
        """A run for each case, in as few calls as will hold them. Equal cases are sent once."""
        self.needs_answer()
        names = [(case.replay, protocol.request_body([case])) for case in cases]
        distinct = dict(zip(names, cases, strict=True))
        batches = [
            batch
            for replay in (False, True)
            for batch in self._batches([name for name in distinct if name[0] == replay], distinct)
        ]
        answers = (self.run.pool.map if self.queue is self else map)(
            lambda batch: self._call([distinct[name] for name in batch]), batches
        )
        runs = {
            name: run
            for batch, answer in zip(batches, answers, strict=True)
            for name, run in zip(batch, answer, strict=True)
        }
        return [runs[name] for name in names]

    def try_slow_case(self, case: Case) -> CaseResult:
        """Run a case that sleeps for long. If that times out, the function is not left alone for it."""
        (run,) = self._call([case], self.run.settings.timeout + case.script.sleep_ms / 1000)
        return run

    def finding(
        self, cases: Iterable[Case], sent: str, expected: str, got: str, known: str | None
    ) -> Finding:
        """A finding whose command repeats these cases alone."""
        return self._finding(self._request(_path(self), cases), None, sent, expected, got, known)

    def _batches(
        self, names: list[tuple[bool, bytes]], cases: dict[tuple[bool, bytes], Case]
    ) -> Iterator[list[tuple[bool, bytes]]]:
        batch: list[tuple[bool, bytes]] = []
        items = length = 0
        for name in names:
            size, body = cases[name].size, name[1]
            if batch and (
                len(batch) == protocol.MAX_CASES
                or items + size > protocol.MAX_ITEMS
                or length + len(body) > self.run.settings.max_request_bytes
            ):
                yield batch
                batch, items, length = [], 0, 0
            batch.append(name)
            items, length = items + size, length + len(body)
        if batch:
            yield batch

    def _request(self, path: str, cases: Iterable[Case]) -> Request:
        headers = (("content-type", JSON), (CORRELATION_ID, self.request_id(PROBE)))
        return Request("POST", path, headers, protocol.request_body(cases))

    def _call(self, cases: list[Case], timeout: float | None = None) -> list[CaseResult]:
        request = self._request(_path(self), cases)
        return self._read(request, self._send(request, timeout), len(cases))

    def _send(self, request: Request, slow_timeout: float | None = None) -> Response:
        function, settings = self._function, self.run.settings
        if function is None:
            raise Unverified(NO_PROBE)
        if len(request.body) > (limit := settings.max_request_bytes):
            raise CannotJudge(f"a request to the probe would exceed max_request_bytes ({limit:,})")
        timeout = slow_timeout or settings.for_step(PROBE).timeout or settings.timeout
        send = partial(function.send, self.run.log.new_case(PROBE), request, timeout)
        recorded = send() if slow_timeout else Repeater(function, send, timeout).answer()
        if recorded.response:
            return recorded.response
        if isinstance(recorded.no_answer, TimedOut) and not slow_timeout:
            function.left_alone = (
                f"{function.target.label} got no more calls after a call to the probe timed out"
            )
        finding = self._finding(request, None, "a call to the probe", "an answer", str(recorded.no_answer))
        raise Unanswered(f"the probe gave no answer: {finding.got}", finding)

    def _read(self, request: Request, response: Response, count: int) -> list[CaseResult]:
        trouble: type[CannotJudge] = CannotJudge
        try:
            return protocol.read_runs(response.body, count)
        except protocol.Mismatch as mismatch:
            message = f"the probe {self.masked(str(mismatch))}. {_DEPLOY}"
        except protocol.NotAnAnswer:
            if response.origin is Origin.PLATFORM:
                cause = self.masked(response.cause or f"HTTP {response.status}")
                trouble, message = Unanswered, f"the platform answered in place of the probe: {cause}"
            elif count:
                message = "the probe failed on a call. See its log."
            else:
                message = f"the target named probe does not answer as a probe. {_DEPLOY}"
        raise trouble(
            message, self._finding(request, response, "a call to the probe", "a probe's results", None)
        )

    def _finding(
        self,
        request: Request,
        response: Response | None,
        sent: str,
        expected: str,
        got: str | None,
        known: str | None = None,
    ) -> Finding:
        assert self._function
        return Evidence(self._function).of_request(sent, expected, got, request, response, known)

    def _find_path(self) -> str:
        """Ask for no case at each place where it may be. If none answers, the likeliest one says why."""
        troubles = []
        try:
            if self._function:
                self._function.start()
        except SetupError as error:
            raise Unverified(f"the probe cannot be started: {error}") from None
        for path in self._paths:
            request = self._request(path, [])
            response = self._send(request)
            try:
                self._read(request, response, 0)
            except CannotJudge as trouble:
                troubles.append(trouble)
            else:
                return path
        raise troubles[0] if troubles else Unverified(NO_PROBE)


@shared
def _path(probe: Probe) -> str:
    return probe._find_path()


def _paths(function: Function) -> list[str]:
    target = function.target
    if function.is_url and target.label.partition("?")[0].rstrip("/").endswith(protocol.ROUTE):
        return [""]
    return [""] if target.bare_events and not function.is_url else [protocol.ROUTE, ""]
