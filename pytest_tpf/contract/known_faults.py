"""Faults that every team on stock TPF has, whatever its own code does.

Each was measured, and its workaround followed, on release 26.4.4 or TPF's main of August 2026.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class KnownFault:
    id: str
    summary: str
    # What to do by hand. Where `pytest-tpf harden` removes the fault, it is about the part that is left, if any.
    advice: str = ""
    removed_by_harden: bool = False
    # Whether it hides the cause of a failure, which may then be the team's own.
    hides_cause: bool = False
    # What is left of it where the function's log shows that cause.
    with_cause_seen: str = ""

    @property
    def explained(self) -> "KnownFault":
        return replace(self, summary=self.with_cause_seen, hides_cause=False) if self.hides_cause else self

    @property
    def workaround(self) -> str:
        command = "Run `pytest-tpf harden`, and rebuild." if self.removed_by_harden else ""
        return f"{command} {self.advice}".strip()

    @property
    def blame(self) -> str:
        return f"not known ({self.id})" if self.hides_cause else f"TPF's own ({self.id})"


_MOVE_TO_REST = (
    "To move a step to rest, replace quarkus-amazon-lambda with quarkus-amazon-lambda-http, remove "
    "quarkus.lambda.handler, compile with -Apipeline.function.httpBridge=true, and call it over HTTP."
)

KNOWN_FAULTS = {
    fault.id: fault
    for fault in (
        KnownFault(
            "K1",
            "The function bridge keeps the first 128 items and reports success.",
            f"Steps on the rest wire do not use that bridge, and are safe. {_MOVE_TO_REST}",
        ),
        KnownFault(
            "K2",
            "Generated handlers with streaming input cannot read any event.",
            f"Serve the step on the rest wire. {_MOVE_TO_REST} A many-to-many step then meets K3.",
        ),
        KnownFault(
            "K3",
            "The generated many-to-many route cannot read its request, and answers 500.",
            "An orchestrator still cannot call a many-to-many step. If one must, split the step into a many-to-one "
            "step that gives one object with a list, and a one-to-many step that emits that list. The two get the "
            "same path, so follow K4's workaround too.",
            removed_by_harden=True,
        ),
        KnownFault(
            "K4",
            "Two steps in one module can get the same path, and one hides the other.",
            "Deploy the two steps as separate functions, or compile the steps and the orchestrator with "
            "-Apipeline.rest.naming.strategy=LEGACY.",
        ),
        KnownFault(
            "K5",
            "A request that cannot be read gets 500, so callers retry what cannot succeed.",
            removed_by_harden=True,
        ),
        KnownFault(
            "K6", "Unparsable or overflowing numbers in dispatch headers are ignored.", removed_by_harden=True
        ),
        KnownFault(
            "K7",
            "A value of the wrong type gets 400 with no body, even when a Status was asked for.",
            removed_by_harden=True,
        ),
        KnownFault("K8", "Plain-text errors can carry the media type of a success.", removed_by_harden=True),
        KnownFault(
            "K9",
            "The Status for an unexpected failure holds the exception's own message.",
            removed_by_harden=True,
        ),
        KnownFault(
            "K10",
            "A step failed inside its output stream, and TPF hid why: a fair refusal and a crash both become the "
            "Lambda bridge's own 500.",
            removed_by_harden=True,
            hides_cause=True,
            with_cause_seen="A refusal inside a step's output stream becomes the Lambda bridge's own 500, so "
            "callers retry what cannot succeed.",
        ),
        KnownFault(
            "K11",
            "A non-retryable or unavailable failure is 412 or 503 with a Status, and 500 without one.",
            removed_by_harden=True,
        ),
        KnownFault(
            "K12",
            "The orchestrator repeats x-tpf-retry-attempt unchanged on a retry.",
            "Have the pipeline's caller send x-tpf-idempotency-key, as TPF adds none. Every step and item of a run "
            "gets that one key, so recognise a retry by the key, the step and the item's own id together.",
        ),
        KnownFault(
            "K13",
            "The orchestrator's retries multiply, and steps that had succeeded run again.",
            "Make every step safe to run again, and set pipeline.defaults.retry-limit=1 in the orchestrator. "
            "On TPF's main of August 2026, 0 ends all retries. Do not set 0 on 26.4.4, where a pipeline with a "
            "one-to-many step then fails on every run.",
        ),
        KnownFault("K14", "A step's 400 reaches the orchestrator's caller as 500.", removed_by_harden=True),
        KnownFault(
            "K15",
            "After an event with no data in a step's stream, the orchestrator drops items and reports success.",
            "Send no keep-alive comments, empty events or spare blank lines from the step, or from a proxy in front "
            "of it. TPF's generated routes send none.",
        ),
    )
}
