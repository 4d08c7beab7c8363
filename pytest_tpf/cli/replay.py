"""`pytest-tpf replay`: sends a finding's calls again, and says whether it still happens."""

import argparse
from contextlib import ExitStack, closing
from pathlib import Path

from pytest_tpf.calls.endpoint import Reply
from pytest_tpf.calls.outcomes import CannotJudge, Unverified
from pytest_tpf.calls.run import Run
from pytest_tpf.contract.shapes import BUILD, PROBE
from pytest_tpf.errors import SetupError, unknown_name
from pytest_tpf.recording.answers import answer_of, conduct_of, in_words
from pytest_tpf.recording.likeness import likeness
from pytest_tpf.recording.model import Recording, StoredCall
from pytest_tpf.recording.replay import Replay
from pytest_tpf.recording.stored import read_recording
from pytest_tpf.report.model import Finding, Report, Result
from pytest_tpf.report.redaction import clip
from pytest_tpf.report.text import counted, inert, some_of
from pytest_tpf.sandbox.writes import KEY
from pytest_tpf.settings import Settings, WitnessSettings
from pytest_tpf.settings_file import load_settings
from pytest_tpf.targets.http.curl import word

_LONGEST_SHOWN = 300
_MOST_AT_ONCE = 64
_OF_DEPENDENCIES = ("idempotency.acts_once", "release.same_failure_handling")


def add_command(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    summary = "send a finding's calls again, and say whether it still happens"
    parser = subparsers.add_parser(
        "replay",
        help=summary,
        description=f"{summary.capitalize()}. Exits 1 if it does, 0 if not, and 2 if that cannot be told.",
    )
    parser.add_argument("report", type=Path, metavar="REPORT", help="the folder that --tpf-report named")
    parser.add_argument("case", metavar="CASE-ID", help="as the finding prints it")
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        metavar="[STEP=]TARGET",
        help="where to send them (default: where they went before)",
    )
    parser.add_argument("--settings", type=Path, metavar="FILE", help="the file that --tpf-settings names")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    report, recording = read_recording(args.report)
    result, finding = _finding(report, args.case)
    stored = _calls(recording, result, finding)
    with ExitStack() as stack:
        calls = stack.enter_context(closing(Run(_settings(args.settings, recording))))
        replay = Replay(recording, stored, args.target, calls, stack, _say)
        _say(f"{result.requirement} [{result.step}]: {result.sentence}")
        _say(f"Sending {counted(len(stored), 'call')} to {', '.join(replay.target_labels)}")
        try:
            replies = replay.send()
        except (CannotJudge, Unverified) as why:
            raise SetupError(f"cannot tell whether it still happens: {why}") from None
        return _compare(replay, stored, replies, result, finding)


def _say(line: str) -> None:
    print(inert(line), flush=True)


def _settings(file: Path | None, recording: Recording) -> Settings:
    """The user's, for credentials, timeouts and pins. Keys keep their length, which a finding may rest on."""
    settings, _ = load_settings(Path(), file, {})
    return settings.model_copy(
        update={
            "correlation_prefix": recording.id_prefix[: -len("1234abcd-")],
            "concurrency": _MOST_AT_ONCE,
            "witness": WitnessSettings(),
        }
    )


def _finding(report: Report, case: str) -> tuple[Result, Finding]:
    """A case id names the finding that ends with that call. A requirement's id names its first finding."""
    found = [(result, finding) for result in report.results for finding in result.findings]
    for names in (
        lambda result, finding: [call.id for call in finding.calls[-1:]],
        lambda result, finding: [call.id for call in finding.calls],
        lambda result, finding: [result.requirement, f"{result.requirement}[{result.step}]"],
    ):
        if match := next((pair for pair in found if case in names(*pair)), None):
            return match
    ids = dict.fromkeys(finding.calls[-1].id for _, finding in found if finding.calls)
    if not ids:
        raise SetupError(f"unknown case '{case}'. No finding in this report has calls to a step.")
    raise SetupError(clip(unknown_name("case", case, ids), 1000))


def _calls(recording: Recording, result: Result, finding: Finding) -> list[StoredCall]:
    by_id = {call.id: call for call in recording.calls}
    calls = [by_id[call.id] for call in finding.calls if call.id in by_id]
    if result.step == BUILD:
        why = "it was read from the build, and took no call"
    elif result.step == PROBE:
        why = "it was seen through the probe. The finding's own command asks the probe again"
    elif not finding.calls:
        why = "it names no call"
    elif len(calls) < len(finding.calls):
        why = "its calls were too large for the recording"
    elif any(call.needs_witness for call in calls):
        why = "it needs the witness between the orchestrator and its steps, or a function that the run starts"
    else:
        return calls
    raise SetupError(f"{result.requirement} cannot be replayed: {why}. {_how_to_test(result)}")


def _how_to_test(result: Result) -> str:
    return f"To judge it again, add {word(result.test or f'-k={result.requirement}')} to your pytest command."


def _compare(
    replay: Replay, stored: list[StoredCall], replies: list[Reply], result: Result, finding: Finding
) -> int:
    answers = [answer_of(reply, replay.salt, with_framing=True) for reply in replies]
    for number, (call, answer) in enumerate(zip(stored, answers, strict=True), start=1):
        _say(f"  {f'call {number}':<11}{call.step.name}: {clip(call.call.about, _LONGEST_SHOWN)}")
        _say(f"    then     {clip(in_words(call.answer), _LONGEST_SHOWN)}")
        _say(f"    now      {clip(in_words(answer), _LONGEST_SHOWN)}")
    _say(f"  expected   {finding.expected}")
    for call, reply in zip(stored, replies, strict=True):
        if reply.from_platform and reply.http != call.answer.http:
            cause = reply.endpoint.masked(reply.response.cause or f"HTTP {reply.http}")
            raise SetupError(f"cannot tell whether it still happens: the platform answered: {cause}")
    recorded = [replay.as_if_replayed(call.answer) for call in stored]
    # Any other finding may be replayed on other stored data, and so with other writes.
    is_of_dependencies = result.suite == "dependencies" or result.requirement in _OF_DEPENDENCIES

    def counts_write(name: str) -> bool:
        return name == finding.field or (is_of_dependencies and name.endswith(("(items)", KEY)))

    then, now = (
        likeness(
            [
                (reply.call.payload, one, call.noise)
                for reply, one, call in zip(replies, side, stored, strict=True)
            ],
            counts_write,
        )
        for side in (recorded, answers)
    )
    for call, reply, was, again in zip(stored, replies, then, now, strict=True):
        if is_of_dependencies and call.conduct:
            was |= call.conduct
            again |= conduct_of(reply)
            if call.call.fault and not reply.dependency_calls:
                raise SetupError(
                    "cannot tell whether it still happens: no call to a dependency was seen there"
                )
    changed = [
        name
        for one, other in zip(then, now, strict=True)
        for name in one | other
        if one.get(name) != other.get(name)
        # Where the finding is about one field, a change in another does not end it.
        and (finding.field not in then[-1] or name == finding.field)
    ]
    if not changed:
        _say("It still happens: the answers are those of the finding.")
        return 1
    _say(f"It did not happen as recorded. What differs now: {some_of(changed, 4)}.")
    _say(_how_to_test(result))
    return 0
