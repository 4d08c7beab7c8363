"""Turns logged calls into findings. Secrets are masked first, before anything is encoded or clipped."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlencode

from pytest_tpf.calls.function import Function
from pytest_tpf.calls.masking import PLACEHOLDER, MaskableReply, masked_by_name, secrets_of, with_placeholders
from pytest_tpf.calls.reply import READ_LIMIT, RawReply, body_text, summary
from pytest_tpf.calls.source_lines import exception_record, source_line, suspect_lines
from pytest_tpf.contract.dependencies import DependencyCall, Protocol
from pytest_tpf.contract.headers import FAIL_ON_CUE
from pytest_tpf.contract.jsonvalue import show
from pytest_tpf.contract.messages import Headers, Request, Response
from pytest_tpf.contract.shapes import ORCHESTRATOR
from pytest_tpf.report.model import CallSummary, Exchange, Finding, SourceLine
from pytest_tpf.report.redaction import MASK, Redactor, clip
from pytest_tpf.report.text import split_diagnosis
from pytest_tpf.targets.http.curl import word
from pytest_tpf.targets.jvm.stack_traces import without_library_frames

_LINE_LIMIT = 300
_BODY_LIMIT = 4000
_LONGEST_COMMAND = 8000
_MOST_CALLS_SHOWN = 8
_MOST_DEPENDENCY_CALLS, _MOST_CALLS_WITH_DEPENDENCIES = 20, 3
_NO_REPLAY = "# run again with --tpf-report=DIR, and this will be a command that repeats it"


class Evidence:
    """Makes the findings for one function."""

    def __init__(self, function: Function) -> None:
        self._function = function

    def of_replies(
        self,
        replies: Sequence[MaskableReply],
        expected: str,
        got: str | None = None,
        known: str | None = None,
    ) -> Finding:
        """The last reply is the wrong one. Any before it are the calls that it takes to show that."""
        *earlier, last = replies
        self._function.run.cited.update({reply.recorded.case.id: reply for reply in replies})
        redactor = self._redactor(secret for reply in replies for secret in secrets_of(reply))
        request, placeholders = _masked_request(last)
        curl = "" if earlier or last.call.fault else self._command(request, placeholders, last.call.anonymous)
        shown = replace(request, body=PLACEHOLDER.sub(MASK, request.body.decode("latin-1")).encode("latin-1"))
        got = got or (f"{last.response.cause}, every time" if last.died else last.summary)
        finding = self._finding(
            redactor, last.call.about, expected, got, shown, last.response, known, last.log
        )
        calls = [
            CallSummary(
                id=reply.recorded.case.id,
                step=reply.step.name,
                sent=clip(redactor.text(reply.call.about), _LINE_LIMIT),
                got=clip(redactor.text(reply.summary), _LINE_LIMIT),
            )
            for reply in replies
        ]
        assert finding.exchange
        replay = self._replay(last.recorded.case.id)
        is_witnessed = last.step.name == ORCHESTRATOR and self._function.run.step_calls
        is_replayable = not (is_witnessed or last.call.sets_header(FAIL_ON_CUE))
        made = tuple(
            f"call {number}: {line}" if earlier else line
            for number, reply in list(enumerate(replies, start=1))[-_MOST_CALLS_WITH_DEPENDENCIES:]
            for line in _dependency_lines(reply.recorded.dependency_calls, redactor)
        )
        exchange = finding.exchange.model_copy(
            update={
                "again": curl or replay or _NO_REPLAY,
                "replay": replay * is_replayable,
                "dependency_calls": made,
            }
        )
        update: dict[str, object] = {"calls": tuple(calls), "exchange": exchange}
        if thrown := last.exception:
            update["exception"] = exception_record(
                thrown, partial(_shown, redactor), self._function.run.is_old_release
            )
            update["changed_lines"] = () if known else self.changed_lines(last, [last], ())
        return finding.model_copy(update=update)

    def changed_lines(
        self, reply: MaskableReply, showing: Sequence[RawReply], others: Sequence[RawReply]
    ) -> tuple[SourceLine, ...]:
        """Those that a call ran. The calls that do and do not show its finding tell which are the likeliest."""
        function = self._function
        lines = (
            [] if function.run.is_old_release else suspect_lines(function.target.code, reply, showing, others)
        )
        shown = partial(_shown, self._redactor(secrets_of(reply) if lines else ()))
        return tuple(source_line(line, shown) for line in lines)

    def _logs(self, of_call: str | None) -> str:
        """Where a function's output cannot be told apart by call, its latest."""
        target = self._function.target
        log = of_call if of_call is not None and target.has_call_logs else target.logs()
        return without_library_frames(log, target.code.file_of) if target.code else log

    def of_request(
        self,
        sent: str,
        expected: str,
        got: str | None,
        request: Request,
        response: Response | None,
        known: str | None = None,
    ) -> Finding:
        """For a request that holds none of the team's data."""
        again = self._function.target.reproduce(request)
        return self._finding(self._redactor(()), sent, expected, got, request, response, known, None, again)

    def _redactor(self, more: Iterable[str]) -> Redactor:
        run = self._function.run
        return Redactor([*self._function.target.secrets(), *run.secrets, *run.sent_credentials(), *more])

    def _command(self, request: Request, placeholders: int, anonymous: bool) -> str:
        """A curl line with a variable for each secret. Empty where no such line would send the same bytes."""
        if len(request.body) > READ_LIMIT:
            return ""
        command = self._function.target.reproduce(request, anonymous=anonymous)
        # The body is one quoted word. A variable stands between its two halves.
        opening = "$'" if "--data-raw $'" in command else "'"
        command, found = PLACEHOLDER.subn(lambda match: f'\'"${match[1]}"{opening}', command)
        is_text = not placeholders or (found >= placeholders and "--data-raw" in command)
        return command if is_text and len(command) <= _LONGEST_COMMAND else ""

    def _replay(self, case_id: str) -> str:
        folder = self._function.run.settings.report
        return f"pytest-tpf replay {word(str(folder))} {word(case_id)}" if folder else ""

    def _finding(
        self,
        redactor: Redactor,
        sent: str,
        expected: str,
        got: str | None,
        request: Request,
        response: Response | None,
        known: str | None,
        log: str | None,
        again: str = "",
    ) -> Finding:
        shown = partial(_shown, redactor)

        def transcript(start: str, headers: Headers, body: str) -> str:
            head = "".join(f"{name}: {clip(text, _LINE_LIMIT)}\n" for name, text in redactor.headers(headers))
            return f"{start}\n{clip(head, _BODY_LIMIT)}\n{shown(body, _BODY_LIMIT)}"

        exchange = Exchange(
            request=transcript(
                f"{request.method} {request.path or '/'}", request.headers, body_text(request)
            ),
            reply=transcript(str(response.status), response.headers, body_text(response)) if response else "",
            again=again,
            logs=redactor.text(self._logs(log)[-READ_LIMIT:])[-_BODY_LIMIT:],
        )
        got = got or (summary(response) if response else "no answer")
        seen, diagnosis = split_diagnosis(got)
        got = f"{shown(seen)} {redactor.text(diagnosis)}".strip()
        return Finding(
            sent=shown(sent), expected=shown(expected), got=got, known_fault=known, exchange=exchange
        )


