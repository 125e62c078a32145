package soloist;

import java.time.Duration;
import soloist.v1.Outcome;

/**
 * A held {@link Lock}, renewed until it is closed. It belongs to no thread and interrupts none: watch
 * its {@link #lease} for a loss.
 */
public final class Guard implements AutoCloseable {
    private final Keeper keeper;

    Guard(Keeper keeper) {
        this.keeper = keeper;
    }

    /** The fencing token and the loss signal. */
    public Lease lease() {
        return keeper.lease();
    }

    /** Releases the lock, once. If no coordinator answers, that is logged and the lease expires. */
    @Override
    public void close() {
        if (keeper.stop()) {
            keeper.release(Outcome.OUTCOME_SUCCEEDED, "", Duration.ZERO);
        }
    }
}
