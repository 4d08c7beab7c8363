package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;
import io.smallrye.mutiny.Uni;

public class DefaultUnaryFunctionSinkAdapter<O> implements FunctionSinkAdapter<O, O> {
    public Uni<O> emitMany(Multi<TraceEnvelope<O>> items, FunctionTransportContext context) {
        return items.map(TraceEnvelope::payload).collect().last();
    }
}
