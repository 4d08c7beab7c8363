"""What reports and the gate say of the team's code."""

import pytest

from pytest_tpf.errors import SetupError
from pytest_tpf.report.annotations import annotations
from pytest_tpf.report.markdown import render_markdown
from pytest_tpf.report.model import Exchange
from pytest_tpf.report.overview import what_changed
from pytest_tpf.report.page import render_page
from pytest_tpf.report.terminal import summary_lines
from pytest_tpf.report.writing import clear_reports, write_reports
from support.reports import coverage, exception, finding, hostile_report, line, report, result, source, step

HALF = [line(7, ran=True, branches=2, branches_taken=1), line(8, ran=False)]
WHOLE = [line(7, ran=True, branches=2, branches_taken=2), line(8, ran=True)]


def of_zip(*lines, digest="a", **changes):
    steps = [step(target="function.zip", artifact_sha256=digest * 64)]
    return report(result(), steps=steps, **{"coverage": coverage(*lines)} | changes)


def shown(run, brief=True):
    return "\n".join(one.text for one in summary_lines(run, brief))


@pytest.fixture
def gate(command, saved):
    return lambda minimum, *runs: command("gate", f"--min-changed-coverage={minimum}", *map(saved, runs))


@pytest.mark.parametrize("render", [shown, render_markdown, render_page])
def test_each_format_says_how_much_was_covered_and_what_was_not(render):
    text = render(of_zip(*HALF))
    assert "The calls reached 999 of 1,000 lines (99%) and 3 of 4 branches (75%) of your code." in text
    assert "1 of 2 lines (50%) and 1 of 2 branches (50%) of the code that changed." in text
    assert all(words in text for words in ("1 of 2 branches not taken", "never ran", "steps.price.examples"))
    assert "examples" not in render(of_zip(*WHOLE))


@pytest.mark.parametrize(
    ("minimum", "lines", "code"), [(50, HALF, 0), ("50.1%", HALF, 1), (100, WHOLE, 0), (100, [], 0)]
)
def test_the_gates_minimum_counts_changed_lines_and_their_branches(gate, minimum, lines, code):
    exit_code, output = gate(minimum, of_zip(*lines))
    assert exit_code == code
    assert ("Only 2 of 4 changed lines and branches (50%) were reached" in output) == bool(code)


def test_shards_add_up_and_other_zips_do_not(gate):
    assert gate(100, of_zip(*HALF), of_zip(*WHOLE))[0] == 0
    assert gate(100, of_zip(*HALF), of_zip(*WHOLE, digest="b"))[0] == 1


@pytest.mark.parametrize(
    "runs",
    [
        [report(result())],
        [of_zip(coverage=coverage(is_compared=False))],
        [of_zip(*WHOLE), of_zip(digest="b", coverage=None)],
    ],
)
def test_the_minimum_is_not_met_by_measuring_nothing(gate, runs):
    code, output = gate(1, *runs)
    assert code == 1
    assert "needs to know the changed lines" in output


def test_a_deployed_stage_needs_no_coverage_beside_its_zips(gate):
    assert gate(100, of_zip(*WHOLE), report(result()))[0] == 0


@pytest.mark.parametrize("minimum", ["", "most", "101", "-1", "0.8", "nan"])
def test_a_minimum_that_is_no_percentage(gate, minimum):
    with pytest.raises(SetupError, match="is not a percentage"):
        gate(minimum, of_zip())


def test_each_exception_is_shown_once_in_place_of_the_log():
    thrown = [exception(64), exception(64), exception(70, "java.lang.ArithmeticException")]
    run = report(
        result("failed", findings=[finding(f"input {n}", exception=one) for n, one in enumerate(thrown)])
    )
    text = shown(run)
    assert (
        text.count("exception  NullPointerException at Prices.java:64: no sku\n  source     return 64;") == 1
    )
    assert "exception  ArithmeticException at Prices.java:70" in text
    assert "last log line" not in text
    assert "last log line" in shown(run, brief=False)


def test_a_new_crash_is_told_once_though_the_orchestrator_and_the_reply_repeat_it():
    def crash(name):
        texts = {"pattern": f"{name}: a crash", "expected": f"success with {'x' * 300}", "got": "500 no sku"}
        return result(
            "failed",
            step=name,
            findings=[finding(field="(status)", change="a failure", exception=exception(), **texts)],
        )

    text = shown(report(crash("price"), crash("orchestrator")))
    assert (text.count("NullPointerException at Prices.java:64"), text.count("no sku")) == (1, 1)
    assert "  also       orchestrator: a crash" in text
    assert max(map(len, text.splitlines())) <= 120


