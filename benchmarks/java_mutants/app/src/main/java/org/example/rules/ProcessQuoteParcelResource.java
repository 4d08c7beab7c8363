package org.example.rules;

import jakarta.validation.Valid;
import jakarta.validation.constraints.NotNull;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;

@Path("/api/v1/quote")
public class ProcessQuoteParcelResource {
    @POST
    public Shipping.Quote process(@NotNull @Valid Shipping.Parcel input) {
        return Shipping.process(input);
    }
}
