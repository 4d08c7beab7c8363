package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;
import java.util.function.Function;

public record LocalManyToManyFunctionInvokeAdapter<I, O>(Function<Multi<I>, Multi<O>> step, String model, String version)
        implements FunctionInvokeAdapter<I, O> {
    public Multi<O> invoke(Multi<I> input, FunctionTransportContext context) {
        return step.apply(input);
    }
}
