package org.example.orders;

import io.smallrye.mutiny.Multi;
import io.smallrye.mutiny.Uni;
import jakarta.ws.rs.Consumes;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;
import jakarta.ws.rs.Produces;
import java.util.List;
import org.jboss.resteasy.reactive.RestStreamElementType;
import org.pipelineframework.rest.StepAdapter;

/** A step of each shape, with the signatures that TPF generates. */
@Path("/steps")
public class Steps extends StepAdapter {
    @POST
    @Path("/one-to-one")
    public Uni<Job> oneToOne(Job job) {
        return Uni.createFrom().item(job::run);
    }

    @POST
    @Path("/one-to-many")
    @RestStreamElementType("application/json")
    public Multi<Job> oneToMany(Job job) {
        return Multi.createFrom().items(new Job(0, null), job).map(Job::run);
    }

    @POST
    @Path("/many-to-one")
    public Uni<Job> manyToOne(List<Job> jobs) {
        return Uni.createFrom().item(new Job(jobs.size(), null));
    }

    @POST
    @Path("/many-to-many")
    @Consumes("application/x-ndjson")
    @Produces("application/x-ndjson")
    @RestStreamElementType("application/json")
    public Multi<Job> manyToMany(Multi<Job> jobs) {
        return jobs.map(Job::run);
    }
}
