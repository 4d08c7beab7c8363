"""Each normative statement of TPF's guide "AWS Lambda Platform", in our words, and what checks it.

A statement has the ids of its requirements, or the reason why none can check it.
"""

STATEMENTS: dict[str, dict[str, tuple[str, ...] | str]] = {
    "What TPF supports": {
        "FUNCTION mode needs the REST transport": ("build.platform",),
        "All four step shapes work in FUNCTION mode": (
            "shapes.callable",
            "shapes.reply",
            "shapes.short_streams",
        ),
        "Checkpoint publication and subscription are not available": ("build.no_checkpoints",),
    },
    "Extensions and handlers": {
        "quarkus-amazon-lambda is required": ("build.lambda_extension",),
        "The HTTP bridges lie outside the canonical path": ("build.lambda_extension",),
        "Generated handlers take the input type and give the output type": ("shapes.reply", "shapes.types"),
        "Handlers delegate to the generated resources": "It is how the code is arranged. Its effects are in `shapes`.",
        "One handler is chosen where a module has several": ("build.handler",),
        "X-Ray needs quarkus-amazon-lambda-xray": ("build.xray",),
    },
    "Transport and invocation contracts": {
        "An envelope carries lineage, the payload's model and the key": (
            "shapes.reply",
            "idempotency.lineage",
            "idempotency.bridge_lineage",
        ),
        "The invocation mode defaults to LOCAL": ("bounds.local_default",),
        "Target runtime, module and handler are optional metadata": "They are optional, and change nothing on a wire.",
        "REMOTE with no remote adapter is treated as local": (
            "TPF fails such a call, and later editions of the guide say so. A check would fail every deployment."
        ),
    },
    "Protobuf-over-HTTP": {
        "PROTOBUF_HTTP_V1 takes effect only under REMOTE, where JSON is the default": (
            "bounds.remote_protocol",
        ),
        "A success is application/x-protobuf: a BytesValue around UTF-8 JSON": ("shapes.reply",),
        "A failure is a google.rpc.Status": ("errors.status", "errors.status_code", "errors.status_details"),
        "Dispatch metadata travels in the canonical headers": (
            "orchestration.headers_forwarded",
            "orchestration.retry_attempt",
            "headers.letter_case",
        ),
        "The parent item id is optional": ("headers.optional",),
        "The correlation id does not change after ingress": (
            "headers.correlation",
            "orchestration.headers_forwarded",
        ),
        "The deadline is absolute, in epoch milliseconds": (
            "deadlines.absolute",
            "deadlines.expired",
            "deadlines.far_off",
        ),
        "A missing or malformed header gets a deterministic 4xx": (
            "headers.missing",
            "headers.blank",
            "headers.same_refusal",
        ),
        "Header values are validated, numbers too": (
            "headers.malformed_numbers",
            "headers.negative_numbers",
            "headers.repeated",
            "headers.oversized",
        ),
        "A payload that does not conform gets a 4xx, and only a server's own failure a 5xx": (
            "errors.client_errors",
            "errors.no_false_success",
            "shapes.edge_values",
        ),
        "TLS stays in place": ("build.https",),
        "Gateway or signature validation stays in place": (
            "Who may call a function is the team's choice, and no call is made without the credentials given."
        ),
    },
    "Ids and idempotency": {
        "Business ids belong to the application, and transport ids are opaque to it": (
            "idempotency.business_ids",
            "idempotency.isolation",
        ),
        "The application and its data layer do the real deduplication": "It needs the team's data and business rules.",
        "CONTEXT_STABLE is the default, and gives deterministic keys": (
            "idempotency.context_stable",
            "idempotency.stable_keys",
            "idempotency.distinct_keys",
            "orchestration.retry_key",
        ),
        "EXPLICIT uses the caller's key": ("idempotency.explicit_key",),
        "EXPLICIT with no key warns, and falls back to CONTEXT_STABLE": (
            "idempotency.explicit_fallback",
            "idempotency.fallback_warning",
        ),
        "RANDOM is an alias of CONTEXT_STABLE": ("idempotency.random_alias",),
    },
    "Failure semantics": {
        "A step's failure fails that invocation": (
            "errors.no_false_success",
            "errors.recovers",
            "bounds.bridge_failure",
            "orchestration.failure_reported",
        ),
        "One-to-many gives a list, and keeps transport metadata": ("bounds.output", "idempotency.lineage"),
        "Collecting, ingress and sinks are bounded": (
            "bounds.input",
            "bounds.within_limit",
            "bounds.overflow_fail",
            "bounds.overflow_drop",
            "bounds.overflow_buffer",
        ),
        "The bridge does not retry; retries follow the configuration": (
            "bounds.no_bridge_retry",
            "orchestration.retry_limit",
        ),
    },
    "Backpressure and bounded waits": {
        "Inside a runtime, reactive demand and overflow strategies apply": (
            "Lambda buffers the request and the reply, so no demand crosses a function's boundary to be seen."
        ),
        "Across runtimes, pacing is bounded by Lambda's concurrency and the event source": (
            "It is AWS's behaviour. Throttling is waited out and counted, and never judged."
        ),
        "The Lambda timeout is finite, and covers latency and the retry budget": ("build.lambda_timeout",),
        "Start-up waits are bounded": ("build.startup_timeout",),
        "Retries and back-off are bounded": ("build.retries", "orchestration.retry_limit"),
        "Waits at function boundaries are bounded": (
            "deadlines.bounded",
            "bounds.bridge_wait",
            "orchestration.stalled_step",
        ),
    },
}
