package org.example.rules;

import jakarta.validation.Valid;
import jakarta.validation.constraints.NotNull;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;

@Path("/api/v1/payslip")
public class ProcessPayTimesheetResource {
    @POST
    public Payroll.Payslip process(@NotNull @Valid Payroll.Timesheet input) {
        return Payroll.process(input);
    }
}
