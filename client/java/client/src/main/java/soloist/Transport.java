package soloist;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import soloist.v1.AcquireRequest;
import soloist.v1.AcquireResponse;
import soloist.v1.HeartbeatRequest;
import soloist.v1.HeartbeatResponse;
import soloist.v1.ReleaseRequest;
import soloist.v1.ReleaseResponse;

/**
 * The three calls. Each goes once round the coordinators, starting with the one that answered last.
 * Whether to go round again is the caller's decision.
 */
final class Transport {
    /** Longer than the 3 s that a coordinator gives its store, so that its own diagnosis arrives. */
    static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(4);
    /** How long a coordinator may hold an early call for a tick. */
    private static final Duration TICK_HOLD = Duration.ofSeconds(10);

    private final List<Connection> connections;
    private final AtomicInteger preferred = new AtomicInteger();

    Transport(List<Address> addresses, Credentials credentials) {
        // A channel that is dropped unclosed logs an alarm, so no address may fail after one is made.
        addresses.forEach(credentials::forChannelTo);
        connections = addresses.stream().map(address -> new Connection(address, credentials)).toList();
    }

    Trip.Answer<AcquireResponse> acquire(AcquireRequest request, Moment waitEnd) throws InterruptedException {
        Duration slack = request.hasTick() ? ANSWER_TIMEOUT.plus(TICK_HOLD) : ANSWER_TIMEOUT;
        return new Trip<>(connections, preferred, connection -> {
            Duration wait = waitEnd.left();
            AcquireRequest next = request.toBuilder().setWait(Durations.toWire("wait", wait)).build();
            return connection.stub(wait.plus(slack)).acquire(next);
        }).inTurn();
    }

    Trip.Answer<HeartbeatResponse> heartbeat(HeartbeatRequest request, Duration within) throws InterruptedException {
        return new Trip<>(connections, preferred, connection -> connection.stub(ANSWER_TIMEOUT).heartbeat(request))
                .overlapping(within);
    }

    Trip.Answer<ReleaseResponse> release(ReleaseRequest request) throws InterruptedException {
        return new Trip<>(connections, preferred, connection -> connection.stub(ANSWER_TIMEOUT).release(request))
                .overlapping(ANSWER_TIMEOUT);
    }

    void close() {
        connections.forEach(Connection::close);
    }
}
