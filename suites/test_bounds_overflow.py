"""Overflow policies at the bridge's source, collector and sink, seen through the probe."""

from collections.abc import Callable, Iterator
from functools import partial

from hypothesis import strategies as st

from pytest_tpf.api import MUST, SHOULD, NotApplicable, Shape, requirement, shared
from pytest_tpf.calls.probe import Probe
from pytest_tpf.contract.jsonvalue import Json, show
from pytest_tpf.contract.probe import Batching, Case, CaseResult, Overflow, Script, Stage
from pytest_tpf.contract.shapes import DEFAULT_MAX_ITEMS
from pytest_tpf.protocol.probe_study import Flaw, Scenario, Study

from . import sources

# The shape in which each stage is met with no other in the way.
_SHAPES: dict[Stage, Shape] = {
    "source": Shape.STREAMING_STREAMING,
    "collector": Shape.STREAMING_UNARY,
    "sink": Shape.UNARY_STREAMING,
}
_POLICIES: tuple[Overflow, ...] = ("FAIL", "DROP", "BUFFER")
_LIMITS = st.fixed_dictionaries({"limit": st.integers(2, 12) | st.just(1), "excess": st.integers(2, 20)})


def _numbered(count: int) -> list[Json]:
    return [{"n": n} for n in range(count)]


def overflow_case(request_id: str, stage: Stage, batching: Batching | None, sent: int) -> Case:
    return Case(
        shape=_SHAPES[stage],
        request_id=request_id,
        items=_numbered(1 if stage == "sink" else sent),
        batching=batching,
        script=Script(emit=sent if stage == "sink" else None),
    )


def _sent(case: Case) -> list[Json]:
    return case.items if case.script.emit is None else _numbered(case.script.emit)


def _kept(case: Case, run: CaseResult) -> list[Json]:
    return run.returned if case.shape.streams_out else run.step_saw


def _limit(case: Case) -> int:
    return case.batching.max_items if case.batching else DEFAULT_MAX_ITEMS


def keeps_all(case: Case, run: CaseResult) -> str | None:
    kept, sent = _kept(case, run), _sent(case)
    if len(kept) != len(sent):
        return f"success with {len(kept)} of {len(sent)} items"
    return None if sorted(map(show, kept)) == sorted(map(show, sent)) else f"the items {show(kept)}"


def fails(case: Case, run: CaseResult) -> str | None:
    return f"success with {len(_kept(case, run))} of {len(_sent(case))} items" if run.error is None else None


def drops_only_the_excess(case: Case, run: CaseResult) -> str | None:
    kept = list(map(show, _kept(case, run)))
    if len(kept) < _limit(case):
        return keeps_all(case, run)
    is_a_part = len(set(kept)) == len(kept) and set(kept) <= set(map(show, _sent(case)))
    return None if is_a_part else f"the items {show(_kept(case, run))}"


def keeps_all_or_fails(case: Case, run: CaseResult) -> Flaw | None:
    if run.error is None and (loss := keeps_all(case, run)):
        return Flaw(loss, "K1" if len(_kept(case, run)) == _limit(case) else None)
    return None


def _cases(probe: Probe, drawn: Json, overflow: Overflow, counts: set[int]) -> Iterator[tuple[str, Case]]:
    for sent in sorted(counts, key=lambda count: abs(count - drawn["limit"])):
        for stage in _SHAPES:
            batching = Batching(stage=stage, max_items=drawn["limit"], overflow=overflow)
            about = f"{sent} items to the {stage}, under {overflow} with a limit of {drawn['limit']}"
            yield about, overflow_case(probe.request_id("1"), stage, batching, sent)


def _within_limit(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    for overflow in _POLICIES:
        for about, case in _cases(probe, drawn, overflow, {0, drawn["limit"] - 1, drawn["limit"]}):
            yield Scenario(about, [case], "every item", partial(keeps_all, case))


def _above_limit(
    overflow: Overflow,
    expected: str,
    judge: Callable[[Case, CaseResult], Flaw | str | None],
    probe: Probe,
    drawn: Json,
) -> Iterator[Scenario]:
    limit = drawn["limit"]
    controls = {case.shape: case for _, case in _cases(probe, drawn, overflow, {limit})}
    for about, case in _cases(probe, drawn, overflow, {limit + 1, limit + drawn["excess"]}):
        # A failure above the limit shows something only if there is none at the limit.
        yield Scenario(
            about,
            [controls[case.shape], case],
            expected,
            lambda _, run, case=case: judge(case, run),
            may_fail=int(overflow != "DROP"),
        )


_fail = partial(_above_limit, "FAIL", "a failure", fails)
_drop = partial(
    _above_limit, "DROP", "success, with as many of the items as the limit", drops_only_the_excess
)


def _buffer(probe: Probe, drawn: Json) -> Iterator[Scenario]:
    expected = "every item, or a failure"
    usual = overflow_case(probe.request_id("1"), "sink", None, DEFAULT_MAX_ITEMS + 1)
    about = f"{DEFAULT_MAX_ITEMS + 1} items to the sink, under the default policy"
    yield Scenario(about, [usual], expected, partial(keeps_all_or_fails, usual), may_fail=1)
    yield from _above_limit("BUFFER", expected, keeps_all_or_fails, probe, drawn)


@shared
def _study(probe: Probe) -> Study:
    return Study(probe, [_within_limit, _fail, _drop, _buffer], _LIMITS, probe.by_depth(1, 3, 15))


@requirement("bounds.within_limit", MUST, source=sources.SHAPES, of="probe")
def test_within_limit(probe: Probe) -> str:
    """Up to its limit, the source, the collector and the sink keep every item, under every overflow policy.

    Why: A full batch is an ordinary one. An off-by-one error in the limit loses its last item, or fails it.

    Fix: Apply the overflow policy only to more than maxItems items.
    """
    return _study(probe).confirm(_within_limit)


@requirement("bounds.overflow_fail", MUST, source=sources.SHAPES, of="probe")
def test_overflow_fail(probe: Probe) -> str:
    """Under FAIL, more items than the limit fail the invocation.

    Why: FAIL is how a team makes sure that no item is silently lost.

    Fix: Read one item more than maxItems, and fail if it comes.
    """
    return _study(probe).confirm(_fail)


@requirement("bounds.overflow_drop", MUST, source=sources.SHAPES, of="probe")
def test_overflow_drop(probe: Probe) -> str:
    """Under DROP the invocation succeeds, and only items beyond the limit are lost.

    Why: A team that chose DROP gave up the excess: not the batch, nor any part of what fits.

    Fix: Keep maxItems items, and go on with those.
    """
    return _study(probe).confirm(_drop)


@requirement("bounds.overflow_buffer", SHOULD, source=sources.BOUNDED_WAITS, of="probe")
def test_overflow_buffer(probe: Probe) -> str:
    """Under BUFFER, the default, more items than the limit are all kept or fail the invocation.

    Why: Nobody who asks for a buffer expects truncation. A step that streams through this bridge silently loses items.

    Fix: Give the bridge a BatchingPolicy with overflow FAIL, and a limit that your largest batch fits.
    """
    if probe.is_bridge_unused:
        # Stock TPF cuts here (K1), and the team could do nothing about a warning.
        raise NotApplicable("every step is served on the rest wire, which has no such buffer")
    return _study(probe).confirm(_buffer)
