package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;
import io.smallrye.mutiny.Uni;
import java.util.function.Function;

public record LocalManyToOneFunctionInvokeAdapter<I, O>(
        Function<Multi<I>, Uni<O>> step, String model, String version, BatchingPolicy policy)
        implements FunctionInvokeAdapter<I, O> {
    public Multi<O> invoke(Multi<I> input, FunctionTransportContext context) {
        return step.apply(policy.bound(input)).toMulti();
    }
}
