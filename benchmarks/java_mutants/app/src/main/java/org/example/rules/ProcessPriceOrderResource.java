package org.example.rules;

import jakarta.validation.Valid;
import jakarta.validation.constraints.NotNull;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;

@Path("/api/v1/priced-order")
public class ProcessPriceOrderResource {
    @POST
    public Pricing.PricedOrder process(@NotNull @Valid Pricing.Order input) {
        return Pricing.process(input);
    }
}
