package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;

public interface FunctionInvokeAdapter<I, O> {
    Multi<O> invoke(Multi<I> input, FunctionTransportContext context);
}
