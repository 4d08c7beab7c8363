"""Why a call failed, from its log."""

from types import SimpleNamespace

import pytest

from pytest_tpf.contract.messages import Origin, Response
from pytest_tpf.targets.jvm.failures import thrown_in
from pytest_tpf.targets.jvm.stack_traces import without_library_frames

OWN = "com/shop/Prices$Rule"
LIBRARY = "\tat java.base/java.util.Objects.requireNonNull(Objects.java:209)\n"
FRAME = "\tat app//com.shop.Prices$Rule.lambda$apply$0(Prices.java:64)\n"
PROXY = "\tat com.shop.Prices_ClientProxy.apply(Unknown Source)\n"
IN_STREAM = (
    "12:00 ERROR [a.b.Handler] (main) Exception in SSE server handling, impossible to send it to client: "
)
CLOSED = (
    f"12:00 ERROR [bridge] (main) Request Failure: java.lang.RuntimeException: Connection closed\n{LIBRARY}"
)
PARENTS = {"com.shop.BadSku": ["java.lang.IllegalArgumentException"], "com.shop.SoldOut": ["com.shop.Mapped"]}


def thrown(log, status=500, origin=Origin.APP):
    code = SimpleNamespace(
        lines_at=lambda frames: [line for name, line in frames if name == OWN],
        in_stack_traces=set(),
        mapped_exceptions={"com.shop.Mapped"},
    )

    def lineage(name):
        return [] if name == "com.shop.Unloadable" else [name, *PARENTS.get(name, ())]

    return thrown_in(Response(status, origin=origin, log=log), code, lineage)


@pytest.mark.parametrize(
    "lead",
    [
        "",
        "12:00 ERROR [org.a.Mapper] (main) Unexpected: ",
        "org.a.Mapper: \x1b[31m",
        'Exception in thread "a" ',
    ],
)
def test_the_exception_and_the_teams_first_frame(lead):
    found = thrown(
        f"started\n{lead}java.lang.NullPointerException: no sku\n at [line 1]\n{LIBRARY}{PROXY}{FRAME}"
    )
    assert (found.type, found.frames) == ("java.lang.NullPointerException", (64,))
    assert found.message.split() == ["no", "sku", "at", "[line", "1]"]


def test_the_root_cause_of_the_last_exception_stands():
    caught = f"java.io.IOException: analytics are down\n{FRAME.replace('64', '9')}"
    suppressed = f"\tSuppressed: java.lang.IllegalStateException\n\t{FRAME.replace('64', '7')}"
    cause = f"Caused by: java.sql.SQLException\n{LIBRARY}\t... 2 more\n"
    found = thrown(f"{caught}java.lang.RuntimeException: java.sql.SQLException\n{FRAME}{suppressed}{cause}")
    assert (found.type, found.message, found.frames) == ("java.sql.SQLException", "", (64,))


@pytest.mark.parametrize(("status", "frame"), [(200, FRAME), (400, LIBRARY)])
def test_one_that_was_caught_or_that_a_library_refused_with_is_not_shown(status, frame):
    assert thrown(f"java.io.IOException\n{frame}", status) is None


@pytest.mark.parametrize(
    ("exception", "is_refusal"),
    [
        ("java.lang.NullPointerException", False),
        ("io.grpc.StatusRuntimeException: UNAVAILABLE: the catalogue", False),
        ("io.grpc.StatusRuntimeException: NOT_FOUND: no such sku", True),
        ("com.shop.BadSku: A-1", True),
        (f"org.pipelineframework.step.NonRetryableException\n{FRAME}Caused by: java.io.IOException", True),
        ("com.shop.SoldOut", None),
        ("com.shop.Unloadable", None),
    ],
)
def test_what_tpf_hid_is_a_crash_only_if_nothing_would_have_made_it_a_refusal(exception, is_refusal):
    found = thrown(f"{IN_STREAM}{exception}\n{FRAME}\n{CLOSED}", origin=Origin.BRIDGE)
    assert (found.is_refusal, found.frames) == (is_refusal, (64,))


def test_an_exception_that_did_not_end_the_stream_settles_nothing():
    assert thrown(f"java.lang.NullPointerException\n{FRAME}", origin=Origin.BRIDGE).is_refusal is None


def test_a_log_is_shown_without_most_of_the_libraries_frames():
    shown = without_library_frames(f"java.lang.Error\n{LIBRARY * 30}{FRAME}{LIBRARY * 30}done", {OWN})
    assert shown == f"java.lang.Error\n{LIBRARY * 2}\t...\n{FRAME}\t...\ndone"
