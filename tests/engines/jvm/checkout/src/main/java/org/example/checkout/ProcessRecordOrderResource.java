package org.example.checkout;

import jakarta.inject.Inject;
import jakarta.ws.rs.POST;
import jakarta.ws.rs.Path;
import java.sql.SQLException;
import javax.sql.DataSource;
import org.example.checkout.ProcessChargePaymentResource.Payment;
import software.amazon.awssdk.services.sqs.SqsAsyncClient;

@Path("/api/v1/receipt")
public class ProcessRecordOrderResource {
    public record Receipt(String chargeId) {}

    private static final String QUEUE = "https://sqs.test/111122223333/receipts";

    @Inject
    DataSource database;

    @Inject
    SqsAsyncClient sqs;

    @POST
    public Receipt process(Payment payment) throws SQLException {
        try (var connection = database.getConnection();
                var insert = connection.prepareStatement("insert into orders values (default, ?, ?, 'built-in-key')")) {
            insert.setString(1, payment.chargeId());
            insert.setInt(2, payment.cents());
            insert.executeUpdate();
        }
        sqs.sendMessage(send -> send.queueUrl(QUEUE).messageBody("{\"cents\": " + payment.cents() + "}")).join();
        return new Receipt(payment.chargeId());
    }
}
