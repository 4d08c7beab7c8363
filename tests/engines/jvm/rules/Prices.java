package plain;

import java.util.List;

/** Business rules to measure. The tests change one token at a time, and name lines by their text. */
public class Prices {
    private static final Integer FREE_FROM = Integer.valueOf(50);

    public static int discount(String tier, String amount) {
        int total = Integer.parseInt(amount);
        int floor = tier.length();
        if (tier.equals("GOLD") && total > 100) {
            return total / 10;
        }
        return Math.min(floor, 1);
    }

    public static int shipping(String amount) {
        return Integer.parseInt(amount) >= FREE_FROM ? 0 : 5;
    }

    public static long vowels(String word) {
        return List.of(word.split("")).stream()
                .filter(letter -> "aeiou".contains(letter))
                .count();
    }

    public static String say(String text, String times) {
        System.out.print((text + "\n").repeat(Integer.parseInt(times)));
        return text;
    }

    public static String hang(String text) throws InterruptedException {
        System.err.println(text);
        Thread.sleep(Long.MAX_VALUE);
        return text;
    }
}
