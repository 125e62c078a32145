package soloist;

import java.time.Instant;
import java.util.Optional;
import java.util.function.Consumer;

/** The right to run. It is renewed in the background until it is released. */
public final class Lease {
    private final Keeper keeper;
    private final soloist.v1.Lease granted;

    Lease(Keeper keeper, soloist.v1.Lease granted) {
        this.keeper = keeper;
        this.granted = granted;
    }

    /**
     * The lease of the job, or the annotated Spring method, that this thread is running.
     *
     * @throws IllegalStateException if there is none
     */
    public static Lease current() {
        return JobThread.lease().orElseThrow(() -> new IllegalStateException(
                "this thread is not running a Soloist job; note that a Spring bean's call to itself takes no lock"));
    }

    /** The lock's name. */
    public String name() {
        return granted.getName();
    }

    /**
     * Greater than that of every earlier grant of this lock. Store it with what you write, and refuse
     * lower ones: that stops a holder that was frozen while its lease ran out.
     */
    public long fencingToken() {
        return granted.getFencingToken();
    }

    /** The occurrence that this run is for, if the job has a schedule. */
    public Optional<Instant> tick() {
        return granted.hasTickTime() ? Optional.of(Durations.fromWire(granted.getTickTime())) : Optional.empty();
    }

    /** Which attempt at the tick this is, from 1. */
    public int attempt() {
        return granted.getAttempt();
    }

    /** Whether the holder must stop. Cheap enough to ask before each step. */
    public boolean isCancelled() {
        return cancellation().isPresent();
    }

    /** Why the holder must stop, if it must. */
    public Optional<Cancellation> cancellation() {
        return keeper.cancellation();
    }

    /** Calls {@code action} on another thread when the holder must stop, or at once if it must already. */
    public void onCancel(Consumer<Cancellation> action) {
        keeper.onCancel(action);
    }

    @Override
    public String toString() {
        return "lease " + fencingToken() + " on \"" + name() + "\"";
    }
}
