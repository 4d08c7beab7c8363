"""--tpf-against finds what has changed, and nothing else."""

import datetime
import gzip
import itertools
import random
import time
import uuid
from decimal import Decimal

import pytest

from benchmarks.corpus.kit import Instant, Pipeline, require
from pytest_tpf.cli import main
from pytest_tpf.errors import SetupError
from pytest_tpf.recording.stored import read_recording
from pytest_tpf.report.writing import write_reports
from pytest_tpf.settings_file import load_settings
from pytest_tpf.targets.http.server import LoopbackServer
from support.judging import broken, having, judge, keep_recording, result_of
from support.running import SMALL, run_pytest

PIPELINE = """
version: 2
appName: Quotes
transport: REST
platform: FUNCTION
messages:
  Order:
    fields:
      - {number: 1, name: orderId, type: uuid}
      - {number: 2, name: labels, type: int32}
      - {number: 3, name: name, type: string}
      - {number: 4, name: placedOn, type: date}
  Quote:
    fields:
      - {number: 1, name: price, type: decimal}
      - {number: 2, name: name, type: string}
      - {number: 3, name: extra, type: string}
      - {number: 4, name: dueOn, type: date}
      - {number: 5, name: days, type: int32}
      - {number: 6, name: quotedAt, type: timestamp}
steps:
  - {name: Quote Price, cardinality: ONE_TO_MANY, inputTypeName: Order, outputTypeName: Quote}
"""
LOTS = random.SystemRandom()


def quote(order, bulk_from=10):
    require(order["labels"] and 0 < order["labels"] <= 5000, "labels must be from 1 to 5000")
    price = order["labels"] * Decimal("2.50" if order["labels"] >= bulk_from else "3.10")
    return {"price": price, "name": (order["name"] or "").strip()}


def with_fields(fields):
    return lambda order: [quote(order) | fields(order)]


def plain(order):
    return [quote(order)]


@pytest.fixture
def releases(tmp_path):
    class Releases:
        folder, calls = tmp_path, []

        def serve(self, function, definition=PIPELINE):
            (tmp_path / "pipeline.yaml").write_text(definition)
            name = "make-quote" if "Make Quote" in definition else "quote-price"
            return LoopbackServer(Pipeline(str(tmp_path / "steps.py"), {name: function}).deploy())

        def record(self, function, depth="quick", **settings):
            with self.serve(function) as server:
                keep_recording(server.url, tmp_path / "last", folder=tmp_path, depth=depth, **settings)
            return str(tmp_path / "last")

        def against(self, old, new, definition=PIPELINE, depth="quick", **settings):
            with self.serve(new, definition) as server:
                return judge(server.url, "release.*<*e>", tmp_path, against=old, depth=depth, **settings)

        def compare(self, old, new, how="live", **settings):
            if how == "recorded":
                return self.against(self.record(old, **settings), new, **settings)
            with self.serve(old) as server:
                return self.against(server.url, new, **settings)

    return Releases()


def changes(report):
    assert not having(report, "error")
    return {finding.field: finding for result in broken(report) for finding in result.findings}


def passes(report):
    return (
        not changes(report) and result_of(report, "release.same_results", "quote-price").outcome == "passed"
    )


def hundredfold(order):
    return [quote(order) | {"price": quote(order)["price"] * 100}]


@pytest.mark.parametrize("how", ["live", "recorded"])
def test_a_factor_is_named_and_only_its_field_is_reported(releases, how):
    found = changes(releases.compare(plain, hundredfold, how))
    assert list(found) == ["price"]
    assert "price is 100 times the old in" in found["price"].pattern


@pytest.mark.parametrize(("how", "threshold"), [("live", 10), ("recorded", 1387)])
def test_a_threshold_that_moved_by_one_is_found(releases, how, threshold):
    old, new = (lambda order, at=at: [quote(order, at)] for at in (threshold, threshold + 1))
    finding = changes(releases.compare(old, new, how, depth="standard"))["price"]
    assert finding.pattern.endswith(f"only where labels = {threshold}")
    assert f"labels = {threshold}" in finding.sent


def refusing(order):
    require((order["labels"] or 0) <= 100, "too many")
    return plain(order)


@pytest.mark.parametrize(
    ("new", "field", "change"),
    [
        (with_fields(lambda order: {"name": None}), "name", "missing"),
        (
            with_fields(lambda order: {"name": order["name"] and order["name"].upper()}),
            "name",
            "different throughout",
        ),
        (with_fields(lambda order: {"price": quote(order)["price"] + 5}), "price", "the old plus 5"),
        (with_fields(lambda order: {"price": LOTS.randrange(10**6)}), "price", "different throughout"),
        (lambda order: plain(order) * 2, "(items)", "different throughout"),
        (refusing, "(status)", "a refusal"),
        (lambda order: plain(order) if order["labels"] != 100 else 1 / 0, "(status)", "a crash"),
    ],
)
def test_each_kind_of_change_fails(releases, new, field, change):
    assert {name: one.change for name, one in changes(releases.compare(plain, new)).items()} == {
        field: change
    }


def three(order):
    return [quote(order) | {"days": days} for days in (1, 2, 3)]


