package org.example.rules;

import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Reads the tables of seed.sql. Gives null for a key that is not there. */
final class Catalogue {
    record Product(BigDecimal price, String category, int stock, boolean active) {}

    record Coupon(int percentOff, BigDecimal amountOff, BigDecimal minimumSpend, boolean expired) {}

    interface Reader<T> {
        T read(ResultSet row) throws SQLException;
    }

    private static Connection connection;

    static Product product(String sku) {
        return find("select price, category, stock, active from products where sku = ?", sku,
                row -> new Product(row.getBigDecimal(1), row.getString(2), row.getInt(3), row.getBoolean(4)));
    }

    static Coupon coupon(String code) {
        return find("select percent_off, amount_off, minimum_spend, expired from coupons where code = ?", code,
                row -> new Coupon(row.getInt(1), row.getBigDecimal(2), row.getBigDecimal(3), row.getBoolean(4)));
    }

    static synchronized <T> T find(String sql, String key, Reader<T> reader) {
        try {
            if (connection == null) {
                connection = DriverManager.getConnection("jdbc:postgresql://db.test/shop?sslmode=disable", "shop", "shop");
            }
            try (PreparedStatement select = connection.prepareStatement(sql)) {
                select.setString(1, key);
                ResultSet row = select.executeQuery();
                return row.next() ? reader.read(row) : null;
            }
        } catch (SQLException failure) {
            throw new IllegalStateException(failure);
        }
    }
}
