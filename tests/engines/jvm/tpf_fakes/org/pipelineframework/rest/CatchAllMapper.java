package org.pipelineframework.rest;

import jakarta.ws.rs.core.Response;
import org.jboss.resteasy.reactive.server.ServerExceptionMapper;

/** As in TPF, a mapper for every exception, which the hardening must outrank. */
public class CatchAllMapper {
    @ServerExceptionMapper
    public Response failed(Exception failure) {
        return Response.status(500).entity("not hardened").build();
    }
}
