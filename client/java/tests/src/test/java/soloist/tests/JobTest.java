package soloist.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.fail;

import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import org.junit.jupiter.api.Test;
import soloist.Cancellation;
import soloist.Guard;
import soloist.Job;
import soloist.Lease;
import soloist.Refusal;
import soloist.Run;
import soloist.SoloistException;
import soloist.SoloistLockProvider;

class JobTest extends Servers {
    private boolean isFree() {
        return rival.job("job").call(Lease::fencingToken).ran();
    }

    @Test
    void theCallerGetsTheValueOrTheExceptionAndHistoryRecordsIt() {
        Job job = client.job("job");
        long first = job.call(Lease::fencingToken).value();
        assertThatThrownBy(() -> job.run(lease -> {
            throw new IOException("disk full");
        })).isInstanceOf(IOException.class);
        assertThat(job.call(lease -> Lease.current().fencingToken()).value()).isGreaterThan(first);
        assertThat(server.outcomes("job")).containsExactly("SUCCEEDED", "FAILED", "SUCCEEDED");
        assertThat(server.history("job", "message").get(1)).contains("disk full");
    }

    @Test
    void aLoserSkipsAndLeavesTheWinnersLeaseAlone() {
        try (Guard guard = rival.lock("job").acquire()) {
            Refusal refusal = client.job("job").run(lease -> fail("a second holder")).refusal().orElseThrow();
            assertThat(refusal.reason()).isEqualTo(Refusal.Reason.HELD);
            assertThat(refusal.holder()).contains("rival");
            assertThatThrownBy(client.lock("job").waitUpTo(Duration.ofMillis(100))::acquire).hasMessageContaining("rival");
            assertThat(server.holders("job").get(0).get("fencingToken").asLong()).isEqualTo(guard.lease().fencingToken());
        }
        assertThat(client.lock("job").tryAcquire().map(this::keep)).isPresent();
    }

    @Test
    void aTimeoutInterruptsTheJobAndNotWhatFollowsIt() {
        assertThatThrownBy(() -> client.job("job").timeout(Duration.ofMillis(100)).run(lease -> Thread.sleep(600_000)))
                .isInstanceOf(InterruptedException.class);
        assertThat(Thread.interrupted()).isFalse();
        assertThat(server.outcomes("job")).containsExactly("TIMED_OUT");
    }

    @Test
    void aJobThatIgnoresItsTimeoutKeepsTheLeaseUntilItReturns() {
        Run<Boolean> run = client.job("job").ttl(TTL).timeout(Duration.ofMillis(100)).call(lease -> {
            sleepThroughInterrupts(TTL.plusSeconds(1));
            return CompletableFuture.supplyAsync(this::isFree).join();
        });
        assertThat(run.value()).isFalse();
        assertThat(run.cancellation().map(Cancellation::reason)).contains(Cancellation.Reason.TIMED_OUT);
        assertThat(isFree()).isTrue();
    }

    @Test
    void aJobThatHangsLosesItsLeaseAtMaxHold() {
        Run<Void> run = client.job("job").maxHold(Duration.ofSeconds(2))
                .run(lease -> CompletableFuture.runAsync(() -> eventually(this::isFree)).join());
        assertThat(run.cancellation().map(Cancellation::reason)).contains(Cancellation.Reason.LOST);
    }

    @Test
    void anInterruptedWaiterLeavesTheQueue() throws InterruptedException {
        Guard guard = rival.lock("job").acquire();
        Thread waiter = new Thread(() -> client.lock("job").ttl(Duration.ofHours(1)).waitUpTo(PATIENCE).acquire());
        waiter.start();
        eventually(() -> server.cli("show job").at("/lock/waiters").asInt() == 1);
        waiter.interrupt();
        waiter.join();
        guard.close();
        eventually(this::isFree);
    }

    @Test
    void closingTheClientLetsAJobThatNeedsThreeTtlsFinish() throws InterruptedException {
        client.job("job").schedule("@every 1s").ttl(TTL).repeat(lease -> {
            client.close();
            Thread.sleep(TTL.multipliedBy(3).toMillis());
        });
        assertThat(server.outcomes("job")).startsWith("SUCCEEDED").containsOnlyOnce("SUCCEEDED");
    }

    @Test
    void aTickIsAttemptedAgainAfterAFailureAndNeverAfterASuccess() {
        Job job = client.job("job").tick(Instant.EPOCH.plusSeconds(60)).attempts(3).retryDelay(Duration.ofMillis(1));
        assertThatThrownBy(() -> job.run(lease -> fail("first"))).hasMessage("first");
        assertThat(job.waitUpTo(PATIENCE).call(Lease::attempt).value()).isEqualTo(2);
        assertThat(job.call(Lease::attempt).refusal().map(Refusal::reason)).contains(Refusal.Reason.ALREADY_SUCCEEDED);
    }

    @Test
    void aWrongRequestIsNamedAndNothingRuns() {
        assertThatThrownBy(() -> client.job("job").schedule("0 0 31 2 *").run(lease -> fail("ran")))
                .isInstanceOf(SoloistException.class).hasMessageContaining("tick.schedule");
        assertThatThrownBy(() -> client.job("job").ttl(Duration.ZERO).run(lease -> fail("ran"))).hasMessageContaining("ttl");
    }

    private Optional<SimpleLock> shedLock(String name, Duration atMost, Duration atLeast) {
        return new SoloistLockProvider(client).lock(new LockConfiguration(Instant.now(), name, atMost, atLeast));
    }

    @Test
    void aShedLockLastsAtLeastAndAtMostAsLongAsItSays() {
        Duration week = Duration.ofDays(7);
        for (Duration atLeast : List.of(Duration.ZERO, week)) {
            SimpleLock lock = shedLock("job", week, atLeast).orElseThrow();
            assertThat(shedLock("job", week, atLeast)).isEmpty();
            lock.unlock();
            assertThat(isFree()).isEqualTo(atLeast.isZero());
        }
        SimpleLock expired = shedLock("short", Duration.ofSeconds(1), Duration.ZERO).orElseThrow();
        eventually(() -> server.holders("short").isEmpty());
        keep(rival.lock("short").acquire());
        assertThat(expired.extend(week, Duration.ZERO)).isEmpty();
        assertThat(server.holders("short")).hasSize(1);
    }

    @Test
    void aShedLockCanBeExtended() {
        SimpleLock lock = shedLock("job", TTL, Duration.ZERO).orElseThrow();
        SimpleLock extended = lock.extend(Duration.ofHours(1), Duration.ZERO).orElseThrow();
        sleepThroughInterrupts(TTL.plusSeconds(1));
        assertThat(isFree()).isFalse();
        extended.unlock();
        assertThat(isFree()).isTrue();
    }

    private static void sleepThroughInterrupts(Duration length) {
        Semaphore alarm = new Semaphore(0);
        CompletableFuture.delayedExecutor(length.toMillis(), TimeUnit.MILLISECONDS).execute(alarm::release);
        alarm.acquireUninterruptibly();
    }
}