def _shown(redactor: Redactor, text: str, limit: int = _LINE_LIMIT) -> str:
    return clip(redactor.text(text[:READ_LIMIT]), limit)


def _masked_request(reply: MaskableReply) -> tuple[Request, int]:
    """The request, made anew with a placeholder for each secret, and the number of those."""
    payload, hidden = with_placeholders(reply)
    # A variable cannot stand in JSON for a value that JSON would escape.
    count = sum(1 if show(secret) == f'"{secret}"' else READ_LIMIT for secret in hidden)
    if count:
        with suppress(ValueError):
            return reply.request_with(payload), count
        return replace(reply.request, body=MASK.encode()), count
    return reply.request, 0


def _dependency_lines(calls: Sequence[DependencyCall], redactor: Redactor) -> Iterator[str]:
    """Without their headers, their replies and the ids in their paths, any of which may hold a credential."""
    for call in calls[:_MOST_DEPENDENCY_CALLS]:
        sent, query = masked_by_name(call.parameters), ""
        if call.protocol is Protocol.HTTP:
            sent, query = sent["body"], f"?{urlencode(sent['query'], doseq=True, safe='*')}".removesuffix("?")
        outcome = call.error or ("nothing found" if call.found_nothing else str(call.status or ""))
        if call.injected:
            outcome = f"(injected: it {call.injected})"
        words = (
            call.name,
            call.operation + query,
            sent and show(sent)[:READ_LIMIT],
            outcome and f"-> {outcome}",
        )
        line = " ".join(filter(None, words)) + (" (left over from the call before)" if call.is_late else "")
        yield clip(redactor.text(line), _LINE_LIMIT)
    if more := calls[_MOST_DEPENDENCY_CALLS:]:
        yield f"and {len(more):,} more"
