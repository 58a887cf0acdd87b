import type { BusInternals } from './internals.js';
import type { Shutdown } from './lifecycle/shutdown.js';
import { firstDelivery } from './listening/delivery.js';
import type { Listeners } from './listening/listeners.js';
import type { Publisher } from './publishing/publisher.js';

export function createInternals(
  publisher: Publisher,
  listeners: Listeners,
  shutdown: Shutdown,
): BusInternals {
  const { core } = publisher;
  return {
    get state() {
      return core.state;
    },
    get isIdle() {
      return core.isIdle;
    },
    get caller() {
      return core.ambient.caller;
    },
    publisher,
    backlog: core.backlog,
    semaphore: core.semaphore,
    transport: core.settings.transport,
    workEnded$: core.workEnded$,
    closing$: core.closing$,
    runningWork: () =>
      [core.runner, core.projects].flatMap((runner) =>
        runner.attempts.toArray().flatMap((attempt) => {
          const { job, timeoutMs, hold, sleeps } = attempt;
          if (!job?.ticket) return [];
          const listener = firstDelivery(job.ticket).recipient.identity;
          return {
            token: attempt,
            listener,
            timeoutMs,
            waitsOnBus: !!hold?.publishes || sleeps > 0,
            timeOut: () => runner.timeOut(attempt),
          };
        }),
      ),
    warn: (warning) => core.warn(warning),
    offer: (topic, data) => publisher.accept(topic, data, { options: { background: true } }),
    deliverTo(subscription, topic, data, onEnded) {
      const listener = listeners.bySubscription.get(subscription);
      if (listener && core.state === 'open')
        publisher.inject(publisher.createEvent(topic, data), undefined, [listener], onEnded);
    },
    endBatches(subscription) {
      for (const { batchEnds } of listeners.bySubscription.get(subscription)?.pipe?.stages ?? [])
        for (const end of batchEnds) end();
    },
    cancelWaiting(subscription) {
      // Newest first, so that no line moves up on the way.
      for (const job of listeners.bySubscription.get(subscription)?.executor.jobs.toArray().reverse() ?? [])
        if (!job.running || !job.attempts) job.settle('cancelled');
    },
    adoptRunning(subscription) {
      const listener = listeners.bySubscription.get(subscription);
      const own = listener?.accounts.identity;
      for (const attempt of core.runner.attempts.toArray()) {
        const other = attempt.job?.scope.closed && firstDelivery(attempt.job.ticket!).recipient.identity;
        if (other && other.name === own?.name && other.app === own.app) listener!.executor.adopt(attempt);
      }
    },
    cancel(subscription) {
      const listener = listeners.bySubscription.get(subscription);
      subscription.unsubscribe();
      listener?.executor.close();
    },
    abortDrain: () => shutdown.giveUp(),
  };
}
