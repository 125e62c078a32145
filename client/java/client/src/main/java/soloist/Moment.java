package soloist;

import java.time.Duration;

/** A point on the monotonic clock. */
record Moment(long nanos) {
    static Moment now() {
        return new Moment(System.nanoTime());
    }

    Moment plus(Duration duration) {
        return new Moment(nanos + Durations.nanos(duration));
    }

    boolean isBefore(Moment other) {
        return nanos - other.nanos < 0;
    }

    boolean hasPassed() {
        return !now().isBefore(this);
    }

    /** Zero once it has passed. */
    Duration left() {
        return Duration.ofNanos(Math.max(0, nanos - System.nanoTime()));
    }
}
