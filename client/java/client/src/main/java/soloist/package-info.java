/**
 * Runs a job on one replica at a time. Start at {@link soloist.Soloist}.
 *
 * <p>The package {@code soloist.v1} holds generated stubs, and is no part of this API.
 */
package soloist;
