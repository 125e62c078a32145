package soloist.spring;

import java.lang.reflect.Method;
import java.util.Arrays;
import org.springframework.aop.Pointcut;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.core.Ordered;

/**
 * Puts the lock round annotated methods. Whatever its order, it lies inside {@code @Async}, whose
 * post-processor adds its advice in front of all that a proxy has.
 */
final class LockAdvisor extends StaticMethodMatcherPointcut implements PointcutAdvisor, Ordered {
    private final LockInterceptor interceptor;
    private final int order;

    LockAdvisor(LockInterceptor interceptor, int order) {
        this.interceptor = interceptor;
        this.order = order;
        setClassFilter(LockedMethod::mayOccurIn);
    }

    /** The proxy that takes the lock, which is the bean itself unless something has wrapped it again. */
    static Advised proxyOf(Object bean, Method method) {
        for (Object layer = bean; layer instanceof Advised proxy; layer = AopProxyUtils.getSingletonTarget(layer)) {
            if (Arrays.stream(proxy.getAdvisors()).anyMatch(LockAdvisor.class::isInstance)) {
                return proxy;
            }
        }
        throw LockedMethod.misuse(method, "Spring has not proxied its bean, so calls would take no lock; that "
                + "happens to beans that a BeanPostProcessor needs, and to scheduled beans in a circular reference");
    }

    @Override
    public boolean matches(Method method, Class<?> targetClass) {
        return LockedMethod.isLocked(AopUtils.getMostSpecificMethod(method, targetClass));
    }

    @Override
    public Pointcut getPointcut() {
        return this;
    }

    @Override
    public LockInterceptor getAdvice() {
        return interceptor;
    }

    @Override
    public int getOrder() {
        return order;
    }
}
