package soloist.spring;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.time.Duration;
import java.util.List;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.util.StringValueResolver;

/**
 * What a method's annotation asks for.
 *
 * @param key null if the {@link LockNamer} decides
 */
record LockedMethod(Method method, String key, String note, Duration timeout, Duration minHold) {
    /** Twice this and a minute is still within the coordinator's 366 days. */
    private static final long LONGEST_SECONDS = Duration.ofDays(180).toSeconds();

    static boolean mayOccurIn(Class<?> type) {
        return AnnotationUtils.isCandidateClass(type, List.of(PreventDuplicateLock.class, DistributedSchedule.class));
    }

    static boolean isLocked(Method method) {
        return AnnotatedElementUtils.hasAnnotation(method, PreventDuplicateLock.class)
                || AnnotatedElementUtils.hasAnnotation(method, DistributedSchedule.class);
    }

    /** Reads the annotation, and throws if the method could not be locked as it says. */
    static LockedMethod of(Method method, StringValueResolver placeholders) {
        if ((method.getModifiers() & (Modifier.PRIVATE | Modifier.STATIC | Modifier.FINAL)) != 0) {
            throw misuse(method, "Spring cannot intercept a private, static or final method");
        }
        if (!Results.canTellEndOf(method)) {
            throw misuse(method, "its work would go on after the lock is released; "
                    + "block until it is done, or return a CompletableFuture");
        }
        PreventDuplicateLock prevent = AnnotatedElementUtils.findMergedAnnotation(method, PreventDuplicateLock.class);
        DistributedSchedule keyed = AnnotatedElementUtils.findMergedAnnotation(method, DistributedSchedule.class);
        if (keyed == null) {
            return new LockedMethod(method, null, "", seconds(method, "timeout", prevent.timeout(), 1), Duration.ZERO);
        }
        if (prevent != null) {
            throw misuse(method, "it has both @PreventDuplicateLock and @DistributedSchedule; keep one");
        }
        String key = resolve(method, keyed.lockKey(), placeholders);
        if (key.isBlank()) {
            throw misuse(method, "lockKey is blank");
        }
        return new LockedMethod(method, key, resolve(method, keyed.lockValue(), placeholders),
                seconds(method, "runTimeout", keyed.runTimeout(), 1), seconds(method, "timeout", keyed.timeout(), 0));
    }

    static IllegalStateException misuse(Method method, String cause) {
        return new IllegalStateException(
                "cannot lock " + method.getDeclaringClass().getName() + "." + method.getName() + ": " + cause);
    }

    private static Duration seconds(Method method, String attribute, long value, long least) {
        if (value < least || value > LONGEST_SECONDS) {
            throw misuse(method, attribute + " must be from " + least + " to " + LONGEST_SECONDS + " seconds");
        }
        return Duration.ofSeconds(value);
    }

    private static String resolve(Method method, String text, StringValueResolver placeholders) {
        try {
            return String.valueOf(placeholders.resolveStringValue(text)).strip();
        } catch (IllegalArgumentException e) {
            throw misuse(method, e.getMessage());
        }
    }
}
