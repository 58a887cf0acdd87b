// RxJS's own timers (`timer`, `debounceTime`, `bufferTime` and the rest) all default to `asyncScheduler`. This is
// the one place that points it at another clock. A timer stays on the clock on which it began.
import { asyncScheduler, Subscription, type SchedulerLike } from 'rxjs';
import { builtin } from '../support/builtin.js';

interface Storage {
  getStore(): SchedulerLike | undefined;
  run<T>(clock: SchedulerLike, work: () => T): T;
}

const asyncHooks = (): { AsyncLocalStorage: new () => Storage } | undefined => builtin('node:async_hooks');

/** The clocks that have been set for the whole process and not released, oldest first. */
const clocks: { readonly clock: SchedulerLike }[] = [];
let storage: Storage | undefined;
let isRedirected = false;

export const hasAsyncContext = (): boolean => !!asyncHooks();

/** The clock that RxJS's timers follow here, unless that is the real one. */
export const currentClock = (): SchedulerLike | undefined => storage?.getStore() ?? clocks.at(-1)?.clock;

function redirect(): void {
  if (isRedirected) return;
  isRedirected = true;
  const real: SchedulerLike = {
    now: asyncScheduler.now,
    schedule: asyncScheduler.schedule.bind(asyncScheduler),
  };
  asyncScheduler.now = (): number => (currentClock() ?? real).now();
  asyncScheduler.schedule = (work, delay = 0, state): Subscription =>
    (currentClock() ?? real).schedule(work, delay, state as never);
}

/** Makes RxJS's timers follow `clock` in the whole process, until the result is unsubscribed. The latest call wins. */
export function setRxjsClock(clock: SchedulerLike): Subscription {
  const entry = { clock };
  redirect();
  clocks.push(entry);
  return new Subscription(() => void clocks.splice(clocks.indexOf(entry), 1));
}

/**
 * Makes RxJS's timers follow `clock` in `work` and in all that follows from it, so that tests can run side by side.
 * A browser has no async context. There it holds for the whole page, while the call and its promise last.
 */
export function withRxjsClock<T>(clock: SchedulerLike, work: () => T): T {
  redirect();
  const hooks = storage ? undefined : asyncHooks();
  if (hooks) storage = new hooks.AsyncLocalStorage();
  if (storage) return storage.run(clock, work);

  const set = setRxjsClock(clock);
  let result: T | undefined;
  try {
    return (result = work());
  } finally {
    const release = (): void => set.unsubscribe();
    if (result instanceof Promise) result.then(release, release);
    else release();
  }
}
