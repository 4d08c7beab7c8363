package org.example.rules;

import java.math.BigDecimal;

final class Supplies {
    record Supply(String tariff, String category, int yearlyKwh, int solarKw, boolean disconnected) {}

    record Tariff(BigDecimal dayRate, BigDecimal nightRate, BigDecimal standingCharge) {}

    static Supply supply(String supplyPoint) {
        return Catalogue.find("select tariff, category, yearly_kwh, solar_kw, disconnected from supplies where point_no = ?", supplyPoint,
                row -> new Supply(row.getString(1), row.getString(2), row.getInt(3), row.getInt(4), row.getBoolean(5)));
    }

    static Tariff tariff(String code) {
        return Catalogue.find("select day_rate, night_rate, standing_charge from tariffs where code = ?", code,
                row -> new Tariff(row.getBigDecimal(1), row.getBigDecimal(2), row.getBigDecimal(3)));
    }
}
