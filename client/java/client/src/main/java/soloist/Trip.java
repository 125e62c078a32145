package soloist;

import com.google.common.base.Throwables;
import com.google.common.util.concurrent.Futures;
import com.google.common.util.concurrent.ListenableFuture;
import io.grpc.Context;
import io.grpc.Status;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import soloist.SoloistException.Kind;

/** One call's way round the coordinators. */
final class Trip<R> {
    /**
     * A coordinator's reply.
     *
     * @param sent when the attempt that it answers was sent
     * @param repeated whether another attempt may have taken effect first
     */
    record Answer<R>(R message, Moment sent, boolean repeated) {
    }

    private record Attempt<R>(int index, long generation, Moment sent, ListenableFuture<R> reply) {
    }

    private final List<Connection> connections;
    private final AtomicInteger preferred;
    private final int first;
    private final Function<Connection, ListenableFuture<R>> call;
    private final List<Attempt<R>> attempts = new ArrayList<>();
    private final BlockingQueue<Attempt<R>> ended = new LinkedBlockingQueue<>();
    private final Set<String> causes = new LinkedHashSet<>();

    Trip(List<Connection> connections, AtomicInteger preferred, Function<Connection, ListenableFuture<R>> call) {
        this.connections = connections;
        this.preferred = preferred;
        this.first = preferred.get();
        this.call = call;
    }

    /** Tries the next coordinator only once the one before has failed. */
    Answer<R> inTurn() throws InterruptedException {
        for (int step = 0; step < connections.size(); step++) {
            Connection connection = connections.get(indexAt(step));
            long generation = connection.generation();
            // The call's own deadline may be hours away, which is too long to give a mute listener.
            if (!connection.awaitSettled(Transport.ANSWER_TIMEOUT)) {
                connection.replace(generation);
                causes.add(connection.address() + ": no answer in time");
                continue;
            }
            Attempt<R> attempt = send(step);
            try {
                ended.take();
            } catch (InterruptedException e) {
                if (attempt.reply().cancel(true)) {
                    throw e;
                }
                // The reply is here already. It may be a grant, which the caller must give back.
                Thread.currentThread().interrupt();
            }
            Answer<R> answer = conclude(attempt);
            if (answer != null) {
                return answer;
            }
        }
        throw unanswered();
    }

    /**
     * Also tries the next coordinator when the one before is slow, so that each is asked {@code within}
     * that time, and takes the first answer. A lone address gets a second attempt, on a new connection.
     */
    Answer<R> overlapping(Duration within) throws InterruptedException {
        int most = Math.max(2, connections.size());
        long patience = Durations.nanos(within) / (most + 1);
        try {
            int failed = 0;
            while (failed < most) {
                Attempt<R> latest = attempts.size() < most ? send(attempts.size()) : null;
                Attempt<R> done = attempts.size() < most ? ended.poll(patience, TimeUnit.NANOSECONDS) : ended.take();
                if (done == null) {
                    connections.get(latest.index()).replace(latest.generation());
                    continue;
                }
                Answer<R> answer = conclude(done);
                if (answer != null) {
                    return answer;
                }
                failed++;
            }
            throw unanswered();
        } finally {
            attempts.forEach(attempt -> attempt.reply().cancel(true));
        }
    }

    private int indexAt(int step) {
        return (first + step) % connections.size();
    }

    private Attempt<R> send(int step) {
        Connection connection = connections.get(indexAt(step));
        // A caller that is itself serving a gRPC request must not lend us its deadline or cancellation.
        Context callers = Context.ROOT.attach();
        try {
            Attempt<R> attempt =
                    new Attempt<>(indexAt(step), connection.generation(), Moment.now(), call.apply(connection));
            attempts.add(attempt);
            attempt.reply().addListener(() -> ended.add(attempt), Runnable::run);
            return attempt;
        } finally {
            Context.ROOT.detach(callers);
        }
    }

    /** Null if the trip goes on. */
    private Answer<R> conclude(Attempt<R> attempt) {
        Connection connection = connections.get(attempt.index());
        Status status;
        try {
            R message = Futures.getDone(attempt.reply());
            preferred.compareAndSet(first, attempt.index());
            return new Answer<>(message, attempt.sent(), attempts.size() > 1);
        } catch (ExecutionException e) {
            status = Status.fromThrowable(e);
        }
        String cause = connection.address() + ": " + describe(status);
        Kind kind = switch (status.getCode()) {
            case INVALID_ARGUMENT -> Kind.INVALID;
            case UNAUTHENTICATED -> Kind.UNAUTHENTICATED;
            case PERMISSION_DENIED -> Kind.PERMISSION_DENIED;
            default -> Kind.UNAVAILABLE;
        };
        if (kind != Kind.UNAVAILABLE) {
            throw new SoloistException(kind, cause);
        }
        if (status.getCode() == Status.Code.DEADLINE_EXCEEDED || !connection.isUp()) {
            connection.replace(attempt.generation());
        }
        causes.add(cause);
        return null;
    }

    private static String describe(Status status) {
        if (status.getCode() == Status.Code.DEADLINE_EXCEEDED) {
            return "no answer in time";
        }
        if (status.getCause() != null) {
            Throwable root = Throwables.getRootCause(status.getCause());
            return root.getMessage() == null ? root.toString() : root.getMessage();
        }
        return status.getDescription() == null ? status.getCode().toString() : status.getDescription();
    }

    private SoloistException unanswered() {
        return new SoloistException(Kind.UNAVAILABLE, "no coordinator could answer: " + String.join("; ", causes));
    }
}
