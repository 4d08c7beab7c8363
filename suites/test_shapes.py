"""Each step takes and gives the cardinality, framing and types of its shape."""

from pytest_tpf.api import (
    MUST,
    SHOULD,
    Broken,
    Call,
    Endpoint,
    NotApplicable,
    Only,
    Unverified,
    WireName,
    expect,
    requirement,
)
from pytest_tpf.contract.requirements import Phase
from pytest_tpf.core.edge_inputs import edge_replies, short_streams
from pytest_tpf.core.exploration import explored
from pytest_tpf.core.law import hold
from pytest_tpf.core.learning import learnt
from pytest_tpf.laws import (
    crashes,
    kept_values,
    spelling,
)

from . import sources


@requirement("shapes.callable", MUST, source=sources.SHAPES)
def test_callable(step: Endpoint) -> str:
    """The step can be called: a well-formed request succeeds.

    Why: A step that cannot read any request stops every run of the pipeline.

    Fix: Reproduce the call, and read the function's log.
    """
    if step.discovered.uncallable:
        raise Broken([step.discovered.uncallable])
    return f"it served {step.accepted_reply.call.about}"


@requirement(
    "shapes.short_streams",
    MUST,
    source=sources.SHAPES,
    only=Only(lambda step: step.shape.streams_in, "steps that take a stream"),
)
def test_short_streams(step: Endpoint) -> None:
    """A stream of no items, or of one, is refused or answered in the same form as a longer one.

    Why: Short streams are common in production and rare in tests, and a caller cannot read a special form.

    Fix: Frame one item as a stream of one, and no items as an empty stream.
    """
    step.needs_edge_values()
    replies = short_streams(step)
    expect(replies).without(
        lambda reply: "; ".join(reply.flaws) if reply.succeeded else None,
        f"a {step.shape} reply, or a refusal",
    )


@requirement("shapes.edge_values", SHOULD, source=sources.HTTP, phase=Phase.LATE)
def test_edge_values(step: Endpoint) -> str:
    """An input of the declared types succeeds, or is refused with a 4xx. It never gets a 5xx.

    Why: Callers retry a 5xx, so one odd item is run again and again, and its cause is lost.

    Fix: Validate the input and throw IllegalArgumentException, which TPF answers with 400. To keep a value out of
    the tests, pin the field or give it a range in the settings.
    """
    step.needs_edge_values()
    replies = edge_replies(step)
    if not step.input_type.fields:
        raise Unverified(
            f"no field of its input is known. Supply an input with --tpf-input={step.name}=FILE.json."
        )
    hold(learnt(step), crashes.NO_CRASH_ON_ODD_INPUTS)
    return f"{len(replies)} inputs were sent, and {sum(reply.served for reply in replies)} succeeded"


@requirement(
    "shapes.ordinary_inputs",
    MUST,
    source=sources.HTTP,
    only=Only(lambda step: step.takes_edge_values or not step.is_orchestrator, "each step"),
)
def test_ordinary_inputs(step: Endpoint) -> str:
    """An ordinary input succeeds or is refused. It never crashes the step.

    Why: A name with an accent, a leap day, a long note or a list of 25 comes in the first week, and is then retried
    and lost.

    Fix: Send the input as the finding shows, and read the function's log.
    """
    step.needs_edge_values()
    hold(learnt(step), *crashes.NO_CRASH_ON_ORDINARY_INPUTS)
    return f"{len(explored(step))} inputs were sent"


@requirement("shapes.paths", MUST, source=sources.ROUTES, wires={WireName.REST})
def test_paths(step: Endpoint) -> str:
    """No other step of the same function has the step's path.

    Why: One step hides the other, and the wrong one answers 200.

    Fix: Deploy the two steps as separate functions.
    """
    if step.discovered.collision:
        raise Broken([step.discovered.collision])
    return f"it alone answers at {step.accepted_reply.request.path or '/'}"


@requirement("shapes.same_meaning", MUST, source=sources.SAME_MEANING)
def test_same_meaning(step: Endpoint) -> None:
    """Equivalent requests get the same answer, whatever their field order, white space, escapes or number format.

    Why: Callers, proxies and new versions of a library reformat a request freely, and then its result changes or is
    lost.

    Fix: Read JSON with a parser, compare numbers with compareTo() and times as Instants, and parse media types.
    """
    hold(learnt(step), spelling.SAME_MEANING)


@requirement("shapes.unknown_fields", SHOULD, source=sources.CALLERS, wires=spelling.JSON_WIRES)
def test_unknown_fields(step: Endpoint) -> None:
    """A field that the step does not know is ignored.

    Why: Functions are released one at a time, so a newer step sends fields that an older one has not met.

    Fix: Leave quarkus.jackson.fail-on-unknown-properties off, or the equivalent in your own parser.
    """
    expect(
        step.call(Call(spelling.with_unknown_fields(step), "an unknown field in each object"))
    ).to_succeed()


@requirement("shapes.values_intact", MUST, source=sources.KEPT_VALUES, phase=Phase.LAST)
def test_values_intact(step: Endpoint) -> str:
    """A value that the step passes on, or adds up, keeps every digit and character.

    Why: An id rounded through a double, a time read in the wrong zone, or text in the wrong charset is data loss
    that nothing reports.

    Fix: Keep int64 in a long and decimal in a BigDecimal, times as Instants, and text as UTF-8, in the database too.
    """
    model = learnt(step)
    followed = len(kept_values.followed_fields(model)) + len(model.behaviour.formulas)
    if not (followed or step.settings.keeps):
        raise NotApplicable("no input value is copied to its output or summed")
    hold(model, *kept_values.LAWS)
    return f"{followed} fields were followed through {len(kept_values.plain_successes(step))} calls"
