"""Finds each step in a release that is running, or that this run starts."""

from collections.abc import Iterator
from itertools import chain

from pytest_tpf.calls.call import Call
from pytest_tpf.calls.endpoint import Endpoint, Reply
from pytest_tpf.calls.outcomes import CannotJudge, NotApplicable, Undeliverable
from pytest_tpf.calls.reply import summary
from pytest_tpf.calls.run import Run
from pytest_tpf.contract.shapes import ORCHESTRATOR, PROBE, WireName, name_key
from pytest_tpf.discovery.deployment import Deployment
from pytest_tpf.discovery.description import openapi_at
from pytest_tpf.discovery.inputs import Input, Outputs, likely_inputs
from pytest_tpf.discovery.known_deployment import KnownDeployment
from pytest_tpf.discovery.layout import Place
from pytest_tpf.discovery.search import is_web_page
from pytest_tpf.discovery.unique_fields import make_repeatable, with_new_ids
from pytest_tpf.errors import SetupError
from pytest_tpf.pipeline.acting import has_real_effects, irreversible_action, undeclared_actors
from pytest_tpf.release.baseline import LiveBaseline
from pytest_tpf.release.matching import ADDED, Found, has_guessed_wire, new_step, settle_wire, uncompared
from pytest_tpf.report.text import some_of
from pytest_tpf.settings import Settings, WitnessSettings
from pytest_tpf.wires import WIRES

_NO_SUCH_ROUTE = (404, 405, 501)
_MAY_BE_PRODUCTION = "The old release may be production."


def find_live(deployment: Deployment, old: KnownDeployment, run: Run) -> Found:
    found: Found = {}
    outputs = Outputs()
    old.launch(
        (one.name, one.wire) for one in deployment.endpoints if not _why_not_to_call(one, deployment, old)
    )
    for step in deployment.endpoints:
        if reason := _why_not_to_call(step, deployment, old):
            found[step] = uncompared(step, reason)
        elif place := old.ready_place(step.name, step.wire):
            # As it started, it may have shown that it can get round the sandbox.
            reason = _why_not_to_call(step, deployment, old)
            found[step] = uncompared(step, reason) if reason else _located(outputs, step, place, run)
        elif old.targets.repository:
            found[step] = NotApplicable(ADDED)
        else:
            found[step] = uncompared(
                step, f"its old release has no target. Add --tpf-against={step.name}=TARGET."
            )
    olds = {step: one.endpoint for step, one in found.items() if isinstance(one, LiveBaseline)}
    harmless = [one for one in deployment.endpoints if not _why_it_may_act(one, deployment, old)]
    # Every pipeline has an orchestrator at the same path, so that alone does not show that it is this one.
    telling = [step for step in harmless if not step.is_orchestrator] or harmless
    if telling and olds.keys().isdisjoint(telling):
        reasons = some_of((f"{step.name}: {why}" for step, why in found.items()), 2, "; ")
        raise SetupError(f"no step can be compared. Is that this pipeline, and is it up? {reasons}")
    for step, theirs in olds.items():
        theirs.pipeline_steps = [olds[one] for one in step.pipeline_steps if one in olds]
    for step, theirs in olds.items():
        theirs.first_step = olds.get(step.first_step) if step.first_step else None
    names = set(map(name_key, [*deployment.step_names, ORCHESTRATOR, PROBE]))
    listed = [*filter(None, old.targets.functions), *(old.pipeline.step_names if old.pipeline else ())]
    described = _only_in_openapi(deployment, list(olds.values()), run.settings)
    if removed := [*(name for name in listed if name_key(name) not in names), *(described or ())]:
        deployment.notes.append(f"Only the old release has {some_of(removed, 12)}.")
    if same := [step.name for step, theirs in olds.items() if _is_same_url(step, theirs)]:
        deployment.notes.append(f"The old release has the same URL as the new one for {some_of(same, 6)}.")
    is_known = old.pipeline is not None or described is not None
    absent = [step for step, one in found.items() if isinstance(one, NotApplicable)]
    return found | {step: new_step(step, removed, is_known) for step in absent}


def _located(outputs: Outputs, new: Endpoint, place: Place, run: Run) -> LiveBaseline | Exception:
    """The old step is sent only inputs that the new one takes, or that look as valid."""
    if new.is_orchestrator and not new.discovered.reply:
        return uncompared(new, "the new release accepts no input that could be sent to the old")
    found: Exception = NotApplicable(ADDED)
    for wire, path in _ways_to_call(new, place):
        old = Endpoint(WIRES[wire](new.codec.step, path), place.function, new.settings, f"{new.label}@old")
        old.unique_fields, old.fans_out = list(new.unique_fields), new.fans_out
        try:
            if _is_there(outputs, old, new):
                found = uncompared(new, "its old release accepted no input that was tried")
        except CannotJudge as why:
            raise SetupError(str(why)) from None
        make_repeatable(old)
        if old.discovered.reply:
            settle_wire(new, wire)
            return LiveBaseline(old, None, wire)
    return found


