package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;

public record DefaultUnaryFunctionSourceAdapter<I>(String model, String version) implements FunctionSourceAdapter<I, I> {
    public Multi<TraceEnvelope<I>> adapt(I event, FunctionTransportContext context) {
        return Multi.createFrom().item(context.wrap(model, event));
    }
}
