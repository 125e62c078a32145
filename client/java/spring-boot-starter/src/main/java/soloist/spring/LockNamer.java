package soloist.spring;

import java.lang.reflect.Method;

/** Names the locks of {@link PreventDuplicateLock}. Declare a bean of this type to name them your way. */
@FunctionalInterface
public interface LockNamer {
    /**
     * The name, which must be the same on every replica.
     *
     * @param beanClass the bean's own class: never a proxy's, and perhaps a subclass of the method's
     */
    String name(Class<?> beanClass, Method method);
}