def _is_there(outputs: Outputs, old: Endpoint, new: Endpoint) -> bool:
    is_there = False
    answers: list[Reply] = []
    for given in _inputs(outputs, old, new, answers):
        try:
            reply = old.attempt(Call(old.payload_of(given.items), f"a valid call ({given.source})"))
        except Undeliverable:
            continue
        if reply.from_platform and reply.http not in _NO_SUCH_ROUTE:
            cause = old.masked(reply.response.cause or summary(reply.response))
            raise CannotJudge(f"the platform answered in place of {old.function.target.label}: {cause}")
        reply = (reply.http == 409 and with_new_ids(reply)) or reply
        # A sandboxed one may refuse what the new one takes, and its refusals lead to an input as the new one's did.
        answers += [reply] * old.run.settings.is_confined(old.name)
        is_there |= reply.http not in _NO_SUCH_ROUTE and not is_web_page(reply)
        if reply.served and not reply.flaws:
            old.discovered.reply, old.discovered.is_generated = reply, given.is_generated
            outputs.add(old.codec.step, reply.items)
            return True
    return is_there


def _inputs(outputs: Outputs, old: Endpoint, new: Endpoint, answers: list[Reply]) -> Iterator[Input]:
    found = new.discovered
    accepted = [Input(tuple(found.reply.sent_items), found.source, found.is_generated)] if found.reply else []
    # A refusal inside the pipeline can start a retry storm (K13).
    dictionary = old.run.dictionaries.get(old.name) or new.run.dictionaries.get(new.name)
    others = (
        ()
        if new.is_orchestrator
        else likely_inputs(new.codec.step, new.settings, outputs, answers, dictionary)
    )
    return chain(accepted, others)


def _ways_to_call(new: Endpoint, place: Place) -> list[tuple[WireName, str]]:
    """Wires and paths, the likeliest first. A release may have gained or lost its HTTP bridge."""
    if place.function.target.bare_events:
        return [(WireName.INVOKE, "")]
    wires = [WireName.REST if new.function.target.bare_events else new.wire]
    wires += [WireName.REST] if has_guessed_wire(new) else []
    paths = [place.route] if place.route else [new.path, *new.codec.step.routes]
    return list(dict.fromkeys((wire, path) for wire in wires for path in paths if path or wire is new.wire))


def run_beside(run: Run, most_calls: int) -> Run:
    """The old release has a log and a cap of its own, so that nothing that it does counts against the new one."""
    dependencies = {name: one for name, one in run.settings.dependencies.items() if not one.listen}
    old = Run(run.settings.model_copy(update={"witness": WitnessSettings(), "dependencies": dependencies}))
    old.secrets, old.cited, old.id_prefix = run.secrets, run.cited, f"{run.id_prefix}old-"
    old.effect_budgets, old.tracers, old.credentials = run.effect_budgets, run.tracers, run.credentials
    old.is_old_release = True
    old.limits.max_calls, old.limits.stopped = most_calls, run.limits.stopped
    return old


def _why_it_may_act(step: Endpoint, deployment: Deployment, old: KnownDeployment) -> str | None:
    """--tpf-harmless covers an old release that we start with the same settings, and no deployed one."""
    assert deployment.pipeline
    settings, specs = step.run.settings, old.targets.functions
    spec = next((spec for name, spec in specs.items() if name_key(name or "") == name_key(step.name)), None)
    spec = spec or specs.get(None)
    is_deployed = spec and not (spec.is_ours_to_start or old.targets.reference)
    reached = [step.name, *(deployment.pipeline.step_names if step.is_orchestrator else ())]
    if settings.harmless:
        reached = reached if is_deployed else []
    else:
        # The sandbox may hold the new release's step, and not the old one's.
        reached = [name for name in reached if settings.is_confined(name) and not old.confines(name)]
    if (step.effects and (is_deployed or step.is_orchestrator)) or any(
        settings.for_step(name).acts for name in reached
    ):
        return f"a call to it has side effects. {_MAY_BE_PRODUCTION} Write [[steps.{step.name}.examples]] for it."
    for name in filter(irreversible_action, undeclared_actors(reached, settings)):
        return (
            f"{name} {irreversible_action(name)}, judging by its name. {_MAY_BE_PRODUCTION} "
            f"If that is not real there either, set side_effects = false under [steps.{name}]."
        )
    return None


def _why_not_to_call(step: Endpoint, deployment: Deployment, old: KnownDeployment) -> str | None:
    if reason := _why_it_may_act(step, deployment, old):
        return reason
    if not step.is_orchestrator:
        return None
    settings = step.run.settings
    is_held = (
        has_real_effects(settings, name) or own.skip or own.fields for name, own in settings.steps.items()
    )
    if step.witness and any(is_held):
        return f"only the witness proxy can apply the steps' settings to a run. {_MAY_BE_PRODUCTION}"
    spec = old.targets.functions.get(ORCHESTRATOR) or old.targets.functions.get(None)
    return (
        "an old orchestrator that is started here has no URLs for its steps"
        if spec and spec.is_ours_to_start
        else None
    )


def _only_in_openapi(deployment: Deployment, olds: list[Endpoint], settings: Settings) -> list[str] | None:
    """None where the old release does not describe itself."""
    assert deployment.pipeline
    routes = {route.rstrip("/") for step in deployment.pipeline.steps for route in step.routes}
    functions = dict.fromkeys(old.function for old in olds if old.function.runs_tpf)
    documents = list(filter(None, (openapi_at(Place(function), settings) for function in functions)))
    if not documents:
        return None
    return [
        step.name
        for document in documents
        for step in document.steps
        if routes.isdisjoint(route.rstrip("/") for route in step.routes)
    ]


def _is_same_url(new: Endpoint, old: Endpoint) -> bool:
    return new.function.is_url and new.function.target.label == old.function.target.label
