package soloist.worker;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import soloist.Lease;
import soloist.spring.PreventDuplicateLock;

/** A whole Spring Boot application with one job. Start it twice, and each tick runs once. */
@EnableAsync
@EnableScheduling
@SpringBootApplication
public class SpringWorker {
    /** Takes Spring's arguments, such as {@code --soloist.server=HOST:PORT}. */
    public static void main(String[] arguments) {
        System.setProperty("spring.application.name", "shop");
        System.setProperty("logging.level.soloist", "debug");
        SpringApplication.run(SpringWorker.class, arguments);
    }

    /** The job. */
    @Async
    @Scheduled(cron = "*/5 * * * * ?")
    @PreventDuplicateLock
    public void sync() {
        System.out.println("ran token=" + Lease.current().fencingToken() + " thread=" + Thread.currentThread().getName());
    }
}
