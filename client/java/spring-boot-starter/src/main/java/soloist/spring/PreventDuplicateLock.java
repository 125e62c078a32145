package soloist.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Runs the method only if no replica is running it, and beside {@code @Scheduled} once per tick. The
 * lock is named after the bean's class and the method, so overloads share it.
 *
 * <p>A call that loses is skipped, and returns null, zero, false, an empty {@code Optional} or a future
 * of null. If no coordinator answers, the call throws {@link soloist.SoloistException} and the method
 * does not run. Inside it, {@link soloist.Lease#current} has the fencing token.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.ANNOTATION_TYPE})
public @interface PreventDuplicateLock {
    /** Seconds after which the method's thread is interrupted. */
    long timeout() default 300;
}
