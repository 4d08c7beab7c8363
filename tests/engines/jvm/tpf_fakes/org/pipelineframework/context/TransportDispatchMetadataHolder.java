package org.pipelineframework.context;

public class TransportDispatchMetadataHolder {
    public static void clear() {}
}
