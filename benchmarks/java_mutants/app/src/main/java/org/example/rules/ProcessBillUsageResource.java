package org.example.rules;

import jakarta.validation.Valid;
import jakarta.validation.constraints.NotNull;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;

@Path("/api/v1/bill")
public class ProcessBillUsageResource {
    @POST
    public Billing.Bill process(@NotNull @Valid Billing.Usage input) {
        return Billing.process(input);
    }
}
