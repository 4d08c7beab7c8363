package org.example.rules;

import jakarta.validation.constraints.*;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.Set;

/** Quotes a parcel by its size, weight and destination. */
public final class Shipping {
    public enum Service { ECONOMY, STANDARD, EXPRESS }

    public record Parcel(
            @NotNull @Pattern(regexp = "SH[0-9]{8}") String reference,
            @NotNull Service service,
            @NotNull @Size(min = 2, max = 2) String country,
            @NotBlank @Size(max = 10) String postcode,
            @NotNull @DecimalMin("0.05") @DecimalMax("70.00") BigDecimal weightKg,
            @Min(5) @Max(240) int lengthCm,
            @Min(5) @Max(120) int widthCm,
            @Positive @Max(120) int heightCm,
            @PositiveOrZero BigDecimal declaredValue,
            boolean hazardous,
            String unNumber) {}

    public record Quote(String reference, String carrier, BigDecimal price, int transitDays, boolean needsCustomsForm) {}

    private static final Set<String> EU = Set.of("DE", "FR", "IE", "PT", "FI");
    private static final Set<String> EMBARGOED = Set.of("KP", "SY");

    static Quote process(Parcel parcel) {
        if (EMBARGOED.contains(parcel.country())) {
            throw new Refusal("we do not ship there");
        }
        int girth = parcel.lengthCm() + 2 * (parcel.widthCm() + parcel.heightCm());
        if (girth > 419) {
            throw new Refusal("too large");
        }
        int zone = zone(parcel);
        if (parcel.hazardous() && (parcel.unNumber() == null || !parcel.unNumber().matches("UN[0-9]{4}"))) {
            throw new Refusal("dangerous goods need their number");
        }
        if (parcel.hazardous() && parcel.service() == Service.EXPRESS && zone > 1) {
            throw new Refusal("dangerous goods do not fly");
        }
        double volumetric = parcel.lengthCm() * parcel.widthCm() * parcel.heightCm() / 5000.0;
        int kilos = (int) Math.ceil(Math.max(parcel.weightKg().doubleValue(), volumetric));
        long cents = 450 + zone * 275L + Math.min(kilos, 20) * 60L;
        if (kilos > 20) {
            cents += (kilos - 20) * 95L;
        }
        boolean freight = parcel.weightKg().doubleValue() > 31.5 || parcel.lengthCm() >= 175;
        if (freight) {
            cents += 3800;
        } else if (girth > 300) {
            cents += 1250;
        }
        if (parcel.hazardous()) {
            cents += parcel.unNumber().equals("UN3481") ? 600 : 2400;
        }
        cents = switch (parcel.service()) {
            case ECONOMY -> kilos <= 2 ? cents - 150 : cents * 9 / 10;
            case STANDARD -> cents;
            case EXPRESS -> cents * 2;
        };
        BigDecimal value = parcel.declaredValue() == null ? BigDecimal.ZERO : parcel.declaredValue();
        BigDecimal price = BigDecimal.valueOf(cents, 2).add(insurance(value));
        int days = parcel.service() == Service.EXPRESS && !freight ? 1 : 2 + zone;
        boolean customs = zone == 3 && value.compareTo(new BigDecimal("135.00")) > 0;
        return new Quote(parcel.reference(), freight ? "freight" : "parcel", price, days, customs);
    }

    private static int zone(Parcel parcel) {
        if (parcel.country().equals("GB")) {
            return parcel.postcode().startsWith("BT") || parcel.postcode().startsWith("ZE") ? 1 : 0;
        }
        return EU.contains(parcel.country()) ? 2 : 3;
    }

    private static BigDecimal insurance(BigDecimal value) {
        if (value.compareTo(new BigDecimal("50.00")) <= 0) {
            return BigDecimal.ZERO;
        }
        BigDecimal premium = value.multiply(new BigDecimal("0.015")).setScale(2, RoundingMode.HALF_UP);
        return premium.max(new BigDecimal("2.50")).min(new BigDecimal("90.00"));
    }
}
