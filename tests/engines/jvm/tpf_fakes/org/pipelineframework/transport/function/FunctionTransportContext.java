package org.pipelineframework.transport.function;

import java.util.Map;
import java.util.logging.Logger;

public record FunctionTransportContext(String requestId, Map<String, String> attributes) {
    public static final String ATTR_IDEMPOTENCY_POLICY = "tpf.idempotency.policy";
    public static final String ATTR_IDEMPOTENCY_KEY = "tpf.idempotency.key";
    public static final String ATTR_INVOCATION_MODE = "tpf.function.invocation.mode";
    public static final String ATTR_TRANSPORT_PROTOCOL = "tpf.transport.protocol";
    public static final String ATTR_TARGET_URL = "tpf.function.target.url";

    public static FunctionTransportContext of(String id, String function, String stage, Map<String, String> attributes) {
        return new FunctionTransportContext(id, attributes);
    }

    <T> TraceEnvelope<T> wrap(String model, T payload) {
        if (attributes.containsKey(ATTR_IDEMPOTENCY_POLICY) && !attributes.containsKey(ATTR_IDEMPOTENCY_KEY)) {
            Logger.getLogger(getClass().getName()).warning("no key for " + model);
        }
        return new TraceEnvelope<>(requestId, model, attributes.getOrDefault(ATTR_IDEMPOTENCY_KEY, requestId), payload);
    }
}
