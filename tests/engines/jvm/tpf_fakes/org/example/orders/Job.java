package org.example.orders;

import io.grpc.Status;
import jakarta.ws.rs.NotSupportedException;
import jakarta.ws.rs.WebApplicationException;
import jakarta.ws.rs.core.Response;
import java.util.List;
import org.jboss.resteasy.reactive.ClientWebApplicationException;
import org.pipelineframework.step.NonRetryableException;

/** A request that names the exception to throw, and then its causes. */
public record Job(int count, List<String> failures) {
    Job run() {
        if (failures != null) {
            throw failure(0);
        }
        return this;
    }

    private RuntimeException failure(int depth) {
        if (depth == failures.size()) {
            return null;
        }
        String[] words = failures.get(depth).split(" ");
        String text = "secret-" + depth;
        RuntimeException cause = failure(depth + 1);
        return switch (words[0]) {
            case "invalid" -> new IllegalArgumentException(text, cause);
            case "final" -> new NonRetryableException(text, cause);
            case "crash" -> new IllegalStateException(text, cause);
            case "teams-own" -> new ArithmeticException(text);
            case "unsupported" -> new NotSupportedException(text, downstream("415").build());
            case "with-body" -> new WebApplicationException(text, downstream(words[1]).entity(text).build());
            case "client" -> new ClientWebApplicationException(text, downstream(words[1]).entity(text).build());
            default -> Status.Code.valueOf(words[0]).toStatus().withDescription(text).asRuntimeException();
        };
    }

    private static Response.ResponseBuilder downstream(String status) {
        return Response.status(Integer.parseInt(status)).header("X-Upstream", "secret-host");
    }
}
