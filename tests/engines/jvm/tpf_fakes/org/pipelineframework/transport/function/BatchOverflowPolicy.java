package org.pipelineframework.transport.function;

public enum BatchOverflowPolicy { FAIL, DROP, BUFFER }
