package org.pipelineframework.step;

/** Stands in for TPF's class of this name, which the host throws on cue. */
public class NonRetryableException extends RuntimeException {
    public NonRetryableException(String message) {
        super(message);
    }

    public NonRetryableException(String message, Throwable cause) {
        super(message, cause);
    }
}
