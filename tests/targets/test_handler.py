import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from pytest_tpf.contract.function_errors import function_error
from pytest_tpf.contract.messages import Origin, Request, TimedOut
from pytest_tpf.errors import SetupError
from pytest_tpf.targets.base import MAX_LOG_CHARACTERS, TargetOptions
from pytest_tpf.targets.python.handler import HandlerTarget
from support import standin
from support.calls import post, started


@pytest.fixture(autouse=True)
def _forget_imports():
    yield
    for name in [name for name in sys.modules if name.startswith("my_app")]:
        del sys.modules[name]


def held(function, events="bare", **options):
    return HandlerTarget(function, "f", TargetOptions(events=events), "f", **options)


@pytest.mark.parametrize(
    ("event", "error"), [({"fail": "no"}, "ValueError: no"), ({"exit": 3}, "SystemExit: 3")]
)
def test_a_handler_that_throws_or_exits(event, error):
    bare, http = held(standin.bare).send(post(**event), 30), held(standin.http, "v2").send(post(**event), 30)
    assert (bare.status, http.status) == (200, 502)
    assert bare.origin is http.origin is Origin.FUNCTION_ERROR
    assert function_error(bare.body) == error


def test_numbers_keep_their_digits():
    target = held(lambda event, context: [event, Decimal("0.10000000000000000001")])
    answer = target.send(Request("POST", "", body=b"9007199254740993"), 30)
    assert answer.body == b"[9007199254740993, 0.10000000000000000001]"


def test_what_lambda_could_not_carry():
    assert "Runtime.MarshalError" in held(lambda event, context: {1}).send(post(), 30).cause
    assert (
        "Runtime.UnmarshalError"
        in held(standin.bare).send(Request("POST", "", body=b"[" * 100_000), 30).cause
    )
    assert held(standin.bare).send(post(size=6_300_000), 30).origin is Origin.PLATFORM


def test_the_context_counts_down():
    answer = held(lambda event, context: context.get_remaining_time_in_millis()).send(post(), 3000)
    assert 2_000_000 < int(answer.body) <= 3_000_000


def test_a_hung_handler_is_left_behind():
    release = threading.Event()
    target = held(lambda event, context: event and release.wait())
    with pytest.raises(TimedOut):
        target.send(post(hang=True), 0.05)
    assert target.send(post(), 30).body == b"{}"
    release.set()


def test_calls_take_turns():
    inside = threading.Lock()

    def handler(event, context):
        assert inside.acquire(blocking=False)
        time.sleep(0.02)
        inside.release()

    target = held(handler)
    with ThreadPoolExecutor(8) as pool:
        assert {answer.origin for answer in pool.map(lambda _: target.send(post(), 30), range(8))} == {
            Origin.APP
        }


def test_only_the_handlers_output_is_taken(capsys):
    def handler(event, context):
        print("x" * 100_000)
        print("theirs", file=sys.stderr)
        other = threading.Thread(target=print, args=("ours",))
        other.start()
        other.join()

    stdout, target = sys.stdout, held(handler)
    assert target.send(post(), 30).log == "x" * 100_000 + "\ntheirs\n"
    assert (target.logs()[-9:], len(target.logs())) == ("x\ntheirs\n", MAX_LOG_CHARACTERS)
    assert tuple(capsys.readouterr()) == ("ours\n", "")
    assert sys.stdout is stdout


@pytest.mark.parametrize("spec", ["my_app:handler", "my_app.py:handler"])
def test_the_import_sees_the_environment_which_is_then_restored(tmp_path, monkeypatch, spec):
    monkeypatch.setenv("OLD", "old")
    source = "import os\nseen = os.environ['OLD'] + os.environ['NEW']\nhandler = lambda event, context: seen"
    (tmp_path / "my_app.py").write_text(source)
    path = list(sys.path)
    with started(spec, folder=tmp_path, environment={"OLD": "a", "NEW": "b"}) as target:
        assert target.send(post(), 30).body == b'"ab"'
    assert (os.environ["OLD"], "NEW" in os.environ, sys.path) == ("old", False, path)


def test_two_files_of_one_name(tmp_path):
    for step in "ab":
        (tmp_path / step).mkdir()
        (tmp_path / step / "my_app.py").write_text(f"handler = lambda event, context: '{step}'")
    with (
        started("a/my_app.py:handler", folder=tmp_path) as a,
        started("b/my_app.py:handler", folder=tmp_path) as b,
    ):
        assert [target.send(post(), 30).body for target in (a, b)] == [b'"a"', b'"b"']


def test_handlers_that_need_one_variable_to_differ_are_refused():
    spec = "support.standin:bare"
    with started(spec, environment={"STEP": "a"}):
        with started(spec, environment={"STEP": "a"}):
            pass
        with pytest.raises(SetupError, match="two values for STEP"), started(spec, environment={"STEP": "b"}):
            pass
        assert os.environ["STEP"] == "a"
    assert "STEP" not in os.environ


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "No module named 'my_app'.*looked in"),
        ("\nimport absent", r"No module named 'absent' \(.*my_app.py, line 2\)"),
        ("\ndef (", r"SyntaxError.*my_app.py, line 2"),
        ("import sys\nsys.exit(2)", r"sys.exit\(2\).*line 2"),
        ("import os\nos.environ['ABSENT']", r"KeyError: 'ABSENT' \(.*my_app.py, line 2"),
        ("def handle(event, context): ...", "Did you mean 'handle'"),
        ("handler = 7", "not a Lambda handler"),
        ("async def handler(scope, receive, send): ...", "not a Lambda handler"),
    ],
)
def test_a_handler_that_does_not_import(tmp_path, source, message):
    if source:
        (tmp_path / "my_app.py").write_text(source)
    with pytest.raises(SetupError, match=message), started("my_app:handler", folder=tmp_path):
        pass


def test_an_import_that_hangs(tmp_path):
    (tmp_path / "my_app.py").write_text("import time\ntime.sleep(2)")
    with (
        pytest.raises(SetupError, match="still loading"),
        started("my_app.py:f", folder=tmp_path, timeout=0.05),
    ):
        pass
