package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;
import io.smallrye.mutiny.Uni;

public interface FunctionSinkAdapter<O, R> {
    Uni<R> emitMany(Multi<TraceEnvelope<O>> items, FunctionTransportContext context);
}
