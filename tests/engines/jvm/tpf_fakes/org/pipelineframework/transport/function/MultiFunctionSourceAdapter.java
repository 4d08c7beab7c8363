package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;

public record MultiFunctionSourceAdapter<I>(String model, String version, BatchingPolicy policy)
        implements FunctionSourceAdapter<Multi<I>, I> {
    public Multi<TraceEnvelope<I>> adapt(Multi<I> event, FunctionTransportContext context) {
        return policy.bound(event).map(item -> context.wrap(model, item));
    }
}
