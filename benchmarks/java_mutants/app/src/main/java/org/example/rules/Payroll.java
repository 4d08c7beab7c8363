package org.example.rules;

import jakarta.validation.Valid;
import jakarta.validation.constraints.*;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** Pays a week's shifts at the employee's stored rate. */
public final class Payroll {
    public enum Kind { REGULAR, ON_CALL, TRAINING }

    public static class Shift {
        @NotNull public LocalDateTime clockIn;
        @NotNull public LocalDateTime clockOut;
        @PositiveOrZero @Max(120) public int breakMinutes;
        public Kind kind;
    }

    public static class Travel {
        @Positive @Max(2000) public int kilometres;
        @NotBlank public String vehicle;
    }

    public static class Timesheet {
        @NotNull @Pattern(regexp = "E[0-9]{5}") public String badge;
        @NotNull public LocalDate weekStarting;
        @NotEmpty @Size(max = 14) public List<@NotNull @Valid Shift> shifts;
        @Valid public Travel travel;
        public String approvedBy;
    }

    public record Payslip(String badge, long minutes, long grossCents, long expensesCents, long taxCents, List<String> notes) {}

    static Payslip process(Timesheet sheet) {
        Staff.Employee employee = Staff.employee(sheet.badge);
        if (employee == null || employee.hasLeft()) {
            throw new Refusal("not on the payroll");
        }
        if (sheet.weekStarting.getDayOfWeek() != DayOfWeek.MONDAY) {
            throw new Refusal("a week starts on a Monday");
        }
        List<Shift> shifts = new ArrayList<>(sheet.shifts);
        shifts.sort(Comparator.comparing(shift -> shift.clockIn));
        List<String> notes = new ArrayList<>();
        long minutes = 0;
        long gross = 0;
        LocalDateTime lastOut = null;
        for (Shift shift : shifts) {
            long length = Duration.between(shift.clockIn, shift.clockOut).toMinutes();
            if (length <= shift.breakMinutes || length > 16 * 60) {
                throw new Refusal("a shift has an impossible length");
            }
            if (lastOut != null && shift.clockIn.isBefore(lastOut)) {
                throw new Refusal("shifts overlap");
            }
            if (lastOut != null && Duration.between(lastOut, shift.clockIn).toHours() < 11) {
                notes.add("SHORT_REST");
            }
            long worked = length - Math.max(shift.breakMinutes, length > 360 ? 30 : 0);
            minutes += shift.kind == Kind.ON_CALL ? 0 : worked;
            gross += worked * employee.hourlyCents() * percent(shift) / 6000;
            lastOut = shift.clockOut;
        }
        long overtime = minutes - employee.weeklyHours() * 60L;
        if (overtime > 0 && !employee.grade().equals("manager")) {
            if (sheet.approvedBy == null || sheet.approvedBy.equals(sheet.badge)) {
                notes.add("UNAPPROVED_OVERTIME");
            } else {
                gross += Math.min(overtime, 600) * employee.hourlyCents() / 120;
            }
        }
        return new Payslip(sheet.badge, minutes, gross, expenses(sheet.travel), tax(gross), notes);
    }

    private static int percent(Shift shift) {
        if (shift.kind == Kind.ON_CALL) {
            return 35;
        }
        int percent = shift.clockIn.getDayOfWeek() == DayOfWeek.SUNDAY ? 175 : 100;
        boolean night = shift.clockIn.getHour() >= 22 || shift.clockIn.getHour() < 5;
        return night && shift.kind != Kind.TRAINING ? percent + 25 : percent;
    }

    private static long expenses(Travel travel) {
        if (travel == null) {
            return 0;
        }
        return switch (travel.vehicle.toLowerCase()) {
            case "car" -> Math.min(travel.kilometres, 200) * 38L + Math.max(travel.kilometres - 200, 0) * 22L;
            case "bicycle" -> travel.kilometres * 12L;
            default -> throw new Refusal("no rate for that");
        };
    }

    private static long tax(long gross) {
        if (gross <= 24200) {
            return 0;
        }
        return gross < 96700 ? (gross - 24200) / 5 : 14500 + (gross - 96700) * 2 / 5;
    }
}