@pytest.mark.parametrize(("test", "is_shown"), [("pytest_tpf/suites/a.py::b", False), ("own.py::b", True)])
def test_beside_a_replay_command_only_a_teams_own_test_is_named(test, is_shown):
    exchange = Exchange(request="", reply="", again="curl", replay="pytest-tpf replay tpf a/1")
    run = report(result("failed", findings=[finding(exchange=exchange)], test=test))
    assert (test in shown(run), test in shown(run, brief=False)) == (is_shown, True)


def test_the_page_opens_with_whose_warnings_they_are_and_what_was_not_measured():
    def header(*results):
        return render_page(report(result(), *results)).partition("</header>")[0]

    known, own = result("warned", step="a", findings=[finding(fault="K5")]), result("warned", step="b")
    assert "Every warning is a known fault of TPF" in header(known)
    assert "cause 1 of the 2 warnings" in header(known, own)
    assert "fault of TPF" not in header(own)
    assert all(words in header() for words in ("--tpf-against", "Not measured"))


@pytest.mark.parametrize(("is_refusal", "blame"), [(True, "TPF's own (K10)"), (None, "not known (K10)")])
def test_k10_is_tpfs_own_once_the_exception_shows_a_refusal(is_refusal, blame):
    hidden = finding(fault="K10", exception=exception(is_refusal=is_refusal))
    assert blame in shown(report(result("warned", findings=[hidden])), brief=False)


@pytest.mark.parametrize("start", ["curl", "printf %s AAAA | base64 -d | curl"])
@pytest.mark.parametrize(
    ("replay", "short"), [("pytest-tpf replay tpf a/1",) * 2, ("", "the command is long: run with -v")]
)
def test_a_long_curl_line_is_left_to_the_page_and_the_whole_summary(replay, short, start):
    curl = f"{start} {'x' * 200}"
    exchange = Exchange(request="", reply="", again=curl, replay=replay)
    run = report(result("failed", findings=[finding(exchange=exchange)]))
    assert f"reproduce  {short}" in shown(run)
    assert [curl in text for text in (shown(run), shown(run, brief=False), render_page(run))] == [
        False,
        True,
        True,
    ]


def test_annotations_name_the_file_and_line():
    findings = [
        finding(exception=exception(64)),
        finding(field="total", changed_lines=[source(7)]),
        finding(),
    ]
    tpfs = result("warned", findings=[finding(fault="K10", exception=exception(9))])
    findings.append(finding(exception=exception(3, is_of_old_release=True)))
    found = annotations(
        report(result("failed", findings=findings), tpfs, coverage=coverage(line(8, ran=False)))
    )
    assert [command.partition(",title=")[0] for command in found] == [
        "::error file=price/src/Prices.java,line=64",
        "::error file=price/src/Prices.java,line=7",
        "::warning file=price/src/Prices.java,line=8",
    ]
    assert "%0Aexception: NullPointerException at Prices.java:64" in found[0]


def test_no_text_can_end_an_annotation_or_add_to_its_properties():
    found = annotations(hostile_report())
    assert found
    for command in found:
        assert command.isprintable()
        assert "##[" not in command
        assert [one.partition("=")[0].split()[-1] for one in command.split("::")[1].split(",")] == [
            "file",
            "line",
            "title",
        ]


def test_jacoco_xml_goes_with_its_run_and_the_teams_own_is_left_alone(tmp_path):
    file = tmp_path / "jacoco.xml"
    write_reports(of_zip(), tmp_path, jacoco_xml=b'<?xml version="1.0"?><report name="pytest-tpf"></report>')
    assert file.exists()
    write_reports(report(result()), tmp_path)
    assert not file.exists()
    file.write_text('<report name="unit tests"></report>')
    with pytest.raises(SetupError, match=r"would overwrite jacoco\.xml"):
        clear_reports(tmp_path)


@pytest.mark.parametrize(
    ("outcome", "findings", "said"),
    [
        ("passed", [], ["No difference from the old release was seen."]),
        ("waived", [finding(field="total", pattern="total is doubled")], ["total is doubled (accepted)."]),
        ("failed", [finding()], ["The old and the new release do not fit together."]),
        ("error", [], ["The comparison with the old release was not finished."]),
        ("not_applicable", [], []),
    ],
)
def test_what_changed_claims_no_more_than_was_seen(outcome, findings, said):
    assert what_changed(report(result(outcome, "release.same_results", findings=findings))) == said
