package org.example.checkout;

import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;
import java.net.URI;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.services.s3.S3Client;

/** No step. The Java SDK uploads in signed chunks, with the bucket in the host's name. */
@Path("/archive")
public class Archive {
    @POST
    public String storeAndRead(String text) {
        try (var s3 = S3Client.builder().endpointOverride(URI.create("http://s3.test")).build()) {
            s3.putObject(put -> put.bucket("receipts").key("a/b.json"), RequestBody.fromString(text));
            return s3.getObjectAsBytes(get -> get.bucket("receipts").key("a/b.json")).asUtf8String();
        }
    }
}
