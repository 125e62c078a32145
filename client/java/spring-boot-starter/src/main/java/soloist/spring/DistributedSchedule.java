package soloist.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Like {@link PreventDuplicateLock}, but with a name of your choice, and the lock stays closed for a
 * while however soon the method returns.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
public @interface DistributedSchedule {
    /** The lock's name. Placeholders are resolved. */
    String lockKey();

    /**
     * Seconds for which the lock stays closed after it is taken. Beside {@code @Scheduled} they count
     * from the tick, and are cut short so that the next tick can run.
     */
    long timeout() default 20;

    /** A note that operators see beside the lease. Placeholders are resolved. */
    String lockValue() default "";

    /** Seconds after which the method's thread is interrupted. */
    long runTimeout() default 300;
}
