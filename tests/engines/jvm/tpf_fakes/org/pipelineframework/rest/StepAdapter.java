package org.pipelineframework.rest;

/** The hardening knows a step's route by the package of its superclass. */
public abstract class StepAdapter {}
