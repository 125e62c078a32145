package soloist.spring;

import java.lang.reflect.Array;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Flow;
import java.util.concurrent.Future;
import org.springframework.core.KotlinDetector;
import org.springframework.core.ReactiveAdapterRegistry;

/** What return types mean for a lock. */
final class Results {
    private static final Map<Class<?>, Object> EMPTY = Map.of(
            Optional.class, Optional.empty(),
            OptionalInt.class, OptionalInt.empty(),
            OptionalLong.class, OptionalLong.empty(),
            OptionalDouble.class, OptionalDouble.empty());

    private Results() {
    }

    static boolean isFuture(Class<?> type) {
        return type == CompletableFuture.class || type == CompletionStage.class || type == Future.class;
    }

    static boolean canTellEndOf(Method method) {
        Class<?> type = method.getReturnType();
        boolean goesOn = Future.class.isAssignableFrom(type)
                || CompletionStage.class.isAssignableFrom(type)
                || Flow.Publisher.class.isAssignableFrom(type)
                || ReactiveAdapterRegistry.getSharedInstance().getAdapter(type) != null
                || KotlinDetector.isSuspendingFunction(method);
        return isFuture(type) || !goesOn;
    }

    /** What a skipped call returns, unless that is a future. */
    static Object ofSkip(Class<?> type) {
        if (type.isPrimitive() && type != void.class) {
            return Array.get(Array.newInstance(type, 1), 0);
        }
        return EMPTY.get(type);
    }

    /** A stage that ends when the work behind a returned future has. */
    static CompletionStage<?> stageOf(Object future) {
        if (future == null) {
            return CompletableFuture.completedFuture(null);
        }
        if (future instanceof CompletionStage<?> stage) {
            return stage;
        }
        // A plain Future has no callback, and the job's own thread would stop waiting at an interrupt.
        return CompletableFuture.supplyAsync(() -> await((Future<?>) future), wait -> {
            Thread thread = new Thread(wait, "soloist-future");
            thread.setDaemon(true);
            thread.start();
        });
    }

    private static Object await(Future<?> future) {
        try {
            return future.get();
        } catch (ExecutionException e) {
            throw new CompletionException(e.getCause());
        } catch (InterruptedException e) {
            throw new CompletionException(e);
        }
    }
}
