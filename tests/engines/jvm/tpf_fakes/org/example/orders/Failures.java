package org.example.orders;

import jakarta.ws.rs.core.Response;
import org.jboss.resteasy.reactive.server.ServerExceptionMapper;

/** Takes the place of the plain function's mapper: a team's own, for one of its exceptions. */
public class Failures {
    @ServerExceptionMapper
    public Response failed(ArithmeticException failure) {
        return Response.status(422).type("text/plain").entity("the team's own words").build();
    }
}
