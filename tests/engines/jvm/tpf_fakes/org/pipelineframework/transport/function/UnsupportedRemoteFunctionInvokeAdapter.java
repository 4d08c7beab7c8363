package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;

public record UnsupportedRemoteFunctionInvokeAdapter<I, O>() implements FunctionInvokeAdapter<I, O> {
    public Multi<O> invoke(Multi<I> input, FunctionTransportContext context) {
        throw new UnsupportedOperationException("no remote adapter");
    }
}
