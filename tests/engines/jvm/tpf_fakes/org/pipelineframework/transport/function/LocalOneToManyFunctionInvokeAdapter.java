package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;
import java.util.function.Function;

public record LocalOneToManyFunctionInvokeAdapter<I, O>(Function<I, Multi<O>> step, String model, String version)
        implements FunctionInvokeAdapter<I, O> {
    public Multi<O> invoke(Multi<I> input, FunctionTransportContext context) {
        return input.concatMap(step);
    }
}
