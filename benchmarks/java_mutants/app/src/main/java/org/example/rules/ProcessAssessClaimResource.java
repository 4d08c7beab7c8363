package org.example.rules;

import jakarta.validation.Valid;
import jakarta.validation.constraints.NotNull;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;

@Path("/api/v1/assessment")
public class ProcessAssessClaimResource {
    @POST
    public Claims.Assessment process(@NotNull @Valid Claims.Claim input) {
        return Claims.process(input);
    }
}
