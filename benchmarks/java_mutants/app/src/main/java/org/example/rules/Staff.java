package org.example.rules;

final class Staff {
    record Employee(long hourlyCents, int weeklyHours, String grade, boolean hasLeft) {}

    static Employee employee(String badge) {
        return Catalogue.find("select hourly_cents, weekly_hours, grade, has_left from employees where staff_no = ?", badge,
                row -> new Employee(row.getLong(1), row.getInt(2), row.getString(3), row.getBoolean(4)));
    }
}
