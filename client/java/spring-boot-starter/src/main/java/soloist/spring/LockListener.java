package soloist.spring;

import soloist.Lease;
import soloist.Refusal;

/** Hooks around annotated methods. Every bean of this type is called, in the beans' order. */
public interface LockListener {
    /** The lock is held, and this thread is about to run the method. Throwing fails the call instead. */
    default void before(LockedCall call, Lease lease) {
    }

    /**
     * The method, or the future that it returned, has ended, and the lock is not yet released. What this
     * throws is only logged.
     *
     * @param failure what the method or a {@link #before} threw; null if nothing did
     */
    default void after(LockedCall call, Lease lease, Throwable failure) {
    }

    /** The coordinator refused, and the method does not run. What this throws is only logged. */
    default void skipped(LockedCall call, Refusal refusal) {
    }
}
