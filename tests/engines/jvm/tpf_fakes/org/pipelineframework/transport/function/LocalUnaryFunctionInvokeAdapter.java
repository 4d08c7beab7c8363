package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;
import io.smallrye.mutiny.Uni;
import java.util.function.Function;

public record LocalUnaryFunctionInvokeAdapter<I, O>(Function<I, Uni<O>> step, String model, String version)
        implements FunctionInvokeAdapter<I, O> {
    public Multi<O> invoke(Multi<I> input, FunctionTransportContext context) {
        return input.onItem().transformToUniAndConcatenate(step::apply);
    }
}
