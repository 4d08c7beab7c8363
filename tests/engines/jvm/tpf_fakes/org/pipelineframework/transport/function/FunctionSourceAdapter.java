package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;

public interface FunctionSourceAdapter<E, I> {
    Multi<TraceEnvelope<I>> adapt(E event, FunctionTransportContext context);
}
