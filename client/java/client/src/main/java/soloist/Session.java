package soloist;

import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import soloist.v1.AcquireRequest;

/** What a client's leases share. It outlives {@link Soloist#close} until the last of them has ended. */
final class Session {
    static final System.Logger LOG = System.getLogger("soloist");

    private final Transport transport;
    private final AcquireRequest identity;
    /** Never blocks and never runs users' code, so that a deadline is not held up. */
    private final ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1, daemons("soloist-timer"));
    /** Never shut down, as a late callback may still need it. Its idle threads end by themselves. */
    private final ExecutorService workers = Executors.newCachedThreadPool(daemons("soloist-worker"));
    private final CountDownLatch closed = new CountDownLatch(1);
    private int users;

    Session(Transport transport, String namespace, String holder) {
        this.transport = transport;
        identity = AcquireRequest.newBuilder().setNamespace(namespace).setHolder(holder).build();
        timer.setRemoveOnCancelPolicy(true);
    }

    private static ThreadFactory daemons(String name) {
        return work -> {
            Thread thread = new Thread(null, work, name, 0, false);
            thread.setDaemon(true);
            return thread;
        };
    }

    Transport transport() {
        return transport;
    }

    Executor workers() {
        return workers;
    }

    AcquireRequest.Builder newRequest(String name) {
        return identity.toBuilder().setName(name);
    }

    Future<?> at(Moment moment, Runnable briefWork) {
        return timer.schedule(briefWork, moment.left().toNanos(), TimeUnit.NANOSECONDS);
    }

    void checkOpen() {
        if (isClosed()) {
            throw new SoloistException(SoloistException.Kind.CLOSED, "the Soloist client is closed");
        }
    }

    boolean isClosed() {
        return closed.getCount() == 0;
    }

    /** Sleeps, but no longer than the client stays open. */
    void idle(Duration duration) throws InterruptedException {
        closed.await(duration.toNanos(), TimeUnit.NANOSECONDS);
    }

    synchronized void enter() {
        checkOpen();
        users++;
    }

    synchronized void leave() {
        users--;
        freeIfUnused();
    }

    synchronized void close() {
        closed.countDown();
        freeIfUnused();
    }

    private void freeIfUnused() {
        if (users == 0 && isClosed()) {
            timer.shutdownNow();
            transport.close();
        }
    }
}
