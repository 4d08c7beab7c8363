package org.example.orders;

import io.smallrye.mutiny.Uni;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;

/** The hardening knows the orchestrator by the names of this class and its method. */
@Path("/pipeline")
public class PipelineRunResource {
    @POST
    @Path("/run")
    public Uni<Job> run(Job job) {
        return Uni.createFrom().item(job::run);
    }
}
