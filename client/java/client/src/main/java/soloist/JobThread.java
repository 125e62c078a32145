package soloist;

import java.util.Optional;

/** Lends the current thread to a job: a cancellation interrupts it, but never once the job has returned. */
final class JobThread {
    private static final ThreadLocal<JobThread> CURRENT = new ThreadLocal<>();

    private final Lease lease;
    private final JobThread outer = CURRENT.get();
    private Thread thread = Thread.currentThread();
    private boolean interrupted;

    private JobThread(Lease lease) {
        this.lease = lease;
    }

    static Optional<Lease> lease() {
        return Optional.ofNullable(CURRENT.get()).map(current -> current.lease);
    }

    static <T, E extends Throwable> T call(Keeper keeper, Job.Task<T, E> task) throws E {
        JobThread current = new JobThread(keeper.lease());
        CURRENT.set(current);
        try {
            keeper.onCancelDirectly(current::interrupt);
            return task.call(keeper.lease());
        } finally {
            current.leave();
        }
    }

    private synchronized void interrupt() {
        if (thread != null) {
            interrupted = true;
            thread.interrupt();
        }
    }

    private synchronized boolean wasInterrupted() {
        return interrupted || outer != null && outer.wasInterrupted();
    }

    private synchronized void leave() {
        thread = null;
        if (interrupted) {
            Thread.interrupted();
        }
        if (outer == null) {
            CURRENT.remove();
            return;
        }
        CURRENT.set(outer);
        // There is one flag for both, and the job around this one must not miss its signal.
        if (outer.wasInterrupted()) {
            Thread.currentThread().interrupt();
        }
    }
}
