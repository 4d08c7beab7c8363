package org.example.checkout;

import jakarta.enterprise.inject.Produces;
import jakarta.inject.Singleton;
import java.net.URI;
import org.eclipse.microprofile.config.inject.ConfigProperty;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.dynamodb.DynamoDbClient;
import software.amazon.awssdk.services.sqs.SqsAsyncClient;

/** One client on Apache's HTTP client and one on Netty, each with an address and a region of its own. */
public class Aws {
    @Produces
    @Singleton
    DynamoDbClient dynamoDb(@ConfigProperty(name = "checkout.aws-url") URI url) {
        return DynamoDbClient.builder().region(Region.EU_WEST_1).endpointOverride(url).build();
    }

    @Produces
    @Singleton
    SqsAsyncClient sqs() {
        return SqsAsyncClient.builder().region(Region.EU_WEST_1).endpointOverride(URI.create("https://sqs.test")).build();
    }
}
