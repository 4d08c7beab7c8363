package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;
import java.time.Duration;

public record BatchingPolicy(int maxItems, int maxBytes, Duration maxWait, int maxInFlight, BatchOverflowPolicy overflow) {
    public static BatchingPolicy defaultPolicy() {
        return new BatchingPolicy(128, 0, Duration.ZERO, 0, BatchOverflowPolicy.BUFFER);
    }

    <T> Multi<T> bound(Multi<T> items) {
        return items.collect().asList().onItem().transformToMulti(all -> {
            if (all.size() > maxItems && overflow == BatchOverflowPolicy.FAIL) {
                throw new IllegalStateException("overflow");
            }
            return Multi.createFrom().items(all.stream().limit(maxItems));
        });
    }
}