def test_another_order_fails_where_the_old_one_was_fixed(releases):
    assert list(changes(releases.compare(three, lambda order: three(order)[::-1]))) == ["(order)"]


def test_a_newly_served_input_is_listed_and_an_old_crash_is_not_held_against_the_new(releases):
    report = releases.compare(lambda order: refusing(order) if order["labels"] != 5 else 1 / 0, plain)
    assert passes(report)
    assert any(note.startswith("Compatible: quote-price accepts") for note in report.notes)


def test_a_new_field_is_listed_and_passes(releases):
    wider = PIPELINE.replace("steps:", "      - {number: 7, name: tier, type: string}\nsteps:")
    report = releases.against(releases.record(plain), with_fields(lambda order: {"tier": "GOLD"}), wider)
    assert passes(report)
    assert "Compatible: quote-price gives the new field tier." in report.notes


def running_number():
    numbers = itertools.count(LOTS.randrange(1000))
    return with_fields(
        lambda order: {"days": next(numbers), "extra": str(uuid.uuid4()), "quotedAt": Instant.now()}
    )


def first_write_wins():
    stored = {}
    return lambda order: stored.setdefault(order["orderId"], plain(order))


def references_run_on():
    numbers, start = {}, LOTS.randrange(10**5)
    return with_fields(
        lambda order: {"extra": f"Q-{numbers.setdefault(order['orderId'], start + len(numbers))}"}
    )


@pytest.mark.parametrize("how", ["live", "recorded"])
@pytest.mark.parametrize(
    "deploy",
    [
        references_run_on,
        running_number,
        first_write_wins,
        lambda: lambda order: LOTS.sample(three(order), 3),
        lambda: lambda order: [item for item in three(order) if LOTS.random() < 0.7],
    ],
)
def test_noise_raises_no_alarm(releases, deploy, how):
    assert passes(releases.compare(deploy(), deploy(), how))


@pytest.mark.parametrize("how", ["live", "recorded"])
def test_shuffled_items_that_differ_only_in_what_follows_from_an_id_raise_no_alarm(releases, how):
    def labels(order):
        codes = (uuid.uuid5(uuid.NAMESPACE_OID, f"{order['orderId']}/{at}") for at in range(3))
        return LOTS.sample([quote(order) | {"extra": str(code)} for code in codes], 3)

    assert passes(releases.compare(labels, labels, how, depth="standard"))


@pytest.mark.parametrize(
    "derive", [lambda id, salt: uuid.uuid5(id, salt), lambda id, salt: id if salt == "old" else uuid.uuid4()]
)
def test_an_id_that_followed_from_the_input_is_no_noise(releases, derive):
    old, new = (
        with_fields(lambda order, salt=salt: {"extra": str(derive(uuid.UUID(order["orderId"]), salt))})
        for salt in ("old", "new")
    )
    assert list(changes(releases.compare(old, new))) == ["extra"]


def test_noise_may_not_go_missing(releases):
    assert changes(releases.compare(running_number(), plain))["extra"].change == "missing"


def test_a_recording_that_is_a_week_old_raises_no_alarm(releases, monkeypatch):
    def dated(order):
        today = datetime.datetime.fromtimestamp(time.time(), datetime.UTC).date()
        days = order["placedOn"] and (today - order["placedOn"]).days
        return {"dueOn": today + datetime.timedelta(30), "extra": f"Q-{today:%Y%m%d}", "days": days}

    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() - 7 * 86_400)
        last = releases.record(with_fields(dated))
    assert passes(releases.against(last, with_fields(dated)))
    assert list(changes(releases.against(last, lambda order: [hundredfold(order)[0] | dated(order)]))) == [
        "price"
    ]


def test_a_live_old_release_gets_only_well_formed_calls_and_none_that_act(releases):
    calls = []

    def old(order):
        calls.append(order)
        return plain(order)

    report = releases.compare(old, plain)
    assert report.old_release_calls <= 120
    # Each call but the look at its health could be read, and reached the step.
    assert len(calls) >= report.old_release_calls - 3
    calls.clear()
    report = releases.compare(old, plain, steps={"quote-price": {"side_effects": True}})
    assert (calls, result_of(report, "release.same_results", "quote-price").outcome) == ([], "error")


def test_an_accepted_change_passes_and_any_other_still_fails(releases, monkeypatch):
    def both(order):
        return [hundredfold(order)[0] | {"name": "x"}]

    last = releases.record(plain)
    monkeypatch.chdir(releases.folder)
    write_reports(releases.against(last, both), releases.folder / "out")
    assert main(["waive", "out", "--step=Quote Price", "--field=prize", "--reason=cents"]) == 2
    assert main(["waive", "out", "--step=Quote Price", "--field=price", "--reason=cents"]) == 0
    (waiver,) = waivers = load_settings(releases.folder, None, {})[0].waivers
    assert (waiver.field, waiver.change, bool(waiver.expires)) == ("price", "100 times the old", True)
    assert list(changes(releases.against(last, both, waivers=waivers))) == ["name"]
    assert having(releases.against(last, hundredfold, waivers=waivers), "waived")
    assert list(
        changes(releases.against(last, with_fields(lambda order: {"price": 1}), waivers=waivers))
    ) == ["price"]
    assert any("matches no change" in note for note in releases.against(last, plain, waivers=waivers).notes)


