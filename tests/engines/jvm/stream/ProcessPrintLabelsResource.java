package org.example.labels;

import io.smallrye.mutiny.Multi;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;
import jakarta.ws.rs.Produces;
import org.jboss.resteasy.reactive.RestStreamElementType;

/** Streams as TPF's generated resource does, so that a failure in it becomes the bridge's own 500 (K10). */
@Path("/api/v1/order")
public class ProcessPrintLabelsResource {
    public record Order(String note, int copies) {}

    public record Label(String text) {}

    @POST
    @Produces("text/event-stream")
    @RestStreamElementType("application/json")
    public Multi<Label> process(Order order) {
        return Multi.createFrom().item(order).map(one -> new Label(Labels.text(one.note(), one.copies())));
    }
}
