package soloist;

import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import soloist.v1.Outcome;

/** Runs a job under a lease that has been granted, and reports how it ended. */
final class Execution {
    private final Keeper keeper;

    Execution(Keeper keeper) {
        this.keeper = keeper;
    }

    <T, E extends Throwable> Run<T> call(Job.Task<T, E> task) throws E {
        return finish(begin(task), null);
    }

    <T, E extends Throwable> CompletableFuture<Run<T>> start(
            Job.Task<? extends CompletionStage<T>, E> task, Executor executor) throws E {
        CompletionStage<T> work =
                begin(lease -> Objects.requireNonNull(task.call(lease), "the job returned null for a future"));
        CompletableFuture<Run<T>> run = new CompletableFuture<>();
        work.whenCompleteAsync((value, thrown) -> {
            if (thrown == null) {
                run.complete(finish(value, null));
            } else {
                boolean wrapped = thrown instanceof CompletionException && thrown.getCause() != null;
                finish(null, wrapped ? thrown.getCause() : thrown);
                run.completeExceptionally(thrown);
            }
        }, executor);
        return run;
    }

    private <T, E extends Throwable> T begin(Job.Task<T, E> task) throws E {
        try {
            return JobThread.call(keeper, task);
        } catch (Throwable thrown) {
            finish(null, thrown).releaseFailure().ifPresent(thrown::addSuppressed);
            throw thrown;
        }
    }

    private <T> Run<T> finish(T value, Throwable thrown) {
        keeper.stop();
        Cancellation cancellation = keeper.cancellation().orElse(null);
        Outcome outcome = thrown == null ? Outcome.OUTCOME_SUCCEEDED : Outcome.OUTCOME_FAILED;
        String message = thrown == null ? "" : thrown.toString();
        // Returning is how many jobs answer an interrupt, so it proves no success.
        if (cancellation != null) {
            boolean timedOut = cancellation.reason() == Cancellation.Reason.TIMED_OUT;
            outcome = timedOut ? Outcome.OUTCOME_TIMED_OUT : Outcome.OUTCOME_CANCELLED;
            message = cancellation.message();
        }
        Optional<SoloistException> releaseFailure = keeper.release(outcome, message, Duration.ZERO);
        return new Run<>(value, null, cancellation, releaseFailure.orElse(null));
    }
}
