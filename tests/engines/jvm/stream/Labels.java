package org.example.labels;

/** The old release lacks each line that is marked as new. */
class Labels {
    static class BadOrder extends IllegalArgumentException {}

    static String text(String note, int copies) {
        if (note == null || note.isBlank() || copies < 1) {
            throw new BadOrder();
        }
        String text = copies + " of " + note.length();
        if (copies == 2) text = text.split(",")[copies]; // new
        if (copies == 3) text += 1 / (copies - 3); // new
        if (copies == 1) { // new
            text = "one"; // new
        } // new
        if (note.equals(String.valueOf(note.hashCode()))) { // new
            text = "out of reach"; // new
        } // new
        return text;
    }
}
