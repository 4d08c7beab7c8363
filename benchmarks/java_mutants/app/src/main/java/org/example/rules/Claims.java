package org.example.rules;

import jakarta.validation.constraints.*;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.DayOfWeek;
import java.time.LocalDate;
import java.time.temporal.ChronoUnit;
import java.util.Locale;
import java.util.UUID;

/** Assesses an insurance claim. Most of its validation is written by hand, and names no field. */
public final class Claims {
    public record Claim(
            @NotNull UUID claimId,
            @NotNull String policyNumber,
            @NotNull String cause,
            @NotNull LocalDate policyStart,
            @NotNull LocalDate incidentDate,
            @NotNull LocalDate reportedDate,
            @NotNull @Positive @Digits(integer = 6, fraction = 2) BigDecimal amount,
            @Min(0) @Max(30) int earlierClaims,
            boolean policeReport,
            @Size(max = 400) String description) {}

    public record Assessment(UUID claimId, String decision, BigDecimal payout, int riskScore) {}

    static Assessment process(Claim claim) {
        if (!claim.policyNumber().matches("(HB|HP)-[0-9]{7}")) {
            throw new Refusal("E101");
        }
        boolean premium = claim.policyNumber().startsWith("HP");
        int excess = switch (claim.cause()) {
            case "fire" -> 0;
            case "theft" -> 150;
            case "flood", "storm" -> premium ? 250 : 600;
            case "accident" -> 100;
            default -> throw new Refusal("E102");
        };
        if (claim.incidentDate().isBefore(claim.policyStart()) || claim.reportedDate().isBefore(claim.incidentDate())) {
            throw new Refusal("E103");
        }
        long delay = ChronoUnit.DAYS.between(claim.incidentDate(), claim.reportedDate());
        long covered = ChronoUnit.DAYS.between(claim.policyStart(), claim.incidentDate());
        int risk = risk(claim, delay, covered);
        boolean excluded = claim.cause().equals("accident") && !premium;
        if (excluded || delay > 180 || (claim.cause().equals("flood") && covered < 14)) {
            return new Assessment(claim.claimId(), "DECLINED", BigDecimal.ZERO, risk);
        }
        BigDecimal payout = claim.amount().subtract(BigDecimal.valueOf(excess)).max(BigDecimal.ZERO);
        if (delay > 60) {
            payout = payout.multiply(new BigDecimal("0.85")).setScale(2, RoundingMode.DOWN);
        }
        payout = payout.min(BigDecimal.valueOf(premium ? 80000 : 35000));
        boolean review = risk >= 45 || payout.compareTo(BigDecimal.valueOf(7500)) > 0;
        return new Assessment(claim.claimId(), review ? "REVIEW" : "APPROVED", payout, risk);
    }

    private static int risk(Claim claim, long delay, long covered) {
        int risk = Math.min(claim.earlierClaims(), 4) * 8;
        if (covered <= 90) {
            risk += 20;
        } else if (covered > 1095 && claim.earlierClaims() == 0) {
            risk -= 10;
        }
        if (claim.cause().equals("theft") && !claim.policeReport()) {
            risk += delay >= 3 ? 30 : 15;
        }
        if (claim.incidentDate().getDayOfWeek() == DayOfWeek.SUNDAY) {
            risk += 3;
        }
        if (claim.amount().remainder(BigDecimal.valueOf(500)).signum() == 0) {
            risk += 5;
        }
        String text = claim.description() == null ? "" : claim.description().toLowerCase(Locale.ROOT);
        if (text.length() < 25 || text.contains("cash")) {
            risk += 12;
        }
        return Math.max(risk, 0);
    }
}
