package org.pipelineframework.transport.function;

import io.smallrye.mutiny.Multi;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

public class HttpRemoteFunctionInvokeAdapter<I, O> implements FunctionInvokeAdapter<I, O> {
    private final HttpClient client = HttpClient.newHttpClient();

    @SuppressWarnings("unchecked")
    public Multi<O> invoke(Multi<I> input, FunctionTransportContext context) {
        URI url = URI.create(context.attributes().get(FunctionTransportContext.ATTR_TARGET_URL));
        return input.map(item -> {
            var request = HttpRequest.newBuilder(url)
                    .header("Content-Type", "application/json")
                    .POST(HttpRequest.BodyPublishers.ofString(item.toString()));
            var reply = client.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString()).join();
            if (reply.statusCode() != 200) {
                throw new IllegalStateException("the receiver answered " + reply.statusCode());
            }
            return (O) reply.body();
        });
    }
}
