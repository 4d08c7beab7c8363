"""The sandbox's Postgres, which is a real server."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path

import pytest
from pg8000.native import Connection, DatabaseError, InterfaceError

from pytest_tpf.contract.dependencies import INJECTED, Fault, FaultKind, Missing, Site
from pytest_tpf.core.writes import effects
from pytest_tpf.sandbox.needs import lacks
from support.calls import wait_until
from support.sandboxes import during, listening, outline, written
from support.shared import CHECKOUT

SEED = "create table stock (sku text primary key, count int); insert into stock values ('A', 5)"


@pytest.fixture(scope="module")
def sandbox():
    with listening(("psql", "-X", "-c", SEED)) as opened:
        yield opened


def connect(port, database, user='any "user"'):
    return closing(Connection(user, "127.0.0.1", database, port, "any password"))


@pytest.fixture
def run(sandbox, request):
    with connect(sandbox[0], request.node.name[:60]) as connection:
        yield connection.run


@pytest.fixture
def calls(sandbox, run):
    with sandbox[1].during_call() as made:
        made.clear()
        yield made


def test_each_database_begins_as_prepare_left_it(sandbox):
    for name in ("shop", "postgres", "é; drop"):
        with connect(sandbox[0], name) as connection:
            assert connection.run("delete from stock returning count, current_user") == [[5, 'any "user"']]


def test_only_committed_rows_are_recorded(run, calls):
    run("begin; insert into stock values ('rolled back', 1); rollback")
    run("begin")
    run("insert into stock values (:sku, 2)", sku="B")
    assert not calls
    run("commit")
    run("with changed as (update stock set count = 6 where sku = 'A' returning 1) select 1")
    run("delete from stock where sku = 'B'")
    assert [(call.name, call.operation, call.parameters) for call in calls if call.is_write] == [
        ("postgres stock", "INSERT", {"sku": "B", "count": 2}),
        ("postgres stock", "UPDATE", {"sku": "A", "count": 6}),
        ("postgres stock", "DELETE", {"sku": "B"}),
    ]


def test_a_row_is_read_whatever_it_holds(run, calls):
    run(
        'create schema s; create table s."Odd: name" ("a ""b""[" text, n numeric, j jsonb, l int[], y bool, z text)'
    )
    run(
        """insert into s."Odd: name" values (:text, 1.50, '{"k": [1]}', '{1,2}', true, null)""",
        text="it's\n x[int]:1",
    )
    row = {
        'a "b"[': "it's\n x[int]:1",
        "n": Decimal("1.50"),
        "j": {"k": [1]},
        "l": "{1,2}",
        "y": True,
        "z": None,
    }
    assert [(call.resource, call.parameters) for call in calls] == [("s.Odd: name", row)]


def test_reads_and_what_they_miss(run, calls):
    run("select 1; select count(*) from pg_class")
    run('select * from PUBLIC."stock" where sku = :sku', sku="A")
    run("select * from stock where sku = :sku", sku="none")
    for sql in (
        "insert into orders values (:n)",
        "insert into stock values ('A', :n)",
        "select x.a + :n from stock",
    ):
        with pytest.raises(DatabaseError):
            run(sql, n=1)
    assert outline(calls[:3]) == [
        *[("postgres stock", "SELECT", "read")] * 2,
        ("postgres orders", "INSERT", "write"),
    ]
    assert [call.found_nothing for call in calls[:2]] == [False, True]
    assert [call.missing for call in calls[2:]] == [Missing.TABLE, None, None]
    assert lacks(calls[2:3]) == "used the Postgres table orders, which does not exist"


def test_a_machine_with_no_postgres_is_told_how_to_get_one(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("pytest_tpf.sandbox.postgres._USUAL_FOLDERS", ())
    with listening() as (port, recorder), recorder.during_call() as calls:
        with pytest.raises(DatabaseError, match="apt-get install postgresql"):
            connect(port, "shop")
        assert "apt-get install postgresql" in lacks(calls)


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            found += [link] if str(link.readlink()).startswith(folder) else []
    return found


def test_nothing_is_left_after_sigkill():
    script = (
        "import time; from support.sandboxes import aws_client, listening\n"
        "with listening(('psql', '-X', '-c', 'select')) as (port, _):\n"
        "    aws_client('sts', port).get_caller_identity(); print(flush=True); time.sleep(600)"
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        environment = {**os.environ, "PYTHONPATH": str(CHECKOUT / "tests"), "TMPDIR": folder}
        with subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=subprocess.PIPE) as run:
            try:
                run.stdout.readline()
                assert len(list(Path(folder).iterdir())) == 2
                assert processes_in(folder)
            finally:
                run.send_signal(signal.SIGKILL)
        wait_until(lambda: not processes_in(folder) and not any(Path(folder).iterdir()))


def test_an_injected_error_rolls_the_transaction_back_and_the_session_goes_on(sandbox, run):
    def work():
        run("begin; insert into stock values ('B', 1)")
        with pytest.raises(DatabaseError, match=INJECTED):
            run("update stock set count = :count", count=2)
        run("rollback")
        return run("select sku, count from stock where sku > :none", none="")

    rows, calls = during(sandbox, work, Fault(FaultKind.ERROR, Site("postgres", "UPDATE", "stock")))
    assert (rows, written(calls)) == ([["A", 5]], [])


def test_a_hang_is_ended_by_the_sessions_own_timeout(sandbox, run):
    def work():
        run("set statement_timeout = 50")
        with pytest.raises(DatabaseError, match="statement timeout"):
            run("select * from stock")

    during(sandbox, work, Fault(FaultKind.HANG, Site("postgres", "SELECT", "stock"), seconds=30))


def test_a_commit_whose_reply_is_lost_has_written(sandbox, run):
    def work():
        run("begin")
        run("insert into stock values ('B', 1)")
        with pytest.raises(InterfaceError):
            run("commit")

    _, calls = during(sandbox, work, Fault(FaultKind.LOST, Site("postgres", "INSERT", "stock")))
    assert [write.values for write in written(calls)] == [{"sku": "B", "count": 1}]


@pytest.mark.parametrize(
    ("sql", "count"),
    [
        ("insert into stock values ('B', 2) on conflict (sku) do update set count = 2", 1),
        ("insert into stock values ('B', 2) on conflict (sku) do update set count = stock.count + 2", 2),
        ("delete from stock where sku = 'B'; insert into stock values ('B', 2)", 1),
        ("insert into stock values (random()::text, 2)", 2),
        ("update stock set count = count - 2", 2),
    ],
)
def test_what_running_it_twice_comes_to(sandbox, run, sql, count):
    _, calls = during(sandbox, lambda: [run(sql), run(sql)])
    assert effects(written(calls)) == {"postgres stock": count}
