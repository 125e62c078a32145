package soloist.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.junit.jupiter.api.Test;
import org.springframework.boot.Banner;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.annotation.Bean;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import soloist.Guard;
import soloist.Lease;
import soloist.Refusal;
import soloist.Soloist;
import soloist.SoloistException;
import soloist.SoloistLockProvider;
import soloist.spring.DistributedSchedule;
import soloist.spring.LockListener;
import soloist.spring.LockNamer;
import soloist.spring.LockedCall;
import soloist.spring.PreventDuplicateLock;

class SpringTest extends Servers {
    private static final String CALL = Calls.class.getName() + ".call";

    @EnableAsync
    @EnableScheduling
    @EnableAutoConfiguration
    static class App {
    }

    static class Calls {
        @PreventDuplicateLock
        public Object call(Callable<?> work) throws Exception {
            return work.call();
        }

        @PreventDuplicateLock(timeout = 1)
        public void hang() throws InterruptedException {
            Thread.sleep(600_000);
        }

        @DistributedSchedule(lockKey = "${key}", timeout = 3600, lockValue = "by ${spring.application.name}")
        public int keyed() {
            return 7;
        }

        @Async
        @PreventDuplicateLock
        public CompletableFuture<String> later(CompletableFuture<String> work) {
            return work;
        }
    }

    static class Timers {
        @Scheduled(cron = "${cron}", zone = "${zone}")
        @DistributedSchedule(lockKey = "cron")
        public void cron() {
        }

        @Async
        @Scheduled(fixedRate = 1000)
        @DistributedSchedule(lockKey = "rate")
        public void rate() {
        }
    }

    static class Unproxiable {
        @PreventDuplicateLock
        private void hidden() {
        }
    }

    @EnableSchedulerLock(defaultLockAtMostFor = "10m")
    static class ShedLocked {
        @Bean
        LockProvider lockProvider(Soloist soloist) {
            return new SoloistLockProvider(soloist);
        }

        @SchedulerLock(name = "shed")
        public Optional<String> call() {
            return Optional.of("ran");
        }
    }

    private <T> T start(Class<T> bean, Consumer<GenericApplicationContext> setUp) {
        return keep(new SpringApplicationBuilder(App.class, bean).bannerMode(Banner.Mode.OFF)
                .properties("soloist.server=" + server.address(), "spring.application.name=default", "key=report",
                        "cron=* * * * * ?", "zone=Asia/Tokyo")
                .initializers(context -> setUp.accept((GenericApplicationContext) context))
                .run()).getBean(bean);
    }

    private <T> T start(Class<T> bean) {
        return start(bean, GenericApplicationContext::getId);
    }

    @Test
    void valuesAndExceptionsPassThroughALockNamedAfterTheMethod() throws Exception {
        Calls calls = start(Calls.class);
        Object token = calls.call(() -> Lease.current().fencingToken());
        assertThatThrownBy(() -> calls.call(() -> {
            throw new IOException("checked");
        })).isExactlyInstanceOf(IOException.class);
        assertThat(server.history(CALL, "fencingToken")).startsWith(token.toString());
        assertThat(server.outcomes(CALL)).containsExactly("SUCCEEDED", "FAILED");
    }

    @Test
    void aLoserSkipsAndListenersHearOfEveryCall() throws Exception {
        List<String> heard = new CopyOnWriteArrayList<>();
        Calls calls = start(Calls.class, context -> context.registerBean(LockListener.class, () -> new LockListener() {
            @Override
            public void before(LockedCall call, Lease lease) {
                heard.add("before " + call.method().getName());
            }

            @Override
            public void after(LockedCall call, Lease lease, Throwable failure) {
                heard.add("after " + failure);
            }

            @Override
            public void skipped(LockedCall call, Refusal refusal) {
                heard.add("skipped " + refusal.reason());
            }
        }));
        Guard guard = rival.lock(CALL).acquire();
        assertThat(calls.call(() -> heard.add("ran"))).isNull();
        assertThat(server.holders(CALL)).hasSize(1);
        guard.close();
        calls.call(() -> heard.add("ran"));
        assertThat(heard).containsExactly("skipped HELD", "before call", "ran", "after null");
    }

