package soloist;

import com.google.protobuf.Timestamp;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.UnaryOperator;
import soloist.v1.AcquireRequest;
import soloist.v1.Tick;

/**
 * Work that one replica should do. It runs on the calling thread, which is interrupted at the timeout
 * or when the lease is lost. A job that ignores that keeps its lease until it returns or
 * {@link #maxHold} passes. The interrupt is cleared when the job returns.
 */
public final class Job extends Request<Job> {
    /**
     * A job's work, with a result.
     *
     * @param <T> what it returns
     * @param <E> what it throws
     */
    @FunctionalInterface
    public interface Task<T, E extends Throwable> {
        /** Does the work. */
        T call(Lease lease) throws E;
    }

    /**
     * A job's work, without a result.
     *
     * @param <E> what it throws
     */
    @FunctionalInterface
    public interface Action<E extends Throwable> {
        /** Does the work. */
        void run(Lease lease) throws E;
    }

    private Duration timeout = Duration.ofMinutes(5);

    Job(Session session, String name) {
        super(session, name);
    }

    /** How long a run may take before it is told to stop. Default: 5 min. */
    public Job timeout(Duration limit) {
        if (limit.isZero()) {
            throw new IllegalArgumentException("timeout must not be zero; use noTimeout() for none");
        }
        timeout = Durations.checked("timeout", limit);
        return this;
    }

    /** Lets a run take any time. Unless {@link #maxHold} is set, one that hangs then keeps the lock. */
    public Job noTimeout() {
        timeout = null;
        return this;
    }

    /** Runs once per tick of five cron fields (Unix), six (Spring), {@code @daily} or {@code @every 90s}. */
    public Job schedule(String expression) {
        return withTick(tick -> tick.setSchedule(expression));
    }

    /**
     * The zone that the schedule is read in. Default: UTC.
     *
     * @throws IllegalArgumentException for a fixed offset that is not whole hours, which has no IANA name
     */
    public Job timeZone(ZoneId zone) {
        return withTick(tick -> tick.setTimeZone(ianaName(zone)));
    }

    /** Names the tick, for callers that know it. With a schedule, it must lie on the schedule. */
    public Job tick(Instant time) {
        return withTick(tick ->
                tick.setTime(Timestamp.newBuilder().setSeconds(time.getEpochSecond()).setNanos(time.getNano())));
    }

    /** How late a tick may still start. Default: a minute for {@link #repeat}, else no limit. */
    public Job catchUp(Duration limit) {
        return withTick(tick -> tick.setCatchUp(Durations.toWire("catchUp", limit)));
    }

    /** How often a tick may be started, on any replica, while no attempt succeeds. Default: 1. */
    public Job attempts(int count) {
        return withTick(tick -> tick.setMaxAttempts(atLeastOne("attempts", count)));
    }

    /** The pause before a tick's second attempt. It doubles with each further one. Default: 1 s. */
    public Job retryDelay(Duration delay) {
        return withTick(tick -> tick.setRetryDelay(Durations.toWire("retryDelay", delay)));
    }

    /**
     * Runs the task once, unless the coordinator refuses. What it throws passes through.
     *
     * @throws SoloistException if no answer could be had; the task has not run
     */
    public <T, E extends Throwable> Run<T> call(Task<T, E> task) throws E {
        Acquisition.Result answer = Acquisition.ask(session(), terms(wire()));
        return answer.refusal() != null ? Run.skipped(answer.refusal()) : new Execution(answer.keeper()).call(task);
    }

    /** Like {@link #call}, for work without a result. */
    public <E extends Throwable> Run<Void> run(Action<E> action) throws E {
        return call(lease -> {
            action.run(lease);
            return null;
        });
    }

    /**
     * Like {@link #call}, but holds the lease until the stage that the task returns is complete. This
     * method blocks while it acquires. Other threads are not interrupted: they must watch the lease.
     * Cancelling the returned future neither stops the work nor releases the lease.
     */
    public <T, E extends Throwable> CompletableFuture<Run<T>> start(Task<? extends CompletionStage<T>, E> task)
            throws E {
        Acquisition.Result answer = Acquisition.ask(session(), terms(wire()));
        if (answer.refusal() != null) {
            return CompletableFuture.completedFuture(Run.skipped(answer.refusal()));
        }
        return new Execution(answer.keeper()).start(task, session().workers());
    }

    /**
     * Runs the action for each tick that this replica wins, until the client is closed. Failed runs and
     * outages are logged and ridden out.
     *
     * @throws InterruptedException if the thread is interrupted, other than to cancel a run
     * @throws SoloistException if the job is set up wrongly, or is not allowed
     */
    public void repeat(Action<? extends Exception> action) throws InterruptedException {
        AcquireRequest.Builder request = wire();
        if (request.getTick().getSchedule().isEmpty() || request.getTick().hasTime()) {
            throw new IllegalStateException("repeat() needs a schedule(), and no tick()");
        }
        if (!request.getTick().hasCatchUp()) {
            request.getTickBuilder().setCatchUp(Durations.toWire("catchUp", Duration.ofMinutes(1)));
        }
        new Scheduler(session(), terms(request), action).run();
    }

    @Override
    Job self() {
        return this;
    }

    private Job withTick(UnaryOperator<Tick.Builder> change) {
        AcquireRequest.Builder request = wire();
        return with(request.setTick(change.apply(request.getTick().toBuilder())));
    }

    private Terms terms(AcquireRequest.Builder request) {
        if (timeout != null && !request.hasMaxHold()) {
            request.setMaxHold(Durations.toWire("maxHold", timeout.multipliedBy(2).plusMinutes(1)));
        }
        return terms(request.setKeepHistory(true), timeout);
    }

    private static String ianaName(ZoneId zone) {
        if (!(zone.normalized() instanceof ZoneOffset offset)) {
            return zone.getId();
        }
        if (offset.getTotalSeconds() % 3600 != 0) {
            throw new IllegalArgumentException(
                    "time zone " + zone + " has no IANA name; use a region such as Asia/Kolkata");
        }
        // IANA counts these from the other side: Etc/GMT-8 is eight hours ahead.
        int hours = offset.getTotalSeconds() / 3600;
        return hours == 0 ? "UTC" : "Etc/GMT" + (hours > 0 ? "-" : "+") + Math.abs(hours);
    }
}
