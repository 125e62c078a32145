package soloist.spring;

import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.MethodClassKey;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;
import soloist.Job;
import soloist.Lease;
import soloist.Run;
import soloist.Soloist;

/** Runs a call of an annotated method as a job. */
final class LockInterceptor implements MethodInterceptor {
    private record Beans(Soloist soloist, SoloistProperties properties, LockNamer namer, Listeners listeners) {
    }

    private final ConfigurableListableBeanFactory factory;
    private final Supplier<Beans> beans;
    private final Map<MethodClassKey, LockedMethod> methods = new ConcurrentHashMap<>();

    LockInterceptor(ConfigurableListableBeanFactory factory) {
        this.factory = factory;
        beans = SingletonSupplier.of(() -> new Beans(
                factory.getBean(Soloist.class),
                factory.getBean(SoloistProperties.class),
                factory.getBean(LockNamer.class),
                new Listeners(factory.getBeanProvider(LockListener.class).orderedStream().toList())));
    }

    @Override
    public Object invoke(MethodInvocation invocation) throws Throwable {
        Class<?> beanClass = ClassUtils.getUserClass(AopProxyUtils.ultimateTargetClass(invocation.getThis()));
        LockedMethod locked = methods.computeIfAbsent(new MethodClassKey(invocation.getMethod(), beanClass), key ->
                LockedMethod.of(AopUtils.getMostSpecificMethod(invocation.getMethod(), beanClass),
                        factory::resolveEmbeddedValue));
        Method method = locked.method();
        LockedCall call = new LockedCall(
                locked.key() != null ? locked.key() : beans.get().namer().name(beanClass, method), method);
        Job job = job(call.lockName(), locked, ScheduledMethod.firingOf(invocation));

        if (Results.isFuture(method.getReturnType())) {
            return job.start(lease -> Results.stageOf(begin(invocation, call, lease))
                            .whenComplete((value, failure) -> beans.get().listeners().after(call, lease, failure)))
                    .thenApply(run -> valueOf(run, call));
        }
        return valueOf(job.call(lease -> {
            Object value = begin(invocation, call, lease);
            beans.get().listeners().after(call, lease, null);
            return value;
        }), call);
    }

    private Job job(String name, LockedMethod locked, Optional<ScheduledMethod.Firing> firing) {
        Job job = beans.get().soloist().job(name).timeout(locked.timeout()).note(locked.note());
        Optional.ofNullable(beans.get().properties().ttl()).ifPresent(job::ttl);
        Optional.ofNullable(beans.get().properties().retryFor()).ifPresent(job::retryFor);
        firing.ifPresent(fired -> job.schedule(fired.ticks().expression()).timeZone(fired.ticks().zone()));
        if (!locked.minHold().isZero()) {
            // Held any longer, the lock would turn the next tick away.
            Duration gap = firing.map(fired -> fired.method().shortestGap()).orElse(locked.minHold());
            job.minHold(gap.compareTo(locked.minHold()) < 0 ? gap : locked.minHold());
        }
        return job;
    }

    private Object begin(MethodInvocation invocation, LockedCall call, Lease lease) throws Throwable {
        try {
            beans.get().listeners().before(call, lease);
            return invocation.proceed();
        } catch (Throwable failure) {
            beans.get().listeners().after(call, lease, failure);
            throw failure;
        }
    }

    private Object valueOf(Run<?> run, LockedCall call) {
        run.refusal().ifPresent(refusal -> beans.get().listeners().skipped(call, refusal));
        return run.ran() ? run.value() : Results.ofSkip(call.method().getReturnType());
    }
}
