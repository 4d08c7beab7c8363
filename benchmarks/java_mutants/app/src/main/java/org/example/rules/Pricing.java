package org.example.rules;

import jakarta.validation.Valid;
import jakarta.validation.constraints.*;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;

/** Prices an order from the stored products and coupons. */
public final class Pricing {
    public enum Tier { STANDARD, SILVER, GOLD }

    public record Line(
            @NotNull @Pattern(regexp = "[A-Z]{3}-[0-9]{4}") String sku,
            @Min(1) @Max(200) int quantity) {}

    public record Order(
            @NotNull UUID orderId,
            @NotBlank @Email String email,
            Tier tier,
            @Pattern(regexp = "[A-Z0-9]{4,12}") String couponCode,
            @NotNull @Pattern(regexp = "[A-Z]{2}") String country,
            @NotEmpty @Size(max = 6) List<@NotNull @Valid Line> lines) {}

    public record PricedOrder(
            UUID orderId, BigDecimal subtotal, BigDecimal discount, BigDecimal shipping, BigDecimal total, int points) {}

    private static final BigDecimal FREE_SHIPPING_FROM = new BigDecimal("75.00");
    private static final BigDecimal LARGEST_DISCOUNT = new BigDecimal("150.00");
    private static final Set<String> NEIGHBOURS = Set.of("AT", "NL", "LU");

    static PricedOrder process(Order order) {
        BigDecimal subtotal = BigDecimal.ZERO;
        BigDecimal discountable = BigDecimal.ZERO;
        boolean bulky = false;
        Set<String> seen = new HashSet<>();
        for (Line line : order.lines()) {
            Catalogue.Product product = Catalogue.product(line.sku());
            if (product == null || !product.active()) {
                throw new Refusal("no such product");
            }
            if (!seen.add(line.sku())) {
                throw new Refusal("a product is listed twice");
            }
            if (line.quantity() > product.stock()) {
                throw new Refusal("not enough in stock");
            }
            BigDecimal gross = product.price().multiply(BigDecimal.valueOf(line.quantity()));
            BigDecimal net = gross.subtract(percentOf(gross, volumePercent(line.quantity(), product.category())));
            subtotal = subtotal.add(net);
            if (!product.category().equals("giftcard")) {
                discountable = discountable.add(net);
            }
            bulky = bulky || product.category().equals("furniture");
        }
        Tier tier = order.tier() == null ? Tier.STANDARD : order.tier();
        BigDecimal discount = percentOf(discountable, tierPercent(tier))
                .max(couponDiscount(order.couponCode(), discountable))
                .min(LARGEST_DISCOUNT);
        BigDecimal goods = subtotal.subtract(discount);
        BigDecimal shipping = shipping(order.country(), tier, goods, bulky);
        int points = goods.intValue() / 10 * (tier == Tier.GOLD ? 2 : 1);
        return new PricedOrder(order.orderId(), subtotal, discount, shipping, goods.add(shipping), points);
    }

    private static int volumePercent(int quantity, String category) {
        if (category.equals("books") || quantity < 12) {
            return 0;
        }
        return quantity >= 48 ? 9 : 4;
    }

    private static int tierPercent(Tier tier) {
        return switch (tier) {
            case STANDARD -> 0;
            case SILVER -> 3;
            case GOLD -> 7;
        };
    }

    private static BigDecimal couponDiscount(String code, BigDecimal amount) {
        if (code == null) {
            return BigDecimal.ZERO;
        }
        Catalogue.Coupon coupon = Catalogue.coupon(code);
        if (coupon == null || coupon.expired()) {
            throw new Refusal("this code is not valid");
        }
        if (amount.compareTo(coupon.minimumSpend()) < 0) {
            return BigDecimal.ZERO;
        }
        return coupon.percentOff() > 0 ? percentOf(amount, coupon.percentOff()) : coupon.amountOff();
    }

    private static BigDecimal shipping(String country, Tier tier, BigDecimal goods, boolean bulky) {
        if (country.equals("DE")) {
            boolean free = tier == Tier.GOLD || goods.compareTo(FREE_SHIPPING_FROM) >= 0;
            return new BigDecimal(bulky ? "29.00" : free ? "0.00" : "4.95");
        }
        if (bulky && !NEIGHBOURS.contains(country)) {
            throw new Refusal("furniture is not shipped there");
        }
        return new BigDecimal(NEIGHBOURS.contains(country) ? "9.95" : "19.95");
    }

    private static BigDecimal percentOf(BigDecimal amount, int percent) {
        return amount.multiply(BigDecimal.valueOf(percent)).divide(BigDecimal.valueOf(100), 2, RoundingMode.HALF_UP);
    }
}
