package org.example.rules;

import jakarta.ws.rs.WebApplicationException;
import jakarta.ws.rs.core.Response;

final class Refusal extends WebApplicationException {
    Refusal(String why) {
        super(Response.status(400).type("text/plain").entity(why).build());
    }
}
