from dataclasses import replace

import pytest

from pytest_tpf.plugin.measuring import measures_of
from pytest_tpf.report.markdown import render_markdown
from pytest_tpf.report.measures import cost, figures
from pytest_tpf.report.model import BilledTime, Latency, Measures
from pytest_tpf.report.page import render_page
from pytest_tpf.report.terminal import summary_lines
from pytest_tpf.targets.aws.report_line import report_line
from support.judging import discovered, judge
from support.reports import report, result, step
from support.serving import ROUTES, reference_app, serving

OLD = Measures(latency=Latency(calls=9, median_ms=8.25, p95_ms=9, max_ms=999.7), largest_reply_bytes=900)
STEP = step(cold_start_ms=3120, largest_reply_bytes=4_718_592, old_release=OLD, learnt=["copies orderId"])
REPORT = "REPORT RequestId: 1\tDuration: 3.20 ms\tBilled Duration: 104 ms\tMemory Size: 512 MB\t"


def test_figures_stand_beside_their_limits_and_the_old_release():
    assert {name: (str(figure), figure.is_near_limit) for name, figure in figures(STEP).items()} == {
        "Median": ("22 ms (was 8.2 ms)", False),
        "Slowest": ("2.4 s (8% of the timeout; was 1 s)", False),
        "Cold start": ("3.1 s", False),
        "Largest reply": ("4.5 MB (75% of Lambda's 6 MB; was 900 B)", True),
    }


def test_a_live_old_release_is_set_beside_the_same_inputs():
    live = step(largest_reply_bytes=20_480, old_release=OLD, on_same_inputs=Measures(largest_reply_bytes=910))
    assert str(figures(live)["Largest reply"]) == "20 KB (on the same inputs 910 B, was 900 B)"


def test_a_call_that_the_run_held_up_itself_does_not_count():
    with discovered("reference", wire="rest", depth="quick") as deployment:
        invoice = deployment.step("issue-invoice")
        staged = invoice.call(replace(invoice.accepted, staged=True))
        staged.recorded.seconds = 3500
        assert staged in invoice.replies
        assert measures_of(invoice, invoice.replies).latency.max_ms < 3_500_000


def test_each_format_shows_them():
    run = report(result(), steps=[STEP])
    whole, brief = (str(summary_lines(run, brief)) for brief in (False, True))
    assert all("was 8.2 ms" in text for text in (whole, render_markdown(run), render_page(run)))
    assert ["copies orderId" in text for text in (whole, render_page(run), brief)] == [True, True, False]


@pytest.mark.parametrize(
    ("stated", "remark"), [(0, " (an estimate)"), (8, " (an estimate for 2 of them)"), (10, "")]
)
def test_billed_time_says_how_much_of_it_is_an_estimate(stated, remark):
    run = report(calls=10, billed=BilledTime(ms=1500, calls=10, stated_calls=stated))
    assert cost(run) == f"10 calls, 1.5 s of billed time{remark}"


@pytest.mark.parametrize(
    ("log", "stated"),
    [
        ("printed\n", (None, None)),
        (f"END RequestId: 1\n{REPORT}\n", (104, None)),
        (f"{REPORT}Init Duration: 100.25 ms\t\n", (104, 100.25)),
        (f"{REPORT}Billed Restore Duration: 2 ms\tRestore Duration: 80.5 ms\t\n", (104, 80.5)),
        (f"REPORT RequestId: 0\tBilled Duration: 9 ms\tInit Duration: 9 ms\n{REPORT}", (104, None)),
        (
            '{"time":"2026-05-20T16:29:45.022Z","type":"platform.report","record":{"requestId":"1",'
            '"metrics":{"durationMs":11.6,"billedDurationMs":12,"initDurationMs":174.5}}}\n',
            (12, 174.5),
        ),
    ],
)
def test_lambdas_report_line(log, stated):
    assert report_line(log) == stated


def test_a_run_measures_what_its_target_sent():
    app, sizes = reference_app(), []

    def measured(request):
        response = app(request)
        if request.path == ROUTES["issue-invoice"]:
            sizes.append(len(response.body))
        return response

    with serving(measured) as server:
        run = judge(server.url, "deadlines.expired<issue*", depth="quick")
    invoice = next(each for each in run.steps if each.name == "issue-invoice")
    assert (invoice.largest_reply_bytes, invoice.cold_start_ms) == (max(sizes), None)
    assert invoice.fed_by == ("build-manifest",)
    assert run.billed.ms >= run.calls > run.billed.stated_calls == 0
