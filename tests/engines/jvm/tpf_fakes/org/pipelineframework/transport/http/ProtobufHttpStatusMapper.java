package org.pipelineframework.transport.http;

import com.google.rpc.Code;
import com.google.rpc.Status;
import io.grpc.StatusRuntimeException;
import jakarta.ws.rs.NotFoundException;
import java.util.Map;
import org.pipelineframework.step.NonRetryableException;

/** As in TPF, the root cause alone gives the code and the message. */
public class ProtobufHttpStatusMapper {
    private static final Map<Code, Integer> HTTP = Map.of(
            Code.INVALID_ARGUMENT, 400, Code.PERMISSION_DENIED, 403, Code.NOT_FOUND, 404, Code.ALREADY_EXISTS, 409,
            Code.FAILED_PRECONDITION, 412, Code.RESOURCE_EXHAUSTED, 429, Code.UNAVAILABLE, 503,
            Code.DEADLINE_EXCEEDED, 504);

    public static Status fromThrowable(Throwable failure, String executionId, String resource) {
        if (failure.getCause() != null) {
            return fromThrowable(failure.getCause(), executionId, resource);
        }
        if (failure instanceof StatusRuntimeException grpc) {
            return status(Code.valueOf(grpc.getStatus().getCode().name()), grpc.getStatus().getDescription());
        }
        Code code = failure instanceof IllegalArgumentException ? Code.INVALID_ARGUMENT
                : failure instanceof NonRetryableException ? Code.FAILED_PRECONDITION
                : failure instanceof NotFoundException ? Code.NOT_FOUND
                : Code.INTERNAL;
        return status(code, failure.getMessage());
    }

    public static int toHttpStatus(Status status) {
        return HTTP.getOrDefault(Code.forNumber(status.getCode()), 500);
    }

    private static Status status(Code code, String message) {
        return Status.newBuilder().setCode(code.getNumber()).setMessage(String.valueOf(message)).build();
    }
}
