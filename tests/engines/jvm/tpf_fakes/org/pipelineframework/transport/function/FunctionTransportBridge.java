package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;
import java.time.Duration;

/** Source, step and sink in a row, whatever the shape. */
public class FunctionTransportBridge {
    public static <E, I, O, R> R invokeManyToMany(E event, FunctionTransportContext context,
            FunctionSourceAdapter<E, I> source, FunctionInvokeAdapter<I, O> step, FunctionSinkAdapter<O, R> sink,
            Duration... wait) {
        Multi<O> output = step.invoke(source.adapt(event, context).map(TraceEnvelope::payload), context);
        return sink.emitMany(output.map(item -> context.wrap("Out", item)), context)
                .await().atMost(wait.length > 0 ? wait[0] : Duration.ofSeconds(30));
    }

    public static <E, I, O, R> R invokeOneToOne(E event, FunctionTransportContext context,
            FunctionSourceAdapter<E, I> source, FunctionInvokeAdapter<I, O> step, FunctionSinkAdapter<O, R> sink,
            Duration... wait) {
        return invokeManyToMany(event, context, source, step, sink, wait);
    }

    public static <E, I, O, R> R invokeOneToMany(E event, FunctionTransportContext context,
            FunctionSourceAdapter<E, I> source, FunctionInvokeAdapter<I, O> step, FunctionSinkAdapter<O, R> sink,
            Duration... wait) {
        return invokeManyToMany(event, context, source, step, sink, wait);
    }

    public static <E, I, O, R> R invokeManyToOne(E event, FunctionTransportContext context,
            FunctionSourceAdapter<E, I> source, FunctionInvokeAdapter<I, O> step, FunctionSinkAdapter<O, R> sink,
            Duration... wait) {
        return invokeManyToMany(event, context, source, step, sink, wait);
    }
}
