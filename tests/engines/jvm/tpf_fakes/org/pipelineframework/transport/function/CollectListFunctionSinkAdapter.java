package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;
import io.smallrye.mutiny.Uni;
import java.util.List;

public record CollectListFunctionSinkAdapter<O>(BatchingPolicy policy) implements FunctionSinkAdapter<O, List<O>> {
    public Uni<List<O>> emitMany(Multi<TraceEnvelope<O>> items, FunctionTransportContext context) {
        return policy.bound(items).map(TraceEnvelope::payload).collect().asList();
    }
}
