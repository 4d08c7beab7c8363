package org.example.checkout;

import jakarta.inject.Inject;
import jakarta.ws.rs.BadRequestException;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;
import java.util.Map;
import software.amazon.awssdk.services.dynamodb.DynamoDbClient;
import software.amazon.awssdk.services.dynamodb.model.AttributeValue;

@Path("/api/v1/priced-order")
public class ProcessPriceOrderResource {
    public record Order(String sku) {}

    public record PricedOrder(String sku, int cents) {}

    @Inject
    DynamoDbClient dynamoDb;

    @POST
    public PricedOrder process(Order order) {
        if (order == null || order.sku() == null || order.sku().isEmpty() || order.sku().length() > 100) {
            throw new BadRequestException();
        }
        var found = dynamoDb.getItem(get -> get.tableName("products").key(Map.of("sku", AttributeValue.fromS(order.sku()))));
        if (!found.hasItem()) {
            throw new BadRequestException();
        }
        return new PricedOrder(order.sku(), Integer.parseInt(found.item().get("cents").n()));
    }
}
