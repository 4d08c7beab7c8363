package org.example.rules;

import jakarta.validation.Valid;
import jakarta.validation.constraints.*;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.LocalDate;
import java.time.temporal.ChronoUnit;

/** Bills a supply point's electricity between two meter readings, at its stored tariff. */
public final class Billing {
    public enum Payment { DIRECT_DEBIT, ON_RECEIPT, PREPAID }

    public record Reading(
            @NotNull LocalDate takenOn, @Min(0) @Max(99999) int day, @Min(0) @Max(99999) Integer night, boolean estimated) {}

    public record Usage(
            @NotNull @Pattern(regexp = "SP[0-9]{8}") String supplyPoint,
            @NotNull @Valid Reading opening,
            @NotNull @Valid Reading closing,
            @NotNull Payment payment,
            @PositiveOrZero @Max(20000) int exportedKwh,
            @Digits(integer = 5, fraction = 2) BigDecimal broughtForward,
            boolean paperless) {}

    public record Bill(String supplyPoint, int kwh, BigDecimal net, BigDecimal vat, BigDecimal due, String action) {}

    private static final BigDecimal EXPORT_PER_KWH = new BigDecimal("0.055");

    static Bill process(Usage usage) {
        Supplies.Supply supply = Supplies.supply(usage.supplyPoint());
        if (supply == null || supply.disconnected()) {
            throw new Refusal("we do not supply this address");
        }
        long days = ChronoUnit.DAYS.between(usage.opening().takenOn(), usage.closing().takenOn());
        if (days < 1 || days > 400) {
            throw new Refusal("the readings do not span a billing period");
        }
        Supplies.Tariff tariff = Supplies.tariff(supply.tariff());
        boolean twoRate = tariff.nightRate() != null;
        if (twoRate && (usage.opening().night() == null || usage.closing().night() == null)) {
            throw new Refusal("this meter has two registers");
        }
        int day = advance(usage.opening().day(), usage.closing().day());
        int night = twoRate ? advance(usage.opening().night(), usage.closing().night()) : 0;
        int kwh = day + night;
        boolean business = supply.category().equals("business");
        BigDecimal energy = dayCharge(day, days, tariff.dayRate(), business);
        if (twoRate) {
            energy = energy.add(times(tariff.nightRate(), night));
        }
        boolean vacant = kwh == 0 && days >= 28 && !usage.closing().estimated();
        BigDecimal net = energy.add(times(tariff.standingCharge(), vacant ? days / 2 : days));
        net = net.subtract(percentOf(energy, discountPercent(usage, supply)));
        BigDecimal vat = percentOf(net, business && kwh > days * 33 ? 20 : 5);
        long exported = Math.min(usage.exportedKwh(), supply.solarKw() * days * 6);
        BigDecimal due = net.add(vat).subtract(times(EXPORT_PER_KWH, exported));
        due = usage.broughtForward() == null ? due : due.add(usage.broughtForward());
        return new Bill(usage.supplyPoint(), kwh, net, vat, due, action(usage, supply, kwh * 365L / days, due));
    }

    private static int advance(int from, int to) {
        // A five-digit register starts again at zero.
        if (to < from && (from < 90000 || to > 9999)) {
            throw new Refusal("a reading is lower than the one before");
        }
        return Math.floorMod(to - from, 100000);
    }

    private static BigDecimal dayCharge(int kwh, long days, BigDecimal rate, boolean business) {
        long firstBlock = Math.min(kwh, days * (business ? 120 : 14));
        BigDecimal laterRate = rate.multiply(new BigDecimal(business ? "0.92" : "1.15"));
        return times(rate, firstBlock).add(times(laterRate, kwh - firstBlock));
    }

    private static int discountPercent(Usage usage, Supplies.Supply supply) {
        int percent = switch (usage.payment()) {
            case DIRECT_DEBIT -> usage.paperless() ? 6 : 4;
            case ON_RECEIPT -> usage.paperless() ? 1 : 0;
            case PREPAID -> 2;
        };
        int month = usage.closing().takenOn().getMonthValue();
        if (supply.category().equals("assisted")) {
            percent += month >= 11 || month <= 3 ? 15 : 8;
        }
        return Math.min(percent, 20);
    }

    private static String action(Usage usage, Supplies.Supply supply, long yearlyKwh, BigDecimal due) {
        if (yearlyKwh > supply.yearlyKwh() * 3L || (usage.opening().estimated() && usage.closing().estimated())) {
            return "READ_METER";
        }
        if (due.compareTo(BigDecimal.valueOf(-75)) <= 0 && !usage.closing().estimated()) {
            return "REFUND";
        }
        if (usage.payment() == Payment.PREPAID || due.compareTo(BigDecimal.valueOf(5)) < 0) {
            return "CARRY_FORWARD";
        }
        boolean large = due.compareTo(BigDecimal.valueOf(supply.category().equals("assisted") ? 200 : 600)) > 0;
        return large && !supply.category().equals("business") ? "OFFER_INSTALMENTS" : "COLLECT";
    }

    private static BigDecimal times(BigDecimal rate, long units) {
        return rate.multiply(BigDecimal.valueOf(units)).setScale(2, RoundingMode.HALF_UP);
    }

    private static BigDecimal percentOf(BigDecimal amount, int percent) {
        return amount.multiply(BigDecimal.valueOf(percent)).movePointLeft(2).setScale(2, RoundingMode.DOWN);
    }
}
