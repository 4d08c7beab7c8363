package org.pipelineframework.transport.function;

public record TraceEnvelope<T>(String traceId, String itemId, String idempotencyKey, T payload) {}