    @Test
    void aTimeoutOrALossInterruptsTheMethod() {
        System.setProperty("soloist.ttl", "4");
        Calls calls = start(Calls.class);
        System.clearProperty("soloist.ttl");
        assertThatThrownBy(calls::hang).isInstanceOf(InterruptedException.class);
        assertThatThrownBy(() -> calls.call(() -> {
            server.cli("revoke " + CALL);
            Thread.sleep(600_000);
            return null;
        })).isInstanceOf(InterruptedException.class);
        assertThat(server.outcomes(Calls.class.getName() + ".hang")).containsExactly("TIMED_OUT");
        assertThat(server.outcomes(CALL)).containsExactly("REVOKED");
    }

    @Test
    void aDistributedScheduleStaysClosedForItsTimeout() {
        Calls calls = start(Calls.class);
        assertThat(List.of(calls.keyed(), calls.keyed())).containsExactly(7, 0);
        JsonNode lock = server.cli("show report").get("lock");
        assertThat(lock.at("/lastRun/note").asText()).isEqualTo("by default");
        assertThat(Duration.between(Instant.parse(lock.at("/lastRun/grantTime").asText()),
                Instant.parse(lock.get("reopenTime").asText()))).isEqualTo(Duration.ofHours(1));
    }

    @Test
    void anAsyncMethodHoldsItsLockUntilItsFutureEnds() {
        String name = Calls.class.getName() + ".later";
        CompletableFuture<String> work = new CompletableFuture<>();
        Calls calls = start(Calls.class);
        CompletableFuture<String> result = calls.later(work);
        eventually(() -> !server.holders(name).isEmpty());
        assertThat(calls.later(CompletableFuture.completedFuture("second")).join()).isNull();
        work.complete("first");
        assertThat(result.join()).isEqualTo("first");
        assertThat(server.outcomes(name)).containsExactly("SUCCEEDED");
    }

    @Test
    void withNoCoordinatorItThrowsAndTheMethodDoesNotRun() throws InterruptedException {
        Calls calls = start(Calls.class);
        server.process().destroyForcibly().waitFor();
        assertThatThrownBy(() -> calls.call(() -> 1)).isInstanceOf(SoloistException.class).hasMessageContaining(server.address());
    }

    @Test
    void cronAndFixedRateRunOncePerTickInSpringsZone() {
        start(Timers.class);
        start(Timers.class);
        for (String name : List.of("cron", "rate")) {
            // Far more often than the default timeout of 20 s would allow, were it not cut to the gap.
            eventually(() -> server.outcomes(name).stream().filter("SUCCEEDED"::equals).count() >= 8);
            assertThat(server.history(name, "tickTime")).doesNotHaveDuplicates().doesNotContain("");
        }
        JsonNode cron = server.cli("show cron").get("lock");
        assertThat(cron.get("schedule").asText() + " " + cron.get("timeZone").asText()).isEqualTo("* * * * * ? Asia/Tokyo");
        assertThat(server.cli("show rate").at("/lock/schedule").asText()).isEqualTo("@every 1s");
    }

    @Test
    void theApplicationsOwnBeansReplaceOurs() throws Exception {
        start(Calls.class, context -> {
            context.registerBean(Soloist.class, () -> rival);
            context.registerBean(LockNamer.class, () -> (type, method) -> method.getName());
        }).call(() -> 1);
        assertThat(server.history("call", "holder")).containsExactly("rival");
    }

    @Test
    void aMethodThatCannotBeLockedStopsTheStart() {
        assertThatThrownBy(() -> start(Unproxiable.class)).hasStackTraceContaining("cannot intercept a private");
    }

    @Test
    void aShedLockUserMovesByChangingOneBean() {
        ShedLocked bean = start(ShedLocked.class);
        assertThat(bean.call()).contains("ran");
        keep(rival.lock("shed").acquire());
        assertThat(bean.call()).isEmpty();
    }
}
