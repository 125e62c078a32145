package soloist.spring;

import java.lang.reflect.Method;

/** A call of an annotated method. */
public final class LockedCall {
    private final String lockName;
    private final Method method;

    LockedCall(String lockName, Method method) {
        this.lockName = lockName;
        this.method = method;
    }

    /** The name of the lock that it needs. */
    public String lockName() {
        return lockName;
    }

    /** The method. */
    public Method method() {
        return method;
    }
}
