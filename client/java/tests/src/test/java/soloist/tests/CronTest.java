package soloist.tests;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.zone.ZoneOffsetTransition;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.scheduling.support.CronExpression;

/**
 * {@code soloist next} against Spring's own parser. It leaves out what docs/schedules.md lists as
 * different: the hours around a change of the clock, and the few items on which Spring is at fault.
 */
class CronTest {
    private static final int EXPRESSIONS = 3000;
    private static final int TICKS = 6;
    private static final List<String> ZONES =
            List.of("UTC", "UTC", "Asia/Kathmandu", "Asia/Tokyo", "Europe/Berlin", "America/New_York");
    private static final List<String> MONTHS = List.of("JAN feb Mar APR MAY JUN JUL AUG SEP OCT NOV DEC".split(" "));
    private static final List<String> DAYS = List.of("SUN MON tue Wed THU FRI SAT SUN".split(" "));

    private final Random random = new Random(1);

    @Test
    void thousandsOfRandomExpressionsFireAlike() throws IOException {
        int compared = 0;
        for (int i = 0; i < EXPRESSIONS; i++) {
            String expression = expression();
            ZoneId zone = ZoneId.of(ZONES.get(random.nextInt(ZONES.size())));
            Instant after = Instant.parse("2023-01-01T00:00:00Z").plusSeconds(random.nextInt(100_000_000));
            ZoneOffsetTransition change = zone.getRules().nextTransition(after.minusSeconds(7200));
            Instant end = change == null ? Instant.MAX : change.getInstant().minusSeconds(7200);

            CronExpression cron = CronExpression.parse(expression);
            List<Instant> springs = Stream.iterate(cron.next(after.atZone(zone)), Objects::nonNull, cron::next)
                    .limit(TICKS).map(ZonedDateTime::toInstant).filter(end::isAfter).toList();
            String output = Servers.output(Path.of("."), "soloist",
                    "next", expression, "--tz", zone.getId(), "--after", after.toString(), "-n", "" + TICKS);
            List<Instant> ours = output.contains("never") ? List.of() : output.lines()
                    .map(line -> OffsetDateTime.parse(line).toInstant()).filter(end::isAfter).toList();

            assertThat(ours).as("%s in %s after %s", expression, zone, after).isEqualTo(springs);
            compared += ours.size();
        }
        assertThat(compared).isGreaterThan(EXPRESSIONS * TICKS / 2);
    }

    private String expression() {
        String dayOfMonth = oneOf(() -> "?", () -> "*", () -> list(1, 31, String::valueOf), () -> oneOf(
                () -> "L", () -> "LW", () -> "L-" + random.nextInt(1, 28), () -> random.nextInt(2, 29) + "W"));
        String dayOfWeek = oneOf(() -> "?", () -> "*", () -> list(0, 7, this::day), () -> oneOf(
                () -> day(random.nextInt(8)) + "L", () -> day(random.nextInt(8)) + "#" + random.nextInt(1, 6)));
        String month = oneOf(() -> "*", () -> list(1, 12, n -> random.nextBoolean() ? MONTHS.get(n - 1) : "" + n));
        return String.join(" ", list(0, 59, String::valueOf), list(0, 59, String::valueOf), list(0, 23, String::valueOf),
                dayOfMonth, month, dayOfWeek);
    }

    private String day(int number) {
        return random.nextBoolean() ? DAYS.get(number) : "" + number;
    }

    private String list(int least, int most, IntFunction<String> spell) {
        Supplier<String> item = () -> {
            int low = random.nextInt(least, most + 1);
            String from = spell.apply(low);
            String range = from + "-" + spell.apply(random.nextInt(low, most + 1));
            String step = "/" + random.nextInt(1, most + 2);
            return oneOf(() -> from, () -> from, () -> range, () -> range + step, () -> from + step, () -> "*" + step);
        };
        return Stream.generate(item).limit(random.nextInt(1, 4)).collect(Collectors.joining(","));
    }

    @SafeVarargs
    private String oneOf(Supplier<String>... choices) {
        return choices[random.nextInt(choices.length)].get();
    }
}
