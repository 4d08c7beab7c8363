package com.amazonaws.services.lambda.runtime;

/** Stands in for Lambda's interface of this name. */
public interface Context {}