def test_a_changed_shape_fails_until_it_is_accepted(releases):
    last, unary = releases.record(plain), PIPELINE.replace("ONE_TO_MANY", "ONE_TO_ONE")
    assert changes(releases.against(last, quote, unary))["(shape)"].change == "UNARY_UNARY"


def test_a_date_that_follows_from_the_input_is_compared_though_it_lies_near_today(releases):
    old, new = (
        with_fields(lambda order, days=days: {"dueOn": order["placedOn"] and order["placedOn"] + days})
        for days in (datetime.timedelta(1826), datetime.timedelta(1827))
    )
    assert changes(releases.compare(old, new, "recorded"))["dueOn"].change == "1 day later"


def test_one_passing_refusal_does_not_hide_a_steady_one(releases):
    last, calls = releases.record(plain), itertools.count()

    def new(order):
        require(next(calls) != 12, "not now")
        return refusing(order)

    assert list(changes(releases.against(last, new))) == ["(status)"]


def test_a_secret_is_in_no_recording_and_is_sent_again(releases, monkeypatch):
    def guarded(order):
        require(order["name"] == "s3cret-pin-value", "who are you")
        return plain(order)

    monkeypatch.setenv("NAME", "s3cret-pin-value")
    steps = {"quote-price": {"fields": {"name": {"env": "NAME"}}}}
    assert passes(releases.compare(guarded, guarded, "recorded", steps=steps))
    assert b"s3cret" not in gzip.decompress((releases.folder / "last" / "recording.json.gz").read_bytes())


def test_a_renamed_step_is_still_compared(releases):
    report = releases.against(
        releases.record(plain), hundredfold, PIPELINE.replace("Quote Price", "Make Quote")
    )
    assert list(changes(report)) == ["price"]
    assert any("make-quote is compared with quote-price" in note for note in report.notes)


def test_bad_input_gets_one_message(releases):
    last = releases.record(plain)
    with pytest.raises(SetupError, match="is a recording of another pipeline"):
        judge("reference", "none", against=last, wire="operator")
    with pytest.raises(SetupError, match="there is no folder"):
        releases.against(f"{last}x", plain)
    with releases.serve(plain) as stopped:
        pass
    with pytest.raises(SetupError, match=r"--tpf-against: .* did not answer"):
        releases.against(stopped.url, plain, ready_timeout=0.1)
    (releases.folder / "last" / "recording.json.gz").write_bytes(b"")
    with pytest.raises(SetupError, match="is damaged"):
        releases.against(last, plain)


@pytest.mark.parametrize("wire", ["rest", "invoke", "envelope-protobuf"])
def test_the_reference_passes_against_itself(wire):
    report = judge("reference", "release.*", against="reference", wire=wire, depth="quick")
    assert {result.outcome for result in report.results} == {"passed", "not_applicable"}
    assert len({result.requirement for result in having(report, "passed")}) == 3


def test_a_recording_shows_what_the_old_step_could_not_read_only_by_its_types(tmp_path):
    keep_recording("reference", tmp_path, wire="rest", depth="quick")
    only, settings = "release.old_takes_outputs<issue-invoice>", {"wire": "rest", "depth": "quick"}
    report = judge("reference:manifest-without-order", only, against=str(tmp_path), **settings)
    assert result_of(report, "release.old_takes_outputs", "issue-invoice").outcome == "unverified"


def test_a_report_folder_is_enough_and_is_never_overwritten(tmp_path):
    assert run_pytest(tmp_path, "--tpf-target=reference", "--tpf-report=last", *SMALL).exit_code == 0
    faulty = ("--tpf-target=reference:amount-in-cents", "--tpf-against=last", "-k=release", *SMALL)
    refused = run_pytest(tmp_path, *faulty, "--tpf-report=./last/")
    assert (refused.exit_code, "Name another folder" in refused.output) == (4, True)
    done = run_pytest(tmp_path, *faulty, "--tpf-report=out")
    assert done.exit_code == 1
    assert "issue-invoice: amount is 100 times the old" in done.output
    assert not read_recording(tmp_path / "out")[1].behaviours


@pytest.mark.parametrize("is_live", [False, True])
def test_the_old_releases_speed_size_and_cost_are_in_the_report(releases, is_live):
    padded = with_fields(lambda order: {"extra": "x" * 3000})
    with releases.serve(padded) as old, releases.serve(plain) as new:
        against = old.url if is_live else releases.record(padded)
        report = judge(new.url, "release.same_results*", releases.folder, depth="quick", against=against)
    step = report.steps[0]
    assert step.old_release.largest_reply_bytes > 3000 > step.largest_reply_bytes
    assert not is_live or step.on_same_inputs.latency.calls == step.old_release.latency.calls > 10
    calls = report.old_release_calls if is_live else read_recording(releases.folder / "last")[0].calls
    assert report.old_release_billed.calls == calls > 0
    assert report.old_release_billed.ms > 0
