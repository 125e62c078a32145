package soloist.spring;

import java.lang.reflect.Method;
import java.time.ZoneId;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.scheduling.annotation.ScheduledAnnotationBeanPostProcessor;
import org.springframework.scheduling.config.CronTask;
import org.springframework.scheduling.config.FixedRateTask;
import org.springframework.scheduling.config.ScheduledTask;
import org.springframework.scheduling.config.ScheduledTaskRegistrar;
import org.springframework.scheduling.config.TaskManagementConfigUtils;
import org.springframework.scheduling.config.TriggerTask;
import org.springframework.util.StringUtils;
import org.springframework.util.StringValueResolver;

/**
 * Spring's processor of {@code @Scheduled}, which also marks each firing of a locked method with its
 * schedule. An interceptor alone could not tell a firing from a direct call, nor which of several
 * schedules fired. Spring still reads the annotation, and other methods are not touched.
 */
final class TickProcessor extends ScheduledAnnotationBeanPostProcessor {
    /** The locked method that is being scheduled, and the zone that its annotation names, if any. */
    private record Subject(ScheduledMethod method, ZoneId zone) {
    }

    private final Registrar registrar;
    private StringValueResolver placeholders;

    TickProcessor() {
        this(new Registrar());
    }

    private TickProcessor(Registrar registrar) {
        super(registrar);
        this.registrar = registrar;
    }

    /** Takes the place of the processor that {@code @EnableScheduling} declares, and of no other. */
    static void install(BeanDefinitionRegistry registry) {
        String name = TaskManagementConfigUtils.SCHEDULED_ANNOTATION_PROCESSOR_BEAN_NAME;
        if (registry.containsBeanDefinition(name)
                && "scheduledAnnotationProcessor".equals(registry.getBeanDefinition(name).getFactoryMethodName())) {
            RootBeanDefinition ours = new RootBeanDefinition(TickProcessor.class);
            ours.setRole(BeanDefinition.ROLE_INFRASTRUCTURE);
            registry.removeBeanDefinition(name);
            registry.registerBeanDefinition(name, ours);
        }
    }

    @Override
    public void setEmbeddedValueResolver(StringValueResolver resolver) {
        super.setEmbeddedValueResolver(resolver);
        placeholders = resolver;
    }

    @Override
    protected void processScheduled(Scheduled scheduled, Method method, Object bean) {
        if (LockedMethod.isLocked(method)) {
            String zone = placeholders.resolveStringValue(scheduled.zone());
            registrar.subject.set(new Subject(ScheduledMethod.of(bean, method),
                    StringUtils.hasText(zone) ? StringUtils.parseTimeZoneString(zone).toZoneId() : null));
        }
        try {
            super.processScheduled(scheduled, method, bean);
        } finally {
            registrar.subject.remove();
        }
    }

    /** A {@code fixedDelay} or one-time task has no ticks, and passes through as it is. */
    private static final class Registrar extends ScheduledTaskRegistrar {
        private final ThreadLocal<Subject> subject = new ThreadLocal<>();

        @Override
        public ScheduledTask scheduleCronTask(CronTask task) {
            Subject locked = subject.get();
            if (locked == null) {
                return super.scheduleCronTask(task);
            }
            CronTicks ticks = new CronTicks(task, locked.zone(), locked.method().method());
            return super.scheduleCronTask(new CronTask(locked.method().firing(ticks, task.getRunnable()), ticks));
        }

        @Override
        public ScheduledTask scheduleFixedRateTask(FixedRateTask task) {
            Subject locked = subject.get();
            if (locked == null) {
                return super.scheduleFixedRateTask(task);
            }
            RateTicks ticks = new RateTicks(task.getIntervalDuration(), task.getInitialDelayDuration());
            return scheduleTriggerTask(new TriggerTask(locked.method().firing(ticks, task.getRunnable()), ticks));
        }
    }
}
