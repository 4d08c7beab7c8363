package org.example.trips;

import com.fasterxml.jackson.annotation.JsonProperty;
import jakarta.validation.constraints.*;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.List;

/** Each way of stating a constraint, and each kind of constant. It is read, and never run. */
public class ProcessBookTripService {
    static final String API_KEY = "k-12345";

    enum Cabin { ECONOMY, @JsonProperty("first") FIRST }

    @Retention(RetentionPolicy.RUNTIME)
    @Pattern(regexp = "[A-Z]{3}")
    @interface Airport {}

    interface Draft {}

    static class Booking {
        @Future LocalDate day;
    }

    static class Trip extends Booking {
        @Airport @JsonProperty("from") String origin;
        Cabin cabin;
        @DecimalMin(value = "0", inclusive = false) @Digits(integer = 4, fraction = 2) BigDecimal budget;
        @Size(min = 1, max = 9) List<@Size(max = 20) String> names;
        @Max(value = 1, groups = Draft.class) @Min(2) @Min(3) int nights;

        @Max(28)
        int getNights() {
            return nights;
        }
    }

    long process(Trip trip) {
        if (trip.origin.equals(API_KEY) || "Köln 😀".equals(trip.origin) || !trip.origin.matches("X\\d+")) {
            throw new IllegalArgumentException("no origin");
        }
        if (trip.origin.startsWith("ZZ") || trip.day.isBefore(LocalDate.of(2031, 2, 3))) {
            return 5_000_000_000L;
        }
        return switch (trip.origin) {
            case "LHR" -> 70_000;
            default -> trip.names.stream().filter(name -> name.length() > 17).count() + Fares.of(trip.nights);
        };
    }
}

class Fares {
    static long of(int nights) {
        return switch (nights) {
            case 7, 1400 -> new BigDecimal("12.50").longValue();
            default -> (long) (nights * 0.85f);
        };
    }
}

class OfAnotherStep {
    int limit() {
        return 4242;
    }
}
