package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;

public record InvocationModeRoutingFunctionInvokeAdapter<I, O>(
        FunctionInvokeAdapter<I, O> local, FunctionInvokeAdapter<I, O> remote)
        implements FunctionInvokeAdapter<I, O> {
    public Multi<O> invoke(Multi<I> input, FunctionTransportContext context) {
        boolean isRemote = "REMOTE".equals(context.attributes().get(FunctionTransportContext.ATTR_INVOCATION_MODE));
        return (isRemote ? remote : local).invoke(input, context);
    }
}
