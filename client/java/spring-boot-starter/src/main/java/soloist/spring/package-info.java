/**
 * Runs a Spring bean's method on one replica at a time. See {@link soloist.spring.PreventDuplicateLock}
 * and {@link soloist.spring.DistributedSchedule}.
 */
package soloist.spring;
